//go:build linux

package computerd

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/bash"
	"github.com/berth/berth/internal/computerd/confine"
	"github.com/berth/berth/internal/computerd/dirfd"
	"github.com/berth/berth/internal/computerd/dirmove"
	"github.com/berth/berth/internal/computerd/thread"
	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/job"
)

// A cwdError says that the job's working directory cannot be entered.
type cwdError struct{ error }

// A shell is a job's first process, and the thread that started it.
//
// The thread takes on all that the job is to inherit, and forks. That costs far less than a
// helper program would. It then stays, to help the job's renames.
type shell struct {
	pid    int
	exited <-chan death
	// mounts names the job's mount namespace. None of its processes can leave that.
	mounts string
	// root leads to the job's root from outside, for a thread that is apart.
	root string
	// used sums up the job's processes that computerd has reaped.
	used guestproto.Usage

	release int                    // an eventfd that ends the thread
	state   chan *guestproto.Shell // the thread's last word
}

// launch starts the shell on its ends of the pipes.
func (t *task) launch(launch bash.Launch, pipes *pipes) (*shell, error) {
	release, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("make an eventfd: %w", err)
	}
	s := &shell{release: release, state: make(chan *guestproto.Shell, 1)}
	started := make(chan error)
	thread.Go(func() {
		s.root = fmt.Sprintf("/proc/self/task/%d/root", unix.Gettid())
		helper := &dirmove.Helper{Over: t.over.Load}
		listener, err := t.start(s, helper, launch, pipes)
		if started <- err; err != nil {
			return
		}
		if err := listener.Serve(release, helper.Prepare); err != nil {
			t.daemon.end(err)
		}
		s.state <- t.shellState("")
	})
	if err := <-started; err != nil {
		dirfd.Close(release)
		return nil, err
	}
	return s, nil
}

// shellState reads what the shell has left in a root, if that was asked for.
func (t *task) shellState(root string) *guestproto.Shell {
	if !t.KeepShell {
		return nil
	}
	state, _ := dirfd.ReadFile(unix.AT_FDCWD, root+bash.StateFile, guestproto.MaxState)
	return bash.ParseState(state)
}

func (s *shell) count(dead death) {
	s.used.CPU += time.Duration(dead.usage.Utime.Nano() + dead.usage.Stime.Nano())
	s.used.PeakBytes = max(s.used.PeakBytes, dead.usage.Maxrss<<10)
}

// finish ends the thread, once the job's processes are gone, and returns the shell's last state.
func (s *shell) finish() *guestproto.Shell {
	defer dirfd.Close(s.release)
	_, _ = unix.Write(s.release, []byte{1, 1, 1, 1, 0, 0, 0, 0}) // The first write to an eventfd cannot fail.
	return <-s.state
}

// start runs on the job's thread.
func (t *task) start(s *shell, helper *dirmove.Helper, launch bash.Launch, pipes *pipes) (*confine.Listener, error) {
	d, files := t.daemon, pipes.theirs
	if err := d.mountOverlay(d.system.root, t.View.ID, t.written, t.layers, append([]int{s.release}, files...)...); err != nil {
		return nil, err
	}
	if err := t.bindMounts(); err != nil {
		return nil, err
	}
	door, err := t.cgroup.OpenDoor()
	if err != nil {
		return nil, err
	}
	defer door.Close()
	if err := t.enterRoot(); err != nil {
		return nil, err
	}
	d.trust.install(t.Roots)
	var workspace unix.Stat_t
	s.mounts, err = os.Readlink("/proc/thread-self/ns/mnt")
	if err := errors.Join(err, unix.Stat(job.Root, &workspace), confine.Capabilities()); err != nil {
		return nil, err
	}
	helper.Device = workspace.Dev
	listener, err := confine.Syscalls(!d.overlays.movesDirs)
	if err != nil {
		return nil, err
	}
	attr := &syscall.ProcAttr{Env: launch.Env, Sys: &syscall.SysProcAttr{Setsid: true}}
	for _, fd := range files {
		attr.Files = append(attr.Files, uintptr(fd))
		defer dirfd.Close(fd)
	}
	if t.Terminal != nil { // Opened from within the job's root, it has the name that programs look for.
		terminal, err := unix.Open(pipes.terminal, unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil, fmt.Errorf("open %s: %w", pipes.terminal, err)
		}
		defer dirfd.Close(terminal)
		attr.Files[0], attr.Files[1], attr.Files[2], attr.Sys.Setctty = uintptr(terminal), uintptr(terminal), uintptr(terminal), true
	} else if !t.HasStdin { // Programs such as rg take even an empty pipe for their input.
		null, err := unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil, fmt.Errorf("open %s: %w", os.DevNull, err)
		}
		defer dirfd.Close(null)
		attr.Files[0] = uintptr(null)
	}
	return listener, door.Start(attr.Sys, func() error {
		if s.pid, s.exited, err = d.processes.start(bash.Path, launch.Args, attr); err != nil {
			return fmt.Errorf("start %s: %w", bash.Path, err)
		}
		return nil
	})
}

// enterRoot moves the thread into the job's root and working directory. The child could not
// change directory itself: until it has run exec, this process may be unable to answer FUSE.
func (t *task) enterRoot() error {
	root := t.daemon.system.root
	if t.KeepShell {
		if err := unix.Mount("tmpfs", root+bash.StateDir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "size=1m,nr_inodes=16,mode=0700"); err != nil {
			return fmt.Errorf("mount %s: %w", bash.StateDir, err)
		}
	}
	if err := errors.Join(unix.Chroot(root), unix.Chdir("/")); err != nil {
		return fmt.Errorf("enter the job's root: %w", err)
	}
	// This thread could follow /proc/1/root out of the chroot, which the job cannot.
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS}
	cwd, err := unix.Openat2(unix.AT_FDCWD, t.Cwd, how)
	if err == nil {
		defer dirfd.Close(cwd)
		err = unix.Fchdir(cwd)
	}
	if err != nil {
		return cwdError{fmt.Errorf("%s: %w", t.Cwd, err)}
	}
	return nil
}
