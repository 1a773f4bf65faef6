package worker

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/telemetry"
	"github.com/berth/berth/internal/telemetry/tracing"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

const (
	// A job that has taken down this many isolate workers is not given another.
	maxIsolateDeliveries = 4
	// While storage is down, a worker holds a finished job's changes for this long.
	storagePatience = 2 * time.Minute
	// A job that has not run yet has nothing to lose, so its caller hears sooner.
	openPatience = 10 * time.Second
	// A job that waited longer than this in the queue may have been killed there.
	freshFor = 100 * time.Millisecond
)

var (
	errKilled = errors.New("the job was killed")
	// errElsewhere says that a live worker is running the job, and that this copy is only a reminder.
	errElsewhere = errors.New("another worker has the job")
)

// A claim is one delivery of a job.
type claim struct {
	*Worker
	// message is nil for a service, which starts here.
	message jetstream.Msg
	job     fleet.Job
	taken   time.Time
	// trace and began are set when the job gets its slot.
	trace context.Context
	began time.Time
	// ctx ends when the command must stop. What follows the command runs on Worker.running.
	ctx  context.Context
	stop context.CancelCauseFunc

	state     fleet.State
	workspace *jetstreamfs.Workspace
	// machine is guarded by the Worker's lock.
	machine fleet.Machine
	input   *input
	// process is set while the command runs on Linux.
	process atomic.Pointer[job.Process]
	// heir is the service that the job left.
	heir atomic.Pointer[claim]
}

// acknowledge takes a job out of the queue, unless handling it must be tried again.
func (c *claim) acknowledge(err error) {
	switch {
	case err == nil:
		_ = c.message.Ack() // If this is lost, the next delivery finds the job ended.
	case errors.Is(err, errShutdown):
		_ = c.message.Nak()
	default:
		if !errors.Is(err, errElsewhere) {
			c.log.Warn("a job goes back to the queue", "job", c.job.ID, "error", err)
		}
		_ = c.message.NakWithDelay(fleet.HeartbeatEvery)
	}
}

// handle returns nil once the job has ended or is another's.
func (c *claim) handle() error {
	if c.job.ServiceOf != "" {
		return c.handleService()
	}
	var stateErr error
	var reading sync.WaitGroup
	reading.Go(func() { c.state, stateErr = c.fleet.Ledger.State(c.running, c.job.Ref()) })
	openErr := c.persist(openPatience, func() (err error) {
		c.workspace, err = c.fleet.Store.Workspace(c.running, c.job.Key(), jetstreamfs.Create)
		return err
	})
	if reading.Wait(); openErr == nil {
		defer c.workspace.Close()
	}
	switch {
	case stateErr != nil:
		return stateErr
	case c.state.Ending != nil:
		return nil
	case c.job.StdinOpen && !c.hasMachines() && !c.firstDelivery() && c.state.Started == nil:
		return c.abandon("its worker went away with the input that it had been sent")
	case c.state.Escalation != nil && !c.hasMachines():
		return c.escalate(*c.state.Escalation)
	case c.state.Started != nil:
		return c.settleStarted()
	case openErr != nil && c.firstDelivery():
		return c.refuse(api.StatusFailed, openErr.Error())
	case openErr != nil: // An earlier delivery may have committed, and only the head can say.
		return openErr
	}
	return c.admit()
}

// handleService deals with a service's place in the queue, which comes here only once this worker does not run it.
func (c *claim) handleService() (err error) {
	if c.state, err = c.fleet.Ledger.State(c.running, c.job.Ref()); err != nil || c.state.Ending != nil || c.state.Started == nil {
		return err
	}
	return c.settleStarted()
}

func (c *claim) deliveries() uint64 {
	metadata, err := c.message.Metadata()
	if err != nil {
		return 1
	}
	return metadata.NumDelivered
}

func (c *claim) firstDelivery() bool { return c.deliveries() == 1 }

// admit runs a job that, as far as its record says, has not run.
func (c *claim) admit() error {
	if _, found, err := c.workspace.Receipt(c.running, c.job.ID); err != nil && c.firstDelivery() {
		return c.refuse(api.StatusFailed, err.Error())
	} else if err != nil {
		return err
	} else if found || (!c.hasMachines() && c.deliveries() > maxIsolateDeliveries) {
		return c.abandon("its workers kept dying")
	}
	waited := time.Since(c.job.Submitted)
	if waited > freshFor {
		c.checkKilled(c.running)
	}
	if errors.Is(context.Cause(c.ctx), errKilled) {
		return c.refuse(api.StatusKilled, "the job was killed before it started")
	} else if waited > fleet.MaxQueueWait {
		return c.refuse(api.StatusFailed, fmt.Sprintf("the job reached the limit of %v in the queue", fleet.MaxQueueWait))
	}
	if c.hasMachines() {
		if here, err := c.lease(); err != nil || !here {
			return err
		}
		if ours, err := c.markStarted(); err != nil || !ours {
			return err
		}
	}
	c.ended(telemetry.Open, c.began)
	return c.run()
}

func (c *claim) checkKilled(ctx context.Context) {
	if killed, _ := c.fleet.Ledger.Killed(ctx, c.job.Ref()); killed {
		c.stop(errKilled)
	}
}

// lease takes the workspace's machine, or hands the job to the worker that has it.
func (c *claim) lease() (here bool, err error) {
	machine := fleet.Machine{Tenant: c.job.Caller.Tenant, Workspace: c.workspace.Info().ID, Backend: c.Backend}
	c.mu.Lock()
	c.machine = machine
	c.mu.Unlock()
	holder, err := c.fleet.Leases.Acquire(c.running, machine, c.ID)
	if err != nil {
		return false, err
	} else if holder != c.ID {
		return false, c.fleet.Queue.Add(c.traced(), fleet.OwnLane(holder), &c.job, "forwarded."+rand.Text())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.machines[machine.Workspace] = machine
	return true, nil
}

// markStarted records durably that the command is about to run, and reports whether this claim is the one to run it.
func (c *claim) markStarted() (ours bool, err error) {
	start := &fleet.Start{Worker: c.ID, Incarnation: c.member.Incarnation, Claim: rand.Text(), Ticket: c.job.Ticket}
	if err := c.advance(func(state *fleet.State) bool {
		if state.Started != nil {
			return false
		}
		state.Started = start
		return true
	}); err != nil || c.state.Ending != nil {
		return false, err
	}
	if c.state.Started.Claim != start.Claim {
		return false, errElsewhere
	}
	return true, nil
}

// settleStarted deals with a job that was started before. It is never run again.
func (c *claim) settleStarted() error {
	start := c.state.Started
	if start.Incarnation != c.member.Incarnation { // Ours would be in the claims, and so not have come here.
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

// refuse ends a job that changed nothing.
func (c *claim) refuse(status, reason string) error {
	ending := c.job.Ending(status, reason)
	if c.workspace != nil {
		ending.Base, ending.Revision = c.workspace.Info().Revision, c.workspace.Info().Revision
	}
	return c.end(ending)
}

func (c *claim) end(ending fleet.Ending) error {
	defer c.ended(telemetry.Record, time.Now())
	ending.DurationMS = c.job.Result("", "").DurationMS
	return c.advance(func(state *fleet.State) bool {
		if state.Started != nil && state.Started.Incarnation != c.member.Incarnation { // Another worker runs it, and may yet commit.
			return false
		}
		state.Ending = &ending
		return true
	})
}

func (c *claim) advance(change func(*fleet.State) bool) error {
	return c.retry(storagePatience, func(error) bool { return true }, func() error {
		state, err := c.fleet.Ledger.Advance(c.running, c.job.Ref(), c.state, change)
		if err == nil {
			c.state = state
		}
		return err
	})
}

// escalate gives the job back to policy. The isolate's attempt is first recorded as over, so that no later delivery repeats it.
func (c *claim) escalate(escalation api.Escalation) error {
	if err := c.advance(func(state *fleet.State) bool {
		if state.Escalation != nil {
			return false
		}
		state.Escalation = &escalation
		return true
	}); err != nil || c.state.Ending != nil || c.state.Started != nil {
		return err
	}
	moved := c.job
	if moved.Escalation = c.state.Escalation; c.input != nil {
		moved.Stdin, moved.StdinOpen = c.input.seal()
	}
	request, err := json.Marshal(moved)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.running, 15*time.Second)
	defer cancel()
	reply, err := c.fleet.Conn.RequestMsgWithContext(ctx, &nats.Msg{Subject: fleet.SubjectEscalate, Header: tracing.Header(c.traced()), Data: request})
	if err == nil && len(reply.Data) > 0 {
		err = errors.New(string(reply.Data))
	}
	return err
}

// persist tries a step again for as long as storage does not answer. Damage is not waited out.
func (c *claim) persist(patience time.Duration, step func() error) error {
	return c.retry(patience, jetstreamfs.Transient, step)
}

func (c *claim) retry(patience time.Duration, worthIt func(error) bool, step func() error) error {
	start := time.Now()
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		err := step()
		if err == nil || !worthIt(err) || time.Since(start) > patience {
			return err
		}
		if !sleep(c.running, pause) {
			return errors.Join(errShutdown, err)
		}
	}
}
