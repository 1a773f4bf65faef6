//go:build linux

// Package container turns the fresh namespaces in which the namespaces driver starts computerd
// into a machine: what a virtual machine gets from its kernel and its image.
//
// computerd arrives with the worker's user id and every capability of a new user namespace.
// Enter first opens what needs that id, then becomes the namespace's root, which is never the
// host's, and lets go of the host's mounts. All that is over before any job's bytes are read.
package container

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/cgroup"
)

// Hostname is that of every container.
const Hostname = "berth"

// A Spec is what the driver tells computerd on its standard input. The scratch directory is
// the working directory, since the way to it may be closed to the container.
type Spec struct {
	// HostDirs are shown to jobs at their own paths, read-only.
	HostDirs []string
	// Cgroup is the machine's, or nil.
	Cgroup *cgroup.Group
	// VM says that the host is a virtual machine of ours, which has no software to show.
	// computerd is then its root, in no user namespace.
	VM bool
	// OwnDisk says that the scratch directory's filesystem holds nothing else.
	OwnDisk bool
}

// A Layout says where computerd finds the parts of its machine.
type Layout struct {
	// Root is what the jobs' root is made from. It has the mount points /workspace and bash.StateDir.
	Root string
	// Mounts are the paths of Root that every job sees, parents first. HostMounts are those that stand in for an image.
	Mounts, HostMounts []string
	// Lower is an empty directory, and Fuse an open /dev/fuse to mount on it.
	Lower string
	Fuse  int
	// Scratch is for the jobs' upper layers. Shared holds what they can write outside /workspace.
	Scratch, Shared string
	// Cgroup is where the jobs' groups go, or nil.
	Cgroup *cgroup.Group
	// VM and OwnDisk are as in the Spec.
	VM, OwnDisk bool
}

// The paths of the container's own root, which jobs do not see.
const (
	rootDir    = "/rootfs"
	scratchDir = "/scratch"
	sharedDir  = scratchDir + "/shared"
	lowerDir   = "/lower"
)

// OpenFuse opens /dev/fuse, or says how to get it.
func OpenFuse() (int, error) {
	fd, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	switch {
	case errors.Is(err, os.ErrPermission):
		return -1, fmt.Errorf("this user may not open /dev/fuse (%w): run as root, or as a user who may; most systems give it mode 0666", err)
	case err != nil:
		return -1, fmt.Errorf("FUSE is missing (/dev/fuse: %w): run modprobe fuse, or in Docker add --device /dev/fuse", err)
	}
	return fd, nil
}

// Enter builds the container and moves the process into it.
func Enter(spec Spec) (Layout, error) {
	if os.Getpid() != 1 {
		return Layout{}, errors.New("--container needs the namespaces that the vm-worker makes")
	}
	unix.Umask(0o022)
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return Layout{}, fmt.Errorf("a user namespace may not mount here (%w): on Ubuntu, run sysctl kernel.apparmor_restrict_unprivileged_userns=0; in Docker, add --privileged", err)
	}
	// The kernel wants /dev/fuse opened from the user namespace that mounts it.
	fuse, err := OpenFuse()
	if err != nil {
		return Layout{}, err
	}
	layout := Layout{Root: rootDir, Lower: lowerDir, Fuse: fuse, Scratch: scratchDir + "/jobs", Shared: sharedDir, VM: spec.VM, OwnDisk: spec.OwnDisk}

	var b builder
	b.borrowScratch()
	if spec.Cgroup != nil {
		layout.Cgroup = spec.Cgroup.Under("/cgroup")
		for i, dir := range spec.Cgroup.Dirs() {
			b.borrow(dir, layout.Cgroup.Dirs()[i], 0)
		}
	}
	b.planRoot(spec.HostDirs, &layout)
	b.mkdir(layout.Lower)
	b.mkdir(layout.Scratch)
	b.mkdir(layout.Shared)
	b.bind(rootDir+"/proc", "/proc")
	if b.err != nil {
		return Layout{}, b.err
	}
	if err := becomeRoot(); err != nil {
		return Layout{}, err
	}
	if err := b.build(); err != nil {
		return Layout{}, err
	}
	return layout, errors.Join(unix.Sethostname([]byte(Hostname)), RaiseLoopback())
}

func becomeRoot() error {
	// An ordinary user may not drop groups, and keeps them.
	if err := syscall.Setgroups(nil); err != nil && !errors.Is(err, unix.EPERM) {
		return fmt.Errorf("drop groups: %w", err)
	}
	if err := errors.Join(syscall.Setresgid(0, 0, 0), syscall.Setresuid(0, 0, 0)); err != nil {
		return fmt.Errorf("become the container's root: %w", err)
	}
	// A change of user clears the signal that the driver asked for.
	return unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0)
}

// RaiseLoopback brings up the only network there is.
func RaiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("set up loopback: %w", err)
	}
	defer unix.Close(socket) //nolint:errcheck // Nothing was written.
	request, err := unix.NewIfreq("lo")
	if err == nil {
		request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
		err = unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
	}
	if err != nil {
		return fmt.Errorf("set up loopback: %w", err)
	}
	return nil
}
