//go:build linux && amd64

package firecracker

import (
	"errors"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/machine"
	"github.com/berth/berth/internal/machine/lab"
	"github.com/berth/berth/internal/machine/machinetest"
	"github.com/berth/berth/internal/machine/vm"
)

// realOptions skips a test unless a real Firecracker was named.
func realOptions(t *testing.T) Options {
	program, jailer := os.Getenv("BERTH_TEST_FIRECRACKER"), os.Getenv("BERTH_TEST_JAILER")
	if program == "" || jailer == "" {
		t.Skip("set BERTH_TEST_FIRECRACKER and BERTH_TEST_JAILER to the real programs")
	}
	options := Options{Options: machinetest.VMOptions(t), Program: program, Jailer: jailer}
	if options.Computerd = machinetest.Computerd(t); lab.Inside() {
		options.KernelArguments = "noxsave mitigations=off BERTH_EMULATED=1" // QEMU does not emulate XSAVE for a nested guest.
	}
	return options
}

// TestReal runs on the host's KVM if a guest boots on that, and else inside an emulated guest.
func TestReal(t *testing.T) {
	options := realOptions(t)
	if !lab.Inside() {
		driver := New(options)
		err := driver.Check(t.Context())
		if err == nil && os.Getenv("BERTH_TEST_NESTED") != "" {
			err = errors.New("BERTH_TEST_NESTED is set")
		} else if err == nil {
			_, err = driver.(vm.Trier).Try(t.Context())
		}
		must(t, driver.Close())
		if err != nil {
			t.Log("going into an emulated guest, since here:", err)
			_, subtests, _ := strings.Cut(flag.Lookup("test.run").Value.String(), "/")
			lab.Run(t, lab.Setup{
				Run: "^TestReal$/" + subtests, KVM: true, Programs: machinetest.GuestPrograms(),
				Files: map[string]string{"/usr/bin/firecracker": options.Program, "/usr/bin/jailer": options.Jailer, "/usr/bin/computerd": options.Computerd},
				Env: []string{
					"BERTH_TEST_FIRECRACKER=firecracker", "BERTH_TEST_JAILER=jailer", "BERTH_TEST_COMPUTERD=/usr/bin/computerd",
					"BERTH_TEST_WHOLE=" + os.Getenv("BERTH_TEST_WHOLE"),
				},
			})
			return
		}
	}
	t.Run("size and confinement", func(t *testing.T) {
		driver := New(options)
		pool := machinetest.NewVMPool(t, driver)
		machinetest.ExpectSize(pool.Workspace(t), driver.Size(job.Limits{CPUs: 2, MemoryBytes: 256 << 20, ScratchBytes: 512 << 20}))
		trace := machinetest.Traces(t, options.StateDir)[0]
		trace.ExpectConfined(t)
		must(t, pool.Close())
		trace.ExpectGone(t)
	})
	t.Run("killed worker", func(t *testing.T) {
		machinetest.KillWorker(t, func(stateDir string) machine.Driver {
			options := options
			options.StateDir = stateDir
			return New(options)
		}, true, machinetest.Running, machinetest.Unswept)
	})
	t.Run("conformance", func(t *testing.T) { machinetest.RunVM(t, New(options)) })
}
