package e2e

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/testenv/cluster"
	"github.com/berth/berth/pkg/api"
)

func TestProcessesStartInAnyOrderAndEndWell(t *testing.T) {
	testenv.Need(t, "minio")
	c := cluster.New(t, cluster.Options{Programs: bin})
	u, nats, minio := user{t, environment(c.Variables("operator")...)}, c.Process("nats-1"), c.Process("minio")
	nats.Kill()
	minio.Kill()
	linux := c.Start("linux", cluster.VMWorker, "--label", "zone=a,rack=7", "--label", "disk=ssd", "--drain", "1m")
	isolate := c.Start("isolate", cluster.IsolateWorker, "--drain", "1m")
	coordinator := c.Start("front", cluster.Coordinator)
	c.Await("the worker waits for NATS", func() bool { return strings.Contains(isolate.Log(1<<10), "waiting to start") })
	check(nats.Restart())
	check(minio.Restart())
	c.Await("both workers have joined", func() bool { return len(u.status().Workers) == 2 })

	job := u.result("exec", "--detach", "--backend", "isolate", "sleep 2; echo whole > drained").Job
	c.Await("the job runs", func() bool { return strings.Contains(u.berth("status"), "queue    isolate: 0 waiting, 1 running") })
	isolate.Signal(syscall.SIGTERM)
	if r := u.result("wait", job); r.Status != api.StatusExited || r.Revision != 1 {
		t.Errorf("the job of a worker that drained gave %+v", r)
	}
	isolate.Wait()

	u.needLinux()
	job = u.startAndAwaitOutput("--backend", "container", "echo started; sleep 1; head -c 3M /dev/urandom > big; while :; do date +%N > tick; sleep 0.1; done &")
	minio.Kill()
	time.Sleep(2 * time.Second)
	check(minio.Restart())
	r := u.result("wait", job)
	if r.Status != api.StatusExited || r.Service == "" {
		t.Fatalf("a job that ended while S3 was away gave %+v", r)
	}
	c.Await("the status describes the worker", func() bool {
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
	c.Await("the worker is back", func() bool { return len(u.status().Workers) == 1 })
	linux.Stop()
	u.expect(history, "log")
	u.berth("fsck")
	coordinator.Stop()
	for _, p := range []*cluster.Process{linux, isolate, coordinator} {
		check(p.Crash())
	}
}
