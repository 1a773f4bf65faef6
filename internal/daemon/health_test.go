package daemon

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/testenv/servers"
	"github.com/berth/berth/pkg/chunks"
)

func TestReadiness(t *testing.T) {
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	running, drain := context.WithCancel(t.Context())
	defer drain()
	health := NewHealth(running)
	expect := func(want string) {
		t.Helper()
		health.probedAt = time.Time{}
		for pattern, want := range map[string]string{"GET /readyz": want, "GET /healthz": "ok"} {
			reply := httptest.NewRecorder()
			health.Probes()[pattern].ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
			if reply.Body.String() != want+"\n" || (reply.Code == http.StatusOK) != (want == "ok") {
				t.Errorf("%s gave %d %q, want %q", pattern, reply.Code, reply.Body, want)
			}
		}
	}
	expect("waiting for NATS and the chunk store")

	js, stopNATS := servers.JetStream(t, t.TempDir())
	dir := t.TempDir()
	store, err := chunks.NewDiskStore(dir)
	check(err)
	joined, err := fleet.Open(t.Context(), js.Conn(), store, fleet.Options{Logger: slog.New(slog.DiscardHandler)})
	check(err)
	defer joined.Close()
	health.Joined(joined)
	expect("starting")
	first, second := health.Part(), health.Part()
	first(nil)
	expect("starting")
	second(errors.New("no FUSE"))
	expect("no FUSE")
	second(nil)
	expect("ok")

	loop := filepath.Join(dir, "readyz")
	check(os.Symlink(loop, loop))
	expect("the chunk store does not answer")
	check(os.Remove(loop))
	expect("ok")
	check(js.DeleteStream(t.Context(), "KV_BERTH_WORKERS"))
	expect("JetStream does not answer")
	stopNATS()
	expect("not connected to NATS")
	drain()
	expect("draining")
}
