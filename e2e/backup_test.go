package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/testenv/cluster"
	"github.com/berth/berth/internal/testenv/servers"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/chunks/s3"
)

// TestAFleetIsRestoredFromItsBackup follows docs/operations.md, with a folder for the bucket.
func TestAFleetIsRestoredFromItsBackup(t *testing.T) {
	t.Parallel()
	streams := []string{"KV_BERTH_TENANTS", "KV_BERTH_POLICY", "BERTH_DECISIONS"}
	bucket, backup := t.TempDir(), t.TempDir()
	f := &fleet{user: user{t, environment()}, config: t.TempDir(), processes: map[string]*cluster.Process{}}
	program := testenv.Need(t, "nats")
	nats := func(args ...string) {
		command := exec.Command(program, args...)
		command.Env = environment(append(f.variables("worker"), "HOME="+backup)...)
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("nats %q: %v\n%s", args, err, output)
		}
	}
	startNATS := func() {
		f.berth("nats-config", f.config, "--server", servers.FreeAddress(t), "--store-dir", t.TempDir(), "--tenant", "acme")
		f.env = environment(f.variables("operator")...)
		f.start("nats", "nats-server", "--config", f.config+"/nats-1.conf")
		eventually(t, "NATS answers", func() bool {
			_, stderr, _ := f.try("", "status")
			return strings.Contains(stderr, "no coordinator")
		})
	}
	startBerth := func(bucket string) {
		f.own = environment("BERTH_CHUNK_DIR=" + bucket)
		f.start("coordinator", "coordinator")
		f.start("isolate", "isolate-worker")
		f.awaitWorkers(1)
	}
	stop := func(ids ...string) {
		for _, id := range ids {
			f.processes[id].Stop()
		}
	}
	startNATS()
	startBerth(bucket)
	token := strings.TrimSpace(f.berth("token", "create", "alice", "--tenant", "acme"))
	alice := func() user { return user{t, environment(append(f.variables("client"), "NATS_TOKEN="+token)...)} }
	long := strings.Repeat("a line\n", 50_000)
	f.berth("policy", "push", "testdata/fleet.rego")
	f.try(long, "write", "-w", "ours", "long")
	f.try("hunter2", "secret", "set", "KEY", "--host", "api.example.com")
	job := alice().result("exec", "-w", "theirs", "echo kept >f")
	eventually(t, "both heads are backed up", func() bool { return len(must(filepath.Glob(bucket+"/heads/*/*"))) >= 2 })

	for _, stream := range streams {
		nats("backup", "stream", stream, filepath.Join(backup, stream))
	}
	check(os.CopyFS(backup+"/bucket", os.DirFS(bucket)))
	alice().berth("exec", "-w", "theirs", "echo too late >f")
	stop("isolate", "coordinator", "nats")
	check(os.RemoveAll(bucket))

	startNATS()
	for _, stream := range streams {
		nats("backup", "restore", "stream", filepath.Join(backup, stream))
	}
	startBerth(backup + "/bucket")
	for _, u := range []user{f.user, alice()} {
		u.berth("recover")
		u.berth("fsck")
	}
	f.expect(long, "read", "-w", "ours", "long")
	alice().expect("kept\n", "exec", "-w", "theirs", "cat f")
	if r := f.result("exec", "-w", "ours", "touch protected"); r.Status != api.StatusDenied {
		t.Errorf("the pushed policy is not in force: %+v", r)
	}
	for want, got := range map[string]string{"KEY": f.berth("secret", "ls"), job.DecisionID: alice().berth("audit", "--json"), job.Job: alice().berth("log", "-w", "theirs", "--json")} {
		if !strings.Contains(got, want) {
			t.Errorf("%s is missing from %s", want, got)
		}
	}
}

func TestTheAllInOneServersWorkspacesMoveToAFleet(t *testing.T) {
	t.Parallel()
	u, home := newHome(t)
	long := strings.Repeat("a line\n", 50_000)
	u.try(long, "write", "long")
	u.berth("down")

	f := newFleet(t)
	set := variablesOf(f.own)
	bucket := must(s3.Open(t.Context(), s3.Config{Endpoint: set["AWS_ENDPOINT_URL"], Bucket: "berth", AccessKey: set["AWS_ACCESS_KEY_ID"], SecretKey: set["AWS_SECRET_ACCESS_KEY"]}))
	folder := os.DirFS(home + "/chunks")
	check(fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		return bucket.Put(t.Context(), name, must(fs.ReadFile(folder, name)))
	}))
	f.berth("recover")
	f.berth("fsck")
	f.expect(long, "read", "long")
}
