//go:build linux

// Package guestinit is computerd as the first process of a virtual machine. It turns a bare
// kernel into a host, and then starts computerd again in a container, as the namespaces driver
// does. So jobs see the same machine under every driver, and no thread of the kernel.
package guestinit

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/cgroup"
	"github.com/berth/berth/internal/computerd/container"
	"github.com/berth/berth/internal/guestproto"
)

// What a driver gives a guest.
const (
	// Program and ModulesDir are in the initramfs. The modules are loaded in the order of their names.
	Program    = "/init"
	ModulesDir = "/berth-modules"
	// Disk is the scratch disk. Its first SeedBytes, which ext4 leaves alone, are random.
	Disk      = "/dev/vda"
	SeedBytes = 64
	// EmulatedVariable is set, on the kernel's command line, for a guest that runs many times slower than its host.
	EmulatedVariable = "BERTH_EMULATED"
	// Passed is what a guest with no channel prints once it is seen to work.
	Passed = "the guest works"
)

// Run runs the machine until its computerd ends, and then stops it. Command is how this program
// was called, up to computerd's own arguments. It returns only outside a guest.
func Run(command []string, channel string) error {
	if _, err := os.Stat(ModulesDir); err != nil || os.Getpid() != 1 {
		return errors.New("--init is only for the first process of a virtual machine that a vm-worker has started")
	}
	if err := run(command, channel); err != nil {
		fmt.Fprintln(os.Stderr, err)
	} else if channel == "" {
		fmt.Println(Passed)
	}
	return Stop()
}

// Stop ends the virtual machine, once its console has printed all. Both monitors exit on a reboot.
func Stop() error {
	_ = unix.IoctlSetInt(unix.Stderr, unix.TCSBRK, 1)
	return unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART)
}

func run(command []string, address string) error {
	const scratch = "/scratch"
	for _, step := range []func() error{
		Boot, tune, seedRandomness,
		func() error { return os.Mkdir(scratch, 0o700) },
		func() error { return container.MountDisk(Disk, scratch) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	jobs, err := makeCgroups()
	if err != nil {
		return err
	}
	cmd := exec.Command(Program, slices.Concat(command[1:], []string{"--container"})...)
	cmd.Stdin = bytes.NewReader(guestproto.Encode(container.Spec{Cgroup: jobs, VM: true, OwnDisk: true}))
	cmd.Dir, cmd.Stderr = scratch, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWPID}
	if address == "" {
		cmd.Args = append(cmd.Args, "--check")
	} else {
		channel, err := openChannel(address)
		if err != nil {
			return fmt.Errorf("open the channel %s: %w", address, err)
		}
		cmd.Args, cmd.ExtraFiles = append(cmd.Args, "--channel", "fd:3"), []*os.File{channel}
	}
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("computerd ended: %w", err)
	}
	return nil
}

// makeCgroups returns the group for all jobs. It leaves computerd enough memory, so that the
// kernel kills a job's process even if several jobs fill the machine together.
func makeCgroups() (*cgroup.Group, error) {
	const reserve, mostProcesses, mostCPUs = 160 << 20, 1 << 22, 1 << 10
	var system unix.Sysinfo_t
	if err := unix.Sysinfo(&system); err != nil {
		return nil, fmt.Errorf("measure the memory: %w", err)
	}
	root := cgroup.Unified(cgroupDir)
	jobs := root.Child("jobs")
	free := int64(system.Freeram) * int64(system.Unit)
	return jobs, errors.Join(root.PassOnControllers(), jobs.Create(), jobs.PassOnControllers(), jobs.Limit(free-reserve, mostCPUs, mostProcesses))
}
