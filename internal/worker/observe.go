package worker

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/berth/berth/internal/telemetry"
	"github.com/berth/berth/internal/telemetry/tracing"
)

// Reporting returns a configuration whose worker reports nil once its backend has started, or else its Problem.
func (c Config) Reporting(report func(error)) Config {
	if c.Problem != "" {
		report(errors.New("the " + c.Backend + " backend is unavailable: berth status says why"))
		return c
	}
	start := c.Start
	c.Start = func(ctx context.Context, w *Worker) (Backend, error) {
		backend, err := start(ctx, w)
		if err == nil {
			report(nil)
		}
		return backend, err
	}
	return c
}

// observe runs handle within a span of the trace that came with the job.
func (c *claim) observe(handle func() error) error {
	busy := telemetry.Busy(c.Backend)
	busy.Inc()
	defer busy.Dec()
	ctx, span := tracing.Start(tracing.Continue(c.running, c.message.Headers()), "job", trace.SpanKindConsumer)
	defer span.End()
	c.trace, c.began = ctx, time.Now()
	if metadata, err := c.message.Metadata(); err == nil && c.job.ServiceOf == "" {
		c.ended(telemetry.Queue, metadata.Timestamp)
	}
	err := handle()
	span.Set("berth.job", c.job.ID)
	span.Set("berth.backend", c.Backend)
	span.Set("berth.tenant", c.job.Caller.Tenant)
	span.Set("berth.decision", c.job.DecisionID)
	if ending := c.state.Ending; ending != nil {
		span.Set("berth.status", ending.Status)
		c.log.Debug("a job ended", "job", c.job.ID, "status", ending.Status, "ms", ending.DurationMS)
	} else if escalation := c.state.Escalation; escalation != nil && !c.hasMachines() {
		span.Set("berth.escalation", escalation.Cause)
	}
	if err != nil && !errors.Is(err, errElsewhere) && !errors.Is(err, errNoRoom) {
		span.Fail("requeued")
	}
	return err
}

// traced returns Worker.running with the claim's span.
func (c *claim) traced() context.Context {
	if c.trace == nil { // A service starts here, and is no part of a trace.
		return c.running
	}
	return c.trace
}

func (c *claim) ended(phase telemetry.Phase, began time.Time) {
	phase.Ended(c.traced(), c.Backend, began)
}
