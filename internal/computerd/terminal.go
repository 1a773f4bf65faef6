//go:build linux

package computerd

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/guestproto"
)

// addTerminal makes a terminal the first three descriptors.
func (p *pipes) addTerminal(root string, size guestproto.Terminal) error {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	master, err := unix.Open(root+"/dev/pts/ptmx", flags|unix.O_NONBLOCK, 0)
	if err != nil {
		return fmt.Errorf("open a terminal: %w", err)
	}
	p.input = os.NewFile(uintptr(master), "terminal")
	p.stdout = p.input
	number, err := unix.IoctlGetUint32(master, unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0)
	}
	p.terminal = fmt.Sprint("/dev/pts/", number)
	for err == nil && len(p.theirs) < 3 {
		var fd int
		if fd, err = unix.Open(root+p.terminal, flags, 0); err == nil {
			p.theirs = append(p.theirs, fd)
		}
	}
	if err != nil {
		return fmt.Errorf("set up a terminal: %w", err)
	}
	if modes, err := unix.IoctlGetTermios(master, unix.TCGETS); err == nil {
		modes.Iflag |= unix.IUTF8 // Erasing then takes a whole character, as LANG promises.
		_ = unix.IoctlSetTermios(master, unix.TCSETS, modes)
	}
	p.resize(size)
	return nil
}

// resize has the kernel tell the job, with SIGWINCH. A pipe refuses it.
func (p *pipes) resize(size guestproto.Terminal) {
	if raw, err := p.stdout.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
		})
	}
}

// typeEnd ends a terminal's input as a user would. In the middle of a line, the first Control-D only hands that over.
func (p *pipes) typeEnd(midLine bool) {
	keys := "\x04"
	if midLine {
		keys += keys
	}
	if p.terminal != "" {
		_, _ = p.input.WriteString(keys) // The job may have ended.
	}
}
