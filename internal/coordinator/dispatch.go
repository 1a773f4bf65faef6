package coordinator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
	"github.com/berth/berth/pkg/policy"
)

var declines = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "berth_isolate_declines_total",
	Help: "Jobs that the isolate declined, by cause, and by whether that was seen before or while it ran them.",
}, []string{"cause", "stage"})

func (c *Coordinator) exec(this *call, request api.ExecRequest) (api.Result, error) {
	job, err := newJob(this, request)
	if err != nil {
		return api.Result{}, err
	}
	if request.ID != "" {
		// The key belongs to this very workspace, and not to a later one of the same name.
		workspace, err := c.fleet.Store.Workspace(this.ctx, job.Key(), jetstreamfs.CreateOnCommit)
		if err != nil {
			return api.Result{}, err
		}
		workspace.Close()
		job.ID = fleet.KeyedJobID(workspace.Info().ID, request.ID)
		job.Exec.Job = job.ID
	}
	watch, err := c.fleet.Ledger.Watch(job.Ref())
	if err != nil {
		return api.Result{}, err
	}
	defer watch.Close()
	w := &waiter{Coordinator: c, ctx: this.ctx, watch: watch}
	if request.ID != "" {
		if err = w.find(job.Ref()); err == nil {
			if err = c.allowLooking(this, job.Workspace, "job.read"); err == nil {
				return w.reply(request)
			}
		}
		if !errors.Is(err, errNoJob) {
			return api.Result{}, err
		}
	}
	refused, err := c.dispatch(this.ctx, job)
	switch w.ticket = job.Ticket; {
	case err != nil:
	case refused != nil && request.ID != "": // Nothing ran, so the key stays free for when the cause is gone.
		w.ending = refused
	case refused != nil:
		w.ending, err = c.fleet.Ledger.End(this.ctx, job.Ref(), fleet.State{}, *refused)
	case request.ID != "":
		err = c.fleet.Ledger.Accept(this.ctx, w.ticket)
	}
	if err != nil {
		return api.Result{}, err
	}
	return w.reply(request)
}

// dispatch has policy decide on a job, logs the decision, and only then queues the job. If policy refuses, it returns the ending to record.
func (c *Coordinator) dispatch(ctx context.Context, job *fleet.Job) (*fleet.Ending, error) {
	workspace, err := c.fleet.Store.Stat(ctx, job.Key())
	if err != nil && !errors.Is(err, jetstreamfs.ErrNoWorkspace) {
		return nil, err
	}
	roster, err := c.workers.list(ctx)
	if err != nil {
		return nil, err
	}
	job.Exec.Available, job.Exec.Image = roster.backends(), cmp.Or(job.Exec.Image, workspace.Settings.Labels["image"])
	question := fleet.Question{Input: job.PolicyInput(policy.ActionExec, workspace.Settings.Labels), Follows: job.DecisionID}
	decision, id, err := c.fleet.Decisions.Decide(ctx, c.policy, question)
	if err != nil {
		return nil, err
	}
	job.DecisionID, job.Reason = id, decision.Reason
	countDecline(job, decision)
	if !decision.Allow {
		ending := refusal(job, decision, roster)
		ending.Base, ending.Revision = workspace.Revision, workspace.Revision
		return &ending, nil
	}
	job.Backend, job.Limits, job.CanEscalate, job.PolicyRevision = decision.Backend, decision.Limits, decision.CanEscalate, c.policy.Revision()
	job.Image, job.Hidden, job.ReadOnly = decision.Image, decision.Hidden, decision.ReadOnly
	lane := fleet.SharedLane(job.Backend)
	if job.Backend != api.BackendIsolate && workspace.ID != "" {
		holder, err := c.fleet.Leases.Holder(ctx, fleet.Machine{Tenant: job.Caller.Tenant, Workspace: workspace.ID, Backend: job.Backend})
		if err != nil {
			return nil, err
		} else if roster.has(holder) {
			lane = fleet.OwnLane(holder)
		}
	}
	return nil, c.fleet.Queue.Add(ctx, lane, job, job.Backend)
}

// refusal words the ending of a job that policy did not let run, with what the operator could do about a missing backend.
func refusal(job *fleet.Job, decision policy.Decision, roster roster) fleet.Ending {
	ending := fleet.Ending{Result: job.Result(decision.Status, "")}
	escalation := job.Escalation
	switch {
	case escalation != nil && escalation.Cause == string(abandon.Limit) && decision.Status == api.StatusFailed:
		ending.Escalation, ending.Limit = nil, abandon.LimitName(escalation.Reason)
	case decision.Status == api.StatusDenied || job.Exec.Backend == api.BackendIsolate:
	case roster.problem() != "":
		ending.Reason += ", and the Linux backend is unavailable: " + roster.problem()
	case escalation != nil:
		ending.Reason += ", and no worker offers a Linux backend that policy allows"
	}
	return ending
}

func countDecline(job *fleet.Job, decision policy.Decision) {
	exec := job.Exec
	if job.Escalation != nil {
		declines.WithLabelValues(job.Escalation.Cause, "running").Inc()
	} else if decision.Allow && exec.Backend == api.BackendAuto && decision.Backend != api.BackendIsolate && len(exec.Lacks) > 0 {
		cause := abandon.Syntax
		if slices.Contains(exec.Programs, exec.Lacks[0]) {
			cause = abandon.Program
		}
		declines.WithLabelValues(string(cause), "before").Inc()
	}
}

func (c *Coordinator) serveEscalation(message *nats.Msg) {
	c.spawn(func() {
		var job fleet.Job
		err := json.Unmarshal(message.Data, &job)
		var refused *fleet.Ending
		if err == nil {
			refused, err = c.dispatch(c.ctx, &job)
		}
		if refused != nil {
			_, err = c.fleet.Ledger.End(c.ctx, job.Ref(), fleet.State{}, *refused)
		}
		var reply []byte
		if err != nil {
			reply = []byte(err.Error())
		}
		_ = message.Respond(reply) // The worker asks again if it hears nothing.
	})
}
