package telemetry

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/time/rate"

	"github.com/berth/berth/internal/telemetry/tracing"
	"github.com/berth/berth/internal/version"
)

// A stopping process gives its last spans this long.
const flushPatience = 3 * time.Second

// exportTraces starts to export spans if OpenTelemetry's variables ask for it. The SDK reads those of the sampler, the batches and the resource.
func exportTraces(role, id string, log *slog.Logger) (stop func(), _ error) {
	exporter := strings.ToLower(os.Getenv("OTEL_TRACES_EXPORTER"))
	switch {
	case strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"), exporter == "none", exporter == "" && otlpSetting("ENDPOINT") == "":
		return func() {}, nil
	case exporter != "" && exporter != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %.40q, and only otlp is supported", exporter)
	}
	collector, err := newOTLPClient()
	if err != nil {
		return nil, err
	}
	seldom := rate.Sometimes{Interval: time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		seldom.Do(func() { log.Warn("exporting traces failed; this is logged once a minute at most", "error", err) })
	}))
	ctx := context.Background()
	process, err := resource.New(ctx, resource.WithTelemetrySDK(), resource.WithHost(), resource.WithAttributes(
		attribute.String("service.name", "berth-"+role), attribute.String("service.instance.id", id), attribute.String("service.version", version.Current().Version),
	), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	spans, err := otlptrace.New(ctx, collector)
	if err != nil {
		return nil, err
	}
	// The batcher's queue is bounded, and drops spans rather than hold up a job.
	provider := sdktrace.NewTracerProvider(sdktrace.WithResource(process), sdktrace.WithBatcher(spans))
	stopMaking := tracing.Use(provider)
	return func() {
		stopMaking()
		ctx, cancel := context.WithTimeout(ctx, flushPatience)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			log.Warn("the last traces were not exported", "error", err)
		}
	}, nil
}
