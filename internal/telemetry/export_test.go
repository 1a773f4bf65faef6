package telemetry

import (
	"context"
	"encoding/pem"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/berth/berth/internal/telemetry/tracing"
	"github.com/berth/berth/internal/testenv/collector"
)

const (
	traceID  = "0af7651916cd43dd8448eb211c80319c"
	parentID = "b7ad6b7169203331"
	parent   = "00-" + traceID + "-" + parentID + "-01"
)

// export makes one span under a list of variables, whose names lack OTEL_, and stops.
func export(t *testing.T, traceparent string, variables ...string) error {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv("OTEL_"+name, value)
	}
	stop, err := exportTraces("coordinator", "c1", slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	_, span := tracing.Start(tracing.Continue(t.Context(), http.Header{"traceparent": {traceparent}}), "exec", trace.SpanKindServer)
	span.End()
	stop()
	return nil
}

func TestSpansAreExportedOnlyWhenConfigured(t *testing.T) {
	for variables, want := range map[string]int{
		"":                            0,
		"SERVICE_NAME=x":              0,
		"EXPORTER_OTLP_ENDPOINT=URL":  1,
		"EXPORTER_OTLP_ENDPOINT=URL/": 1,
		"EXPORTER_OTLP_ENDPOINT=URL/no EXPORTER_OTLP_TRACES_ENDPOINT=URL/v1/traces":               1,
		"EXPORTER_OTLP_ENDPOINT=URL EXPORTER_OTLP_COMPRESSION=gzip TRACES_EXPORTER=otlp":          1,
		"EXPORTER_OTLP_ENDPOINT=URL SDK_DISABLED=TRUE":                                            0,
		"EXPORTER_OTLP_ENDPOINT=URL TRACES_EXPORTER=none":                                         0,
		"EXPORTER_OTLP_ENDPOINT=URL TRACES_SAMPLER=traceidratio TRACES_SAMPLER_ARG=0":             0,
		"EXPORTER_OTLP_ENDPOINT=URL TRACES_SAMPLER=parentbased_traceidratio TRACES_SAMPLER_ARG=0": 1,
	} {
		t.Run(variables, func(t *testing.T) {
			var spans collector.Collector
			server := httptest.NewServer(&spans)
			defer server.Close()
			if err := export(t, parent, strings.Fields(strings.ReplaceAll(variables, "URL", server.URL))...); err != nil || len(spans.Spans()) != want {
				t.Fatalf("got %+v, %v; want %d spans", spans.Spans(), err, want)
			}
			for _, span := range spans.Spans() {
				if span.Trace != traceID || span.Parent != parentID || span.Attributes["service.name"] != "berth-coordinator" {
					t.Errorf("got %+v", span)
				}
			}
		})
	}
}

func TestABusyCollectorBehindTLSGetsItsHeadersAndItsSpans(t *testing.T) {
	var spans collector.Collector
	var tries atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer a=b,c" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if tries.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			spans.ServeHTTP(w, r)
		}
	}))
	defer server.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	err := export(t, "malformed", "EXPORTER_OTLP_ENDPOINT="+server.URL, "EXPORTER_OTLP_CERTIFICATE="+authority,
		"EXPORTER_OTLP_HEADERS=x=y, authorization=Bearer%20a=b%2Cc", "SERVICE_NAME=mine")
	if got := spans.Spans(); err != nil || len(got) != 1 || got[0].Parent != "" || got[0].Attributes["service.name"] != "mine" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestBadVariablesAreNamedAndTheirSecretsAreNot(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	for _, variable := range []string{
		"EXPORTER_OTLP_ENDPOINT=user:secret@nowhere", "EXPORTER_OTLP_PROTOCOL=grpc", "EXPORTER_OTLP_TIMEOUT=1s", "EXPORTER_OTLP_HEADERS=secret",
		"EXPORTER_OTLP_HEADERS=a=secret%0Ab", "EXPORTER_OTLP_CERTIFICATE=/no/file", "EXPORTER_OTLP_CLIENT_CERTIFICATE=/no/file", "TRACES_EXPORTER=zipkin",
	} {
		t.Run(variable, func(t *testing.T) {
			name, _, _ := strings.Cut(variable, "=")
			if err := export(t, parent, "EXPORTER_OTLP_ENDPOINT="+server.URL, variable); err == nil || !strings.Contains(err.Error(), name) || strings.Contains(err.Error(), "secret") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestAProcessThatExportsNothingPassesATraceOn(t *testing.T) {
	for _, c := range []struct {
		header        http.Header
		parent, state string
	}{
		{http.Header{"traceparent": {parent}, "tracestate": {"a=b"}}, parent, "a=b"},
		{http.Header{"Traceparent": {parent}, "Tracestate": {"a=b"}}, parent, "a=b"},
		{http.Header{"traceparent": {parent}, "tracestate": {"a=" + strings.Repeat("b", 256) + ",c=" + strings.Repeat("d", 256)}}, parent, ""},
		{http.Header{"traceparent": {parent}, "tracestate": {"a=b\r\nNats-Msg-Id: 1"}}, parent, ""},
		{http.Header{"traceparent": {parent + "\r\nNats-Msg-Id: 1"}}, "", ""},
		{http.Header{"traceparent": {}}, "", ""},
	} {
		ctx, _ := tracing.Start(tracing.Continue(t.Context(), c.header), "exec", trace.SpanKindServer)
		if got := tracing.Header(ctx); strings.Join(got["traceparent"], "") != c.parent || strings.Join(got["tracestate"], "") != c.state {
			t.Errorf("%q was passed on as %q", c.header, got)
		}
	}
}

// untraced is about what one step of a job does for telemetry.
func untraced(ctx context.Context) {
	ctx, span := tracing.Start(tracing.Continue(ctx, nil), "job", trace.SpanKindConsumer)
	span.Set("berth.job", "j1")
	Run.Ended(ctx, "isolate", time.Now())
	_ = tracing.Header(ctx)
	span.End()
}

func TestWithoutTracesNothingIsAllocated(t *testing.T) {
	if allocations := testing.AllocsPerRun(100, func() { untraced(t.Context()) }); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkUntraced(b *testing.B) {
	for b.Loop() {
		untraced(b.Context())
	}
}
