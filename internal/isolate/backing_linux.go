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
