package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nkeys"

	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/testenv/cluster"
	"github.com/berth/berth/pkg/api"
)

func TestProcessesStartInAnyOrderAndEndWell(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "minio")
	c := cluster.New(t, cluster.Options{Programs: bin})
	u, nats, minio := user{t, environment(c.Variables("operator")...)}, c.Process("nats-1"), c.Process("minio")
	nats.Kill()
	minio.Kill()
	linux := c.Start("linux", cluster.VMWorker, "--label", "zone=a,rack=7", "--label", "disk=ssd", "--drain", "1m")
	isolate := c.Start("isolate", cluster.IsolateWorker, "--drain", "1m")
	coordinator := c.Start("front", cluster.Coordinator)
	eventually(t, "the worker waits for NATS", func() bool { return strings.Contains(isolate.Log(1<<10), "waiting to start") })
	check(nats.Restart())
	check(minio.Restart())
	eventually(t, "both workers have joined", func() bool { return len(u.status().Workers) == 2 })

	// The job ends with its input, and so not before its worker drains.
	var result bytes.Buffer
	held := u.command("exec", "--json", "-i", "--backend", "isolate", "cat; echo whole > drained")
	input := must(held.StdinPipe())
	held.Stdout = &result
	check(held.Start())
	defer held.Process.Kill() //nolint:errcheck // It has ended, unless the test has failed.
	eventually(t, "the job runs", func() bool { return scrape(isolate.Address)[`berth_worker_busy_slots{backend="isolate"}`] == 1 })
	if status := u.berth("status"); !strings.Contains(status, "queue    isolate: 0 waiting, 1 running") {
		t.Errorf("with one job, the status is:\n%s", status)
	}
	isolate.Signal(syscall.SIGTERM)
	eventually(t, "the worker drains", func() bool {
		return slices.ContainsFunc(u.status().Workers, func(w api.Worker) bool { return w.Draining })
	})
	check(input.Close())
	var drained api.Result
	if err := errors.Join(held.Wait(), json.Unmarshal(result.Bytes(), &drained)); err != nil || drained.Status != api.StatusExited || drained.Revision != 1 {
		t.Errorf("the job of a worker that drained gave %s, %v", &result, err)
	}
	isolate.Wait()

	u.needLinux()
	job := u.startAndAwaitOutput("--backend", "container", "echo started; sleep 1; head -c 3M /dev/urandom > big; while :; do date +%N > tick; sleep 0.1; done &")
	minio.Kill()
	time.Sleep(2 * time.Second)
	check(minio.Restart())
	r := u.result("wait", job)
	if r.Status != api.StatusExited || r.Service == "" {
		t.Fatalf("a job that ended while S3 was away gave %+v", r)
	}
	eventually(t, "the status describes the worker", func() bool {
		status := u.berth("status")
		return strings.Contains(status, "api      front: protocol 1") &&
			strings.Contains(status, "linux: container, 32 slots, 0 running, 1 of 16 machines by namespaces, images host, disk=ssd, rack=7, zone=a\n")
	})

	// The service goes on writing while its worker sleeps.
	linux.Signal(syscall.SIGSTOP)
	if lost := u.result("wait", r.Service); lost.Status != api.StatusLost {
		t.Errorf("the service of a paused worker gave %+v", lost)
	}
	history := u.berth("log")
	linux.Signal(syscall.SIGCONT)
	eventually(t, "the worker is back", func() bool { return len(u.status().Workers) == 1 })
	linux.Stop()
	u.expect(history, "log")
	u.berth("fsck")
	coordinator.Stop()
	for _, p := range []*cluster.Process{linux, isolate, coordinator} {
		check(p.Crash())
	}
}

func TestASettingThatCannotWorkEndsTheProcess(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "minio")
	c := cluster.New(t, cluster.Options{Programs: bin})
	sound := append(c.Variables("coordinator"), "AWS_ENDPOINT_URL="+c.S3.Endpoint, "AWS_ACCESS_KEY_ID="+c.S3.AccessKey, "AWS_SECRET_ACCESS_KEY="+c.S3.SecretKey)
	otherKey := string(must(must(nkeys.CreateAccount()).Seed()))
	for setting, want := range map[string]string{
		"AWS_SECRET_ACCESS_KEY=wrong":  "check the keys",
		"AWS_ACCESS_KEY_ID=wrong":      "check the keys",
		"AWS_ENDPOINT_URL=127.0.0.1:1": "must be a URL",
		"BERTH_S3_BUCKET=no bucket":    "the S3 settings are wrong",
		"BERTH_AUTH_KEY=" + otherKey:   "is not the key that berth nats-config wrote",
		"BERTH_CACHE_MB=-1":            "--cache-mb (BERTH_CACHE_MB) cannot be negative",
		"BERTH_DRAIN=-1s":              "cannot be negative",
		"BERTH_REPLICAS=6":             "1 to 5 replicas",
	} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		process := exec.CommandContext(ctx, filepath.Join(bin, cluster.Coordinator), "--state-dir", t.TempDir())
		process.Env = environment(append(slices.Clone(sound), setting)...)
		if output, err := process.CombinedOutput(); err == nil || ctx.Err() != nil || !strings.Contains(string(output), want) {
			t.Errorf("with %s the coordinator ended with %v, and said: %s", setting, err, output)
		}
		cancel()
	}
}
