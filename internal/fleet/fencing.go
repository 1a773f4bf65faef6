package fleet

import (
	"context"
	"fmt"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// ClaimName is what an isolate worker commits under, and what the next claim on the job aborts: see State.Claims.
func ClaimName(job string, claim int) string { return fmt.Sprint(job, "-", claim) }

// Refuse records an ending for a job that no isolate worker may still be running, unless it has started.
// It returns the ending that stands, which is then nil.
func (l *Ledger) Refuse(ctx context.Context, job JobRef, ending Ending) (*Ending, error) {
	state, err := l.Advance(ctx, job, State{}, func(state *State) bool {
		state.Ending = &ending
		return state.Started == nil
	})
	return state.Ending, err
}

// Withdraw ends a job that is waiting, as Refuse does. An isolate worker takes one unrecorded, so there the head decides.
func (l *Ledger) Withdraw(ctx context.Context, ticket Ticket, status, reason string) (*Ending, error) {
	if ticket.Backend == api.BackendIsolate {
		return l.abort(ctx, ticket, ticket.Ending(status, reason))
	}
	ending := ticket.Ending(status, reason)
	if workspace, err := l.store.Stat(ctx, ticket.Key()); err == nil {
		ending.Base, ending.Revision = workspace.Revision, workspace.Revision
	}
	return l.Refuse(ctx, ticket.Ref(), ending)
}

// Abandon ends a job whose worker is gone. The head decides: either an abort receipt goes into it, after
// which the job cannot commit and is lost, or the job has committed, and its receipt gives its result.
func (l *Ledger) Abandon(ctx context.Context, ticket Ticket, reason string) (*Ending, error) {
	return l.abort(ctx, ticket, ticket.Ending(api.StatusLost, reason))
}

func (l *Ledger) abort(ctx context.Context, ticket Ticket, ending Ending) (*Ending, error) {
	workspace, err := l.store.Workspace(ctx, ticket.Key(), jetstreamfs.Create)
	if err != nil {
		return nil, err
	}
	defer workspace.Close()
	receipt, err := workspace.Abort(ctx, ticket.ID)
	if err != nil {
		return nil, err
	}
	if ending.Base, ending.Revision = receipt.Revision, receipt.Revision; !receipt.Aborted {
		if ending, err = Recall(ctx, workspace, receipt); err != nil {
			return nil, err
		}
	}
	state, err := l.Advance(ctx, ticket.Ref(), State{}, func(state *State) bool {
		state.Ending = &ending
		return true
	})
	if err == nil && receipt.Aborted {
		_ = l.Kill(ctx, ticket.Ref()) // Should its worker wake, it stops the command. That can no longer commit, whatever happens.
	}
	return state.Ending, err
}
