package instance

import (
	"context"
	"os"
	"unsafe"

	"github.com/tetratelabs/wazero/experimental"
	"golang.org/x/sys/unix"
)

const (
	// PageSize is WebAssembly's.
	PageSize = 64 << 10
	// MaxMemory is the address space that is reserved for each instance.
	MaxMemory = 2 << 30
)

// Memory is an instance's linear memory. It never moves, and takes real memory only where written.
type Memory struct {
	// Bytes is all that the guest can reach.
	Bytes []byte
	// Allow, if set, is asked before the memory grows by that many bytes.
	Allow func(more int64) bool

	reserved []byte
}

// NewMemory reserves an empty memory. Closing the module that it serves frees it.
func NewMemory() (*Memory, error) {
	reserved, err := unix.Mmap(-1, 0, MaxMemory, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	return &Memory{reserved: reserved}, err
}

// Serve returns the context with which to instantiate the memory's module.
func (m *Memory) Serve(ctx context.Context) context.Context {
	return experimental.WithMemoryAllocator(ctx, experimental.MemoryAllocatorFunc(func(_, _ uint64) experimental.LinearMemory { return m }))
}

// mapPrivate makes a region a copy-on-write view of a file.
func mapPrivate(region []byte, file *os.File, offset int) error {
	_, err := unix.MmapPtr(int(file.Fd()), int64(offset), unsafe.Pointer(&region[0]), uintptr(len(region)),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_FIXED)
	return err
}

// Reallocate implements experimental.LinearMemory.
func (m *Memory) Reallocate(size uint64) []byte {
	if more := int64(size) - int64(len(m.Bytes)); more > 0 {
		if m.Allow != nil && !m.Allow(more) || size > MaxMemory || unix.Mprotect(m.reserved[len(m.Bytes):size], unix.PROT_READ|unix.PROT_WRITE) != nil {
			return nil
		}
	}
	m.Bytes = m.reserved[:size:size]
	return m.Bytes
}

// Free implements experimental.LinearMemory.
func (m *Memory) Free() {
	if m.reserved != nil {
		_ = unix.Munmap(m.reserved)
	}
	m.reserved, m.Bytes = nil, nil
}

// Slice returns bytes that the guest points at. It panics, which ends the guest, if they are not its own.
func (m *Memory) Slice(pointer, length uint64) []byte {
	start := uint64(uint32(pointer))
	return m.Bytes[start : start+uint64(uint32(length))]
}
