package daemon

import (
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"

	"github.com/berth/berth/internal/telemetry"
)

// MetricsPattern is that of /metrics, for http.ServeMux.
const MetricsPattern = "GET /metrics"

// Probes returns the handlers of /healthz, which answers for as long as the process lives, and of /readyz.
// The keys are patterns for http.ServeMux.
func (h *Health) Probes() map[string]http.Handler {
	return map[string]http.Handler{
		"GET /healthz": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }),
		"GET /readyz": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if err := h.Check(); err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
			} else {
				fmt.Fprintln(w, "ok")
			}
		}),
	}
}

// MetricsFor serves the metrics to the bearer of a token.
func MetricsFor(token string) http.Handler {
	metrics := telemetry.Handler()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			http.Error(w, "send BERTH_TOKEN as a bearer token", http.StatusUnauthorized)
			return
		}
		metrics.ServeHTTP(w, r)
	})
}

// Listen serves the probes and the metrics, to anyone, until stop is called. With an empty address it serves nothing.
func (h *Health) Listen(address string) (stop func(), _ error) {
	if address == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("serve /healthz, /readyz and /metrics: %w", err)
	}
	routes := http.NewServeMux()
	routes.Handle(MetricsPattern, telemetry.Handler())
	for pattern, handler := range h.Probes() {
		routes.Handle(pattern, handler)
	}
	const maxConnections = 256
	server := &http.Server{Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, MaxHeaderBytes: 16 << 10}
	go func() { _ = server.Serve(netutil.LimitListener(listener, maxConnections)) }()
	return func() { _ = server.Close() }, nil
}
