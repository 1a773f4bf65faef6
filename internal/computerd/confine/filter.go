//go:build linux

package confine

import (
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// forbidden are the calls that administer the kernel, or open parts of it that have a record
// of escapes and that ordinary programs do without.
var forbidden = []uint32{
	unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT, unix.SYS_SETNS,
	unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT, unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT,
	unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR, unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_FANOTIFY_INIT,
	unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE, unix.SYS_KEXEC_LOAD,
	unix.SYS_REBOOT, unix.SYS_SWAPON, unix.SYS_SWAPOFF, unix.SYS_ACCT, unix.SYS_QUOTACTL,
	unix.SYS_QUOTACTL_FD, unix.SYS_SYSLOG, unix.SYS_SETTIMEOFDAY, unix.SYS_CLOCK_SETTIME,
	unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_KEYCTL,
	unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD,
	unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
}

// socketFamilies are those that a network namespace contains. AF_VSOCK, for one, reaches past it.
var socketFamilies = []uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}

var auditArchitectures = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}

const (
	// newestCall is the last that was weighed. Later ones seem absent, as do those of the x32 ABI.
	newestCall = unix.SYS_MSEAL

	namespaceFlags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
		unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP

	// unheld, as the unused sixth argument of renameat2, lets the call through. It is no
	// secret: a job that passes it only goes without help.
	unheld = 0x62657274

	// Offsets in struct seccomp_data. An argument's is that of its low half.
	offsetCall, offsetArchitecture, offsetFirstArg, offsetSixthArg = 0, 4, 16, 56
)

type block = []bpf.Instruction

var (
	allow = bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	hold  = bpf.RetConstant{Val: unix.SECCOMP_RET_USER_NOTIF}
)

func fail(errno unix.Errno) bpf.Instruction {
	return bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)}
}

func load(offset uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: offset, Size: 4} }

// when runs body, which must return, if the loaded word passes the test.
func when(test bpf.JumpTest, value uint32, body ...bpf.Instruction) block {
	return append(block{bpf.JumpIf{Cond: test, Val: value, SkipFalse: uint8(len(body))}}, body...)
}

// whenAny runs body, which must return, if the loaded word is one of values.
func whenAny(values []uint32, body ...bpf.Instruction) block {
	var tests block
	last := len(values) - 1
	for i, value := range values[:last] {
		tests = append(tests, bpf.JumpIf{Cond: bpf.JumpEqual, Val: value, SkipTrue: uint8(last - i)})
	}
	return append(tests, when(bpf.JumpEqual, values[last], body...)...)
}

// onArg is a body that decides by one argument.
func onArg(offset uint32, test block, otherwise bpf.Instruction) block {
	return slices.Concat(block{load(offset)}, test, block{otherwise})
}

// filter returns the seccomp program. It cannot read the flags of clone3; what stops a user
// namespace there is the job's chroot, and the other namespaces need a capability.
func filter(architecture uint32, holdRenames bool) block {
	program := slices.Concat(
		block{load(offsetArchitecture)},
		when(bpf.JumpNotEqual, architecture, fail(unix.ENOSYS)),
		block{load(offsetCall)},
		when(bpf.JumpGreaterThan, newestCall, fail(unix.ENOSYS)),
		whenAny(forbidden, fail(unix.EPERM)),
		whenAny([]uint32{unix.SYS_CLONE, unix.SYS_UNSHARE},
			onArg(offsetFirstArg, when(bpf.JumpBitsSet, namespaceFlags, fail(unix.EPERM)), allow)...),
		whenAny([]uint32{unix.SYS_SOCKET, unix.SYS_SOCKETPAIR},
			onArg(offsetFirstArg, whenAny(socketFamilies, allow), fail(unix.EAFNOSUPPORT))...),
	)
	if holdRenames {
		program = slices.Concat(program,
			whenAny(olderRenames, hold),
			when(bpf.JumpEqual, unix.SYS_RENAMEAT2, onArg(offsetSixthArg, when(bpf.JumpEqual, unheld, allow), hold)...),
		)
	}
	return append(program, allow)
}

func assemble(holdRenames bool) ([]unix.SockFilter, error) {
	architecture, ok := auditArchitectures[runtime.GOARCH]
	if !ok {
		return nil, fmt.Errorf("there is no seccomp filter for %s", runtime.GOARCH)
	}
	raw, err := bpf.Assemble(filter(architecture, holdRenames))
	code := make([]unix.SockFilter, len(raw))
	for i, r := range raw {
		code[i] = unix.SockFilter{Code: r.Op, Jt: r.Jt, Jf: r.Jf, K: r.K}
	}
	return code, err
}
