package view

import (
	"io"
	"math"
	"syscall"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// A File is an open file description: processes that share one share its offset.
type File struct {
	view                          *View
	readable, writable, appending bool

	// A regular file has node. Anything else has special, and a device or a stream unless it is a directory.
	node    *inode
	special Info
	device  func([]byte) (int, error)
	stream  any

	offset int64
	closed bool
	// overread says that offset is not what it would be on Linux.
	overread bool
	// reader serves stored bytes, for as long as the inode's content is readerOf.
	reader   *io.SectionReader
	readerOf jetstreamfs.Content
}

// Stream returns what FS.Descriptor gave, if the file is a pipe opened through /dev. Close does not close it.
func (f *File) Stream() any { return f.stream }

// ErrOverread abandons an attempt that goes on in an input which was read ahead in.
var ErrOverread = abandon.Decline(abandon.Syntax, "reading an input that a shell, awk or jq has read ahead in")

// SetOverread says whether a program has read ahead by another amount than it would on Linux.
// While that holds, using the offset abandons the attempt.
func (f *File) SetOverread(overread bool) {
	defer f.view.lock()()
	f.overread = overread
}

// Stat describes the open file.
func (f *File) Stat() Info {
	defer f.view.lock()()
	return f.stat()
}

func (f *File) stat() Info {
	if f.node == nil {
		return f.special
	}
	info := f.view.info(place{path: f.node.path, entry: f.node.entry, readOnly: f.node.object != nil, object: f.node.object})
	if f.node.path == "" {
		info.Path, info.Size, info.Hash = "", f.node.size(), [32]byte{}
	}
	return info
}

func (f *File) Read(p []byte) (int, error) {
	switch {
	case !f.readable:
		return 0, syscall.EBADF
	case f.stream != nil:
		return f.stream.(io.Reader).Read(p)
	case f.device != nil:
		return f.device(p)
	case f.node == nil:
		return 0, syscall.EISDIR
	}
	defer f.view.lock()()
	if f.overread {
		return 0, f.view.abandon(ErrOverread)
	}
	// The range is claimed first, since reading stored bytes lets go of the lock.
	start := f.offset
	n := max(0, min(int64(len(p)), f.node.size()-start))
	if f.offset += n; n == 0 && len(p) > 0 {
		return 0, io.EOF
	}
	return f.readAt(p[:n], start)
}

// ReadAt reads a regular file without moving its offset.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	switch {
	case !f.readable:
		return 0, syscall.EBADF
	case f.special.IsDir():
		return 0, syscall.EISDIR
	case f.node == nil:
		return 0, syscall.ESPIPE
	case offset < 0:
		return 0, syscall.EINVAL
	}
	defer f.view.lock()()
	n, err := f.readAt(p[:max(0, min(int64(len(p)), f.node.size()-offset))], offset)
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

// readAt fills p, which lies within the file. It needs the lock.
func (f *File) readAt(p []byte, offset int64) (int, error) {
	v, content := f.view, f.node.entry.Content
	if len(p) == 0 {
		return 0, nil
	} else if f.node.dirty {
		return copy(p, f.node.data[offset:]), nil
	}
	if f.reader == nil || f.readerOf.Hash() != content.Hash() {
		f.reader, f.readerOf = v.stored(f.node), content
	}
	reader := f.reader
	v.mu.Unlock()
	n, err := reader.ReadAt(p, offset)
	v.mu.Lock()
	return n, v.errno(err)
}

func (f *File) Write(p []byte) (int, error) {
	switch {
	case !f.writable:
		return 0, syscall.EBADF
	case f.stream != nil:
		return f.stream.(io.Writer).Write(p)
	case f.node == nil || len(p) == 0:
		return len(p), nil
	}
	defer f.view.lock()()
	if f.appending {
		f.offset = f.node.size()
	} else if f.overread {
		return 0, f.view.abandon(ErrOverread)
	}
	if f.offset > math.MaxInt64-int64(len(p)) {
		return 0, syscall.EFBIG
	}
	if err := f.view.resize(f.node, max(f.node.size(), f.offset+int64(len(p)))); err != nil {
		return 0, err
	}
	f.offset += int64(copy(f.node.data[f.offset:], p))
	return len(p), nil
}

// Seek is lseek(2).
func (f *File) Seek(offset int64, whence int) (int64, error) {
	if f.stream != nil {
		return 0, syscall.ESPIPE
	} else if f.node == nil {
		return 0, nil
	}
	defer f.view.lock()()
	if f.overread {
		return 0, f.view.abandon(ErrOverread)
	}
	switch whence {
	case io.SeekCurrent:
		offset += f.offset
	case io.SeekEnd:
		offset += f.node.size()
	}
	if offset < 0 {
		return 0, syscall.EINVAL
	}
	f.offset = offset
	return offset, nil
}

// Truncate is ftruncate(2).
func (f *File) Truncate(size int64) error {
	if f.node == nil || !f.writable || size < 0 {
		return syscall.EINVAL
	}
	defer f.view.lock()()
	return f.view.resize(f.node, size)
}

// Close may be called more than once. It never fails.
func (f *File) Close() error {
	defer f.view.lock()()
	if f.node != nil && !f.closed {
		f.node.opens--
		f.view.release(f.node)
	}
	f.closed, f.reader = true, nil
	return nil
}
