package machinetest

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/job"
)

var isolation = []scenario{
	{"a job has only loopback", func(t *testing.T, w *Workspace) {
		w.Expect(`awk 'NR > 2 && ($2 > 0 || $1 == "lo:") { print $1 }' /proc/net/dev; tail -n +2 /proc/net/route`, "lo:\n")
	}},
	{"a job cannot reach computerd or change its mounts", func(t *testing.T, w *Workspace) {
		w.Expect("ls /proc/self/fd", "0\n1\n2\n3\n")
		w.Expect("grep -E '^(CapEff|CapBnd|CapAmb|NoNewPrivs|Seccomp):' /proc/self/status | cut -f2 | xargs", "00000000000004fb 00000000000004fb 0000000000000000 1 2\n")
		for _, command := range []string{
			"readlink /proc/1/fd/3", "ls /proc/1/root/", "cat /proc/1/environ", "head -c1 /proc/1/exe",
			"cat /proc/1/task/*/maps | grep .", "umount -l /workspace", "mount -t tmpfs x /tmp", "mount -o remount,rw /usr",
			"unshare -U true", "chroot / true", "mknod /tmp/null c 1 3", "echo 1 >/proc/sys/kernel/shm_rmid_forced",
		} {
			if r := w.Try("PATH=$PATH:/usr/sbin; " + command); r.Err != nil || r.ExitCode == 0 {
				t.Errorf("%s: error %v, exit code %d", command, r.Err, r.ExitCode)
			}
		}
		w.Run("for s in TERM INT QUIT HUP ABRT SEGV STOP KILL; do kill -$s 1; done")
		equal(t, "the machine is new after signals", w.Run("true").NewMachine, false)
	}},
}

// expectLimit checks that a job ended at a limit, and that the workspace's next one runs.
func (w *Workspace) expectLimit(name, command string, limits job.Limits) Result {
	w.t.Helper()
	r := w.Try(command, limit(limits))
	if r.Limit == nil || r.Limit.Name != name || r.Stopped {
		w.t.Errorf("%s\nlimit %v, error %v, stopped %v, exit code %d, stderr %.300q", command, r.Limit, r.Err, r.Stopped, r.ExitCode, r.Stderr)
	}
	w.Expect("echo next", "next\n", limit(limits))
	return r
}

var limits = []scenario{
	{"a stop ends every process and keeps the changes", func(t *testing.T, w *Workspace) {
		input, open := gate(t)
		bystander := w.Start("echo ready; read; echo unharmed", input)
		bystander.Await("ready")
		j := w.Start(`echo kept >f; (setsid sleep 1001 &); (trap '' TERM; while :; do sleep 1001; done) & echo ready; sleep 1001; touch after`)
		j.Await("ready")
		j.Stop()
		r := j.Wait()
		equal(t, "error", r.Err, nil)
		equal(t, "stopped", r.Stopped, true)
		equal(t, "changes", w.changed(r), "f")
		w.Expect(countSleepers, "0\n")
		open()
		equal(t, "another job's stdout", bystander.Wait().Stdout, "ready\nunharmed\n")
	}},
	{"memory is bounded", func(t *testing.T, w *Workspace) {
		r := w.expectLimit("memory", "echo kept >f; s=x; while :; do s=$s$s; done", job.Limits{MemoryBytes: 64 << 20})
		equal(t, "exit code", r.ExitCode, 137)
		equal(t, "changes", w.changed(r), "f")
		w.Run("head -c 96M /dev/zero >/tmp/cached", limit(job.Limits{MemoryBytes: 64 << 20}))
	}},
	{"processes are bounded", func(t *testing.T, w *Workspace) {
		// The bomb is finite, so that a driver that fails the test does not take the host with it.
		w.expectLimit("processes", "f() { (($1)) && { f $(($1-1)) & f $(($1-1)) & }; sleep 1001; }; f 8", job.Limits{Processes: 32})
		w.Expect(countSleepers, "0\n")
	}},
	{"output is bounded", func(t *testing.T, w *Workspace) {
		r := w.expectLimit("output", "yes", job.Limits{OutputBytes: 100_000})
		equal(t, "bytes of output", len(r.Stdout), 100_000)
	}},
	{"files that are deleted but open count as scratch space", func(_ *testing.T, w *Workspace) {
		w.expectLimit("scratch", "for i in {1..12}; do exec {fd}>/tmp/f; rm /tmp/f; head -c 1M /dev/zero >&$fd; done; sleep 1001", job.Limits{ScratchBytes: 8 << 20})
	}},
	{"scratch space is bounded", func(t *testing.T, w *Workspace) {
		small := job.Limits{ScratchBytes: 8 << 20}
		for _, command := range []string{
			"yes >f",
			"for i in {1..200}; do head -c 1M /dev/zero >f$i; done; sleep 1001",
			"truncate -s 5M a b",
		} {
			if r := w.expectLimit("scratch", command, small); !errors.As(r.Err, new(*abandon.LimitError)) {
				t.Errorf("%s: changes past the limit gave the error %v", command, r.Err)
			}
		}
		r := w.expectLimit("scratch", "echo kept >f; for i in {1..200}; do head -c 1M /dev/zero >/tmp/$i; done; sleep 1001", small)
		equal(t, "changes", w.changed(r), "f")
	}},
}

// abuse needs cgroups.
var abuse = []scenario{
	{"abuse hurts only its own job", func(t *testing.T, w *Workspace) {
		input, open := gate(t)
		bystander := w.Start("head -c 2M /dev/urandom >own; held=$(seq 20000); echo ready; read; cp own copy; cmp own copy && wc -l <<<$held", input)
		bystander.Await("ready")
		for name, command := range map[string]string{
			"processes": "f() { (($1)) && { f $(($1-1)) & f $(($1-1)) & }; sleep 1001; }; f 8",
			"memory":    "s=x; while :; do s=$s$s; done",
			"scratch":   "for i in {1..200}; do head -c 1M /dev/zero >f$i; done; sleep 1001",
		} {
			if r := w.Start(command, limit(job.Limits{Processes: 32, MemoryBytes: 64 << 20, ScratchBytes: 8 << 20})).Wait(); r.Limit == nil || r.Limit.Name != name || r.NewMachine {
				t.Errorf("%s: limit %v, error %v, on a new machine: %v", command, r.Limit, r.Err, r.NewMachine)
			}
		}
		open()
		r := bystander.Wait()
		equal(t, "the other job", fmt.Sprint(r.Stdout, r.Err, r.Limit, w.changed(r)), "ready\n20000\n<nil> <nil>copy own")
	}},
	{"processor time is bounded", func(t *testing.T, w *Workspace) {
		began := time.Now()
		r := w.Run("for i in 1 2 3; do timeout 1 yes >/dev/null & done; wait", limit(job.Limits{CPUs: 1}))
		const twoPeriods = 200
		if took := time.Since(began).Milliseconds(); r.Usage.CPUMS > float64(took+twoPeriods) {
			t.Errorf("a job with one processor used %v ms in %v", r.Usage.CPUMS, took)
		}
	}},
}

var realWork = []scenario{
	{"git", func(t *testing.T, w *Workspace) {
		w.need("git")
		w.Run("git init -qb main; mkdir src; for i in {1..30}; do seq $i >src/$i; done; git add .; git commit -qm first")
		w.edit("src/1", "edited\n")
		equal(t, "changes by status", w.changed(w.Expect("git status --short", " M src/1\n")), "")
		w.Run("git commit -qam second; git mv src lib; git commit -qm third; git gc -q")
		w.moveOn()
		w.Expect("git fsck --strict; git status --short; git log --format=%s; git checkout -q HEAD~2; ls; cat src/1", "third\nsecond\nfirst\nsrc\n1\n")
	}},
	{"make rebuilds only what changed", func(t *testing.T, w *Workspace) {
		w.need("make", "cc")
		w.edit("Makefile", "hello: hello.c\n\tcc -o $@ $<\n", "hello.c", "#include <stdio.h>\nint main(void) { puts(\"hello\"); }\n")
		w.Expect("make", "cc -o hello hello.c\n")
		w.Expect("make; ./hello", "make: 'hello' is up to date.\nhello\n")
		w.moveOn()
		w.Expect("make; ./hello", "make: 'hello' is up to date.\nhello\n")
	}},
	{"python and sqlite", func(t *testing.T, w *Workspace) {
		w.need("python3")
		w.edit("db.py", `import sqlite3
def add(_):
    db = sqlite3.connect("db", timeout=60)
    with db: db.execute("insert into t values (randomblob(5000))")
def run():
    import multiprocessing
    db = sqlite3.connect("db")
    db.executescript("pragma journal_mode=wal; create table if not exists t(x)")
    db.close()
    with multiprocessing.Pool(3) as pool: pool.map(add, range(30))
    db = sqlite3.connect("db")
    print(*db.execute("select count(*) from t").fetchone(), *db.execute("pragma integrity_check").fetchone())
`)
		w.Expect("python3 -c 'import db; db.run()'", "30 ok\n")
		equal(t, "changes of a second run", w.changed(w.Expect("python3 -c 'import db; db.run()'", "60 ok\n")), "db")
		w.Run("python3 -m venv --without-pip venv")
		w.Expect(". venv/bin/activate; python -c 'import os, sys; os.openpty(); print(sys.prefix)'", "/workspace/venv\n")
	}},
}
