package isolate

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	pageSize = 64 << 10
	// maxMemory is the address space that is reserved for each instance.
	maxMemory = 2 << 30
)

// memory is an instance's linear memory. It never moves, and takes real memory only where written.
type memory struct {
	reserved, current []byte
	// mapped is how much is accessible, and limit how much may become so.
	mapped, limit int
	// exhausted says that the guest has asked for more than the limit.
	exhausted bool
}

// newMemory reserves a memory that starts as a private copy of the file's first size bytes.
func newMemory(file *os.File, size int) (*memory, error) {
	reserved, err := unix.Mmap(-1, 0, maxMemory, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err != nil {
		return nil, err
	}
	m := &memory{reserved: reserved, mapped: size, limit: maxMemory}
	if size > 0 {
		err = mapPrivate(reserved[:size], file, 0)
	}
	if err != nil {
		m.Free()
		return nil, err
	}
	return m, nil
}

// mapPrivate makes a region a copy-on-write view of a file.
func mapPrivate(region []byte, file *os.File, offset int) error {
	_, err := unix.MmapPtr(int(file.Fd()), int64(offset), unsafe.Pointer(&region[0]), uintptr(len(region)),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_FIXED)
	return err
}

// Reallocate implements experimental.LinearMemory.
func (m *memory) Reallocate(size uint64) []byte {
	if m.exhausted = size > uint64(m.limit); m.exhausted {
		return nil
	}
	if int(size) > m.mapped {
		if unix.Mprotect(m.reserved[m.mapped:size], unix.PROT_READ|unix.PROT_WRITE) != nil {
			return nil
		}
		m.mapped = int(size)
	}
	m.current = m.reserved[:size:size]
	return m.current
}

// Free implements experimental.LinearMemory.
func (m *memory) Free() {
	if m.reserved != nil {
		_ = unix.Munmap(m.reserved)
	}
	m.reserved, m.current = nil, nil
}

// slice returns bytes that the guest points at. It panics, which ends the guest, if they are not its own.
func (m *memory) slice(pointer, length uint64) []byte {
	start := uint64(uint32(pointer))
	return m.current[start : start+uint64(uint32(length))]
}
