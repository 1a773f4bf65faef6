package coordinator

import (
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
	"github.com/berth/berth/pkg/policy"
)

const (
	// A page of a list looks at this many jobs.
	jobsPerPage = 500
	// A kill waits this long for its job to end.
	killWait = 3 * time.Second
)

func (c *Coordinator) killJob(this *call, request api.JobRequest) (struct{}, error) {
	w, err := c.follow(this, request.Job, policy.ActionAdmin, "job.kill")
	if err != nil {
		return struct{}{}, err
	}
	defer w.watch.Close()
	if err := c.fleet.Ledger.Kill(this.ctx, w.ticket.Ref()); err != nil {
		return struct{}{}, err
	}
	// The caller's next job may want its port, or the files that it wrote last.
	for start, looked := time.Now(), false; w.ending == nil && (!looked || time.Since(start) < killWait) && w.nextWithin(killWait/12) == nil; {
		if w.ending == nil && !looked {
			looked = w.withdraw() == nil
		}
	}
	return struct{}{}, nil
}

// withdraw ends a killed job if it still waits in the queue.
func (w *waiter) withdraw() error {
	job, err := w.fleet.Queue.Find(w.ctx, w.ticket)
	if job == nil {
		return err
	}
	state, err := w.fleet.Ledger.State(w.ctx, w.ticket.Ref())
	if err != nil || job.Taken(state) {
		return err
	}
	if w.ending, err = w.fleet.Ledger.Withdraw(w.ctx, job.Ticket, api.StatusKilled, fleet.KilledWaiting); w.ending != nil {
		w.fleet.Queue.Remove(w.ctx, *job)
	}
	return err
}

var errEnded = errors.New("the job has ended")

// control hands a control to the job's worker, and waits a while for there to be one.
func (w *waiter) control(control fleet.Control) (fleet.Answer, error) {
	for start, pause := time.Now(), time.Millisecond; w.ending == nil; pause = min(2*pause, pollEvery) {
		answer, err := w.fleet.Control(w.ctx, w.ticket.Ref(), control)
		if !errors.Is(err, fleet.ErrNotRunning) || time.Since(start) > fleet.ControlWait {
			return answer, err
		}
		if err := w.nextWithin(pause); err != nil {
			return answer, err
		}
	}
	return fleet.Answer{}, errEnded
}

// steer sends a control that only the job's own caller may. Policy has let that caller start the job, and
// each block of input is not worth a line of the log, so it is asked as for a read.
func (c *Coordinator) steer(this *call, id, operation string, control fleet.Control) (fleet.Answer, error) {
	w, err := c.follow(this, id, policy.ActionRead, operation)
	if err != nil {
		return fleet.Answer{}, err
	}
	defer w.watch.Close()
	if w.ending == nil && w.ticket.Caller != this.caller {
		_, err := c.decide(this, jetstreamfs.Info{Name: w.ticket.Workspace}, fleet.Question{
			Input: policy.Input{Action: policy.ActionRead, Operation: operation, Target: id}, Veto: "only the caller that started a job has its input and its terminal",
		})
		return fleet.Answer{}, err
	} else if control.Verb == fleet.VerbWrite && !w.ticket.StdinOpen {
		return fleet.Answer{}, errEnded
	}
	return w.control(control)
}

func (c *Coordinator) feedJob(this *call, request api.InputRequest) (api.Written, error) {
	answer, err := c.steer(this, request.Job, "job.input", fleet.Control{Verb: fleet.VerbWrite, Offset: request.Offset, End: request.End, Data: this.attached})
	if ended := errors.Is(err, errEnded); ended || errors.Is(err, fleet.ErrNotRunning) {
		return api.Written{Offset: request.Offset, Closed: ended}, nil
	}
	return answer.Written, err
}

func (c *Coordinator) resizeJob(this *call, request api.ResizeRequest) (struct{}, error) {
	_, err := c.steer(this, request.Job, "job.resize", fleet.Control{Verb: fleet.VerbResize, Terminal: api.Terminal{Rows: request.Rows, Columns: request.Columns}})
	return struct{}{}, unlessEnded(err)
}

func (c *Coordinator) signalJob(this *call, request api.SignalRequest) (struct{}, error) {
	number := job.Signals[strings.TrimPrefix(strings.ToUpper(request.Signal), "SIG")]
	if number == 0 {
		return struct{}{}, refuse(api.CodeInvalidRequest, "unknown signal %.40q: use %s", request.Signal, strings.Join(slices.Sorted(maps.Keys(job.Signals)), ", "))
	}
	w, err := c.follow(this, request.Job, policy.ActionAdmin, "job.signal")
	if err != nil {
		return struct{}{}, err
	}
	defer w.watch.Close()
	if w.ending == nil && w.ticket.Backend == api.BackendIsolate {
		return struct{}{}, refuse(api.CodeInvalidRequest, "the job is in the isolate, which has no signals: kill it instead")
	}
	_, err = w.control(fleet.Control{Verb: fleet.VerbSignal, Signal: number})
	return struct{}{}, unlessEnded(err)
}

func unlessEnded(err error) error {
	if errors.Is(err, errEnded) {
		return nil
	} else if errors.Is(err, fleet.ErrNotRunning) {
		return refuse(api.CodeBusy, "the job has not started on Linux yet")
	}
	return err
}

func (c *Coordinator) listJobs(this *call, request api.ListJobsRequest) (api.Jobs, error) {
	if request.Workspace != "" {
		if err := jetstreamfs.CheckName("workspace", request.Workspace); err != nil {
			return api.Jobs{}, err
		}
	}
	if err := c.allowLooking(this, request.Workspace, "job.list"); err != nil {
		return api.Jobs{}, err
	}
	var all iter.Seq2[fleet.Listed, error]
	if all = c.fleet.Queue.Jobs(this.ctx, this.caller.Tenant, request.Workspace, request.Cursor); request.Ended {
		all = c.fleet.Ledger.Accepted(this.ctx, this.caller.Tenant, request.Cursor)
	}
	page, looked := api.Jobs{Jobs: []api.Job{}}, 0
	for listed, err := range all {
		if err != nil {
			return api.Jobs{}, err
		}
		if request.Workspace == "" || listed.Workspace == request.Workspace {
			if page.Jobs, err = c.appendJob(this, page.Jobs, listed, request.Ended); err != nil {
				return api.Jobs{}, err
			}
		}
		if looked++; looked == jobsPerPage {
			page.Cursor = listed.Cursor
			break
		}
	}
	return page, nil
}

func (c *Coordinator) appendJob(this *call, jobs []api.Job, listed fleet.Listed, ended bool) ([]api.Job, error) {
	state, err := c.fleet.Ledger.State(this.ctx, listed.Ref())
	if err != nil || (state.Ending != nil) != ended {
		return jobs, err
	}
	if seen, err := c.seesJob(this, listed.Ticket); !seen {
		return jobs, err
	}
	if !ended && state.Started == nil && time.Since(listed.Submitted) > pollEvery { // Its coordinator may have died before it made the job known.
		if err := c.fleet.Ledger.Accept(this.ctx, listed.Ticket); err != nil {
			return jobs, err
		}
	}
	entry := api.Job{
		Job: listed.ID, Workspace: listed.Workspace, Status: api.StatusQueued, Backend: listed.Backend, Caller: listed.Caller.Name,
		Command: listed.Summary, Submitted: listed.Submitted, ServiceOf: listed.ServiceOf,
	}
	switch {
	case ended:
		entry.Status, entry.ExitCode, entry.Backend = state.Ending.Status, state.Ending.ExitCode, state.Ending.Backend
	case state.Started != nil || listed.Taken(state):
		entry.Status = api.StatusRunning
	}
	// A job that moves is in two lanes for a moment.
	return append(slices.DeleteFunc(jobs, func(other api.Job) bool { return other.Job == entry.Job }), entry), nil
}
