//go:build linux && amd64

package qemu

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/computerd"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/machine"
	"github.com/berth/berth/internal/machine/machinetest"
	"github.com/berth/berth/internal/machine/vm"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "computerd" {
		os.Exit(computerd.Main(os.Args[2:]))
	}
	os.Exit(m.Run())
}

func emulated(t *testing.T) Options {
	machinetest.NeedGuests(t)
	options := Options{Options: machinetest.VMOptions(t), Accelerator: Emulated}
	options.Computerd = machinetest.Computerd(t)
	return options
}

func TestConformance(t *testing.T) {
	t.Parallel()
	machinetest.RunVM(t, New(emulated(t)))
}

func TestAGuestHasItsSizeAndItsMonitorIsConfined(t *testing.T) {
	t.Parallel()
	options := emulated(t)
	driver := New(options)
	limits := job.Limits{CPUs: 2, MemoryBytes: 256 << 20, ScratchBytes: 512 << 20}
	pool := machinetest.NewVMPool(t, driver)
	machinetest.ExpectSize(pool.Workspace(t), driver.Size(limits))
	trace := machinetest.Traces(t, options.StateDir)[0]
	trace.ExpectConfined(t)
	if err := pool.Close(); err != nil {
		t.Error(err)
	}
	trace.ExpectGone(t)
}

func TestKilledWorkerLeavesNothing(t *testing.T) {
	machinetest.NeedGuests(t)
	phases := []machinetest.Phase{machinetest.Starting, machinetest.Unswept}
	if machinetest.Whole() {
		phases = machinetest.Phases
	}
	machinetest.KillWorker(t, func(stateDir string) machine.Driver {
		options := Options{Options: machinetest.VMOptions(t), Accelerator: Emulated}
		options.StateDir = stateDir
		return New(options)
	}, true, phases...)
}

func TestKVMIsUsedOnlyIfAGuestBootsOnIt(t *testing.T) {
	machinetest.NeedGuests(t)
	for script, want := range map[string]string{"echo the guest works": KVM, "echo no kernel boots": Emulated, "exec /bin/sleep 1001": Emulated} {
		var log bytes.Buffer
		options := Options{Options: machinetest.VMOptions(t), Program: machinetest.Script(t, script), Logger: slog.New(slog.NewTextHandler(&log, nil))}
		d := New(options).(*driver)
		if d.checkKVM = func() error { return nil }; strings.Contains(script, "sleep") {
			d.trialTime = 100 * time.Millisecond
		}
		got, err := d.chooseAccelerator(t.Context())
		if got != want || err != nil || strings.Contains(log.String(), "did not boot") != (want == Emulated) {
			t.Errorf("%s: got %q and %v, and the log has %q", script, got, err, &log)
		}
		if traces := machinetest.Traces(t, options.StateDir); len(traces) > 0 || d.Close() != nil {
			t.Errorf("%s: the trial left %v", script, traces)
		}
	}
}

func TestKVMIsNotGivenUpForAPassingFault(t *testing.T) {
	machinetest.NeedGuests(t)
	d := New(Options{Options: machinetest.VMOptions(t), Program: "/no/qemu"}).(*driver)
	defer d.Close()
	d.checkKVM, d.trialTime = func() error { return nil }, time.Minute
	choose := func() string { return fmt.Sprint(d.chooseAccelerator(t.Context())) }
	unrelated := choose()
	d.options.Program = machinetest.Script(t, "true")
	failed := choose()
	d.options.Program = machinetest.Script(t, "echo the guest works")
	soon := choose()
	d.nextTrial = time.Now()
	if later := choose(); !strings.Contains(unrelated, "/no/qemu") || failed != "tcg<nil>" || soon != failed || later != "kvm<nil>" {
		t.Errorf("got %q, %q, %q and %q", unrelated, failed, soon, later)
	}
}

func TestCheckSaysWhatIsWrong(t *testing.T) {
	machinetest.NeedGuests(t)
	text := filepath.Join(t.TempDir(), "text")
	if err := os.WriteFile(text, []byte("This is not a program."), 0o755); err != nil {
		t.Fatal(err)
	}
	for want, options := range map[string]Options{
		"install qemu-system-x86":  {Program: "no-such-qemu"},
		"unknown accelerator":      {Accelerator: "xen"},
		"as the guests' computerd": {Options: vm.Options{Computerd: text}},
	} {
		if err := New(options).Check(t.Context()); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
