package e2e

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/berth/berth/pkg/api"
)

func (f *fleet) holder(tenant, name string, flags ...string) user {
	token := f.berth(append([]string{"token", "create", name, "--tenant", tenant}, flags...)...)
	return user{f.t, environment(append(f.variables("client"), "NATS_TOKEN="+strings.TrimSpace(token))...)}
}

func TestTenantsOnAnExternalServer(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.start("isolate", "isolate-worker")
	f.awaitWorkers(1)
	alice, agent, bob := f.holder("acme", "alice"), f.holder("acme", "agent", "--workspaces", "demo", "--ttl", "1h"), f.holder("later", "bob")
	alice.berth("exec", "-w", "demo", "echo acme > file")
	agent.expect("acme\n", "read", "-w", "demo", "file")
	agent.refused(api.CodeDenied, "ls", "-w", "other")
	alice.refused(api.CodeDenied, "tenant", "ls")
	f.refused(api.CodeNoWorkspace, "ls", "-w", "demo")
	user{t, environment(f.variables("client")...)}.refused(api.CodeUnauthorized, "ls")
	user{t, append(f.env, "NATS_PASSWORD=guess")}.refused(api.CodeUnauthorized, "ls")
	user{t, append(alice.env, "NATS_CA=")}.refused("certificate", "ls")

	// A token that is revoked loses its connections, on which it could hear its fellows' replies.
	leaked := strings.TrimSpace(alice.berth("token", "create", "leaked"))
	listener := must(nats.Connect(f.connect("operator").ConnectedUrl(), nats.Token(leaked), nats.RootCAs(f.config+"/ca.pem"), nats.NoReconnect()))
	defer listener.Close()
	alice.berth("token", "revoke", leaked)
	eventually(t, "the revoked token's connection is closed", listener.IsClosed)

	// A tenant is added without a restart.
	bob.refused(api.CodeUnauthorized, "ls")
	f.berth("nats-config", f.config, "--tenant", "later")
	eventually(t, "the new tenant is let in", func() bool { // One reload makes the account, and the next connects its import.
		f.processes["nats"].Signal(syscall.SIGHUP)
		return bob.status().Running
	})
	bob.refused(api.CodeNoWorkspace, "ls", "-w", "demo")
	alice.expect("acme\n", "exec", "-w", "demo", "cat file")

	// A second coordinator ships the log from its start, and outlives the first with the policy that was pushed.
	var shipped atomic.Bool
	service := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if strings.Contains(string(must(io.ReadAll(must(gzip.NewReader(r.Body))))), "echo acme") {
			shipped.Store(true)
		}
	}))
	defer service.Close()
	f.start("second", "coordinator", "--audit-url", service.URL, "--audit-days", "7")
	eventually(t, "the log is shipped", shipped.Load)
	if age := must(f.jetStream().Stream(t.Context(), "BERTH_DECISIONS")).CachedInfo().Config.MaxAge; age != 7*24*time.Hour {
		t.Errorf("the log keeps %v", age)
	}
	f.berth("policy", "push", regoFile(t, "deny contains \"pushed\" if input.exec"))
	for _, id := range []string{"", "coordinator"} {
		if id != "" {
			f.processes[id].Stop()
		}
		eventually(t, "ten jobs in a row meet the pushed policy", func() bool {
			for range 10 {
				if alice.result("exec", "true").Reason != "pushed" {
					return false
				}
			}
			return true
		})
	}
}
