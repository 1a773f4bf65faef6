// Package tracing makes OpenTelemetry spans, and carries their context in the headers of NATS and HTTP.
// It links only OpenTelemetry's API, so that package client can use it. Package telemetry exports the spans.
//
// While nothing is exported no span is made, but a caller's context is still passed on.
package tracing

import (
	"context"
	"os"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

var tracer atomic.Pointer[trace.Tracer]

// Use has this process's spans made by a provider, until stop is called.
func Use(provider trace.TracerProvider) (stop func()) {
	tracer.Store(new(provider.Tracer("github.com/berth/berth")))
	return func() { tracer.Store(nil) }
}

// A Span is a piece of work. The zero Span records nothing.
// Its name and attributes must hold no text of a user's: no command, path, workspace or error message.
type Span struct{ span trace.Span }

// Start starts a span below the context's.
func Start(ctx context.Context, name string, kind trace.SpanKind) (context.Context, Span) {
	t := tracer.Load()
	if t == nil {
		return ctx, Span{}
	}
	ctx, span := (*t).Start(ctx, name, trace.WithSpanKind(kind))
	return ctx, Span{span}
}

// Past records a span that began earlier and ends now, if the context's span is being recorded.
func Past(ctx context.Context, name string, began time.Time) {
	if t := tracer.Load(); t != nil && trace.SpanFromContext(ctx).IsRecording() {
		_, span := (*t).Start(ctx, name, trace.WithTimestamp(began))
		span.End()
	}
}

// Current returns the context's span.
func Current(ctx context.Context) Span { return Span{trace.SpanFromContext(ctx)} }

// Set gives the span an attribute, unless the value is empty.
func (s Span) Set(key, value string) {
	if s.span != nil && value != "" && s.span.IsRecording() {
		s.span.SetAttributes(attribute.String(key, value))
	}
}

// Fail marks the span as failed, with a code.
func (s Span) Fail(code string) {
	if s.span != nil {
		s.Set("error.type", code)
		s.span.SetStatus(codes.Error, code)
	}
}

// End ends the span.
func (s Span) End() {
	if s.span != nil {
		s.span.End()
	}
}

// maxStateBytes is as much of a caller's tracestate as W3C asks to be passed on. It is stored with each queued job.
const maxStateBytes = 512

// A carrier is a NATS or HTTP header. NATS tells cases apart, and its clients differ in which they send.
type carrier map[string][]string

var canonical = map[string]string{"traceparent": "Traceparent", "tracestate": "Tracestate"}

func (c carrier) Get(key string) string {
	values := c[key]
	if len(values) == 0 {
		values = c[canonical[key]]
	}
	if len(values) == 0 || len(values[0]) > maxStateBytes {
		return ""
	}
	return values[0]
}

func (c carrier) Set(key, value string) { c[key] = []string{value} }
func (carrier) Keys() []string          { return nil }

// Header returns the header that carries the context's span, or nil if it has none.
func Header(ctx context.Context) map[string][]string {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return nil
	}
	header := carrier{}
	propagation.TraceContext{}.Inject(ctx, header)
	return header
}

// Continue returns the context with the span that a header carries. A malformed one is passed over.
func Continue(ctx context.Context, header map[string][]string) context.Context {
	if len(header) == 0 {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, carrier(header))
}

// FromEnvironment is Continue for the variables TRACEPARENT and TRACESTATE.
func FromEnvironment(ctx context.Context) context.Context {
	return Continue(ctx, carrier{"traceparent": {os.Getenv("TRACEPARENT")}, "tracestate": {os.Getenv("TRACESTATE")}})
}

// Detach returns the context without its span.
func Detach(ctx context.Context) context.Context {
	return trace.ContextWithSpanContext(ctx, trace.SpanContext{})
}
