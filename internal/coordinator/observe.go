package coordinator

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/telemetry"
	"github.com/berth/berth/internal/telemetry/tracing"
	"github.com/berth/berth/pkg/policy"
)

// observed times an endpoint's requests, each in a span of its caller's trace.
func observed(endpoint string, handle handler) handler {
	return func(this *call, message []byte) (any, error) {
		defer telemetry.Served(endpoint, time.Now())
		var span tracing.Span
		this.ctx, span = tracing.Start(tracing.Continue(this.ctx, this.header), endpoint, trace.SpanKindServer)
		defer span.End()
		span.Set("berth.tenant", this.caller.Tenant)
		reply, err := handle(this, message)
		if err != nil {
			span.Fail(explain(err).Code)
		}
		return reply, err
	}
}

// decided records the phase that ends with a job's decision.
func decided(ctx context.Context, job *fleet.Job, decision policy.Decision, began time.Time) {
	var backend string
	if decision.Allow {
		backend = decision.Backend
	}
	if telemetry.Decide.Ended(ctx, backend, began); job.Escalation != nil {
		telemetry.Escalated(backend)
	}
	span := tracing.Current(ctx)
	span.Set("berth.job", job.ID)
	span.Set("berth.decision", job.DecisionID)
}

// survey says how the whole fleet stands.
func (c *Coordinator) survey(ctx context.Context) (survey telemetry.Survey, err error) {
	queues, err := c.queues(ctx, "")
	if err != nil {
		return survey, err
	}
	survey.Backends = map[string]telemetry.Load{}
	for _, queue := range queues {
		survey.Backends[queue.Backend] = telemetry.Load{Waiting: queue.Waiting, Running: queue.Running}
	}
	for _, member := range c.workers.list(ctx) {
		if load := survey.Backends[member.Backend]; member.Problem == "" {
			load.Workers, load.Slots = load.Workers+1, load.Slots+member.Slots
			survey.Backends[member.Backend] = load
		}
	}
	survey.Streams, err = c.fleet.Streams(ctx)
	return survey, err
}
