//go:build linux

// Package confine takes rights away from the calling thread, for the processes that it then
// starts. The thread must be locked to its goroutine, and must end with it.
package confine

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// jobCapabilities make a job root over its own files and processes. Without SYS_ADMIN and
// SYS_CHROOT it cannot change its mounts or its root, and without SYS_PTRACE it cannot look
// into computerd.
const jobCapabilities = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID |
	1<<unix.CAP_KILL | 1<<unix.CAP_SETGID | 1<<unix.CAP_SETUID | 1<<unix.CAP_NET_BIND_SERVICE

// Capabilities limits the programs that this thread starts to a job's capabilities. The thread
// itself keeps its own.
func Capabilities() error {
	for capability := range uintptr(64) {
		if uint64(jobCapabilities)>>capability&1 != 0 {
			continue
		}
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) { // This kernel has no more.
			break
		}
		if err != nil {
			return fmt.Errorf("drop capability %d: %w", capability, err)
		}
	}
	// Root would get its inheritable set back at exec. Clearing it clears the ambient set too.
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return fmt.Errorf("read capabilities: %w", err)
	}
	sets[0].Inheritable, sets[1].Inheritable = 0, 0
	if err := unix.Capset(&header, &sets[0]); err != nil {
		return fmt.Errorf("clear inheritable capabilities: %w", err)
	}
	return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
}

// Syscalls installs the seccomp filter. With holdRenames it returns the listener at which
// renames wait, or nil if the kernel has none to give.
func Syscalls(holdRenames bool) (*Listener, error) {
	if holdRenames {
		// Kernels before 5.19 lack the second flag, and any kernel refuses a listener if the
		// worker already runs under one.
		const listen = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER
		for _, flags := range []uintptr{listen | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, listen} {
			if fd, err := install(true, flags); err == nil {
				return newListener(fd), nil
			}
		}
	}
	_, err := install(false, 0)
	return nil, err
}

func install(holdRenames bool, flags uintptr) (int, error) {
	code, err := assemble(holdRenames)
	if err != nil {
		return -1, err
	}
	program := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return -1, fmt.Errorf("install the seccomp filter: %w", errno)
	}
	return int(fd), nil
}
