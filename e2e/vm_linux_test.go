//go:build amd64

package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/berth/berth/internal/machine/kernel"
	"github.com/berth/berth/internal/machine/machinetest"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/pkg/api"
)

// The guests run berth itself as their computerd, and get their kernel from the store.
func TestOneServerOffersContainersAndVirtualMachines(t *testing.T) {
	t.Parallel()
	machinetest.NeedGuests(t)
	root, folder := t.TempDir(), t.TempDir()
	check(kernel.Extract(testenv.KernelRoot(t), folder))
	copyImage := exec.Command("sh", "-c", `tar -cC / --null --no-recursion -T - | tar -xC "$0"`, root)
	copyImage.Stdin = strings.NewReader(strings.Join(machinetest.ImagePaths(t), "\x00"))
	check(copyImage.Run())

	u, home := newHome(t, "BERTH_DRIVER=namespaces,qemu", "BERTH_QEMU_ACCEL=tcg", "BERTH_WARM_MACHINES=0")
	u.berth("up")
	u.needLinux()
	u.berth("image", "import", "default", root)
	if r := u.result("exec", "--backend", "vm", "true"); r.Status != api.StatusFailed || !strings.Contains(r.Reason, "kernel") {
		t.Errorf("with no kernel, got %+v", r)
	}
	u.berth("image", "import", "kernel", folder)
	u.berth("exec", "--backend", "container", "uname -r >host")
	u.berth("workspace", "label", "default", "trust=untrusted")
	if r := u.result("exec", "uname -r | tee guest; cmp -s host guest"); r.Backend != api.BackendVM || !strings.Contains(r.Stdout, "cloud-amd64") || len(r.Changes) != 1 {
		t.Errorf("an untrusted workspace gave %+v", r)
	}

	job := u.startAndAwaitOutput("echo lost >guest; echo started; sleep 600")
	traces := machinetest.Traces(t, filepath.Join(home, "machines"))
	for _, trace := range traces {
		check(syscall.Kill(trace.Process, syscall.SIGKILL))
	}
	if r := u.result("wait", job); r.Status != api.StatusLost || r.ExitCode != nil || !strings.Contains(u.berth("read", "guest"), "cloud-amd64") {
		t.Errorf("a job whose guest was killed gave %+v", r)
	}
	for _, trace := range traces {
		trace.ExpectGone(t)
	}
}
