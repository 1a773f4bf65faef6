package machinetest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/pkg/jetstreamfs"
)

func mayServe(a *job.Attempt) { a.MayServe = true }

// A service is one under test. Its workspace's Head moves as the worker would move it.
type service struct {
	job.Service
	w      *Workspace
	shown  *jetstreamfs.Edit
	output buffer
	close  func()
}

// serve runs a command that must leave processes behind, and lets them go on.
func (w *Workspace) serve(command string, options ...Option) *service {
	w.t.Helper()
	s := &service{Service: w.Run(command, append(options, mayServe)...).Service, w: w, shown: w.Head}
	if s.Service == nil {
		w.t.Fatalf("%s left no service", command)
	}
	s.close = sync.OnceFunc(s.Close)
	w.t.Cleanup(s.close)
	s.Redirect(&s.output, &s.output)
	s.must(s.Resume(w.Head.Tree(), w.Head.Tree()))
	return s
}

func (s *service) must(err error) {
	s.w.t.Helper()
	if err != nil {
		s.w.t.Fatal(err)
	}
}

// collect commits what the service has written, and lists it.
func (s *service) collect() string {
	s.w.t.Helper()
	edit := s.shown.Tree().Edit()
	paused, err := s.Pause(edit, false)
	if s.must(err); paused {
		s.must(s.Resume(edit.Tree(), edit.Tree()))
	}
	s.shown, s.w.Head = edit, edit
	return s.w.changed(Result{Edit: edit})
}

// follow gives the service what others have committed. It must have written nothing.
func (s *service) follow() {
	s.w.t.Helper()
	edit := s.shown.Tree().Edit()
	_, err := s.Pause(edit, true)
	s.must(errors.Join(err, s.Resume(edit.Tree(), s.w.Head.Tree())))
	if written := s.w.changed(Result{Edit: edit}); written != "" {
		s.w.t.Errorf("an idle service changed %s", written)
	}
	s.shown = s.w.Head
}

// await returns the output up to a text, and forgets it.
func (s *service) await(text string) (before string) {
	s.w.t.Helper()
	Eventually(s.w.t, fmt.Sprintf("the service prints %q", text), func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), time.Millisecond)
		defer cancel()
		_, err := s.Wait(ctx)
		s.must(err)
		return strings.Contains(s.output.String(), text)
	})
	before, after, _ := strings.Cut(s.output.String(), text)
	s.output.data.Reset()
	s.output.data.WriteString(after)
	return before
}

// obedient is a service that runs each line which is sent to its port.
const obedient = `python3 -c '
import socket, subprocess
listener = socket.create_server(("localhost", 7000))
open("/tmp/ready", "w")
while True:
    subprocess.run(["bash", "-c", listener.accept()[0].makefile().read()], cwd="/workspace")
    print("<done>", flush=True)' & until [ -e /tmp/ready ]; do sleep 0.01; done`

// do has an obedient service run a script, and returns its output.
func (s *service) do(script string) string {
	s.w.t.Helper()
	conn, err := s.Dial(s.w.t.Context(), 7000)
	s.must(err)
	_, err = io.WriteString(conn, script)
	s.must(errors.Join(err, conn.Close()))
	return s.await("<done>\n")
}

const listFiles = `find . -type d -printf '%p %m\n' -o -type l -printf '%p %l\n' -o -type f -printf '%p %m %T@ ' -exec cksum {} \; | sort`

// randomStep is a command that may well fail, on a few names at a few depths.
func randomStep(random *rand.Rand) string {
	name := func() string {
		return strings.Join([]string{"a", "b", "c", "a", "b"}[random.IntN(3):][:1+random.IntN(3)], "/")
	}
	one, other := name(), name()
	steps := []string{
		"mkdir -p " + one, "mkdir -p " + one, "rm -rf " + one, "rm -rf " + one + "; mkdir " + one, "mv -T " + one + " " + other, "mv -T " + one + " " + other,
		"ln -sT elsewhere " + one, "[ -L " + one + " ] || chmod 7" + fmt.Sprint(random.IntN(8), "5 ") + one, "ln -T " + one + " " + other,
		"[ -L " + one + " ] || echo $RANDOM >" + one, "[ -L " + one + " ] || head -c 900000 /dev/urandom >>" + one, "echo $RANDOM >" + one + "/file",
	}
	return "{ " + steps[random.IntN(len(steps))] + "; } 2>/dev/null; "
}

var services = []scenario{
	{"what a job leaves running can stay", func(t *testing.T, w *Workspace) {
		equal(t, "a job that leaves nothing has a service", w.Run("sleep 0 & wait", mayServe).Service != nil, false)
		s := w.serve(`export KEPT=1; echo 1 >first; (until [ -e go ]; do sleep 0.01; done; echo out; echo 2 >second; exit 7) &`, keepShell)
		w.Expect("cat first", "1\n")
		w.edit("go", "x")
		s.follow()
		s.await("out\n")
		ended, err := s.Wait(t.Context())
		equal(t, "it ended by itself", ended && err == nil && s.Outcome().Exited, true)
		equal(t, "exit code", s.Outcome().ExitCode, 7)
		equal(t, "what it wrote", s.collect(), "second")
	}},
	{"a service ends with all its processes", func(t *testing.T, w *Workspace) {
		s := w.serve(`(trap 'echo bye >last; exit' TERM; setsid bash -c "trap '' TERM; touch /tmp/ready; sleep 1001" & wait) & until [ -e /tmp/ready ]; do sleep 0.01; done`)
		s.must(s.Stop())
		equal(t, "it was stopped", s.Outcome().Stopped, true)
		equal(t, "its last write", s.collect(), "last")
		s.close()
		w.Expect(countSleepers, "0\n")

		w.Run("sleep 1001 &", mayServe).Service.Close()
		w.Expect(countSleepers, "0\n")

		s = w.serve("sleep 1001 &")
		w.moveOn()
		_, err := s.Wait(t.Context())
		equal(t, "waiting on a machine that is to retire", err, job.ErrEvicted)
		s.close()
		equal(t, "the next machine is new", w.Run("true").NewMachine, true)
	}},
	{"a service's watchers hear of edits, and its mappings are committed", func(t *testing.T, w *Workspace) {
		w.need("python3")
		w.edit("d", "/", "d/watched", "old", "mapped", "....")
		s := w.serve(`python3 -uc '
import ctypes, mmap, os
libc = ctypes.CDLL(None)
events, CLOSE_WRITE = libc.inotify_init(), 8
libc.inotify_add_watch(events, b"d/watched", CLOSE_WRITE)
memory = mmap.mmap(os.open("mapped", os.O_RDWR), 4)
memory[0] = 49
open("/tmp/ready", "w")
while os.read(events, 4096):
    memory[1:] = open("d/watched", "rb").read()
    print("heard")' & until [ -e /tmp/ready ]; do sleep 0.01; done`)
		for _, text := range []string{"new", "two"} {
			w.edit("d/watched", text)
			s.follow()
			s.await("heard\n")
			equal(t, "what it wrote", s.collect(), "mapped")
			w.Expect("cat mapped", "1"+text)
		}
	}},
	{"a service and its workspace stay the same", func(t *testing.T, w *Workspace) {
		w.need("python3")
		const seed = "mkdir -p a/b/c b/c/a c/a; for d in a a/b b/c c/a; do echo $d >$d/file; done; head -c 900000 /dev/urandom >c/a/b"
		w.Run(seed)
		s, random := w.serve("mv a/b/c a/moved; "+obedient), rand.New(rand.NewPCG(5, 0))
		var history []string
		for range 30 {
			script := ""
			for range 1 + random.IntN(4) {
				script += randomStep(random)
			}
			if random.IntN(3) == 0 {
				history = append(history, "outside: "+script)
				w.Run(script + "true")
				s.follow()
				equal(t, "what was committed back", s.collect(), "")
			} else {
				history = append(history, "inside: "+script)
				s.do(script)
				s.collect()
			}
			if shown, committed := s.do(listFiles), w.Run(listFiles).Stdout; shown != committed {
				t.Fatalf("after\n%s\nthe service has\n%s\nand the workspace\n%s", strings.Join(history, "\n"), shown, committed)
			}
		}
	}},
}
