package machinetest

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/job"
)

// expectLost checks that a job is lost within seconds of a fault.
func expectLost(t *testing.T, j *Job, what string, fault func()) {
	t.Helper()
	began := time.Now()
	fault()
	if r := j.Wait(); !errors.Is(r.Err, job.ErrLost) || time.Since(began) > 10*time.Second {
		t.Errorf("%s: %v after %v", what, r.Err, time.Since(began))
	}
}

var faults = []scenario{
	{"a machine that dies loses its job", func(t *testing.T, w *Workspace) {
		w.edit("large", string(randomBytes(16<<20)))
		for _, command := range []string{
			"echo ready; sleep 1001",
			"echo ready; while :; do cat large >/dev/null; done",
			"mkdir d; echo ready; while :; do mv d e; mv e d; done",
			"for i in {1..3}; do truncate -s 1G $i; done; echo ready",
		} {
			j := w.Start(command)
			j.Await("ready")
			expectLost(t, j, command, func() { w.pool.driver.last.Load().Kill() })
			equal(t, "the next machine is new", w.Expect("ls", "large\n").NewMachine, true)
		}
	}},
	{"a machine ends with its computerd", func(t *testing.T, w *Workspace) {
		j := w.Start("touch f; echo ready; sleep 1001")
		j.Await("ready")
		expectLost(t, j, "bytes that end computerd", func() { _, _ = io.WriteString(w.pool.driver.last.Load(), "\x00not NATS\r\n") })
		if err := j.Wait().Err; err == nil || !strings.Contains(err.Error(), "channel closed") {
			t.Errorf("the machine did not end by itself: %v", err)
		}
		equal(t, "the next machine is new", w.Expect("ls", "").NewMachine, true)
	}},
	{"a machine that dies at any point gives all of a job or nothing", func(t *testing.T, w *Workspace) {
		const command = "cat; cat d/in >d/out; head -c 2M /dev/urandom >large; rm d/in"
		w.edit("d", "/", "d/in", "content")
		lost, image := 0, WithImage("small", Image(t)) // Mounting it is one more phase.
		// The machine dies as it is about to be heard for the first time, the second, and so on, until the job gets by.
		for reads := int64(1); ; reads += 1 + reads/6 {
			w.pool.driver.readsToLive.Store(reads)
			r := w.Start(command, stdin(strings.NewReader("input")), image).Wait()
			w.pool.driver.last.Load().readsToLive.Store(0)
			if r.Err == nil {
				equal(t, "stdout and changes", r.Stdout+" "+w.changed(r), "input d/in d/out large")
				break
			} else if errors.Is(r.Err, job.ErrLost) {
				lost++
			} else if !strings.Contains(r.Err.Error(), "did not start") {
				t.Errorf("a death at read %d gave %v", reads, r.Err)
			}
		}
		equal(t, "some jobs were lost", lost > 2, true)
	}},
}

var mishaps = []scenario{
	{"output that cannot be written fails the job", func(t *testing.T, w *Workspace) {
		reader, writer := io.Pipe()
		_ = reader.Close()
		if r := w.Try("yes", func(a *job.Attempt) { a.Stdout = writer }); !errors.Is(r.Err, io.ErrClosedPipe) {
			t.Errorf("got %v", r.Err)
		}
		w.Expect("cat", "next", stdin(bytes.NewBufferString("next")))
	}},
}
