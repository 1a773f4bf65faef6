package machinetest

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/machine"
	"github.com/berth/berth/internal/machine/vm"
	"github.com/berth/berth/internal/testenv"
)

// GuestPrograms returns those of a virtual machine's image, besides the small ones.
func GuestPrograms() []string {
	programs := []string{"git", "python3", "make", "curl"}
	if Whole() {
		programs = append(programs, "cc", "as", "ld")
	}
	return programs
}

// Whole reports whether the tests that take minutes under emulation were asked for.
func Whole() bool { return os.Getenv("BERTH_TEST_WHOLE") != "" }

// NeedGuests skips a test that boots guests if QEMU is missing, or under the race detector, which is too slow to emulate.
func NeedGuests(t testing.TB) {
	t.Helper()
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("guests are not booted under the race detector")
	}
	testenv.Need(t, "qemu-system-x86_64")
}

// Computerd returns the program that BERTH_TEST_COMPUTERD names, or else builds it. It starts sooner than a test's own.
func Computerd(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("BERTH_TEST_COMPUTERD"); path != "" {
		return path
	}
	path := filepath.Join(t.TempDir(), "computerd")
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", path, "github.com/berth/berth/cmd/computerd").CombinedOutput(); err != nil {
		t.Fatalf("build computerd: %v: %s", err, output)
	}
	return path
}

// VMOptions returns a driver's options for a test, whose program must be able to act as computerd.
func VMOptions(t testing.TB) vm.Options {
	root := testenv.KernelRoot(t)
	return vm.Options{StateDir: t.TempDir(), Kernel: func(context.Context) (string, error) { return root, nil }}
}

// guestDefaults are what a virtual machine's job gets unless it asks for something else.
type guestDefaults struct{ image Option }

func (g *guestDefaults) fill(a *job.Attempt) {
	if g == nil {
		return
	}
	if a.System.OpenImage == nil {
		g.image(a)
	}
	// A small machine starts sooner.
	l := &a.Limits
	l.CPUs, l.MemoryBytes, l.ScratchBytes = cmp.Or(l.CPUs, 1), cmp.Or(l.MemoryBytes, 512<<20), cmp.Or(l.ScratchBytes, 4<<30)
}

// NewVMPool is NewPool for virtual machines, which get an image of the small programs and the named ones.
func NewVMPool(t testing.TB, driver machine.Driver, programs ...string) *Pool {
	t.Helper()
	pool := NewPool(t, driver)
	pool.guest = &guestDefaults{WithImage("suite", Image(t, programs...))}
	return pool
}

// quick names the scenarios that virtual machines run unless Whole: a minute's worth, which touches each part of computerd.
var quick = []string{
	"a command runs as bash -c does", "a guest's clock is the worker's", "a job cannot command the guest's kernel",
	"the working directory", "input and output stream", "each job has a proxy of its own", "a signal reaches every process",
	"what a job leaves running can stay", "a kept shell tells its state", "directories can be renamed", "a job sees edits from outside",
	"a job that is not committed leaves no trace", "a job has only loopback", "a job cannot reach computerd or change its mounts",
	"a stop ends every process and keeps the changes", "output is bounded", "abuse hurts only its own job", "a machine ends with its computerd",
}

// RunVM is Run for virtual machines. An emulated one takes seconds to start, so scenarios pass
// theirs on, unless they are about saves or faults. Unless Whole, those about files also keep it
// where they would move on.
func RunVM(t *testing.T, driver machine.Driver) {
	// The first scenario expects a new machine.
	pool, scenarios := NewVMPool(t, driver, GuestPrograms()...), slices.Insert(everything(), 1, guests...)
	for _, name := range quick {
		if !has(scenarios, name) {
			t.Errorf("there is no scenario %q", name)
		}
	}
	for i, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			if !slices.Contains(quick, s.name) && !Whole() {
				t.Skip("set BERTH_TEST_WHOLE=1 to run this on virtual machines")
			}
			w := pool.Workspace(t)
			if !has(slices.Concat(systems, faults), s.name) {
				w.name, w.stays = "shared", !Whole() && has(slices.Concat(changes, realWork), s.name)
				if i > 0 {
					w.Run("find /tmp /var/tmp /dev/shm ~ -mindepth 1 -delete 2>/dev/null || true")
				}
			}
			began := time.Now()
			s.run(t, w)
			t.Log("took", time.Since(began).Round(time.Second/10)) // Go would say so only at the very end.
		})
	}
}

func has(scenarios []scenario, name string) bool {
	return slices.ContainsFunc(scenarios, func(s scenario) bool { return s.name == name })
}
