// Package collector stands in for an OpenTelemetry collector, on loopback.
package collector

import (
	"compress/gzip"
	"encoding/hex"
	"io"
	"net/http"
	"slices"
	"sync"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// A Span is one that was exported. Its attributes include those of its resource.
type Span struct {
	Trace, ID, Parent, Name, State string
	Failed                         bool
	Attributes                     map[string]string
}

// A Collector is an http.Handler that takes OTLP's protobuf.
type Collector struct {
	mu    sync.Mutex
	spans []Span
}

// Spans returns those that have come so far.
func (c *Collector) Spans() []Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.spans)
}

func (c *Collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var data tracepb.TracesData
	if body, err := read(r); err != nil || r.URL.Path != "/v1/traces" || r.Header.Get("Content-Type") != "application/x-protobuf" || proto.Unmarshal(body, &data) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, process := range data.ResourceSpans {
		for _, scope := range process.ScopeSpans {
			for _, span := range scope.Spans {
				c.spans = append(c.spans, Span{
					Trace: hex.EncodeToString(span.TraceId), ID: hex.EncodeToString(span.SpanId), Parent: hex.EncodeToString(span.ParentSpanId),
					Name: span.Name, State: span.TraceState, Failed: span.Status.GetCode() == tracepb.Status_STATUS_CODE_ERROR,
					Attributes: flatten(slices.Concat(process.Resource.Attributes, span.Attributes)),
				})
			}
		}
	}
}

func read(r *http.Request) ([]byte, error) {
	if r.Header.Get("Content-Encoding") != "gzip" {
		return io.ReadAll(r.Body)
	}
	unpacked, err := gzip.NewReader(r.Body)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(unpacked)
}

func flatten(pairs []*commonpb.KeyValue) map[string]string {
	flat := map[string]string{}
	for _, pair := range pairs {
		flat[pair.Key] = pair.Value.GetStringValue()
	}
	return flat
}
