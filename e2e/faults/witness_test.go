package faults

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"testing"
)

const effects = "outside effects that the witness saw"

// startWitness starts a server that Linux jobs tell when they begin, since a run whose changes were thrown away
// leaves no other trace. It returns the policy that lets them.
func (r *run) startWitness(t *testing.T) (policy string) {
	listener, err := net.Listen("tcp", r.cluster.Address())
	if err != nil {
		t.Fatal(err)
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.history.effects[path.Base(request.URL.Path)]++
		r.figures[effects]++
	})}}
	server.Start()
	t.Cleanup(server.Close)
	host, _, _ := net.SplitHostPort(listener.Addr().String())
	r.witness, policy = server.URL, filepath.Join(t.TempDir(), "witness.rego")
	if err := os.WriteFile(policy, fmt.Appendf(nil, "package berth\nprivate_networks contains %q\nallow_egress if input.host == %[1]q\n", host), 0o600); err != nil {
		t.Fatal(err)
	}
	return policy
}
