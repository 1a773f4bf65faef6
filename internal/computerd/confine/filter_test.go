//go:build linux

package confine

import (
	"encoding/binary"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// The filter runs in an interpreter here, so that no forbidden call is ever made.
func TestFilter(t *testing.T) {
	const architecture = unix.AUDIT_ARCH_X86_64
	machine, err := bpf.NewVM(filter(architecture, true))
	if err != nil {
		t.Fatal(err)
	}
	type call struct{ architecture, number, first, sixth uint32 }
	cases := map[call]bpf.Instruction{
		{architecture, unix.SYS_READ, 0, 0}:                                 allow,
		{unix.AUDIT_ARCH_I386, unix.SYS_READ, 0, 0}:                         fail(unix.ENOSYS),
		{architecture, 0x4000_0000 | unix.SYS_READ, 0, 0}:                   fail(unix.ENOSYS),
		{architecture, newestCall + 1, 0, 0}:                                fail(unix.ENOSYS),
		{architecture, unix.SYS_CLONE, unix.CLONE_VM | unix.CLONE_VFORK, 0}: allow,
		{architecture, unix.SYS_CLONE, unix.CLONE_NEWUSER, 0}:               fail(unix.EPERM),
		{architecture, unix.SYS_UNSHARE, unix.CLONE_NEWNS, 0}:               fail(unix.EPERM),
		{architecture, unix.SYS_SOCKET, unix.AF_VSOCK, 0}:                   fail(unix.EAFNOSUPPORT),
		{architecture, unix.SYS_SOCKETPAIR, unix.AF_TIPC, 0}:                fail(unix.EAFNOSUPPORT),
		{architecture, unix.SYS_RENAMEAT, 0, unheld}:                        hold,
		{architecture, unix.SYS_RENAMEAT2, 0, 0}:                            hold,
		{architecture, unix.SYS_RENAMEAT2, 0, unheld}:                       allow,
	}
	for _, number := range forbidden {
		cases[call{architecture, number, 0, unheld}] = fail(unix.EPERM)
	}
	for _, family := range socketFamilies {
		cases[call{architecture, unix.SYS_SOCKET, family, 0}] = allow
	}
	for c, want := range cases {
		var data [64]byte // The interpreter's words are big-endian.
		for offset, word := range map[int]uint32{offsetArchitecture: c.architecture, offsetCall: c.number, offsetFirstArg: c.first, offsetSixthArg: c.sixth} {
			binary.BigEndian.PutUint32(data[offset:], word)
		}
		if got, err := machine.Run(data[:]); err != nil || (bpf.RetConstant{Val: uint32(got)}) != want {
			t.Errorf("%+v gave %#x (%v), want %v", c, got, err, want)
		}
	}
}
