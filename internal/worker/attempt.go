package worker

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/telemetry"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

const (
	// After this long an isolate job moves to Linux if it can, and otherwise its output starts to stream.
	isolatePatience = 3 * time.Second
	// An isolate job that keeps meeting conflicts is run at most this many times.
	maxRuns = 200
)

var errTimeout = errors.New("the job timed out")

// An attempt is one run of a claim's command.
type attempt struct {
	*claim
	job.Attempt
	// base is the workspace as the attempt saw it.
	base    *jetstreamfs.Workspace
	output  *output
	shell   []byte
	outcome job.Outcome
	ending  fleet.Ending
	// mayRerun says that another attempt may follow, if this one stays repeatable.
	mayRerun bool
}

// run runs the job, and again for as long as the isolate's attempts conflict and nobody has seen their output.
func (c *claim) run() error {
	deadline, workspace := time.Now().Add(c.job.Timeout), c.workspace
	stop, err := c.attend(workspace.Info().ID)
	if err != nil {
		return c.refuse(api.StatusFailed, err.Error())
	}
	defer stop()
	for runs := 1; ; runs++ {
		a := &attempt{claim: c, base: workspace, mayRerun: !c.hasMachines() && runs < maxRuns && time.Now().Before(deadline)}
		ended := a.run()
		if !errors.Is(ended, errRerun) && !errors.Is(ended, errOutdated) {
			return ended
		}
		if runs == 1 { // Jobs that fight over a path take turns, at least on one worker.
			defer c.reruns.take(c.ctx, workspace.Info().ID)()
		} else {
			sleep(c.ctx, rand.N(time.Duration(min(runs, 20))*time.Millisecond))
		}
		if workspace, err = c.nextBase(ended); errors.Is(err, errShutdown) {
			return err
		} else if err != nil {
			return c.refuse(api.StatusFailed, err.Error())
		}
	}
}

// nextBase returns the workspace for the attempt that follows one which ended so.
func (c *claim) nextBase(ended error) (workspace *jetstreamfs.Workspace, err error) {
	if errors.Is(ended, errRerun) {
		if err = c.persist(openPatience, func() (err error) {
			workspace, err = c.workspace.Latest(c.running)
			return err
		}); !c.mayBeOutdated(err) {
			return workspace, err
		}
	}
	err = c.reopen()
	return c.workspace, err
}

func (a *attempt) run() error {
	a.ending = a.job.Ending(api.StatusExited, "")
	a.ending.Base = a.base.Info().Revision
	a.ending.Revision, a.ending.Hosts = a.ending.Base, slices.Clone(a.job.Reached)
	if err := a.prepare(); a.mayRerun && a.mayBeOutdated(err) {
		return errOutdated
	} else if err != nil {
		return a.refuse(api.StatusFailed, err.Error())
	}
	stopped, err := a.execute()
	defer a.settleLeftovers(false)
	if !a.hasMachines() {
		a.job.Reached = a.ending.Hosts
	}
	if errors.Is(context.Cause(a.ctx), errOvertaken) { // The job's ending is the other delivery's to give.
		return errOvertaken
	}
	if escalation := a.escalation(err, stopped); escalation != nil {
		return a.escalate(*escalation)
	}
	if errors.Is(stopped, errShutdown) && (!a.repeatable() || a.job.StdinOpen) {
		return a.abandon("the worker was stopped while it ran the job")
	} else if errors.Is(stopped, errShutdown) {
		return errShutdown
	}
	a.mayRerun = a.mayRerun && stopped == nil
	if a.outdatedBy(err) {
		return errOutdated
	} else if err != nil {
		a.describeFault(err)
		return a.finish()
	}
	a.describeOutcome(stopped)
	committed, err := a.settle()
	if err != nil {
		return err
	}
	a.settleLeftovers(committed && stopped == nil)
	return a.finish()
}

// markEffect records durably that an isolate job is about to act outside its workspace.
func (a *attempt) markEffect() error {
	a.output.stay()
	return a.markStarted()
}

// repeatable reports whether the attempt has left nothing that cannot be taken back: no output seen, no input dropped, and no outside effect.
func (a *attempt) repeatable() bool {
	return a.state.Started == nil && !a.output.seen() && a.input.whole()
}

func (a *attempt) outdatedBy(err error) bool {
	return a.mayRerun && a.repeatable() && a.mayBeOutdated(err)
}

// execute runs the command. Stopped is why it was cut short, if it was.
func (a *attempt) execute() (stopped, err error) {
	defer a.ended(telemetry.Run, time.Now())
	timed, cancel := context.WithTimeoutCause(a.ctx, a.job.Timeout, errTimeout)
	defer cancel()
	ctx, stop := context.WithCancelCause(timed)
	defer stop(nil)
	a.output = newOutput(a.claim, stop)
	defer a.output.close()
	a.Net = a.connect(a.base)
	defer func() {
		if a.outcome.Service == nil { // A service keeps the connections that it has.
			a.hangUp()
		}
	}()
	a.Stdout, a.Stderr, a.Stay = a.output.stream(false), a.output.stream(true), a.output.stay
	if !a.hasMachines() {
		slow := time.AfterFunc(isolatePatience, func() {
			a.output.outgrow(abandon.Decline(abandon.Slow, "running for more than %v", isolatePatience))
		})
		defer slow.Stop()
	}
	a.ending.Warnings = append(a.ending.Warnings, a.services.await(ctx, a.Workspace, a.Domain, a.ending.Base)...)
	for {
		if a.job.Stdin != nil || a.job.StdinOpen {
			a.Stdin = a.input.reader(ctx, func() { a.output.outgrow(abandon.Decline(abandon.Size, "more input than can be kept")) })
		}
		a.outcome, err = a.runner.Run(ctx, &a.Attempt)
		if !errors.Is(err, job.ErrNoCwd) || a.job.Cwd != "" || a.Cwd == job.Root {
			break
		}
		a.leaveLostDirectory()
	}
	// Output that was cut or thrown away spoils a command that went on to end by itself.
	if cause := context.Cause(ctx); a.outcome.Stopped || err != nil || a.output.spoiled() {
		stopped = cause
	}
	return stopped, err
}

func (a *attempt) hangUp() {
	a.Net.Close()
	a.Net.Report(&a.ending.Result)
}

// escalation returns why the isolate gave up, if it did.
func (a *attempt) escalation(err, stopped error) *api.Escalation {
	if a.hasMachines() || errors.Is(stopped, errKilled) {
		return nil
	}
	var cause abandon.Cause
	if declined, ok := errors.AsType[*abandon.Declined](errors.Join(err, stopped)); ok {
		if err, cause = declined, declined.Cause; cause == abandon.Fault {
			a.log.Error("the isolate contained a fault", "job", a.job.ID, "reason", declined.Reason, "stack", string(declined.Stack))
		}
	} else if limit, ok := errors.AsType[*abandon.LimitError](err); ok && a.job.CanEscalate {
		err, cause = limit, abandon.Limit
	} else {
		return nil
	}
	if !a.repeatable() || a.output.staying() {
		return nil
	}
	const maxReasonBytes = 1 << 10
	reason := err.Error()
	if cause != abandon.Limit && cause != abandon.Slow { // Those quote nothing.
		reason = a.redact(reason)
	}
	if len(reason) > maxReasonBytes {
		reason = reason[:maxReasonBytes/2] + "…" + reason[len(reason)-maxReasonBytes/2:]
	}
	return &api.Escalation{From: a.Backend, Cause: string(cause), Reason: reason}
}

// describeFault words an attempt whose changes are void.
func (a *attempt) describeFault(err error) {
	a.ending.Status, a.ending.Reason = api.StatusFailed, err.Error()
	if limit, ok := errors.AsType[*abandon.LimitError](err); ok {
		a.ending.Limit = limit.Name
	} else if _, ok := errors.AsType[*abandon.Declined](err); ok {
		a.ending.Status = api.StatusUnsupported
	} else if errors.Is(err, job.ErrLost) {
		a.ending.Status = api.StatusLost
	}
	if a.outcome.Exited {
		a.ending.ExitCode = &a.outcome.ExitCode
	}
}

func (a *attempt) describeOutcome(stopped error) {
	ending, outcome := &a.ending, &a.outcome
	ending.NewMachine, ending.Warnings = outcome.NewMachine, append(ending.Warnings, outcome.Warnings...)
	ending.Value, ending.Usage = outcome.Value, outcome.Usage
	limit, stoppedAtLimit := errors.AsType[*abandon.LimitError](stopped)
	if !outcome.Stopped {
		ending.ExitCode = &outcome.ExitCode
	}
	switch {
	case errors.Is(stopped, errTimeout):
		ending.Status, ending.Reason, ending.Limit = api.StatusTimeout, fmt.Sprintf("the job reached its time limit of %v", a.job.Timeout), "time"
	case stoppedAtLimit:
		ending.Status, ending.Reason, ending.Limit = api.StatusKilled, limit.Error(), limit.Name
	case stopped != nil:
		ending.Status, ending.Reason = api.StatusKilled, stopped.Error()
	case outcome.Limit != nil && (outcome.Stopped || outcome.ExitCode != 0):
		ending.Status, ending.Reason, ending.Limit = api.StatusKilled, outcome.Limit.Error(), outcome.Limit.Name
	case outcome.Stopped:
		ending.Status, ending.Reason = api.StatusKilled, "one of its processes could not be paused"
	case outcome.Limit != nil:
		ending.Limit, ending.Warnings = outcome.Limit.Name, append(ending.Warnings, outcome.Limit.Error())
	}
}
