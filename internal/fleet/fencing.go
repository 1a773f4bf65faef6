package fleet

import (
	"context"
	"errors"
	"fmt"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// ClaimName is what an isolate worker commits under, and what the next claim on the job aborts: see State.Claims.
func ClaimName(job string, claim int) string { return fmt.Sprint(job, "-", claim) }

// Refuse records an ending for a job that has no unrecorded claim, unless it has started or is in the isolate.
// It returns the ending that stands, which is then nil.
func (l *Ledger) Refuse(ctx context.Context, job JobRef, ending Ending) (*Ending, error) {
	state, err := l.Advance(ctx, job, State{}, func(state *State) bool {
		state.Ending = &ending
		return state.Started == nil && !state.InIsolate()
	})
	return state.Ending, err
}

// Return records that an isolate worker gives a delivery back, so that the job counts as waiting.
func (l *Ledger) Return(ctx context.Context, job JobRef, delivery uint64) error {
	state, err := l.State(ctx, job)
	if err == nil {
		_, err = l.Advance(ctx, job, state, func(state *State) bool {
			news := !state.GivenBack() && delivery >= state.Delivery
			state.Returned = delivery
			return news
		})
	}
	return err
}

// Withdraw ends a job that is waiting, as Refuse does. An isolate worker takes one unrecorded, so there the head decides.
func (l *Ledger) Withdraw(ctx context.Context, ticket Ticket, status, reason string) (*Ending, error) {
	ending := ticket.Ending(status, reason)
	ending.QueuedMS = ending.DurationMS
	if ticket.Backend == api.BackendIsolate {
		return l.abort(ctx, ticket, ending)
	}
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

// Damaged reports whether an error of storage will last, so that a job must end without it.
func Damaged(err error) bool {
	return errors.Is(err, jetstreamfs.ErrStorage) && !jetstreamfs.Transient(err)
}

// decide returns the given ending if the head takes an abort receipt, and otherwise that of the job's commit.
func (l *Ledger) decide(ctx context.Context, ticket Ticket, aborted Ending) (Ending, error) {
	workspace, err := l.store.Workspace(ctx, ticket.Key(), jetstreamfs.Create)
	if err != nil {
		return Ending{}, err
	}
	defer workspace.Close()
	receipt, err := workspace.Abort(ctx, ticket.ID)
	if aborted.Base, aborted.Revision = receipt.Revision, receipt.Revision; err != nil || receipt.Aborted {
		return aborted, err
	}
	return Recall(ctx, workspace, receipt)
}

func (l *Ledger) abort(ctx context.Context, ticket Ticket, aborted Ending) (*Ending, error) {
	ending, err := l.decide(ctx, ticket, aborted)
	if Damaged(err) {
		ending = ticket.Ending(api.StatusFailed, "whether the job committed is not known: "+err.Error())
	} else if err != nil {
		return nil, err
	}
	state, err := l.Advance(ctx, ticket.Ref(), State{}, func(state *State) bool {
		state.Ending = &ending
		return true
	})
	if err == nil {
		_ = l.Kill(ctx, ticket.Ref()) // Should its worker wake, it stops the command.
	}
	return state.Ending, err
}
