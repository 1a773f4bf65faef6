package coordinator

import (
	"context"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/hiding"
	"github.com/berth/berth/internal/pathrule"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
	"github.com/berth/berth/pkg/policy"
)

// A revision is an open workspace with one of its trees chosen.
type revision struct {
	*jetstreamfs.Workspace
	number uint64
	// tree is whole. The caller is shown nothing of it that hidden covers.
	tree   jetstreamfs.Tree
	hidden pathrule.Set
}

func (r revision) mask(ctx context.Context, tree jetstreamfs.Tree) (*jetstreamfs.Edit, error) {
	return hiding.Mask(ctx, r.Info().ID, tree, r.hidden)
}

func (r revision) ref() api.Ref {
	return api.Ref{Workspace: r.Info().Name, Revision: strconv.FormatUint(r.number, 10)}
}

// open opens what a Ref names. The caller closes it.
func (c *Coordinator) open(this *call, ref api.Ref) (revision, error) {
	key := this.key(ref.Workspace)
	if err := c.checkToken(this, key.Name, policy.Input{Action: policy.ActionRead}); err != nil {
		return revision{}, err
	}
	workspace, err := c.fleet.Store.Workspace(this.ctx, key, jetstreamfs.Existing)
	if err != nil {
		return revision{}, err
	}
	chosen, err := choose(this, workspace, ref.Revision)
	if err == nil {
		chosen.hidden, err = c.hidden(this, workspace.Info())
	}
	if err != nil {
		workspace.Close()
	}
	return chosen, err
}

// choose finds a revision by its number or a snapshot's name.
func choose(this *call, workspace *jetstreamfs.Workspace, name string) (revision, error) {
	chosen := revision{Workspace: workspace, number: workspace.Info().Revision, tree: workspace.Tree()}
	if name == "" {
		return chosen, nil
	}
	var record jetstreamfs.Revision
	var err error
	if isNumber(name) {
		number, _ := strconv.ParseUint(name, 10, 64) // One that overflows is the largest, which no workspace has reached.
		record, chosen.tree, err = workspace.At(this.ctx, number)
	} else {
		record, chosen.tree, err = workspace.AtSnapshot(this.ctx, name)
	}
	chosen.number = record.Number
	return chosen, err
}

// snapshotIn returns the name of the snapshot that a Ref names, if it does.
func snapshotIn(ref api.Ref) string {
	if isNumber(ref.Revision) {
		return ""
	}
	return ref.Revision
}

func isNumber(revision string) bool { return strings.Trim(revision, "0123456789") == "" }
