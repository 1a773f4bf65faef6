//go:build linux

package host

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/computerd/cgroup"
	"github.com/berth/berth/internal/computerd/container"
	"github.com/berth/berth/internal/computerd/thread"
)

// A Machine is one process, with which all else of the machine ends: a container's computerd, or
// a virtual machine's monitor. With a channel, it is a machine.Machine.
type Machine struct {
	io.ReadWriter
	Name, Dir string
	IDs       IDs
	// Cgroup is named, but not yet made. It is nil if the host gives none.
	Cgroup *cgroup.Group

	cmd     *exec.Cmd
	output  firstWords
	ended   chan struct{}
	err     error // set before ended is closed
	closers []io.Closer
}

// Own has something closed when the machine is destroyed.
func (m *Machine) Own(closer io.Closer) { m.closers = append(m.closers, closer) }

const channelBuffer = 1 << 20

// Connect makes the machine's channel, and returns the end for its process, which the caller closes.
func (m *Machine) Connect() (*os.File, error) {
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC|syscall.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("make the machine's channel: %w", err)
	}
	for _, end := range ends { // With room for a whole message, the two sides work at once. Only root may pass the host's limit.
		if syscall.SetsockoptInt(end, syscall.SOL_SOCKET, syscall.SO_SNDBUFFORCE, channelBuffer) != nil {
			_ = syscall.SetsockoptInt(end, syscall.SOL_SOCKET, syscall.SO_SNDBUF, channelBuffer)
		}
	}
	ours := os.NewFile(uintptr(ends[0]), "channel")
	m.ReadWriter = ours
	m.Own(ours)
	return os.NewFile(uintptr(ends[1]), "channel"), nil
}

// Start starts a Command inside a cgroup, which may be nil. Prepare, if there is one, runs first
// on the thread that forks, and may change that for good.
func (m *Machine) Start(cmd *exec.Cmd, group *cgroup.Group, prepare func() error) error {
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Pdeathsig = &m.output, &m.output, syscall.SIGKILL
	fork := func() error {
		if prepare != nil {
			if err := prepare(); err != nil {
				return err
			}
		}
		door, err := group.OpenDoor()
		if err != nil {
			return err
		}
		defer door.Close()
		return door.Start(cmd.SysProcAttr, cmd.Start)
	}
	// The kernel sends Pdeathsig when the thread that forked ends, so one is kept for the purpose.
	started, ended := make(chan error), make(chan struct{})
	thread.Go(func() {
		err := fork()
		if started <- err; err == nil {
			m.err = cmd.Wait()
			close(ended)
		}
	})
	if err := <-started; err != nil {
		return err
	}
	m.cmd, m.ended = cmd, ended
	// A process that changes its user, as Firecracker's jailer does, loses Pdeathsig.
	return container.RecordProcess(m.Dir, cmd.Process.Pid)
}

// Ended is closed when the process has ended.
func (m *Machine) Ended() <-chan struct{} { return m.ended }

// Err says how the process ended, once it has.
func (m *Machine) Err() error { return m.err }

// Kill ends the process, and returns the start of what it printed.
func (m *Machine) Kill() string {
	if m.cmd == nil {
		return ""
	}
	_ = m.cmd.Process.Kill() // It may have ended.
	<-m.ended
	return strings.TrimSpace(strings.ReplaceAll(string(m.output), "\r", ""))
}

// Destroy kills the process and removes all that the machine left.
func (m *Machine) Destroy() error {
	m.Kill()
	var err error
	for _, closer := range slices.Backward(m.closers) {
		err = errors.Join(err, closer.Close())
	}
	m.closers = nil
	return errors.Join(err, container.Clear(m.Dir))
}

// Abandon destroys a machine that could not start, and adds what it printed to the reason.
func (m *Machine) Abandon(reason error) error {
	if words := m.Kill(); words != "" {
		reason = fmt.Errorf("%w: %s", reason, strings.Join(strings.Fields(strings.Map(printable, words)), " "))
	}
	return errors.Join(reason, m.Destroy())
}

func printable(r rune) rune {
	if r < ' ' || r > '~' {
		return ' '
	}
	return r
}

// firstWords keeps the start of what is written to it, which is where a failure is named.
type firstWords []byte

func (w *firstWords) Write(p []byte) (int, error) {
	const limit = 4096
	*w = append(*w, p[:min(len(p), limit-len(*w))]...)
	return len(p), nil
}
