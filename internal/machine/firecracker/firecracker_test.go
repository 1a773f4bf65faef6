//go:build linux && amd64

package firecracker

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/computerd"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/machine"
	"github.com/berth/berth/internal/machine/kernel"
	"github.com/berth/berth/internal/machine/lab"
	"github.com/berth/berth/internal/machine/machinetest"
	"github.com/berth/berth/internal/machine/qemu"
	"github.com/berth/berth/internal/machine/vm"
	"github.com/berth/berth/internal/testenv"
)

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "jailer" {
		log.Fatal(actAsJailer(os.Args[1:]))
	} else if len(os.Args) > 1 && os.Args[1] == "computerd" {
		os.Exit(computerd.Main(os.Args[2:]))
	}
	lab.Init()
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// apiDescription is Firecracker's src/firecracker/swagger/firecracker.yaml, which is not ours to include.
func apiDescription(t *testing.T) string {
	path := os.Getenv("BERTH_TEST_FIRECRACKER_API")
	if path == "" {
		path = "../../../../shared/reference/firecracker-api.yaml"
	}
	path, err := filepath.Abs(path)
	if _, statErr := os.Stat(path); err != nil || statErr != nil {
		t.Skipf("Firecracker's API description is not at %s: name it in BERTH_TEST_FIRECRACKER_API", path)
	}
	return path
}

// withStandIn returns a driver whose guests run this program as their computerd.
func withStandIn(t *testing.T, stateDir, refuse string) machine.Driver {
	machinetest.NeedGuests(t)
	dir := t.TempDir()
	options := Options{Options: machinetest.VMOptions(t), Program: filepath.Join(dir, "firecracker"), Jailer: filepath.Join(dir, "jailer")}
	options.StateDir = stateDir
	settings, jsonErr := json.Marshal(standIn{API: apiDescription(t), QEMU: testenv.Need(t, qemu.DefaultProgram), Refuse: refuse})
	self, err := os.Executable()
	must(t, errors.Join(err, jsonErr, os.WriteFile(options.Program, settings, 0o755), os.Symlink(self, options.Jailer)))
	return &driver{Base: vm.NewBase(options.Options, slices.Concat(kernel.VsockModules, kernel.SerialModules)), options: options, checkKVM: func() error { return nil }}
}

func TestAJobOnTheStandIn(t *testing.T) {
	// A socket in the jail then has a longer path than any socket may.
	state := filepath.Join(t.TempDir(), strings.Repeat("long", 30))
	driver := withStandIn(t, state, "")
	pool := machinetest.NewVMPool(t, driver)
	w := pool.Workspace(t)
	size := driver.Size(job.Limits{CPUs: 1, MemoryBytes: 512 << 20, ScratchBytes: 4 << 30})
	machinetest.ExpectSize(w, size)
	w.Run("echo kept >f")
	w.Expect("cat f", "kept\n")
	trace := machinetest.Traces(t, state)[0]
	must(t, pool.Close())
	trace.ExpectGone(t)
}

func TestConformanceOnTheStandIn(t *testing.T) {
	if !machinetest.Whole() {
		t.Skip("set BERTH_TEST_WHOLE=1; the guest is the same as in the qemu driver's suite")
	}
	machinetest.RunVM(t, withStandIn(t, t.TempDir(), ""))
}

func TestKilledWorkerLeavesNothingOfTheStandIn(t *testing.T) {
	machinetest.KillWorker(t, func(stateDir string) machine.Driver { return withStandIn(t, stateDir, "") }, true, machinetest.Frozen, machinetest.Unswept)
}

func TestAFailedStartSaysWhyAndLeavesNothing(t *testing.T) {
	state := t.TempDir()
	refusing, dying := withStandIn(t, state, "/vsock"), withStandIn(t, state, "")
	dying.(*driver).options.Jailer = machinetest.Script(t, "echo no jail today >&2; exit 1")
	for want, driver := range map[string]machine.Driver{"PUT /vsock is refused": refusing, "it ended: no jail today": dying} {
		machinetest.NewPool(t, driver)
		if _, err := driver.Start(t.Context(), machine.Size{CPUs: 1}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if left, _ := filepath.Glob(filepath.Join(state, "*", "*", "disk")); left != nil {
			t.Errorf("%s: %v is left", want, left)
		}
	}
}

func TestTheStandInChecksRequests(t *testing.T) {
	s := &standIn{API: apiDescription(t)}
	must(t, s.load())
	for _, c := range []struct{ path, body, want string }{
		{"/machine-config", `{"vcpu_count": 2, "mem_size_mib": 128}`, "<nil>"},
		{"/machine-config", `{"vcpu_count": 33, "mem_size_mib": 128}`, "32"},
		{"/machine-config", `{"vcpu_count": 2}`, "required"},
		{"/machine-config", `{"vcpu_count": 2, "mem_size_mib": 128, "ht_enabled": false}`, "unknown field"},
		{"/vsock", `{"guest_cid": 2, "uds_path": "v"}`, "3"},
		{"/drives/a", `{"drive_id": "b", "is_root_device": false}`, "refused"},
		{"/network-interfaces/a", `{"iface_id": "a", "host_dev_name": "tap0"}`, "refused"},
	} {
		if err := s.accept("PUT", c.path, []byte(c.body)); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s %s gave %v, want %q", c.path, c.body, err, c.want)
		}
	}
}
