//go:build linux && amd64

package qemu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/guestinit"
	"github.com/berth/berth/internal/machine"
	"github.com/berth/berth/internal/machine/host"
	"github.com/berth/berth/internal/machine/kernel"
	"github.com/berth/berth/internal/machine/vm"
)

const (
	portName  = "berth"
	kvmDevice = "/dev/kvm"
)

type driver struct {
	*vm.Base
	options Options
	// trialTime is how long a guest gets to boot on KVM. Where that works, it takes under a second.
	trialTime time.Duration
	checkKVM  func() error

	// used is the accelerator of the latest machine.
	used atomic.Pointer[string]

	mu          sync.Mutex
	accelerator string
	// nextTrial is when KVM gets another chance, after so many failures.
	nextTrial time.Time
	failures  int
}

// New returns a driver. It touches nothing until it is used.
func New(options Options) machine.Driver {
	options.Program = cmp.Or(options.Program, DefaultProgram)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	return &driver{
		Base: vm.NewBase(options.Options, kernel.SerialModules), options: options,
		trialTime: 10 * time.Second, checkKVM: vm.CheckKVM, accelerator: cmp.Or(options.Accelerator, Auto),
	}
}

func (d *driver) Check(context.Context) error {
	if _, err := host.FindProgram(d.options.Program); err != nil {
		return fmt.Errorf("QEMU is missing: install qemu-system-x86 (%w)", err)
	}
	switch d.options.Accelerator {
	case "", Auto, Emulated:
	case KVM:
		if err := d.checkKVM(); err != nil {
			return err
		}
	default:
		return fmt.Errorf("unknown accelerator %q: use %s, %s or %s", d.options.Accelerator, Auto, KVM, Emulated)
	}
	return d.Base.Check()
}

func (d *driver) Start(ctx context.Context, size machine.Size) (machine.Machine, error) {
	accelerator, err := d.chooseAccelerator(ctx)
	if err != nil {
		return nil, err
	}
	d.used.Store(&accelerator)
	g, err := d.start(ctx, size, accelerator, "serial:"+portName)
	if err != nil {
		return nil, err
	}
	return g.Machine, nil
}

// Accelerator returns that of the latest machine or, before the first, the one that was asked for.
func (d *driver) Accelerator() string {
	if used := d.used.Load(); used != nil {
		return *used
	}
	return cmp.Or(d.options.Accelerator, Auto)
}

var errNoBoot = errors.New("a guest did not boot")

// chooseAccelerator tries KVM. On some hosts /dev/kvm opens, and yet no kernel boots. On others a
// trial may fail only because they are busy, so it is repeated, ever more seldom.
func (d *driver) chooseAccelerator(ctx context.Context) (string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.accelerator != Auto {
		return d.accelerator, nil
	}
	if time.Now().Before(d.nextTrial) {
		return Emulated, nil
	}
	err := d.checkKVM()
	if err == nil {
		if err = d.try(ctx, KVM, d.trialTime); err == nil {
			d.accelerator = KVM
			return KVM, nil
		} else if !errors.Is(err, errNoBoot) { // That says nothing about KVM.
			return "", err
		}
	}
	d.options.Logger.Warn("KVM does not work here, so virtual machines are emulated, and slow", "error", err)
	d.nextTrial = time.Now().Add(time.Minute << min(2*d.failures, 10))
	d.failures++
	return Emulated, nil
}

var _ vm.Trier = (*driver)(nil)

func (d *driver) Try(ctx context.Context) (string, error) {
	accelerator, err := d.chooseAccelerator(ctx)
	if err != nil {
		return "", err
	} else if accelerator == KVM {
		return "QEMU booted a guest on KVM", d.try(ctx, KVM, d.trialTime)
	}
	return "QEMU booted a guest, but by emulation, which is slow", d.try(ctx, Emulated, 2*time.Minute)
}

// try boots a guest that only checks itself.
func (d *driver) try(ctx context.Context, accelerator string, patience time.Duration) error {
	g, err := d.start(ctx, machine.Size{CPUs: 1}, accelerator, "")
	if err != nil {
		return err
	}
	select {
	case <-g.Ended():
		if strings.Contains(g.Kill(), guestinit.Passed) {
			return g.Destroy()
		}
		return g.Abandon(errNoBoot)
	case <-time.After(patience):
		return g.Abandon(fmt.Errorf("%w within %v", errNoBoot, patience))
	case <-ctx.Done():
		return g.Abandon(ctx.Err())
	}
}

func (d *driver) start(ctx context.Context, size machine.Size, accelerator, channel string) (*vm.Guest, error) {
	program, err := host.FindProgram(d.options.Program)
	if err != nil {
		return nil, err
	}
	g, err := d.NewGuest(ctx, size)
	if err != nil {
		return nil, err
	}
	// QEMU gets its files open, since its user may not enter the state directory.
	kernelFile, kernelErr := os.Open(g.Kernel)
	initramfs, initramfsErr := os.Open(g.Initramfs)
	disk, diskErr := os.Open(g.Disk)
	port, portErr := g.Connect()
	files := []*os.File{kernelFile, initramfs, disk, port}
	for _, file := range files {
		defer file.Close()
	}
	if err := errors.Join(kernelErr, initramfsErr, diskErr, portErr); err != nil {
		return nil, g.Abandon(err)
	}
	machineArgs, kernelArgs := Arguments(accelerator)
	cmd := host.Command(program, slices.Concat(machineArgs, []string{
		"-smp", strconv.Itoa(g.CPUs), "-m", strconv.FormatInt(g.MemoryMiB, 10),
		"-kernel", "/proc/self/fd/3", "-initrd", "/proc/self/fd/4", "-append", g.CommandLine(channel, kernelArgs),
		"-drive", "id=scratch,if=none,format=raw,file=/proc/self/fd/5,cache=unsafe,discard=unmap,werror=report", "-device", "virtio-blk-device,drive=scratch",
		"-chardev", "socket,id=channel,fd=6", "-device", "virtio-serial-device,max_ports=2", "-device", "virtserialport,chardev=channel,name=" + portName,
	})...)
	cmd.Dir, cmd.ExtraFiles = "/", files
	if g.IDs.Foreign {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(g.IDs.Users.HostID), Gid: uint32(g.IDs.Groups.HostID), Groups: kvmGroups(accelerator)}
		cmd.SysProcAttr.Cloneflags = vm.Namespaces()
	}
	if err := g.Start(cmd, g.Cgroup, nil); err != nil {
		return nil, g.Abandon(fmt.Errorf("start QEMU: %w", err))
	}
	return g, nil
}

// kvmGroups returns the group that may open /dev/kvm, unless that is root's.
func kvmGroups(accelerator string) []uint32 {
	var device unix.Stat_t
	if accelerator != KVM || unix.Stat(kvmDevice, &device) != nil || device.Gid == 0 {
		return nil
	}
	return []uint32{device.Gid}
}

// Arguments returns QEMU's and the kernel's arguments for a sandboxed machine with no device but a console.
func Arguments(accelerator string) (machineArgs []string, kernelArgs string) {
	machineArgs = []string{
		"-machine", "microvm,rtc=on", "-global", "virtio-mmio.force-legacy=false",
		"-nodefaults", "-no-user-config", "-nic", "none", "-display", "none", "-serial", "stdio", "-no-reboot",
		"-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
	}
	if accelerator == KVM {
		return append(machineArgs, "-accel", "kvm", "-cpu", "host"), "reboot=t"
	}
	// The processor is x86-64-v2, which binary packages may assume; later vectors are slow to emulate.
	// Left to measure its clock, most kernels hang. Nothing is speculated, so nothing needs mitigation.
	return append(machineArgs, "-accel", "tcg,tb-size=256", "-cpu", "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt"),
		fmt.Sprintf("reboot=t tsc_early_khz=%d tsc=reliable mitigations=off %s=1", counterKilohertz(), guestinit.EmulatedVariable)
}
