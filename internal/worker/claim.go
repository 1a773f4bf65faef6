package worker

import (
	"context"
	"encoding/json"
	"errors"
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
	// While storage is down, a worker holds a finished job's changes for this long.
	storagePatience = 10 * time.Minute
	// A job that has not run yet has nothing to lose, so its caller hears sooner.
	openPatience = 10 * time.Second
	// A job that waited longer than this in the queue may have been killed there.
	freshFor = 100 * time.Millisecond
)

var errKilled = errors.New("the job was killed")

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
	// delivery counts from one. Queued is how long the job had waited when it began to run.
	delivery uint64
	queued   time.Duration
	// ctx ends when the command must stop. What follows the command runs on Worker.running.
	ctx  context.Context
	stop context.CancelCauseFunc

	// number is the claim's among the state's Claims, and token is in the state's Start if this claim made that.
	number  int
	token   string
	marking sync.Mutex
	// committed says that the head has this claim's receipt, so its ending is the true one.
	committed bool
	state     fleet.State
	workspace *jetstreamfs.Workspace
	reopened  bool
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
	case c.state.Ending != nil:
		c.acks.owe(c.message)
	case err == nil:
		_ = c.message.Ack() // If this is lost, the next delivery finds that the job has ended or moved.
	case errors.Is(err, errOvertaken): // The message is the other claim's now, and giving it back would end that one too.
	case errors.Is(err, errShutdown):
		c.giveBack(0)
	case errors.Is(err, errNoRoom):
		c.giveBack(5 * roomPause)
	default:
		if !errors.Is(err, errElsewhere) {
			c.log.Warn("a job goes back to the queue", "job", c.job.ID, "error", err)
		}
		c.giveBack(fleet.HeartbeatEvery)
	}
}

// giveBack has the job delivered again, after a while. The worker has dropped the claim.
func (c *claim) giveBack(after time.Duration) {
	if !c.hasMachines() && fleet.ValidJobID(c.job.ID) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(c.running), time.Second)
		defer cancel()
		_ = c.fleet.Ledger.Return(ctx, c.job.Ref(), c.delivery) // Without it, the job only seems to be running.
	}
	_ = c.message.NakWithDelay(after)
}

// handle returns nil once the job has ended or is another's.
func (c *claim) handle() error {
	if c.job.ServiceOf != "" {
		return c.handleService()
	}
	var stateErr error
	var reading sync.WaitGroup
	if !c.brandNew() {
		reading.Go(func() { c.state, stateErr = c.fleet.Ledger.State(c.running, c.job.Ref()) })
	}
	var openErr error
	if c.workspace, openErr = c.open(jetstreamfs.Create); c.mayBeOutdated(openErr) {
		c.workspace, openErr = c.open(jetstreamfs.Create)
	}
	if reading.Wait(); openErr == nil {
		defer func() { c.workspace.Close() }()
	}
	switch {
	case stateErr != nil:
		return stateErr
	case c.state.Ending != nil:
		return nil
	case c.job.StdinOpen && !c.hasMachines() && c.state.Claims > 0 && c.state.Started == nil:
		return c.abandon("its worker went away with the input that it had been sent")
	case c.state.Escalation != nil && !c.hasMachines():
		return c.escalate(*c.state.Escalation)
	case c.state.Started != nil:
		return c.settleStarted()
	case c.hasMachines() && c.state.InIsolate():
		return errElsewhere
	case openErr != nil && c.untouched():
		return c.refuse(api.StatusFailed, openErr.Error())
	case openErr != nil: // An earlier delivery may have committed, and only the head can say.
		return c.unlessDamaged(openErr)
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

// brandNew reports whether an isolate job is too young to have a state. Should it have one after all,
// the head stops this claim's commit, and the ledger its every other step.
func (c *claim) brandNew() bool {
	age := time.Since(c.job.Submitted)
	return !c.hasMachines() && age >= 0 && age < freshFor && c.alone()
}

// untouched reports whether a job that is not marked as started cannot have run, and so can fail without asking the head.
func (c *claim) untouched() bool { return c.hasMachines() || (c.delivery == 1 && c.state.Claims == 0) }

// unlessDamaged returns an error that may pass. One that will not ends the job.
func (c *claim) unlessDamaged(err error) error {
	if fleet.Damaged(err) {
		return c.abandon(err.Error())
	}
	return err
}

// admit runs a job that, as far as its record says, has not run.
func (c *claim) admit() error {
	untouched := c.untouched()
	if !c.hasMachines() && !c.alone() {
		if err := c.takeOver(); err != nil {
			return c.unlessDamaged(err)
		}
	}
	if found, err := c.hasReceipt(); err != nil && untouched {
		return c.refuse(api.StatusFailed, err.Error())
	} else if err != nil {
		return c.unlessDamaged(err)
	} else if found || c.number > maxIsolateClaims {
		return c.abandon("its workers kept dying")
	}
	waited := time.Since(c.job.Submitted)
	if waited > freshFor {
		c.checkKilled(c.running)
	}
	if errors.Is(context.Cause(c.ctx), errKilled) {
		return c.refuse(api.StatusKilled, fleet.KilledWaiting)
	} else if waited > fleet.MaxQueueWait {
		return c.refuse(api.StatusFailed, fleet.WaitedTooLong)
	}
	if c.hasMachines() {
		if here, err := c.lease(); err != nil || !here {
			return err
		} else if err := c.markStarted(); err != nil {
			return err
		}
	}
	c.ended(telemetry.Open, c.began)
	c.queued = time.Since(c.job.Submitted)
	return c.run()
}

func (c *claim) checkKilled(ctx context.Context) {
	if killed, _ := c.fleet.Ledger.Killed(ctx, c.job.Ref()); killed {
		c.stop(errKilled)
	}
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
	took := time.Since(c.job.Submitted)
	ending.DurationMS, ending.QueuedMS = float64(took.Microseconds())/1000, float64(c.queued.Microseconds())/1000
	err := c.advance(func(state *fleet.State) bool {
		state.Ending = &ending
		return true
	})
	if err == nil && c.job.ServiceOf == "" {
		c.endedJobs.Add(1)
		c.endedMicroseconds.Add((took - c.queued).Microseconds())
	}
	return err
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
	ctx, cancel := context.WithTimeout(c.running, fleet.ClaimLifetime)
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
