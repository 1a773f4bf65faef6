//go:build linux

package namespaces

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/bash"
	"github.com/berth/berth/internal/computerd/cgroup"
	"github.com/berth/berth/internal/computerd/container"
	"github.com/berth/berth/internal/computerd/dirfd"
	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/machine"
	"github.com/berth/berth/internal/machine/host"
)

const allNamespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS

type driver struct {
	options Options
	home    *host.Home
}

func newDriver(options Options) *driver {
	return &driver{options, &host.Home{StateDir: options.StateDir, Computerd: options.Computerd, NoCgroups: options.NoCgroups}}
}

// Check starts a container that only sets itself up.
func (d *driver) Check(ctx context.Context) error {
	if !d.home.InUse() { // A driver that is only checked needs no Close.
		d = newDriver(d.options)
		defer d.Close()
	}
	m, err := d.start(ctx, machine.Size{}, false)
	if err != nil {
		return err
	}
	select {
	case <-m.Ended():
		if m.Err() != nil {
			err = errors.New(cmp.Or(m.Kill(), m.Err().Error()))
		}
	case <-ctx.Done():
		err = ctx.Err()
	}
	return errors.Join(err, m.Destroy())
}

func (d *driver) Start(ctx context.Context, size machine.Size) (machine.Machine, error) {
	m, err := d.start(ctx, size, true)
	if err != nil {
		return nil, err
	}
	return m, nil
}

func (d *driver) Close() error { return d.home.Close() }

// start starts computerd. It is process 1 of the container, so all other processes and the
// mounts end with it.
func (d *driver) start(ctx context.Context, size machine.Size, connected bool) (_ *host.Machine, err error) {
	hostDirs, err := cleanHostDirs(d.options.HostDirs)
	if err := cmp.Or(err, checkHost()); err != nil {
		return nil, err
	}
	m, err := d.home.NewMachine()
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = m.Abandon(err)
		}
	}()
	uid, gid := m.IDs.Users.HostID, m.IDs.Groups.HostID
	scratch, disk := filepath.Join(m.Dir, "scratch"), filepath.Join(m.Dir, "disk")
	if err := errors.Join(os.Mkdir(scratch, 0o700), os.Chown(scratch, uid, gid)); err != nil {
		return nil, fmt.Errorf("make the machine's scratch directory: %w", err)
	}
	var first *cgroup.Group
	if m.Cgroup != nil {
		if first, err = m.Cgroup.Delegate(uid, gid); err != nil {
			return nil, err
		}
	}
	cmd := d.home.RunComputerd("--container", "--check")
	if connected {
		channel, err := m.Connect()
		if err != nil {
			return nil, err
		}
		defer channel.Close()
		cmd = d.home.RunComputerd("--container", "--channel", "fd:3")
		cmd.ExtraFiles = []*os.File{channel}
	}
	attr := cmd.SysProcAttr
	attr.Cloneflags, attr.AmbientCaps = allNamespaces, allCapabilities()
	attr.UidMappings, attr.GidMappings = []syscall.SysProcIDMap{m.IDs.Users}, []syscall.SysProcIDMap{m.IDs.Groups}
	attr.GidMappingsEnableSetgroups = m.IDs.Foreign

	// Where the host refuses any step towards a disk, measuring alone bounds the scratch space.
	worked := func(err error) bool {
		if err != nil && d.options.Logger != nil {
			d.options.Logger.Warn("a container has no disk of its own, so nothing but measuring bounds its scratch space", "error", err)
		}
		return err == nil
	}
	hasDisk := size.ScratchBytes > 0 && !d.options.NoDisks && host.CanMountDisks() && worked(host.CreateDisk(ctx, disk, size.ScratchBytes, uid, gid))
	const advice = "check that the sysctls user.max_user_namespaces and kernel.unprivileged_userns_clone are not 0; in Docker, add --privileged"
	err = m.Start(cmd, first, func() error {
		if err := unix.Unshare(unix.CLONE_FS); err != nil {
			return fmt.Errorf("namespaces are forbidden here (%w): %s", err, advice)
		}
		spec := container.Spec{HostDirs: hostDirs, Cgroup: m.Cgroup, OwnDisk: hasDisk && worked(m.MountDisk(disk, scratch))}
		cmd.Stdin = bytes.NewReader(guestproto.Encode(spec))
		return os.Chdir(scratch) // The child could not, having no rights on the host but those of a user.
	})
	var failure *os.PathError
	switch {
	case !errors.As(err, &failure) || failure.Path != cmd.Path:
	case errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EINVAL):
		err = fmt.Errorf("cannot make a user namespace (%w): %s", failure.Err, advice)
	default:
		err = fmt.Errorf("start computerd: %w", err)
	}
	return m, err
}

// allCapabilities lists what computerd must keep across exec. A user namespace grants them all,
// but only its root keeps them unasked, and computerd is not yet that.
func allCapabilities() []uintptr {
	text, _ := os.ReadFile("/proc/sys/kernel/cap_last_cap")
	last, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		last = unix.CAP_CHECKPOINT_RESTORE
	}
	all := make([]uintptr, last+1)
	for i := range all {
		all[i] = uintptr(i)
	}
	return all
}

// checkHost finds the lacks that can be seen without starting anything.
func checkHost() error {
	fuse, err := container.OpenFuse()
	if err != nil {
		return err
	}
	dirfd.Close(fuse)
	if _, err := os.Stat(bash.Path); err != nil {
		return fmt.Errorf("containers run the host's bash: install it (%w)", err)
	}
	return nil
}

func cleanHostDirs(dirs []string) ([]string, error) {
	var clean []string
	for _, dir := range dirs {
		dir = filepath.Clean(dir)
		if !filepath.IsAbs(dir) {
			return nil, fmt.Errorf("the host directory %q must be an absolute path", dir)
		}
		top := "/" + strings.Split(dir, "/")[1]
		if slices.Contains([]string{"/", "/etc", "/root", "/tmp", "/var", "/var/tmp"}, dir) || slices.Contains([]string{job.Root, "/dev", "/proc"}, top) {
			return nil, fmt.Errorf("the host directory %s would hide the container's own: name others", dir)
		}
		clean = append(clean, dir)
	}
	slices.Sort(clean) // A directory is mounted before those inside it.
	return slices.Compact(clean), nil
}
