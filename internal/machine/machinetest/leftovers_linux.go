package machinetest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/berth/berth/internal/computerd/cgroup"
	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/machine"
	"github.com/berth/berth/internal/machine/host"
)

// A Trace is what the host has of one machine.
type Trace struct {
	Dir     string
	Process int
	Cgroup  *cgroup.Group
}

// Traces returns those of the machines in a state directory that have been started.
func Traces(t testing.TB, stateDir string) (traces []Trace) {
	t.Helper()
	records, _ := filepath.Glob(filepath.Join(stateDir, host.WorkerPrefix+"*", "*", "process"))
	for _, path := range records {
		trace := Trace{Dir: filepath.Dir(path)}
		record, err := os.ReadFile(path)
		if err == nil {
			_, err = fmt.Sscan(string(record), &trace.Process)
		}
		if group, _ := os.ReadFile(filepath.Join(trace.Dir, "cgroup")); group != nil {
			err = errors.Join(err, guestproto.Decode(group, &trace.Cgroup))
		}
		if err != nil {
			t.Fatal(err)
		}
		traces = append(traces, trace)
	}
	return traces
}

// Left lists the process, mounts, loop devices, cgroups and files that are left of the machine.
func (trace Trace) Left() (left []string) {
	if !Ended(trace.Process) {
		left = append(left, fmt.Sprint("the process ", trace.Process))
	}
	users, _ := filepath.Glob("/sys/block/loop*/loop/backing_file")
	for _, path := range append(users, "/proc/self/mountinfo") {
		if text, _ := os.ReadFile(path); strings.Contains(string(text), trace.Dir) {
			left = append(left, path)
		}
	}
	paths := []string{trace.Dir}
	if trace.Cgroup != nil {
		paths = append(paths, trace.Cgroup.Dirs()...)
	}
	for _, path := range paths {
		if _, err := os.Stat(path); err == nil {
			left = append(left, path)
		}
	}
	return left
}

// ExpectGone fails the test unless nothing is left of the machine soon.
func (trace Trace) ExpectGone(t testing.TB) {
	t.Helper()
	defer func() {
		if left := trace.Left(); left != nil {
			t.Errorf("left: %q", left)
		}
	}()
	Eventually(t, "nothing is left of the machine", func() bool { return trace.Left() == nil })
}

// Ended reports whether all of a process's threads are gone. For a container's first process,
// that means all the container's processes.
func Ended(pid int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return err != nil || strings.Contains(string(status), "(zombie)") && strings.Contains(string(status), "\nThreads:\t1\n")
}

// sweeperOf finds the process that waits to clear away a worker's directory.
func sweeperOf(t testing.TB, workerDir string) int {
	commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range commands {
		if text, _ := os.ReadFile(path); strings.HasSuffix(string(text), "\x00--sweep\x00"+workerDir+"\x00") {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			return pid
		}
	}
	t.Fatalf("%s has no sweeper", workerDir)
	return 0
}

// A Phase is a time at which a worker can be killed.
type Phase struct {
	Name string
	// command prints a line when the time has come. Without one, it has as soon as the machine is started.
	command string
	// frozen stops the machine first, so that it cannot end by itself when its channel closes.
	frozen bool
	// noSweeper kills that too, which leaves the work to the next worker.
	noSweeper bool
}

// The phases.
var (
	Starting = Phase{Name: "starting"}
	Running  = Phase{Name: "running", command: "mkdir -p /tmp/a/b; chmod 0 /tmp/a; sleep 1001 & echo ready; while :; do mv x$RANDOM y; done 2>/dev/null"}
	Sending  = Phase{Name: "sending changes", command: "for i in {1..3}; do truncate -s 1G $i; done; echo ready"}
	Frozen   = Phase{Name: "frozen", frozen: true}
	Unswept  = Phase{Name: "frozen, with its sweeper", frozen: true, noSweeper: true}

	Phases = []Phase{Starting, Running, Sending, Frozen, Unswept}
)

// KillWorker runs the calling test again in a process of its own, as a worker, and kills that in
// each phase. Nothing may be left of its machine.
func KillWorker(t *testing.T, newDriver func(stateDir string) machine.Driver, virtual bool, phases ...Phase) {
	const stateVariable, phaseVariable, ready = "BERTH_TEST_WORKER_STATE", "BERTH_TEST_WORKER_PHASE", "ready\n"
	if stateDir := os.Getenv(stateVariable); stateDir != "" {
		phase := phases[slices.IndexFunc(phases, func(p Phase) bool { return p.Name == os.Getenv(phaseVariable) })]
		if phase.command == "" {
			_, err := newDriver(stateDir).Start(t.Context(), machine.Size{CPUs: 1, ScratchBytes: 1 << 20})
			equal(t, "starting", err, nil)
		} else if virtual {
			NewVMPool(t, newDriver(stateDir)).Workspace(t).Start(phase.command).Await(ready)
		} else {
			NewPool(t, newDriver(stateDir)).Workspace(t).Start(phase.command).Await(ready)
		}
		fmt.Print(ready)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	NewPool(t, newDriver(t.TempDir()))
	test := "-test.run=^" + strings.ReplaceAll(t.Name(), "/", "$/^") + "$"
	for _, phase := range phases {
		t.Run(phase.Name, func(t *testing.T) {
			state := t.TempDir()
			worker := exec.CommandContext(t.Context(), "/proc/self/exe", test)
			worker.Env = append(os.Environ(), stateVariable+"="+state, phaseVariable+"="+phase.Name, "TMPDIR="+t.TempDir())
			_, inErr := worker.StdinPipe()
			stdout, outErr := worker.StdoutPipe()
			equal(t, "starting the worker", errors.Join(inErr, outErr, worker.Start()), nil)
			t.Cleanup(func() { _ = worker.Wait() })
			output := bufio.NewReader(stdout)
			if line, _ := output.ReadString('\n'); line != ready {
				rest, _ := io.ReadAll(output)
				t.Fatalf("the worker said: %s%s", line, rest)
			}
			startAnother := func() {
				home := host.Home{StateDir: state}
				_, err := home.Dir()
				equal(t, "starting another worker", errors.Join(err, home.Close()), nil)
			}
			startAnother()
			traces := Traces(t, state)
			if len(traces) != 1 || Ended(traces[0].Process) {
				t.Fatalf("after another worker's start, this one has the machines %v", traces)
			}
			workerDir := filepath.Dir(traces[0].Dir)
			sweeper := sweeperOf(t, workerDir)
			if phase.frozen {
				equal(t, "freezing", syscall.Kill(traces[0].Process, syscall.SIGSTOP), nil)
			}
			if phase.noSweeper {
				equal(t, "killing the sweeper", syscall.Kill(sweeper, syscall.SIGKILL), nil)
			}
			equal(t, "killing the worker", worker.Process.Kill(), nil)
			Eventually(t, "the worker and its sweeper have ended", func() bool { return Ended(worker.Process.Pid) && Ended(sweeper) })
			if phase.noSweeper {
				startAnother()
			}
			traces[0].ExpectGone(t)
			left, err := os.ReadDir(state)
			equal(t, "what is left in the state directory", fmt.Sprint(left, err), "[] <nil>")
		})
	}
}
