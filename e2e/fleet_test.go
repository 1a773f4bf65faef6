package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/testenv/cluster"
	"github.com/berth/berth/internal/testenv/servers"
	"github.com/berth/berth/pkg/api"
)

// A fleet is nats-server, MinIO and Berth's programs, each a process, set up as docs/operations.md says.
type fleet struct {
	user
	// config is the folder that berth nats-config wrote, and own the environment of the fleet's programs besides its files.
	config    string
	own       []string
	processes map[string]*cluster.Process
}

func (f *fleet) start(id, program string, args ...string) {
	args, env := append([]string{filepath.Join(bin, program)}, args...), f.own
	if program != cluster.NATS {
		role := program[strings.IndexByte(program, '-')+1:] // coordinator or worker
		args, env = append(args, "--id", id, "--state-dir", f.t.TempDir(), "--drain", "1s"), slices.Concat(f.variables(role), f.own)
	}
	process := cluster.Launch(f.t, id, args, env)
	f.processes[id] = process
	f.t.Cleanup(func() {
		if f.t.Failed() {
			f.t.Logf("%s:\n%s", id, process.Log(64<<10))
		}
	})
}

func newFleet(t *testing.T) *fleet {
	s3, address := servers.MinIO(t, testenv.Need(t, "minio")), servers.FreeAddress(t)
	f := &fleet{user: user{t, environment()}, config: t.TempDir(), processes: map[string]*cluster.Process{}}
	f.berth("nats-config", f.config, "--server", address, "--store-dir", t.TempDir(), "--tenant", "acme")
	f.env = environment(f.variables("operator")...)
	f.own = environment("BERTH_POLICY=testdata/fleet.rego", "AWS_ENDPOINT_URL="+s3.Endpoint, "AWS_ACCESS_KEY_ID="+s3.AccessKey, "AWS_SECRET_ACCESS_KEY="+s3.SecretKey)
	f.start("nats", "nats-server", "--config", f.config+"/nats-1.conf")
	f.start("coordinator", "coordinator")
	eventually(t, "the coordinator answers", func() bool { return f.status().Running })
	return f
}

// variables returns those that berth nats-config wrote for a role.
func (f *fleet) variables(role string) []string {
	return strings.Fields(string(must(os.ReadFile(filepath.Join(f.config, role+".env")))))
}

func (f *fleet) connect(role string) *nats.Conn {
	set := variablesOf(f.variables(role))
	conn := must(nats.Connect(set["NATS_URL"], nats.UserInfo(set["NATS_USER"], set["NATS_PASSWORD"]), nats.RootCAs(set["NATS_CA"])))
	f.t.Cleanup(conn.Close)
	return conn
}

func (f *fleet) awaitWorkers(count int) {
	eventually(f.t, fmt.Sprint(count, " workers are in the roster"), func() bool { return len(f.status().Workers) == count })
}

// request submits a job as any NATS client can.
func (f *fleet) request(conn *nats.Conn, workspace, command string) api.Result {
	return f.submit(conn, fmt.Sprintf(`{"workspace": %q, "command": %q}`, workspace, command))
}

// requestOn names the backend, since on a busy machine a job that takes a while would leave the isolate.
func (f *fleet) requestOn(conn *nats.Conn, backend, workspace, command string) api.Result {
	return f.submit(conn, fmt.Sprintf(`{"workspace": %q, "command": %q, "backend": %q}`, workspace, command, backend))
}

func (f *fleet) submit(conn *nats.Conn, request string) (result api.Result) {
	reply := must(conn.Request("berth.v1.exec", []byte(request), 2*time.Minute))
	if check(json.Unmarshal(reply.Data, &result)); result.Status == "" {
		f.t.Errorf("%s gave %s", request, reply.Data)
	}
	return result
}

func TestFleet(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	conn := f.connect("operator")

	// Files need no worker, and a job says at once that there is none.
	big := make([]byte, 20<<20)
	must(rand.NewChaCha8([32]byte{}).Read(big))
	repo := t.TempDir()
	check(os.WriteFile(repo+"/big", big, 0o644))
	check(os.WriteFile(repo+"/count", []byte("0\n"), 0o644))
	f.berth("import", "-w", "demo", repo)
	if r := f.request(conn, "demo", "ls"); r.Status != api.StatusFailed || r.Reason != "no worker is running" {
		t.Errorf("with no worker: %+v", r)
	}

	for _, id := range []string{"1", "2"} {
		f.start("isolate-"+id, "isolate-worker", "--isolate-slots", "4")
		f.start("linux-"+id, "vm-worker")
	}
	f.awaitWorkers(4)
	var jobs sync.WaitGroup
	for range 50 {
		jobs.Go(func() { f.request(conn, "demo", "echo $(( $(cat count) + 1 )) > count") })
	}
	jobs.Wait()
	f.expect("50\n", "read", "-w", "demo", "count")
	if r := f.request(conn, "demo", "touch protected"); r.Status != api.StatusDenied {
		t.Errorf("a worker, which has no policy files of its own, let a protected path by: %+v", r)
	}

	f.needLinux()
	for _, step := range [][4]string{
		{"dd if=big of=copy bs=1M status=none; echo warm > /tmp/state; printf hi > out.txt", "auto", "container", ""},
		{"cmp big copy", "isolate", "isolate", ""},
		{"cat out.txt", "auto", "isolate", "hi"},
	} {
		if r := f.requestOn(conn, step[1], "demo", step[0]); r.Backend != step[2] || r.Stdout != step[3] || r.ExitCode == nil || *r.ExitCode != 0 {
			t.Fatalf("%q gave %+v", step[0], r)
		}
	}
	for range 6 { // Whichever worker is free, the job goes to the one with the machine.
		if r := f.request(conn, "demo", "cat /tmp/state"); r.Stdout != "warm\n" || r.NewMachine {
			t.Fatalf("the machine did not stay warm: %+v", r)
		}
	}
	f.loseTheMachinesWorker(conn)
	f.losePausedIsolateWorkersClaim()
	f.berth("fsck")
	f.berth("workspace", "rm", "demo")
	eventually(t, "the deleted workspace's packs are collected", func() bool { return !strings.Contains(f.berth("gc", "--json"), "deferred") })
	f.refuseJobsWithoutALog(conn)
}

func (f *fleet) jetStream() jetstream.JetStream { return must(jetstream.New(f.connect("worker"))) }

func (f *fleet) loseTheMachinesWorker(conn *nats.Conn) {
	leases := must(f.jetStream().KeyValue(f.t.Context(), "BERTH_LEASES"))
	holder := f.processes[string(must(leases.Get(f.t.Context(), must(leases.Keys(f.t.Context()))[0])).Value())]
	job := f.startAndAwaitOutput("-w", "demo", "--backend", "container", "echo half > out.txt; echo started; sleep 600")
	holder.Kill()
	// This one is queued for the dead worker, and must move to the other.
	if r := f.request(conn, "demo", "uname >/dev/null; cat out.txt"); r.Stdout != "hi" || !r.NewMachine {
		f.t.Errorf("the next job gave %+v", r)
	}
	if r := f.result("wait", job); r.Status != api.StatusLost || r.ExitCode != nil || r.Stdout != "started\n" {
		f.t.Errorf("the job of a killed worker gave %+v", r)
	}
}

// losePausedIsolateWorkersClaim has a worker sleep through its claim. The other runs the job again, and only one commit lands.
func (f *fleet) losePausedIsolateWorkersClaim() {
	f.processes["isolate-2"].Signal(syscall.SIGTERM)
	f.awaitWorkers(2)
	job := f.result("exec", "-w", "demo", "--detach", "--backend", "isolate", "echo once >> log; sleep 1").Job
	time.Sleep(300 * time.Millisecond)
	f.processes["isolate-1"].Signal(syscall.SIGSTOP)
	f.start("isolate-3", "isolate-worker")
	r := f.result("wait", job)
	f.processes["isolate-1"].Signal(syscall.SIGCONT)
	if f.processes["isolate-1"].Stop(); r.Status != api.StatusExited {
		f.t.Errorf("got %+v", r)
	}
	f.expect("once\n", "read", "-w", "demo", "log")
}

func (f *fleet) refuseJobsWithoutALog(conn *nats.Conn) {
	check(f.jetStream().DeleteStream(f.t.Context(), "BERTH_DECISIONS"))
	reply := must(conn.Request("berth.v1.exec", []byte(`{"workspace": "unlogged", "command": "touch ran"}`), time.Minute))
	if _, stderr, _ := f.try("", "ls", "-w", "unlogged"); !bytes.Contains(reply.Data, []byte("decision log")) || !strings.Contains(stderr, api.CodeNoWorkspace) {
		f.t.Errorf("without a log, the job gave %s, and its workspace %s", reply.Data, stderr)
	}
}
