package coordinator

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/berth/berth/internal/changes"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/hiding"
	"github.com/berth/berth/internal/pathrule"
	"github.com/berth/berth/internal/telemetry"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
	"github.com/berth/berth/pkg/policy"
)

// A file call that keeps meeting conflicts is carried out again for this long.
const rewritePatience = 30 * time.Second

// A write is a commit that the coordinator makes itself.
type write struct {
	operation string
	summary   string
	// hidden are the paths that the caller does not see. Masked says that its Edits do not have them either.
	hidden pathrule.Set
	masked bool
	// marks, if set, gives the marks that go with the change on a revision.
	marks func(*jetstreamfs.Workspace) (map[string]jetstreamfs.Tree, error)
	// edit makes the change on a revision. It has no effect outside the workspace, so it can be repeated on a later one.
	edit func(*jetstreamfs.Workspace) (*jetstreamfs.Edit, error)
}

func (c *Coordinator) commit(this *call, workspace *jetstreamfs.Workspace, w write) (api.Commit, error) {
	for start, tries := time.Now(), 0; ; tries++ {
		edit, err := w.edit(workspace)
		if err == nil {
			err = c.allowCommit(this, workspace, w, edit)
		}
		if err != nil {
			return api.Commit{}, err
		}
		all := changes.Between(this.ctx, edit.Base(), edit.Tree(), "")
		var reply api.Commit
		if reply.Changes, reply.ChangesTruncated, err = changes.First(all); err != nil {
			return api.Commit{}, err
		}
		opts := jetstreamfs.CommitOptions{Caller: this.caller.Name, Command: w.summary}
		if w.marks != nil {
			if opts.Marks, err = w.marks(workspace); err != nil {
				return api.Commit{}, err
			}
		}
		receipt, err := workspace.Commit(this.ctx, edit, opts)
		_, conflict := errors.AsType[*jetstreamfs.ConflictError](err)
		if conflict {
			telemetry.Conflicted(telemetry.FileCall)
		}
		if !conflict || time.Since(start) > rewritePatience {
			reply.Revision = receipt.Revision
			return reply, withoutHidden(err, w.hidden)
		}
		time.Sleep(rand.N(time.Duration(min(tries, 40)*250+1) * time.Microsecond))
		if workspace, err = workspace.Latest(this.ctx); err != nil {
			return api.Commit{}, err
		}
	}
}

func (c *Coordinator) allowCommit(this *call, workspace *jetstreamfs.Workspace, w write, edit *jetstreamfs.Edit) (err error) {
	q := fleet.Question{Input: policy.Input{Action: policy.ActionCommit, Operation: w.operation, Changes: changes.Between(this.ctx, edit.Base(), edit.Tree(), "")}}
	if w.masked {
		q.Veto, err = hiding.Uprooted(this.ctx, workspace.Info().ID, workspace.Tree(), w.hidden, edit)
	} else if q.Veto, err = hiding.Touched(this.ctx, edit.Base(), edit.Tree(), w.hidden); q.Veto != "" {
		q.Changes = nil // The caller may read the log.
	}
	if err == nil && q.Veto == "" {
		if q.Veto, err = c.fleet.Storage.Veto(this.ctx, this.caller.Tenant, fleet.Growth(edit)); q.Veto != "" {
			return c.overQuota(this, workspace.Info(), q)
		}
	}
	if err == nil {
		_, err = c.decide(this, workspace.Info(), q)
	}
	return err
}

// withoutHidden keeps a conflict from naming hidden paths.
func withoutHidden(err error, hidden pathrule.Set) error {
	conflict, ok := errors.AsType[*jetstreamfs.ConflictError](err)
	if !ok || len(hidden) == 0 {
		return err
	} else if visible := slices.DeleteFunc(conflict.Paths, hidden.Covers); len(visible) > 0 {
		return &jetstreamfs.ConflictError{Paths: visible}
	}
	return refuse(api.CodeDenied, "denied: that would change paths which policy hides")
}
