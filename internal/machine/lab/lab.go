//go:build linux && amd64

// Package lab runs a test again inside an emulated guest, which can be the host that the real one
// is not: one with cgroup v2, an ordinary user who may use FUSE, and KVM.
package lab

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/cgroup"
	"github.com/berth/berth/internal/computerd/container"
	"github.com/berth/berth/internal/computerd/guestinit"
	"github.com/berth/berth/internal/machine/host"
	"github.com/berth/berth/internal/machine/kernel"
	"github.com/berth/berth/internal/machine/machinetest"
	"github.com/berth/berth/internal/machine/qemu"
	"github.com/berth/berth/internal/machine/vm"
	"github.com/berth/berth/internal/testenv"
)

// A Setup describes the guest.
type Setup struct {
	// Run is the test program's -test.run.
	Run string
	Env []string
	// User runs the test, alone in a delegated cgroup.
	User int
	// KVM gives the guest a /dev/kvm, and the kernel for its own guests.
	KVM bool
	// Programs are as for machinetest.Image. Files maps further paths in the guest to the host's.
	Programs []string
	Files    map[string]string
}

const (
	initArgument = "lab"
	setupFile    = "/lab.json"
	testProgram  = "/usr/bin/berth.test"
	passed       = "the lab's test passed"
)

// Inside reports whether this process runs in the guest.
func Inside() bool { return os.Getenv("BERTH_TEST_IN_LAB") != "" }

// Run runs this test program in a guest, and fails unless that passes. Its TestMain must call Init.
func Run(t *testing.T, setup Setup) {
	machinetest.NeedGuests(t)
	dir := t.TempDir()
	root, kernelDir := filepath.Join(dir, "root"), filepath.Join(dir, "kernel")
	modules := slices.Clone(kernel.BaseModules)
	machineArgs, kernelArgs := qemu.Arguments(qemu.Emulated)
	if setup.KVM { // Of the processors that QEMU emulates, only AMD's can run guests. Those get no XSAVE, which AVX needs.
		modules, kernelDir = append(modules, "kvm_amd"), filepath.Join(root, "kernel")
		machineArgs, setup.Env = append(machineArgs, "-cpu", "EPYC,-avx,-avx2,-fma,-f16c", "-m", "4096"), append(setup.Env, "BERTH_TEST_KERNEL=/kernel")
	} else {
		machineArgs = append(machineArgs, "-m", "1536")
	}
	must(t, kernel.Extract(testenv.KernelRoot(t), kernelDir, modules...))
	loaded, err := kernel.Modules(kernelDir, modules...)
	must(t, err)
	self, err := os.Executable()
	must(t, err)
	initramfs := filepath.Join(dir, "initramfs")
	_, err = vm.WriteInitramfs(initramfs, vm.Program{Path: self}, loaded)
	must(t, err)
	disk := makeDisk(t, root, self, setup)

	cmd := exec.CommandContext(t.Context(), qemu.DefaultProgram, append(machineArgs,
		"-kernel", filepath.Join(kernelDir, kernel.Image), "-initrd", initramfs, "-append", vm.KernelArguments+" "+kernelArgs+" -- "+initArgument,
		"-drive", "id=root,if=none,format=raw,cache=unsafe,file="+strings.ReplaceAll(disk, ",", ",,"), "-device", "virtio-blk-device,drive=root")...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	console, err := cmd.StdoutPipe()
	keyboard, keyboardErr := cmd.StdinPipe()
	cmd.Stderr = cmd.Stdout
	must(t, errors.Join(err, keyboardErr, cmd.Start()))
	if setup.KVM {
		go keepAwake(keyboard)
	}
	var sawPass, sawTest bool
	for lines := bufio.NewScanner(console); lines.Scan(); {
		if !strings.Contains(lines.Text(), "TCG doesn't support requested feature") {
			fmt.Fprintln(t.Output(), "|", lines.Text())
		}
		sawPass, sawTest = sawPass || lines.Text() == passed, sawTest || strings.HasPrefix(lines.Text(), "--- PASS")
	}
	if err := cmd.Wait(); err != nil || !sawPass || !sawTest {
		t.Errorf("the test did not pass in the guest (QEMU: %v)", err)
	}
}

// keepAwake interrupts a guest until it ends. While that runs guests of its own, QEMU 7.2 can leave
// its processor halted for good, as if its timer's interrupt were lost.
func keepAwake(keyboard io.Writer) {
	const resume = "\x11" // A terminal swallows it.
	for range time.Tick(200 * time.Millisecond) {
		if _, err := io.WriteString(keyboard, resume); err != nil {
			return
		}
	}
}

func makeDisk(t *testing.T, root, self string, setup Setup) string {
	must(t, os.MkdirAll(root+"/usr/local/bin", 0o755)) // Containers can add files there only if their host has it.
	run := func(input, program string, args ...string) {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Stdin = strings.NewReader(input)
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", program, err, output)
		}
	}
	paths := machinetest.ImagePaths(t, slices.Concat(setup.Programs, []string{"ldd", "mke2fs"})...)
	run(strings.Join(paths, "\x00"), "bash", "-o", "pipefail", "-c", `tar -cC / --null --no-recursion -T - | tar -xC "$0"`, root)
	run("", "cp", self, root+testProgram)
	for name, source := range setup.Files {
		run("", "cp", source, root+name)
	}
	description, err := json.Marshal(setup)
	must(t, errors.Join(err, os.WriteFile(root+setupFile, description, 0o644)))
	mke2fs, err := host.FindMke2fs()
	must(t, err)
	run("", mke2fs, "-q", "-t", "ext4", "-E", "lazy_itable_init=1,lazy_journal_init=1", "-d", root, root+".ext4", "16G")
	return root + ".ext4"
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Init does not return if this process is the guest's first.
func Init() {
	if os.Getpid() != 1 || len(os.Args) != 2 || os.Args[1] != initArgument {
		return
	}
	if err := runTest(); err != nil {
		fmt.Println(err)
	} else {
		fmt.Println(passed)
	}
	panic(guestinit.Stop())
}

func runTest() error {
	const newRoot = "/lab"
	if err := guestinit.Boot(); err != nil {
		return err
	}
	if err := errors.Join(os.Mkdir(newRoot, 0o755), unix.Mount(guestinit.Disk, newRoot, "ext4", unix.MS_NOATIME, "noinit_itable,nobarrier")); err != nil {
		return err
	}
	if err := guestinit.SwitchRoot(newRoot); err != nil {
		return err
	}
	var setup Setup
	description, err := os.ReadFile(setupFile)
	if err := errors.Join(err, json.Unmarshal(description, &setup)); err != nil {
		return err
	}
	// This is what systemd and udev do for a service with Delegate=yes.
	top := cgroup.Unified("/sys/fs/cgroup")
	service := top.Child("service")
	err = errors.Join(top.PassOnControllers(), service.Create(), os.Chmod("/dev/fuse", 0o666), os.MkdirAll("/tmp", 0o755), unix.Chmod("/tmp", 0o1777),
		exec.Command("/usr/bin/chown", "-R", fmt.Sprint(setup.User), service.Memory).Run(), container.RaiseLoopback())
	if err != nil {
		return err
	}
	door, err := service.OpenDoor()
	if err != nil {
		return err
	}
	const needsGo = "/posixtest|//posixtest"
	cmd := exec.Command(testProgram, "-test.v", "-test.timeout=0", "-test.run", setup.Run, "-test.skip", needsGo)
	cmd.Env = append(setup.Env, "PATH=/usr/bin:/usr/sbin", "BERTH_TEST_IN_LAB=1", "CI=true")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(setup.User), Gid: uint32(setup.User)}}
	if err := door.Start(cmd.SysProcAttr, cmd.Start); err != nil {
		return err
	}
	for { // Process 1 also waits for orphans.
		var status unix.WaitStatus
		if pid, _ := unix.Wait4(-1, &status, 0, nil); pid == cmd.Process.Pid && status != 0 {
			return fmt.Errorf("the test ended with the status %#x", status)
		} else if pid == cmd.Process.Pid {
			return nil
		}
	}
}
