package daemon

import (
	"context"
	"crypto/subtle"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Probes returns the handlers of /healthz, of /readyz, which fails if any check does, and of /metrics,
// which is for the bearer of the token if there is one. The keys are patterns for http.ServeMux.
func Probes(token string, checks ...func(context.Context) error) map[string]http.Handler {
	ok, metrics := func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok\n")) }, promhttp.Handler()
	return map[string]http.Handler{
		"GET /healthz": http.HandlerFunc(ok),
		"GET /readyz": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithTimeout(r.Context(), 5*time.Second)
			defer cancel()
			for _, check := range checks {
				if err := check(ctx); err != nil {
					http.Error(w, err.Error(), http.StatusServiceUnavailable)
					return
				}
			}
			ok(w, r)
		}),
		"GET /metrics": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if token != "" && subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
				http.Error(w, "send BERTH_TOKEN as a bearer token", http.StatusUnauthorized)
				return
			}
			metrics.ServeHTTP(w, r)
		}),
	}
}

// ServeHTTP serves the probes until stop is called.
func ServeHTTP(listener net.Listener, token string, checks ...func(context.Context) error) (stop func()) {
	routes := http.NewServeMux()
	for pattern, handler := range Probes(token, checks...) {
		routes.Handle(pattern, handler)
	}
	server := &http.Server{Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	return func() { _ = server.Close() }
}
