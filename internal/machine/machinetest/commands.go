package machinetest

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/berth/berth/internal/job"
)

func randomBytes(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	return data
}

// endless is an input that counts what has been taken from it.
type endless struct{ taken atomic.Int64 }

func (e *endless) Read(p []byte) (int, error) {
	e.taken.Add(int64(len(p)))
	return len(p), nil
}

var commands = slices.Concat(basics, processes, services)

var basics = []scenario{
	{"a command runs as bash -c does", func(t *testing.T, w *Workspace) {
		r := w.Try("echo out; echo err >&2\nnowhere; exit 7")
		equal(t, "stdout", r.Stdout, "out\n")
		equal(t, "stderr", r.Stderr, "err\nbash: line 2: nowhere: command not found\n")
		equal(t, "exit code", r.ExitCode, 7)
		equal(t, "the first job's machine is new", r.NewMachine, true)
		r = w.Try("kill -9 $$")
		equal(t, "a signal's exit code", r.ExitCode, 137)
		equal(t, "the second job's machine is new", r.NewMachine, false)
		equal(t, "a syntax error's exit code", w.Try("if").ExitCode, 2)

		w.Expect(`echo $0 $PWD $(umask) $(id); test -t 0 || test -t 1 || echo piped >/dev/stdout`, "bash /workspace 0022 uid=0(root) gid=0(root) groups=0(root)\npiped\n")
		w.Expect(`env | sort`, strings.Join(slices.Sorted(slices.Values(append(job.BaseEnv(), "PWD=/workspace", "SHLVL=1", "_=/usr/bin/env"))), "\n")+"\n")
		w.Expect(`printf %s "$BYTES"`, "\xff\n", env("BYTES=\xff\n"))
		w.Expect(`grep -E '^Sig(Ign|Blk)' /proc/self/status | cut -f2`, "0000000000000000\n0000000000000000\n")
		w.Expect(`yes | head -1; echo ${PIPESTATUS[0]}`, "y\n141\n")
		w.Expect("cat <<'END' | wc -c\n"+strings.Repeat("it's long\n", 15_000)+"END", "150000\n")
	}},
	{"the working directory", func(t *testing.T, w *Workspace) {
		in := func(dir string) Option { return func(a *job.Attempt) { a.Cwd = dir } }
		w.edit("d", "/", "link", "->d", "out", "->/proc/1/root")
		w.Expect("pwd; pwd -P", "/workspace/link\n/workspace/d\n", in("/workspace/link"))
		for _, dir := range []string{"/workspace/missing", "/workspace/out"} {
			if r := w.Try("pwd", in(dir)); !errors.Is(r.Err, job.ErrNoCwd) {
				t.Errorf("a job in %s gave %v and %q", dir, r.Err, r.Stdout)
			}
		}
		w.Expect("pwd", "/tmp\n", in("/tmp"))
	}},
	{"input and output stream", func(t *testing.T, w *Workspace) {
		w.Expect("cat; cat /dev/stdin; readlink /proc/self/fd/0", "/dev/null\n")
		w.Expect("cat; test -p /dev/stdin", "", stdin(strings.NewReader("")))
		data := randomBytes(8 << 20)
		equal(t, "the copy is whole", w.Run("cat", stdin(bytes.NewReader(data))).Stdout == string(data), true)

		input, open := gate(t)
		j := w.Start("echo first; read; echo second", input)
		j.Await("first")
		open()
		equal(t, "stdout of a job whose input never ends", j.Wait().Stdout, "first\nsecond\n")

		broken := errors.New("broken input")
		if r := w.Try("cat >f", stdin(io.MultiReader(strings.NewReader("half"), iotest.ErrReader(broken)))); !errors.Is(r.Err, broken) {
			t.Errorf("a job with a broken input gave %v", r.Err)
		}
	}},
	{"input and output wait for their readers", func(t *testing.T, w *Workspace) {
		var source endless
		w.Run("sleep 0.2", stdin(&source))
		if taken := source.taken.Load(); taken > 2<<20 {
			t.Errorf("%d bytes were read for a job that reads none", taken)
		}
		reader, writer := io.Pipe()
		j := w.Start("head -c 20M /dev/zero; touch /tmp/done", func(a *job.Attempt) { a.Stdout = writer })
		if _, err := reader.Read(make([]byte, 1)); err != nil {
			t.Fatal(err)
		}
		w.Expect("sleep 0.2; ls /tmp", "")
		go func() { _, _ = io.Copy(io.Discard, reader) }()
		equal(t, "error", j.Wait().Err, nil)
		_ = writer.Close()
		w.Expect("ls /tmp", "done\n")
	}},
	{"what a job leaves running ends with it", func(t *testing.T, w *Workspace) {
		began := time.Now()
		w.Expect("sleep 1001 & (setsid sleep 1001 &) >/dev/null 2>&1; (trap '' TERM; sleep 1001) & echo started", "started\n")
		if took := time.Since(began); took > patience/2 {
			t.Errorf("the job took %v", took)
		}
		w.Expect(countSleepers, "0\n")
		w.Expect("echo late > >(cat)", "late\n")
	}},
	{"jobs share the machine", func(t *testing.T, w *Workspace) {
		w.need("python3")
		server := w.Start(`echo home >~/f; echo tmp >/tmp/f; exec python3 -c '
import socket
listener = socket.create_server(("localhost", 80))
print("listening", flush=True)
listener.accept()[0].sendall(b"hello\n")'`)
		server.Await("listening")
		w.Expect("cat ~/f /tmp/f; grep -l python3 /proc/[0-9]*/comm | wc -l; cat </dev/tcp/127.0.0.1/80", "home\ntmp\n1\nhello\n")
		equal(t, "the server's exit code", server.Wait().ExitCode, 0)

		other := w.pool.Workspace(t)
		equal(t, "another workspace's machine is new", other.Expect("ls -A /tmp ~", "/root:\n\n/tmp:\n").NewMachine, true)
	}},
}

// countSleepers counts the processes that run sleep 1001.
const countSleepers = `cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\0' '\n' | grep -cx '100[1]' || true`
