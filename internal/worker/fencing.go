package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/berth/berth/internal/fleet"
)

// A job that has taken down this many isolate workers is not given another.
const maxIsolateClaims = 4

var (
	// errElsewhere says that a live worker is running the job, and that this copy is only a reminder.
	errElsewhere = errors.New("another worker has the job")
	// errOvertaken says that this claim has expired, and that the job is another's now.
	errOvertaken = errors.New("the job has gone to another worker")
)

// alone reports whether no other delivery can have run the job in the isolate, so that this one need record no claim.
func (c *claim) alone() bool {
	// JetStream may lose count of deliveries while it elects a leader.
	return c.delivery == 1 && c.state.Claims == 0 && !c.job.Keyed && !c.job.StdinOpen &&
		(time.Since(c.job.Submitted) < time.Second || c.fleet.Roster.Settled())
}

// takeOver makes this the one claim that can end or commit an isolate job. The ledger stops
// the earlier ones from ending it, and the head from committing.
func (c *claim) takeOver() error {
	var number int
	if err := c.advance(func(state *fleet.State) bool {
		if number = 0; state.Delivery > c.delivery || state.Started != nil || state.Escalation != nil {
			return false
		}
		state.Claims, state.Delivery = state.Claims+1, c.delivery
		number, c.number = state.Claims, state.Claims-1 // It steps into the place of the last claim, so advance lets it by.
		return true
	}); err != nil {
		return err
	} else if c.number = number; number == 0 || c.state.Ending != nil {
		return errOvertaken // The next delivery, if there is one, sees what has become of it.
	}
	first := 0
	if c.job.Keyed || c.job.StdinOpen { // Those never run without a number.
		first = 1
	}
	for earlier := first; earlier < c.number; earlier++ {
		if _, err := c.workspace.Abort(c.running, fleet.ClaimName(c.job.ID, earlier)); err != nil {
			return err
		}
	}
	if first == c.number {
		return nil
	}
	latest, err := c.workspace.Latest(c.running) // One of them may have committed just before.
	if err == nil {
		c.workspace = latest
	}
	return err
}

// overtakenIn reports whether a state gives the job to another claim.
func (c *claim) overtakenIn(state fleet.State) bool {
	if state.Started != nil {
		return state.Started.Claim != c.token
	} else if c.hasMachines() {
		return state.InIsolate()
	}
	return state.Claims != c.number && !c.committed
}

// advance changes the job's state, unless the claim has been overtaken. It then stops the command.
func (c *claim) advance(change func(*fleet.State) bool) error {
	overtaken := false
	err := c.retry(storagePatience, func(error) bool { return true }, func() error {
		state, err := c.fleet.Ledger.Advance(c.running, c.job.Ref(), c.state, func(state *fleet.State) bool {
			before := *state
			wanted := change(state)
			overtaken = wanted && c.overtakenIn(before)
			return wanted && !overtaken
		})
		if err == nil {
			c.state = state
		}
		return err
	})
	if overtaken {
		c.stop(errOvertaken)
		return errOvertaken
	}
	return err
}

// markStarted records durably that the command must not be run again. It is safe for concurrent use.
func (c *claim) markStarted() error {
	c.marking.Lock()
	defer c.marking.Unlock()
	if c.token == "" {
		c.token = rand.Text()
	}
	err := c.advance(func(state *fleet.State) bool {
		if state.Started != nil {
			return false
		}
		state.Started = &fleet.Start{Worker: c.ID, Incarnation: c.incarnation, Claim: c.token, At: time.Now(), Ticket: c.job.Ticket}
		return true
	})
	if err == nil && (c.state.Ending != nil || c.overtakenIn(c.state)) {
		c.stop(errOvertaken)
		return errOvertaken
	}
	return err
}

// checkClaim asks the ledger whether the job is still this claim's.
func (c *claim) checkClaim() error {
	state, err := c.fleet.Ledger.State(c.running, c.job.Ref())
	if err == nil && (state.Ending != nil || c.overtakenIn(state)) {
		return errOvertaken
	}
	return err
}

// settleStarted deals with a job that was started before. It is never run again.
func (c *claim) settleStarted() error {
	start := c.state.Started
	if start.Incarnation != c.incarnation { // Ours would be in the claims, and so not have come here.
		if running, err := c.fleet.Roster.Running(c.running, start); err != nil {
			return err
		} else if running {
			return errElsewhere
		}
	}
	return c.abandon(fmt.Sprintf("the worker %s died while it ran the job", start.Worker))
}

// abandon ends the job as its receipt says, or as lost if it has none.
func (c *claim) abandon(reason string) error {
	// A stopping worker still tries once, so that its jobs' callers need not wait for their claims to lapse.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.running), openPatience)
	defer cancel()
	_, err := c.fleet.Ledger.Abandon(ctx, c.job.Ticket, reason)
	return err
}
