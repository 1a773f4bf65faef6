package coordinator

import (
	"errors"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
	"github.com/berth/berth/pkg/policy"
)

// allow asks policy about a call, and turns a refusal into an error.
func (c *Coordinator) allow(this *call, workspace jetstreamfs.Info, input policy.Input) (policy.Decision, error) {
	input.Caller, input.Workspace = this.caller, policy.Workspace{Name: workspace.Name, Labels: workspace.Settings.Labels}
	decision, _, err := c.fleet.Decisions.Decide(this.ctx, c.policy, fleet.Question{Input: input})
	if err == nil && !decision.Allow {
		err = refuse(api.CodeDenied, "denied by policy: %s", decision.Reason)
	}
	return decision, err
}

// allowByName is allow for a workspace that may not exist. An empty name stands for all of them.
func (c *Coordinator) allowByName(this *call, name string, input policy.Input) (err error) {
	var workspace jetstreamfs.Info
	if name != "" {
		if workspace, err = c.fleet.Store.Stat(this.ctx, this.key(name)); err != nil && !errors.Is(err, jetstreamfs.ErrNoWorkspace) {
			return err
		}
	}
	workspace.Name = name
	_, err = c.allow(this, workspace, input)
	return err
}

func (c *Coordinator) allowRead(this *call, workspace *jetstreamfs.Workspace, operation string, path api.Text) error {
	_, err := c.allow(this, workspace.Info(), policy.Input{Action: policy.ActionRead, Operation: operation, Path: string(path)})
	return err
}

// A revision is an open workspace with one of its trees chosen.
type revision struct {
	*jetstreamfs.Workspace
	number uint64
	tree   jetstreamfs.Tree
}

func (r revision) ref() api.Ref {
	return api.Ref{Workspace: r.Info().Name, Revision: strconv.FormatUint(r.number, 10)}
}

// open opens what a Ref names. The caller closes it.
func (c *Coordinator) open(this *call, ref api.Ref) (revision, error) {
	workspace, err := c.fleet.Store.Workspace(this.ctx, this.key(ref.Workspace), jetstreamfs.Existing)
	if err != nil {
		return revision{}, err
	}
	chosen, err := choose(this, workspace, ref.Revision)
	if err != nil {
		workspace.Close()
	}
	return chosen, err
}

// choose finds a revision by its number or a snapshot's name.
func choose(this *call, workspace *jetstreamfs.Workspace, name string) (revision, error) {
	chosen := revision{workspace, workspace.Info().Revision, workspace.Tree()}
	if name == "" {
		return chosen, nil
	}
	var record jetstreamfs.Revision
	var err error
	if strings.Trim(name, "0123456789") == "" {
		number, _ := strconv.ParseUint(name, 10, 64) // One that overflows is the largest, which no workspace has reached.
		record, chosen.tree, err = workspace.At(this.ctx, number)
	} else {
		record, chosen.tree, err = workspace.AtSnapshot(this.ctx, name)
	}
	chosen.number = record.Number
	return chosen, err
}
