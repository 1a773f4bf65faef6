//go:build linux

package namespaces

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/berth/berth/internal/computerd/cgroup"
	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/machine"
	"github.com/berth/berth/internal/machine/host"
	"github.com/berth/berth/internal/machine/machinetest"
	"github.com/berth/berth/pkg/chunks"
	"github.com/berth/berth/pkg/jetstreamfs"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestJobSeesLittleOfTheHost(t *testing.T) {
	t.Setenv("WORKER_SECRET", "secret")
	private := t.TempDir()
	tools, program := filepath.Join(private, "tools"), filepath.Join(private, "berth")
	self, err := os.ReadFile("/proc/self/exe")
	must(t, errors.Join(err, os.Chmod(private, 0o700), os.Mkdir(tools, 0o777), os.Chmod(tools, 0o777), os.WriteFile(program, self, 0o700),
		os.WriteFile(filepath.Join(tools, "tool"), []byte("shown\n"), 0o666)))
	driver := New(Options{StateDir: filepath.Join(private, "state"), HostDirs: []string{tools}, Computerd: []string{program, "computerd"}})
	w := machinetest.NewPool(t, driver).Workspace(t)

	w.Expect("ls "+private+"; cat "+tools+"/tool", "tools\nshown\n")
	w.Expect("ls / | grep -Evx 'lib.*|s?bin' | xargs", "dev etc proc root tmp usr var workspace\n")
	w.Expect("ls /etc | grep -Evx 'alternatives|ld.so.cache|ssl|pki|ca-certificates' | xargs", "git-template gitconfig group hostname hosts mtab nsswitch.conf passwd\n")
	w.Expect("ls /dev | xargs", "fd full null ptmx pts random shm stderr stdin stdout tty urandom zero\n")
	w.Expect("cat /proc/[0-9]*/environ 2>/dev/null | grep -c SECRET; cat /proc/sys/kernel/hostname", "0\nberth\n")
	w.Expect(`awk '$6 ~ /^rw/ { print $5 }' /proc/self/mountinfo | sort | xargs`, "/ /dev/pts /dev/shm /proc /usr/local /workspace\n")
	if r := w.Try("touch " + tools + "/new"); !strings.Contains(r.Stderr, "Read-only file system") {
		t.Errorf("writing to a host directory gave %q", r.Stderr)
	}
	for _, ids := range []string{"uid_map", "gid_map"} {
		if fields := strings.Fields(w.Run("cat /proc/self/" + ids).Stdout); len(fields) != 3 || fields[1] == "0" {
			t.Errorf("%s is %q", ids, fields)
		}
	}
}

func TestCheckSaysWhatIsWrong(t *testing.T) {
	machinetest.NewPool(t, New(Options{StateDir: t.TempDir()}))
	for want, options := range map[string]Options{
		"must be an absolute path": {HostDirs: []string{"tools"}},
		"would hide":               {HostDirs: []string{"/workspace/x"}},
		"show /no/such/folder":     {HostDirs: []string{"/no/such/folder"}},
		"start computerd":          {Computerd: []string{"/no/such/program"}},
	} {
		options.StateDir = t.TempDir()
		if err := New(options).Check(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if left, _ := os.ReadDir(options.StateDir); len(left) > 0 {
			t.Errorf("%s: Check left %v", want, left)
		}
	}
}

// runWorker is a worker for a test to kill. Its job keeps computerd's FUSE threads busy.
func runWorker(stateDir string) error {
	store, err := chunks.NewDiskStore(filepath.Join(stateDir, "store"))
	if err != nil {
		return err
	}
	pool := machine.NewPool(New(Options{StateDir: stateDir}), machine.Options{})
	_, err = pool.Run(context.Background(), &job.Attempt{
		Command: "mkdir -p /tmp/a/b; chmod 0 /tmp/a; sleep 1001 & echo ready; while :; do mv x$RANDOM y; done 2>/dev/null",
		Cwd:     job.Root, Env: job.BaseEnv(), Edit: jetstreamfs.NewScratch(store),
		Stdout: os.Stdout, Stderr: io.Discard,
	})
	return err
}

// childrenOf returns a process's children by one word of their arguments.
func childrenOf(t *testing.T, pid int) map[string]int {
	children := map[string]int{}
	statuses, err := filepath.Glob("/proc/[0-9]*/status")
	must(t, err)
	for _, path := range statuses {
		if status, _ := os.ReadFile(path); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", pid)) {
			args, _ := os.ReadFile(filepath.Join(filepath.Dir(path), "cmdline"))
			if words := strings.Split(string(args), "\x00"); len(words) > 2 {
				children[words[2]], _ = strconv.Atoi(filepath.Base(filepath.Dir(path)))
			}
		}
	}
	return children
}

// ended reports whether all of a process's threads are gone. For a container's first process,
// that means all the container's processes.
func ended(pid int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return err != nil || strings.Contains(string(status), "(zombie)") && strings.Contains(string(status), "\nThreads:\t1\n")
}

func TestKilledWorkerLeavesNothing(t *testing.T) {
	machinetest.NewPool(t, New(Options{StateDir: t.TempDir()}))
	for name, killSweeper := range map[string]bool{"at once": false, "after the next start, if its sweeper died too": true} {
		t.Run(name, func(t *testing.T) {
			state := t.TempDir()
			worker := exec.Command("/proc/self/exe", "worker", state)
			stdout, err := worker.StdoutPipe()
			must(t, errors.Join(err, worker.Start()))
			t.Cleanup(func() { _ = worker.Process.Kill(); _ = worker.Wait() })
			_, err = bufio.NewReader(stdout).ReadString('\n')
			must(t, err)

			leftovers, _ := filepath.Glob(filepath.Join(state, host.WorkerPrefix+"*"))
			if records, _ := filepath.Glob(filepath.Join(state, "*", "*", "cgroup")); len(records) > 0 {
				var group cgroup.Group
				record, err := os.ReadFile(records[0])
				must(t, errors.Join(err, guestproto.Decode(record, &group)))
				leftovers = append(leftovers, group.Dirs()...)
			}
			must(t, New(Options{StateDir: state}).Check(t.Context())) // Another worker must leave this one's alone.
			children := childrenOf(t, worker.Process.Pid)
			if _, err := os.Stat(leftovers[0]); err != nil || len(children) != 2 {
				t.Fatalf("the worker has the children %v, and its directory gave %v", children, err)
			}

			if killSweeper {
				must(t, syscall.Kill(children["--sweep"], syscall.SIGKILL))
			}
			must(t, worker.Process.Kill())
			machinetest.Eventually(t, "the processes have ended", func() bool {
				return ended(worker.Process.Pid) && ended(children["--container"]) && ended(children["--sweep"])
			})
			if killSweeper {
				must(t, New(Options{StateDir: state}).Check(t.Context()))
			}
			for _, path := range leftovers {
				if _, err := os.Stat(path); err == nil {
					t.Errorf("%s is left", path)
				}
			}
		})
	}
}

func TestFrozenComputerdIsLost(t *testing.T) {
	w := machinetest.NewPool(t, New(Options{StateDir: t.TempDir()})).Workspace(t)
	j := w.Start("echo ready; sleep 1001")
	j.Await("ready")
	computerd := childrenOf(t, os.Getpid())["--container"]
	if computerd == 0 {
		t.Fatal("computerd was not found")
	}
	must(t, syscall.Kill(computerd, syscall.SIGSTOP))
	t.Parallel() // The other tests run while the worker waits for a pulse.
	if r := j.Wait(); !errors.Is(r.Err, job.ErrLost) {
		t.Errorf("got %v", r.Err)
	}
	w.Run("true")
}
