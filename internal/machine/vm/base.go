//go:build linux && amd64

package vm

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/internal/computerd/guestinit"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/machine"
	"github.com/berth/berth/internal/machine/host"
	"github.com/berth/berth/internal/machine/kernel"
)

// A Base is the part of a driver that does not depend on its monitor.
type Base struct {
	options Options
	modules []string
	home    host.Home

	mu sync.Mutex
	// former is kept for machines that were starting when the kernel changed.
	boot, former *Boot
}

// A Boot is what all of a driver's guests start from. Anyone may read its files.
type Boot struct {
	Kernel, Initramfs string
	source            string
	program           Program
	initramfsBytes    int64
}

// NewBase returns the base of a driver whose channel needs the given modules.
func NewBase(options Options, channelModules []string) *Base {
	return &Base{options: options, modules: slices.Concat(kernel.BaseModules, channelModules), home: host.Home{StateDir: options.StateDir}}
}

// Check says what the host lacks for any virtual machine.
func (b *Base) Check() error {
	if _, err := host.FindMke2fs(); err != nil {
		return err
	}
	_, err := FindProgram(b.options.Computerd).files()
	return err
}

// Size gives a guest no more processors than the host has, or Firecracker allows.
func (*Base) Size(limits job.Limits) machine.Size {
	const mostCPUs = 32
	return machine.Size{CPUs: min(limits.CPUs, runtime.NumCPU(), mostCPUs), MemoryBytes: limits.MemoryBytes, ScratchBytes: limits.ScratchBytes}
}

// Close removes the driver's files.
func (b *Base) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.boot, b.former = nil, nil
	return b.home.Close()
}

// Boot returns the boot files, which it assembles once for each kernel.
func (b *Base) Boot(ctx context.Context) (*Boot, error) {
	const patience = 5 * time.Second // for storage, once there is a kernel to fall back on
	b.mu.Lock()
	if b.boot != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	b.mu.Unlock()
	source, err := b.options.Kernel(ctx)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.boot != nil && (err != nil || source == b.boot.source) {
		return b.boot, nil
	} else if err != nil {
		return nil, err
	}
	dir, err := b.home.Dir()
	if err == nil {
		dir, err = os.MkdirTemp(dir, "boot-")
	}
	if err != nil {
		return nil, err
	}
	boot := &Boot{Kernel: filepath.Join(dir, kernel.Image), Initramfs: filepath.Join(dir, "initramfs"), source: source, program: FindProgram(b.options.Computerd)}
	if kernel.IsFolder(source) {
		err = copyFile(filepath.Join(source, kernel.Image), boot.Kernel)
	} else {
		err, source = kernel.Extract(source, dir), dir
	}
	var modules []kernel.Module
	if err == nil {
		modules, err = kernel.Modules(source, b.modules...)
	}
	if err == nil {
		boot.initramfsBytes, err = WriteInitramfs(boot.Initramfs, boot.program, modules)
	}
	if err == nil {
		err = errors.Join(os.Chmod(boot.Kernel, 0o644), os.Chmod(boot.Initramfs, 0o644)) // Whatever the umask.
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("prepare the guests' kernel: %w", err), os.RemoveAll(dir))
	}
	if b.former != nil {
		_ = os.RemoveAll(filepath.Dir(b.former.Kernel)) // What stays goes with the driver.
	}
	b.boot, b.former = boot, b.boot
	return boot, nil
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

// A Guest is a virtual machine that lacks only its monitor.
type Guest struct {
	*host.Machine
	*Boot
	CPUs      int
	MemoryMiB int64
	// Disk belongs to the machine's user.
	Disk string
}

// NewGuest makes a machine's directory, cgroup and disk. The caller must Destroy it.
func (b *Base) NewGuest(ctx context.Context, size machine.Size) (*Guest, error) {
	boot, err := b.Boot(ctx)
	if err != nil {
		return nil, err
	}
	m, err := b.home.NewMachine()
	if err != nil {
		return nil, err
	}
	// The kernel takes a part of all memory for its page tables, and has the initramfs twice as it starts.
	const kernelAndComputerd, monitor, monitorThreads, mostMemory = 288 << 20, 768 << 20, 256, 1 << 50
	memory := min(size.MemoryBytes, mostMemory)
	memory += memory/32 + kernelAndComputerd + 2*boot.initramfsBytes
	g := &Guest{Machine: m, Boot: boot, CPUs: size.CPUs, MemoryMiB: memory >> 21 << 1, Disk: filepath.Join(m.Dir, "disk")}
	err = host.CreateDisk(ctx, g.Disk, size.ScratchBytes, 0, 0)
	if err == nil {
		err = errors.Join(writeSeed(g.Disk), g.Give(g.Disk))
	}
	if err == nil && m.Cgroup != nil { // It holds a monitor that its guest has taken over.
		if err = m.Cgroup.Create(); err == nil {
			err = m.Cgroup.Limit(memory+monitor, size.CPUs+1, monitorThreads)
		}
	}
	if err != nil {
		return nil, m.Abandon(err)
	}
	return g, nil
}

// Give makes a file the machine's user's.
func (g *Guest) Give(path string) error {
	return os.Lchown(path, g.IDs.Users.HostID, g.IDs.Groups.HostID)
}

func writeSeed(disk string) error {
	file, err := os.OpenFile(disk, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, rand.Reader, guestinit.SeedBytes)
	return errors.Join(err, file.Close())
}

// KernelArguments are those of every guest. Only a panic is printed, so that a guest's first
// words say why it died.
const KernelArguments = "console=ttyS0 loglevel=1 panic=-1 oops=panic pci=off i8042.noaux i8042.nomux i8042.dumbkbd " +
	"swiotlb=noforce cryptomgr.notests no_timer_check audit=0 LD_LIBRARY_PATH=" + librariesDir

// CommandLine returns the kernel's command line. With no channel, the guest only checks itself.
func (b *Boot) CommandLine(channel string, kernelArguments ...string) string {
	purpose := "--check"
	if channel != "" {
		purpose = "--channel=" + channel
	}
	// The kernel gives init the words that it does not know, but forgets those before rdinit.
	init := []string{"rdinit=" + guestinit.Program, "--"}
	return strings.Join(slices.Concat([]string{KernelArguments}, kernelArguments, init, b.program.Args, []string{"--init", purpose}), " ")
}
