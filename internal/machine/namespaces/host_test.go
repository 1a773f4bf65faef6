//go:build linux

package namespaces

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/machine"
	"github.com/berth/berth/internal/machine/machinetest"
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

func TestKilledWorkerLeavesNothing(t *testing.T) {
	machinetest.KillWorker(t, func(stateDir string) machine.Driver { return New(Options{StateDir: stateDir}) }, false, machinetest.Phases...)
}

func TestFrozenComputerdIsLost(t *testing.T) {
	state := t.TempDir()
	w := machinetest.NewPool(t, New(Options{StateDir: state})).Workspace(t)
	j := w.Start("echo ready; sleep 1001")
	j.Await("ready")
	trace := machinetest.Traces(t, state)[0]
	must(t, syscall.Kill(trace.Process, syscall.SIGSTOP))
	t.Parallel() // The other tests run while the worker waits for a pulse.
	if r := j.Wait(); !errors.Is(r.Err, job.ErrLost) {
		t.Errorf("got %v", r.Err)
	}
	trace.ExpectGone(t)
	w.Run("true")
}
