//go:build linux

package confine

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Listener is where the filter holds renames.
type Listener struct{ fd int }

// A Rename is a held call.
type Rename struct {
	Thread   int
	From, To PathArg
	Flags    uint
}

// A PathArg is a path in the caller's memory, relative to one of its descriptors or to AT_FDCWD.
type PathArg struct {
	Dir     int
	Address uintptr
}

// notification is struct seccomp_notif.
type notification struct {
	id     uint64
	thread uint32
	_      uint32
	call   int32
	_      uint32
	_      uint64
	args   [6]uint64
}

// response is struct seccomp_notif_resp.
type response struct {
	id    uint64
	_     int64
	_     int32
	flags uint32
}

func newListener(fd int) *Listener {
	// Since Linux 6.6 the caller can hand its processor straight to the listener.
	_ = unix.IoctlSetInt(fd, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	return &Listener{fd}
}

// Serve shows each rename to prepare and then lets it go on, until the descriptor stop can be
// read. A nil Listener only waits for that.
func (l *Listener) Serve(stop int, prepare func(Rename)) error {
	polled := []unix.PollFd{{Fd: int32(stop), Events: unix.POLLIN}}
	if l != nil {
		polled = append(polled, unix.PollFd{Fd: int32(l.fd), Events: unix.POLLIN})
	}
	for {
		_, err := unix.Poll(polled, -1)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return fmt.Errorf("wait for renames: %w", err)
		case polled[0].Revents != 0:
			return nil
		}
		// Either call fails if the caller was interrupted or killed meanwhile.
		var held notification
		if l.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&held)) {
			prepare(held.rename())
			l.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&response{id: held.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}))
		}
	}
}

func (l *Listener) ioctl(request uintptr, arg unsafe.Pointer) bool {
	for {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l.fd), request, uintptr(arg)); errno != unix.EINTR {
			return errno == 0
		}
	}
}

func (n *notification) rename() Rename {
	call := Rename{Thread: int(n.thread)}
	if n.call != unix.SYS_RENAMEAT && n.call != unix.SYS_RENAMEAT2 {
		call.From, call.To = PathArg{unix.AT_FDCWD, uintptr(n.args[0])}, PathArg{unix.AT_FDCWD, uintptr(n.args[1])}
		return call
	}
	call.From = PathArg{int(int32(n.args[0])), uintptr(n.args[1])}
	call.To = PathArg{int(int32(n.args[2])), uintptr(n.args[3])}
	if n.call == unix.SYS_RENAMEAT2 {
		call.Flags = uint(n.args[4])
	}
	return call
}

// RenameUnheld renames, replacing nothing. The thread that serves the listener is
// under the filter too, and any other rename would have it wait for itself.
func RenameUnheld(fromDir int, from string, toDir int, to string) error {
	fromPtr, err := unix.BytePtrFromString(from)
	if err != nil {
		return err
	}
	toPtr, err := unix.BytePtrFromString(to)
	if err != nil {
		return err
	}
	_, _, errno := unix.Syscall6(unix.SYS_RENAMEAT2, uintptr(fromDir), uintptr(unsafe.Pointer(fromPtr)),
		uintptr(toDir), uintptr(unsafe.Pointer(toPtr)), unix.RENAME_NOREPLACE, unheld)
	if errno != 0 {
		return errno
	}
	return nil
}
