//go:build linux

package namespaces

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/cgroup"
	"github.com/berth/berth/internal/computerd/container"
	"github.com/berth/berth/internal/computerd/thread"
	"github.com/berth/berth/internal/guestproto"
)

const allNamespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS

// A process is a container's computerd. It is process 1 there, so the container's other
// processes and its mounts end with it.
type process struct {
	cmd    *exec.Cmd
	dir    string
	stderr firstWords
	ended  chan struct{}
	err    error // set before ended is closed
}

func startProcess(cmd *exec.Cmd, dir string, spec container.Spec, ids idMaps) (*process, error) {
	p := &process{cmd: cmd, dir: dir, ended: make(chan struct{})}
	scratch := filepath.Join(dir, "scratch")
	if err := errors.Join(os.MkdirAll(scratch, 0o700), os.Chown(scratch, ids.uids.HostID, ids.gids.HostID)); err != nil {
		return nil, errors.Join(fmt.Errorf("make the machine's scratch directory: %w", err), container.Clear(dir))
	}
	var first *cgroup.Group
	if spec.Cgroup != nil {
		err := container.RecordCgroup(dir, spec.Cgroup)
		if err == nil {
			first, err = spec.Cgroup.Delegate(ids.uids.HostID, ids.gids.HostID)
		}
		if err != nil {
			return nil, errors.Join(err, container.Clear(dir))
		}
	}
	cmd.Stdin, cmd.Stderr = bytes.NewReader(guestproto.Encode(spec)), &p.stderr
	attr := cmd.SysProcAttr
	attr.Cloneflags, attr.Pdeathsig, attr.AmbientCaps = allNamespaces, syscall.SIGKILL, allCapabilities()
	attr.UidMappings, attr.GidMappings = []syscall.SysProcIDMap{ids.uids}, []syscall.SysProcIDMap{ids.gids}
	attr.GidMappingsEnableSetgroups = ids.foreign

	// The kernel sends Pdeathsig when the thread that forked ends, so one is kept for the purpose.
	started := make(chan error)
	thread.Go(func() {
		err := p.fork(scratch, first)
		if started <- err; err == nil {
			p.err = cmd.Wait()
			close(p.ended)
		}
	})
	if err := <-started; err != nil {
		return nil, errors.Join(err, container.Clear(dir))
	}
	return p, nil
}

// fork starts computerd in the scratch directory. The thread goes there first, since the child
// has no rights on the host but those of a user.
func (p *process) fork(scratch string, first *cgroup.Group) error {
	const advice = "check that the sysctls user.max_user_namespaces and kernel.unprivileged_userns_clone are not 0; in Docker, add --privileged"
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return fmt.Errorf("namespaces are forbidden here (%w): %s", err, advice)
	}
	if err := unix.Chdir(scratch); err != nil {
		return fmt.Errorf("enter %s: %w", scratch, err)
	}
	door, err := first.OpenDoor()
	if err != nil {
		return err
	}
	defer door.Close()
	err = door.Start(p.cmd.SysProcAttr, p.cmd.Start)
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EINVAL) {
		return fmt.Errorf("cannot make a user namespace (%w): %s", errors.Unwrap(err), advice)
	}
	if err != nil {
		return fmt.Errorf("start computerd: %w", err)
	}
	return nil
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

func (p *process) Kill() string {
	_ = p.cmd.Process.Kill() // It may have ended.
	<-p.ended
	return strings.TrimSpace(string(p.stderr))
}

func (p *process) Destroy() error {
	p.Kill()
	return container.Clear(p.dir)
}

// connected is a process with its channel.
type connected struct {
	*process
	*os.File
}

func (c *connected) Destroy() error { return errors.Join(c.process.Destroy(), c.Close()) }

// firstWords keeps the start of what is written to it, which is where a failure is named.
type firstWords []byte

func (w *firstWords) Write(p []byte) (int, error) {
	const limit = 4096
	*w = append(*w, p[:min(len(p), limit-len(*w))]...)
	return len(p), nil
}
