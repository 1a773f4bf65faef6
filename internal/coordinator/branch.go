package coordinator

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/hiding"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
	"github.com/berth/berth/pkg/policy"
)

func (c *Coordinator) fork(this *call, request api.ForkRequest) (api.Workspace, error) {
	if err := jetstreamfs.CheckName("workspace", request.Name); err != nil {
		return api.Workspace{}, err
	}
	at, _, err := c.openHistory(this, "fork", request.Ref, "")
	if err != nil {
		return api.Workspace{}, err
	}
	defer at.Close()
	planned := at.Info()
	planned.Name = request.Name
	if _, err := c.allowKeeping(this, planned, "fork"); err != nil {
		return api.Workspace{}, err
	}
	quota := fleet.Question{Input: policy.Input{Action: policy.ActionCommit, Operation: "fork"}}
	if quota.Veto, err = c.fleet.Storage.Veto(this.ctx, this.caller.Tenant, at.tree.Root().Usage().Bytes); err != nil {
		return api.Workspace{}, err
	} else if quota.Veto != "" {
		return api.Workspace{}, c.overQuota(this, planned, quota)
	}
	opts := jetstreamfs.ForkOptions{Snapshot: snapshotIn(request.Ref), Labels: hiding.ForkLabels(at.hidden)}
	var warning string
	if opts.Snapshot == "" {
		if warning, err = c.saveMachines(this, &at); err != nil {
			return api.Workspace{}, err
		}
	}
	fork, err := at.Fork(this.ctx, request.Name, at.number, opts)
	if err != nil {
		return api.Workspace{}, err
	}
	defer fork.Close()
	reply := describeWorkspace(fork.Info())
	reply.Warning = warning
	return reply, nil
}

func (c *Coordinator) restore(this *call, ref api.Ref) (api.Commit, error) {
	if ref.Revision == "" {
		return api.Commit{}, refuse(api.CodeInvalidRequest, "name the revision or the snapshot to restore")
	}
	at, err := c.open(this, ref)
	if err != nil {
		return api.Commit{}, err
	}
	defer at.Close()
	return c.commit(this, at.Workspace, write{operation: "restore", summary: "restore " + ref.Revision, hidden: at.hidden,
		edit: func(on *jetstreamfs.Workspace) (*jetstreamfs.Edit, error) { return on.Restore(this.ctx, at.tree) }})
}

func (c *Coordinator) undo(this *call, request api.UndoRequest) (api.Commit, error) {
	at, err := c.open(this, api.Ref{Workspace: request.Workspace})
	if err != nil {
		return api.Commit{}, err
	}
	defer at.Close()
	decision, err := c.allowKeeping(this, at.Info(), "undo")
	if err != nil {
		return api.Commit{}, err
	}
	number, err := revisionOf(this, at.Workspace, request.Job)
	if err != nil {
		return api.Commit{}, err
	}
	return c.commit(this, at.Workspace, write{operation: "undo", summary: "undo " + request.Job, hidden: at.hidden,
		edit: func(on *jetstreamfs.Workspace) (*jetstreamfs.Edit, error) {
			edit, err := on.Revert(this.ctx, number, jetstreamfs.RevertOptions{Regenerated: decision.Regenerates})
			if _, blocked := errors.AsType[*jetstreamfs.ConflictError](err); blocked {
				err = fmt.Errorf("later changes block the undo, so nothing changed: %w", withoutHidden(err, at.hidden))
			}
			return edit, err
		}})
}

// revisionOf finds the revision that a job made, or takes a revision's own number.
func revisionOf(this *call, workspace *jetstreamfs.Workspace, job string) (uint64, error) {
	if number, err := strconv.ParseUint(job, 10, 64); err == nil {
		return number, nil
	}
	receipt, _, err := workspace.Receipt(this.ctx, job)
	if err != nil {
		return 0, err
	}
	// A fork of an old revision has receipts of jobs that came after it.
	if record, _, err := workspace.At(this.ctx, receipt.Revision); !receipt.Changed || errors.Is(err, jetstreamfs.ErrNoRevision) || (err == nil && record.Job != job) {
		return 0, refuse(api.CodeNoRevision, "job %.80q made no revision in the history of %q", job, workspace.Info().Name)
	}
	return receipt.Revision, nil
}

var preferences = map[string]jetstreamfs.Preference{"": jetstreamfs.Refuse, "ours": jetstreamfs.Ours, "theirs": jetstreamfs.Theirs}

func (c *Coordinator) merge(this *call, request api.MergeRequest) (api.Commit, error) {
	prefer, ok := preferences[request.Prefer]
	if !ok || request.Source == "" {
		return api.Commit{}, refuse(api.CodeInvalidRequest, `a merge needs a source, and prefers "ours", "theirs" or neither`)
	}
	source, _, err := c.openHistory(this, "merge", api.Ref{Workspace: request.Source}, "")
	if err != nil {
		return api.Commit{}, err
	}
	defer source.Close()
	target, err := c.open(this, api.Ref{Workspace: request.Workspace})
	if err != nil {
		return api.Commit{}, err
	}
	defer target.Close()
	decision, err := c.allowKeeping(this, target.Info(), "merge")
	if err != nil {
		return api.Commit{}, err
	}
	hidden := slices.Concat(source.hidden, target.hidden)
	return c.commit(this, target.Workspace, write{operation: "merge", summary: "merge " + request.Source, hidden: hidden,
		edit: func(on *jetstreamfs.Workspace) (*jetstreamfs.Edit, error) {
			edit, err := on.Merge(this.ctx, source.Workspace, jetstreamfs.MergeOptions{Prefer: prefer, Regenerated: decision.Regenerates})
			if _, conflict := errors.AsType[*jetstreamfs.ConflictError](err); conflict {
				err = fmt.Errorf("nothing was merged: %w", withoutHidden(err, hidden))
			}
			return edit, err
		}})
}
