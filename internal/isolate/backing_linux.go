package isolate

import (
	"os"

	"golang.org/x/sys/unix"
)

// snapshotFile returns an anonymous file in memory.
func snapshotFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("berth-isolate", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	return os.NewFile(uintptr(fd), "snapshot"), nil
}

// revert drops what has been written to a private mapping of a file.
func revert(region []byte, _ *os.File, _ int) error { return unix.Madvise(region, unix.MADV_DONTNEED) }
