package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

func TestCommandsThatRaceToStartTheServerAllSucceed(t *testing.T) {
	t.Parallel()
	u, _ := newHome(t)
	var racers sync.WaitGroup
	var starters atomic.Int64
	for i := range 6 {
		racers.Go(func() {
			_, stderr, status := u.try("x", "write", fmt.Sprint(i))
			if starters.Add(int64(strings.Count(stderr, "starting"))); status != 0 {
				t.Error(stderr)
			}
		})
	}
	if racers.Wait(); starters.Load() != 1 {
		t.Errorf("%d commands started a server", starters.Load())
	}
	u.expect("0\n1\n2\n3\n4\n5\n", "ls")
}

func TestEveryAcknowledgedWriteSurvivesAKill(t *testing.T) {
	t.Parallel()
	u, _ := newHome(t)
	var acknowledged sync.Map
	for round := range 3 {
		variables := u.variables()
		berth := must(client.Connect(variables["NATS_URL"], nats.Token(variables["NATS_TOKEN"]), nats.NoReconnect()))
		var writers sync.WaitGroup
		var count atomic.Int64
		for writer := range 4 {
			writers.Go(func() {
				for i := 0; ; i++ {
					name, text := fmt.Sprint(round, "-", writer, "-", i), strings.Repeat(fmt.Sprint(i), 1<<(i%18))
					if writer == 0 {
						result, err := berth.Exec(t.Context(), api.ExecRequest{Command: api.Text("cat > " + name), Stdin: api.Text(text)})
						if err != nil || result.Status != api.StatusExited {
							return
						}
					} else if _, err := berth.Workspace("").WriteFile(t.Context(), name, []byte(text)); err != nil {
						return
					}
					if acknowledged.Store(name, text); writer == 0 {
						count.Add(1)
					}
				}
			})
		}
		eventually(t, "jobs are being acknowledged", func() bool { return count.Load() > 10 })
		check(syscall.Kill(u.status().PID, syscall.SIGKILL))
		writers.Wait()
		berth.Close()
	}
	out := t.TempDir()
	u.berth("export", out)
	for name, text := range acknowledged.Range {
		if data, err := os.ReadFile(out + "/" + name.(string)); err != nil || string(data) != text {
			t.Errorf("%s has %d bytes: %v", name, len(data), err)
		}
	}
	u.berth("fsck")
}

func TestALinuxJobIsLostWithItsServerAndNotRunAgain(t *testing.T) {
	t.Parallel()
	u, _ := newHome(t)
	u.berth("up")
	u.needLinux()
	job := u.startAndAwaitOutput("--backend", "container", "echo 1 > f; echo started; sleep 600")
	check(syscall.Kill(u.status().PID, syscall.SIGKILL))
	if r := u.result("wait", job); r.Status != api.StatusLost || r.ExitCode != nil || r.Stdout != "started\n" {
		t.Errorf("got %+v", r)
	}
	u.expect("", "exec", "--backend", "container", "ls")
}

func TestTheServerNeedsItsTokenAndCountsDeclines(t *testing.T) {
	t.Parallel()
	u, home := newHome(t)
	variables := u.variables()
	for _, token := range []string{"", "guess"} {
		if conn, err := nats.Connect(variables["NATS_URL"], nats.Token(token)); err == nil {
			conn.Close()
			t.Errorf("NATS accepted the token %q", token)
		}
	}
	if mode := must(os.Stat(home + "/server.json")).Mode(); mode&0o077 != 0 {
		t.Errorf("the token's file has the mode %v", mode)
	}
	remote := user{t, environment("NATS_URL="+variables["NATS_URL"], "NATS_TOKEN="+variables["NATS_TOKEN"])}
	remote.result("exec", "--backend", "isolate", "cat /etc/hostname")
	for token, want := range map[string]string{"guess": "bearer token", variables["BERTH_TOKEN"]: `berth_isolate_declines_total{cause="path",stage="running"} 1`} {
		request := must(http.NewRequest(http.MethodGet, variables["BERTH_HTTP"]+"/metrics", nil))
		request.Header.Set("Authorization", "Bearer "+token)
		response := must(http.DefaultClient.Do(request))
		if body := string(must(io.ReadAll(response.Body))); response.Body.Close() != nil || !strings.Contains(body, want) {
			t.Errorf("/metrics lacks %q", want)
		}
	}
}

func TestAServerStartedInPassingExitsWhenIdle(t *testing.T) {
	t.Parallel()
	u, _ := newHome(t, "BERTH_IDLE_EXIT=1s")
	u.expect("outlasted\n", "exec", "sleep 2; echo outlasted")
	eventually(t, "the server exits", func() bool {
		time.Sleep(2 * time.Second) // Asking is work too.
		return !u.status().Running
	})
	u.expect("again\n", "exec", "echo again")
}
