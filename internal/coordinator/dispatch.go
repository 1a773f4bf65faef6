package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.opentelemetry.io/otel/trace"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/hostrule"
	"github.com/berth/berth/internal/telemetry"
	"github.com/berth/berth/internal/telemetry/tracing"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
	"github.com/berth/berth/pkg/policy"
)

var declines = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "berth_isolate_declines_total",
	Help: "Jobs that the isolate declined, by cause, and by whether that was seen before or while it ran them.",
}, []string{"cause", "stage"})

func (c *Coordinator) exec(this *call, request api.ExecRequest) (api.Result, error) {
	job, err := c.checkedJob(this, request)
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
		job.Exec.Job, job.Keyed = job.ID, true
	}
	watch, err := c.fleet.Ledger.Watch(job.Ref())
	if err != nil {
		return api.Result{}, err
	}
	defer watch.Close()
	w := &waiter{Coordinator: c, ctx: this.ctx, watch: watch}
	if request.ID != "" {
		if err = w.find(job.Ref()); !errors.Is(err, errNoJob) {
			return w.repeat(this, request, err)
		}
	}
	var refused *fleet.Ending
	err = c.withinJobQuota(this, func() error {
		return c.withinQueue(this, func() (err error) {
			refused, err = c.dispatch(this.ctx, job)
			return err
		})
	})
	if request.ID != "" && (err != nil || refused != nil) {
		if err := w.findUnrecorded(job.Ticket); !errors.Is(err, errNoJob) {
			return w.repeat(this, request, err)
		}
	}
	switch w.ticket = job.Ticket; {
	case err != nil:
	case refused != nil && request.ID != "": // Nothing ran, so the key stays free for when the cause is gone.
		w.ending = refused
	case refused != nil:
		w.ending, err = c.fleet.Ledger.Refuse(this.ctx, job.Ref(), *refused)
	case request.ID != "":
		err = c.fleet.Ledger.Accept(this.ctx, w.ticket)
	}
	if err != nil {
		return api.Result{}, err
	}
	return w.reply(request)
}

// repeat answers a request whose key an earlier one has used, unless finding that one's job failed.
func (w *waiter) repeat(this *call, request api.ExecRequest, err error) (api.Result, error) {
	if err == nil {
		err = w.allowJob(this, w.ticket, policy.ActionRead, "job.read")
	}
	if err != nil {
		return api.Result{}, err
	}
	return w.reply(request)
}

// findUnrecorded is find for a job whose coordinator may have died between queueing it and saying so in the ledger.
func (w *waiter) findUnrecorded(job fleet.Ticket) error {
	queued, err := w.fleet.Queue.Find(w.ctx, job)
	if err != nil {
		return err
	} else if queued == nil {
		return w.find(job.Ref())
	}
	w.ticket = queued.Ticket
	return nil
}

// checkedJob is newJob for a caller whose token lets it run that job.
func (c *Coordinator) checkedJob(this *call, request api.ExecRequest) (*fleet.Job, error) {
	job, err := newJob(this, request)
	if err != nil {
		return nil, err
	} else if job.Exec.Hosts, err = hostrule.Parse(request.Net...); err != nil {
		return nil, refuse(api.CodeInvalidRequest, "%v", err)
	}
	return job, c.checkToken(this, job.Workspace, job.PolicyInput(policy.ActionExec, nil))
}

// situate adds to a job what its workspace asks for, and what the fleet offers.
func (c *Coordinator) situate(ctx context.Context, job *fleet.Job) (workspace jetstreamfs.Info, _ roster, err error) {
	if workspace, err = c.fleet.Store.Stat(ctx, job.Key()); err != nil && !errors.Is(err, jetstreamfs.ErrNoWorkspace) {
		return workspace, nil, err
	}
	labels := workspace.Settings.Labels
	if job.Exec.Hosts, err = hostrule.Parse(append(job.Exec.Hosts, labels[hostrule.Label])...); err != nil {
		return workspace, nil, refuse(api.CodeInvalidRequest, "with the workspace's hosts: %v", err)
	} else if job.Mounts, err = mountsOf(labels); err != nil {
		return workspace, nil, err
	}
	roster := c.workers.list(ctx)
	if !roster.offers(job.Exec.Backend, job.Protocol) { // One may have joined this instant.
		roster = c.workers.recheck(ctx)
	}
	job.Exec.Available, job.Exec.Image = roster.backends(job.Protocol), cmp.Or(job.Exec.Image, labels["image"])
	return workspace, roster, nil
}

func (c *Coordinator) explainJob(this *call, request api.ExecRequest) (api.Explanation, error) {
	job, err := c.checkedJob(this, request)
	if err == nil {
		err = c.allowLooking(this, job.Workspace, "explain")
	}
	if err != nil {
		return api.Explanation{}, err
	}
	workspace, _, err := c.situate(this.ctx, job)
	if err != nil {
		return api.Explanation{}, err
	}
	engine, input := c.policy(), job.PolicyInput(policy.ActionExec, describeWorkspace(workspace).Labels)
	decision, err := engine.Decide(this.ctx, input)
	explanation := api.Explanation{PolicyRevision: engine.Revision()}
	explanation.Input, _ = wire.Encode(input, nil)
	explanation.Decision, _ = wire.Encode(decision, nil)
	return explanation, err
}

// added names what a job gains by moving from the isolate to Linux.
func added(job *fleet.Job, to policy.Decision) []string {
	gains := []string{"native programs", "the machine's files and processes", "effects that outlast the job"}
	if len(job.Exec.Hosts) > 0 {
		gains = append(gains, "any request to "+strings.Join(job.Exec.Hosts, ", "))
	}
	if to.Image != "" {
		gains = append(gains, "the image "+to.Image)
	}
	for name, limit := range map[string][2]int64{"memory_bytes": {job.Limits.MemoryBytes, to.Limits.MemoryBytes}, "output_bytes": {job.Limits.OutputBytes, to.Limits.OutputBytes}} {
		if limit[1] > limit[0] {
			gains = append(gains, fmt.Sprintf("%s from %d to %d", name, limit[0], limit[1]))
		}
	}
	slices.Sort(gains[3:])
	return gains
}

// dispatch has policy decide on a job, logs the decision, and only then queues the job. If policy refuses, it returns the ending to record.
func (c *Coordinator) dispatch(ctx context.Context, job *fleet.Job) (*fleet.Ending, error) {
	began := time.Now()
	workspace, roster, err := c.situate(ctx, job)
	if err != nil {
		return nil, err
	}
	engine := c.policy()
	var question fleet.Question
	if job.Escalation != nil {
		question.Added = func(decision policy.Decision) []string { return added(job, decision) }
	}
	var id string
	decision, err := c.chooseImage(ctx, job, func(veto string) (decision policy.Decision, err error) {
		question.Input, question.Follows, question.Veto = job.PolicyInput(policy.ActionExec, workspace.Settings.Labels), cmp.Or(id, job.DecisionID), cmp.Or(veto, c.fleet.Mounts.Veto(job.Mounts))
		decision, id, err = c.fleet.Decisions.Decide(ctx, engine, question)
		return decision, err
	})
	if err != nil {
		return nil, err
	}
	job.DecisionID, job.Reason = id, decision.Reason
	decided(ctx, job, decision, began)
	countDecline(job, decision)
	if !decision.Allow {
		ending := refusal(job, decision, roster)
		ending.Base, ending.Revision = workspace.Revision, workspace.Revision
		return &ending, nil
	}
	job.Backend, job.Limits, job.CanEscalate, job.PolicyRevision = decision.Backend, decision.Limits, decision.CanEscalate, engine.Revision()
	job.Image, job.Exec.Hidden, job.Exec.ReadOnly = decision.Image, decision.Hidden, decision.ReadOnly
	job.Labels = fleet.LabelsDigest(workspace.Settings.Labels)
	defer telemetry.Enqueue.Ended(ctx, job.Backend, time.Now())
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
	ending := job.Ending(decision.Status, "")
	ending.Hosts = job.Reached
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
		ctx, cancel := context.WithTimeout(c.ctx, c.settings.RequestTimeout)
		defer cancel()
		ctx, span := tracing.Start(tracing.Continue(ctx, message.Header), "escalate", trace.SpanKindServer)
		defer span.End()
		var job fleet.Job
		err := fleet.DecodeJob(message.Data, &job)
		var refused *fleet.Ending
		if err == nil {
			refused, err = c.dispatch(ctx, &job)
		}
		if refused != nil {
			_, err = c.fleet.Ledger.Refuse(ctx, job.Ref(), *refused)
		}
		var reply []byte
		if err != nil {
			reply = []byte(err.Error())
		}
		_ = message.Respond(reply) // The worker asks again if it hears nothing.
	})
}
