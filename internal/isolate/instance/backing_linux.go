package instance

import (
	"encoding/binary"
	"os"
	"sync"
	"unsafe"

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

var pageMap = sync.OnceValues(func() (*os.File, error) { return os.Open("/proc/self/pagemap") })

// writtenPages returns a test for whether a page of a private mapping may differ from its file.
// Reverting only those spares the next job the faults on all the others.
func writtenPages(region []byte) func(page int) bool {
	const entrySize, fileBacked, swapped, present = 8, 1 << 61, 1 << 62, 1 << 63
	entries := make([]byte, len(region)/hostPage*entrySize)
	file, err := pageMap()
	if err == nil {
		_, err = file.ReadAt(entries, int64(uintptr(unsafe.Pointer(&region[0])))/int64(hostPage)*entrySize)
	}
	// A job always writes something, so a map that shows nothing is not believed.
	written := func(page int) bool {
		entry := binary.NativeEndian.Uint64(entries[page*entrySize:])
		return entry&swapped != 0 || entry&(present|fileBacked) == present
	}
	for page := 0; err == nil && page < len(entries)/entrySize; page++ {
		if written(page) {
			return written
		}
	}
	return func(int) bool { return true }
}
