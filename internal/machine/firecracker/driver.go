//go:build linux && amd64

package firecracker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/machine"
	"github.com/berth/berth/internal/machine/host"
	"github.com/berth/berth/internal/machine/kernel"
	"github.com/berth/berth/internal/machine/vm"
)

// The files of a jail.
const (
	kernelFile    = "vmlinux"
	initramfsFile = "initramfs"
	diskFile      = "disk"
	apiSocket     = "api.sock"
	vsockSocket   = "vsock"
	// When its guest connects to a port of the host, Firecracker connects to a socket named for that.
	channelPort   = "1024"
	channelSocket = vsockSocket + "_" + channelPort
)

type driver struct {
	*vm.Base
	options  Options
	checkKVM func() error
}

// New returns a driver. It touches nothing until it is used.
func New(options Options) machine.Driver {
	options.Program, options.Jailer = cmp.Or(options.Program, DefaultProgram), cmp.Or(options.Jailer, DefaultJailer)
	return &driver{Base: vm.NewBase(options.Options, kernel.VsockModules), options: options, checkKVM: vm.CheckKVM}
}

func (d *driver) Check(context.Context) error {
	if _, _, err := d.programs(); err != nil {
		return err
	}
	if os.Geteuid() != 0 || vm.Namespaces() == 0 {
		return errors.New("the jailer of Firecracker needs root: run the worker as root, in Docker with --privileged, or use the driver qemu")
	}
	return cmp.Or(d.checkKVM(), checkJailDir(d.options.StateDir), d.Base.Check())
}

// programs follows links, as the jailer does when it names a jail for its program.
func (d *driver) programs() (firecracker, jailer string, err error) {
	if firecracker, err = host.FindProgram(d.options.Program); err == nil {
		firecracker, err = filepath.EvalSymlinks(firecracker)
	}
	if err == nil {
		jailer, err = host.FindProgram(d.options.Jailer)
	}
	if err != nil {
		return "", "", fmt.Errorf("install firecracker and jailer, or name them with --firecracker and --jailer (%w)", err)
	}
	return firecracker, jailer, nil
}

// checkJailDir looks at the nearest directory that exists.
func checkJailDir(dir string) error {
	var fs unix.Statfs_t
	for unix.Statfs(dir, &fs) != nil && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	if fs.Flags&(unix.ST_NODEV|unix.ST_NOEXEC) != 0 {
		return fmt.Errorf("a jail holds a program and devices, but %s is mounted nodev or noexec: choose another state directory", dir)
	}
	return nil
}

var _ vm.Trier = (*driver)(nil)

// Try finds the hosts on which /dev/kvm opens, and yet no kernel boots.
func (d *driver) Try(ctx context.Context) (string, error) {
	const patience = 20 * time.Second
	if _, err := d.Boot(ctx); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("a guest did not boot within %v: where KVM does not work, use the driver qemu", patience))
	defer cancel()
	m, err := d.Start(ctx, machine.Size{CPUs: 1})
	if err != nil {
		return "", err
	}
	return "Firecracker booted a guest", m.Destroy()
}

// Start waits until the guest has connected.
func (d *driver) Start(ctx context.Context, size machine.Size) (machine.Machine, error) {
	g, err := d.NewGuest(ctx, size)
	if err != nil {
		return nil, err
	}
	if err := d.start(ctx, g); err != nil {
		return nil, g.Abandon(fmt.Errorf("start Firecracker: %w", err))
	}
	return g.Machine, nil
}

func (d *driver) start(ctx context.Context, g *vm.Guest) error {
	firecracker, jailer, err := d.programs()
	if err != nil {
		return err
	}
	jail, err := furnishJail(g, filepath.Join(g.Dir, filepath.Base(firecracker), g.Name, "root"))
	if err != nil {
		return fmt.Errorf("make the jail: %w", err)
	}
	defer jail.Close()
	// A socket's path may have only 107 bytes.
	inJail := func(name string) string { return fmt.Sprintf("/proc/self/fd/%d/%s", jail.Fd(), name) }
	listener, err := net.Listen("unix", inJail(channelSocket))
	if err != nil {
		return err
	}
	defer listener.Close() // The guest gets one connection.
	if err := g.Give(inJail(channelSocket)); err != nil {
		return err
	}

	// Firecracker's seccomp filters are on unless an argument says otherwise. The jailer is left to
	// make neither cgroups nor namespaces for processes, since it would not clear away the first,
	// and would fork for the second.
	cmd := host.Command(jailer, "--id", g.Name, "--exec-file", firecracker, "--chroot-base-dir", g.Dir,
		"--uid", strconv.Itoa(g.IDs.Users.HostID), "--gid", strconv.Itoa(g.IDs.Groups.HostID),
		"--", "--api-sock", "/"+apiSocket, "--level", "Error")
	cmd.Dir, cmd.SysProcAttr.Cloneflags = "/", vm.Namespaces()
	if err := g.Start(cmd, g.Cgroup, nil); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-g.Ended():
			cancel(errors.New("it ended"))
		case <-ctx.Done():
		}
		_ = listener.Close()
	}()
	var channel net.Conn
	if err = configure(ctx, inJail(apiSocket), g, g.CommandLine("vsock:"+channelPort, "reboot=k", d.options.KernelArguments)); err == nil {
		channel, err = listener.Accept()
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	g.ReadWriter = channel
	g.Own(channel)
	return nil
}

// furnishJail returns the jail's root, open. The boot files stay root's, since all jails share them.
func furnishJail(g *vm.Guest, root string) (*os.File, error) {
	if err := os.MkdirAll(root, 0o700); err != nil {
		return nil, err
	}
	for name, source := range map[string]string{kernelFile: g.Kernel, initramfsFile: g.Initramfs, diskFile: g.Disk} {
		if err := os.Link(source, filepath.Join(root, name)); err != nil {
			return nil, err
		}
	}
	return os.Open(root)
}
