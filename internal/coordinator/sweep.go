package coordinator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/pkg/api"
)

const (
	sweepEvery = time.Second
	// A pass that takes longer is given up, and the next begins at the oldest jobs again.
	sweepPatience = time.Minute
)

// A sweeper sees to it that every job ends, though its client, its first coordinator and every worker may be gone.
// Each coordinator has one. All that it does is safe to do twice.
type sweeper struct {
	*Coordinator
	// deserted holds since when each lane with jobs has had no worker.
	deserted map[fleet.Lane]time.Time
	// taken holds when each job that an isolate worker has was first seen so, since those record no start.
	taken map[delivery]time.Time
}

type delivery struct {
	cursor uint64
	claims int
}

// An overview is the fleet at one moment, while its roster was settled.
type overview struct {
	workers roster
	lines   map[fleet.Line]int
}

// overseeRegularly keeps the roster and the census fresh, calls workers to the lines that have jobs, and empties the lanes of those that are gone.
func (c *Coordinator) overseeRegularly() {
	c.sweep("looking at the queue", func(ctx context.Context) (err error) {
		var now overview
		var trusted *overview
		defer func() { c.overview.Store(trusted) }()
		var settled bool
		if now.workers, settled, err = c.workers.read(ctx); err != nil {
			return err
		} else if now.lines, err = c.census.count(ctx); err != nil {
			return err
		}
		for line := range now.lines {
			c.fleet.Queue.Wake(line)
		}
		if !settled {
			return nil
		}
		trusted = &now
		for line := range now.lines {
			if line.Lane.Owner() != "" && !now.workers.serves(line.Lane) {
				err = errors.Join(err, c.reclaim(ctx, line))
			}
		}
		return err
	})
}

// sweep repeats a pass for at most a tenth of the time, unless it fails.
func (c *Coordinator) sweep(what string, pass func(context.Context) error) {
	var took time.Duration
	c.every(func() time.Duration { return min(max(sweepEvery, 10*took), sweepPatience) }, what, func() error {
		ctx, cancel := context.WithTimeout(c.ctx, sweepPatience)
		defer cancel()
		began := time.Now()
		err := pass(ctx)
		if took = time.Since(began); err != nil || !c.fleet.Roster.Settled() {
			took = 0
		}
		return err
	})
}

// reclaim ends the jobs that a worker which is gone had started, and moves the others to the shared lane.
func (c *Coordinator) reclaim(ctx context.Context, line fleet.Line) error {
	for job, err := range c.fleet.Queue.InLine(ctx, line) {
		if err != nil {
			return err
		}
		state, err := c.fleet.Ledger.State(ctx, job.Ref())
		if err == nil && state.Ending == nil {
			state.Ending, _ = c.enforce(ctx, job.Ticket, state) // Failing that, whoever gets it next tries.
		}
		if state.Ending != nil {
			c.fleet.Queue.Remove(ctx, job)
		} else if err := c.fleet.Queue.Share(ctx, job); err != nil {
			return err
		}
	}
	return nil
}

// enforce ends a job whose worker has died, or that is past its deadline. It returns nil for one that may go on.
func (c *Coordinator) enforce(ctx context.Context, job fleet.Ticket, state fleet.State) (*fleet.Ending, error) {
	start := state.Started
	switch {
	case !c.fleet.Roster.Settled(): // Its worker may be just as unable to reach JetStream.
	case start != nil && !start.At.IsZero() && time.Since(start.At) > job.Timeout+fleet.Grace:
		return c.fleet.Ledger.Abandon(ctx, start.Ticket, overran(job))
	case time.Now().After(job.Deadline()):
		return c.fleet.Ledger.Abandon(ctx, job, "no worker ended the job in time")
	case start != nil:
		if running, err := c.fleet.Roster.Running(ctx, start); err != nil || running {
			return nil, err
		}
		return c.fleet.Ledger.Abandon(ctx, start.Ticket, fmt.Sprintf("the worker %s died while it ran the job", start.Worker))
	}
	return nil, nil
}

func overran(job fleet.Ticket) string {
	return fmt.Sprintf("its worker had not ended it %v after its time limit of %v", fleet.Grace, job.Timeout)
}

func (c *Coordinator) enforceRegularly() {
	s := &sweeper{Coordinator: c}
	c.sweep("ending overdue jobs", func(ctx context.Context) (err error) {
		now := c.overview.Load()
		if now == nil {
			s.deserted = nil
			return nil
		}
		last := *s
		s.deserted, s.taken = map[fleet.Lane]time.Time{}, map[delivery]time.Time{}
		for line := range now.lines {
			if line.Lane.Backend() != "" && !now.workers.serves(line.Lane) {
				s.deserted[line.Lane] = firstSeen(last.deserted[line.Lane])
			}
			err = errors.Join(err, s.inspect(ctx, line, last.taken))
		}
		return err
	})
}

func firstSeen(earlier time.Time) time.Time {
	if earlier.IsZero() {
		return time.Now()
	}
	return earlier
}

// inspect looks at the jobs of a line that workers have, and then at those that wait, up to the first that still may.
func (s *sweeper) inspect(ctx context.Context, line fleet.Line, taken map[delivery]time.Time) (faults error) {
	since, empty := s.deserted[line.Lane]
	deserted := empty && time.Since(since) > s.settings.DesertedFor
	for job, err := range s.fleet.Queue.InLine(ctx, line) {
		if err != nil {
			return errors.Join(faults, err)
		}
		waited := time.Since(job.Submitted)
		if !deserted && !job.Delivered && waited <= fleet.MaxQueueWait {
			break
		} else if !deserted && waited < fleet.ClaimLifetime {
			continue
		}
		state, err := s.fleet.Ledger.State(ctx, job.Ref())
		if err != nil {
			return errors.Join(faults, err)
		}
		ending, key := state.Ending, delivery{job.Cursor, state.Claims}
		switch {
		case ending != nil:
		case state.Started != nil:
			ending, err = s.enforce(ctx, job.Ticket, state)
		case state.Escalation != nil && job.Backend == api.BackendIsolate && !deserted: // It is on its way to Linux.
			ending, err = s.enforce(ctx, job.Ticket, state)
		case job.Taken(state) && deserted:
			ending, err = s.fleet.Ledger.Abandon(ctx, job.Ticket, "its worker went away, and no other offers the isolate")
		case job.Taken(state):
			if s.taken[key] = firstSeen(taken[key]); time.Since(s.taken[key]) > job.Timeout+fleet.Grace {
				ending, err = s.fleet.Ledger.Abandon(ctx, job.Ticket, overran(job.Ticket))
			} else {
				ending, err = s.enforce(ctx, job.Ticket, state)
			}
		case deserted:
			ending, err = s.fleet.Ledger.Withdraw(ctx, job.Ticket, api.StatusFailed, fmt.Sprintf("no worker offers the %s backend any more", job.Backend))
		case waited > fleet.MaxQueueWait:
			ending, err = s.fleet.Ledger.Withdraw(ctx, job.Ticket, api.StatusFailed, fleet.WaitedTooLong)
		}
		if faults = errors.Join(faults, err); ending != nil {
			s.fleet.Queue.Remove(ctx, job)
		}
	}
	return faults
}
