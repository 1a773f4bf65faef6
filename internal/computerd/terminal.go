//go:build linux

package computerd

import (
	"fmt"
	"os"
	"time"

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
// One that still waits when a program turns line mode off, as bash does for each prompt, becomes a NUL. So for as long as
// the job lasts, it is typed again whenever that mode is off.
func (p *pipes) typeEnd(midLine bool) {
	if p.terminal == "" {
		return
	}
	keys := "\x04"
	if midLine {
		keys += keys
	}
	for _, err := p.input.WriteString(keys); err == nil; {
		select {
		case <-p.closed:
			return
		case <-time.After(retypeEvery):
		}
		if !p.inLineMode() {
			_, err = p.input.WriteString("\x04")
		}
	}
}

const retypeEvery = 500 * time.Millisecond

func (p *pipes) inLineMode() (lines bool) {
	if raw, err := p.input.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			modes, err := unix.IoctlGetTermios(int(fd), unix.TCGETS)
			lines = err == nil && modes.Lflag&unix.ICANON != 0
		})
	}
	return lines
}
