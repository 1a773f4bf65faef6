package view

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"syscall"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/pkg/jetstreamfs"
)

const setID = 0o6000

// devices holds what reading each device does. All of them swallow what is written.
var devices = map[string]func([]byte) (int, error){
	"/dev/null":    func([]byte) (int, error) { return 0, io.EOF },
	"/dev/zero":    func(p []byte) (int, error) { clear(p); return len(p), nil },
	"/dev/random":  rand.Read,
	"/dev/urandom": rand.Read,
}

// Open opens a file for reading. As on Linux, a directory opens, and reading it gives EISDIR.
func (fs *FS) Open(path string) (*File, error) { return fs.OpenFile(path, os.O_RDONLY, 0) }

// Create opens a file as the shell's > does.
func (fs *FS) Create(path string) (*File, error) {
	return fs.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
}

// OpenFile is open(2), with package os's flags.
func (fs *FS) OpenFile(path string, flag int, perm uint32) (*File, error) {
	v := fs.view
	defer v.lock()()
	access := flag & (os.O_RDONLY | os.O_WRONLY | os.O_RDWR)
	file := &File{view: v, readable: access != os.O_WRONLY, writable: access != os.O_RDONLY, appending: flag&os.O_APPEND != 0}
	at, err := fs.reach(path, flag, perm)
	if err != nil {
		return nil, err
	}
	switch at.entry.Kind {
	case KindFile:
		if at.readOnly && (file.writable || flag&os.O_TRUNC != 0) {
			return nil, fs.refuse(at)
		}
		if file.writable && at.entry.Perm&setID != 0 { // A write clears these bits in a container, and not in a VM.
			return nil, v.abandon(abandon.Decline(abandon.Path, "writing %q, which is setuid or setgid,", at.path))
		}
		file.node = v.inodeAt(at)
	case KindPipe:
		if err := fs.reopen(file, at); err != nil {
			return nil, err
		} else if file.node != nil && file.node.object != nil && (file.writable || flag&os.O_TRUNC != 0) {
			return nil, fs.refuse(at)
		}
	default:
		file.special, file.device = v.info(at), devices[at.path]
	}
	if file.special.IsDir() && (file.writable || flag&(os.O_CREATE|os.O_TRUNC) != 0) {
		return nil, syscall.EISDIR
	}
	if file.node != nil {
		if file.node.opens++; flag&os.O_TRUNC != 0 {
			return file, v.resize(file.node, 0)
		}
	}
	return file, nil
}

// reach finds the file to open, and creates it if the flags say so.
func (fs *FS) reach(path string, flag int, perm uint32) (place, error) {
	if flag&os.O_CREATE == 0 {
		return fs.existing(path, followAlways)
	}
	follow := followUnlessSlashed
	if flag&os.O_EXCL != 0 {
		follow = followNever
	}
	at, err := fs.resolve(path, follow)
	switch {
	case err != nil:
		return place{}, err
	case at.mustBeDir && at.dots == "":
		return place{}, syscall.EISDIR
	case at.exists() && flag&os.O_EXCL != 0:
		return place{}, syscall.EEXIST
	case at.exists():
		return at, nil
	case at.readOnly:
		return place{}, fs.refuse(at)
	case at.unknown && flag&(os.O_TRUNC|os.O_EXCL) == 0: // The machine's file of that name would show through.
		return place{}, fs.view.outside(at.path)
	}
	entry := jetstreamfs.Entry{Kind: KindFile, Perm: perm & 0o7777 &^ fs.Umask, ModTime: now()}
	err = fs.view.link(at, entry)
	at.entry = entry
	return at, err
}

// reopen opens /dev/fd/N, which on Linux gives a new description of the same file or pipe.
func (fs *FS) reopen(file *File, at place) error {
	open := fs.descriptor(at.path)
	if other, ok := open.(*File); ok {
		if other.stream == nil {
			file.node, file.special, file.device = other.node, other.special, other.device
			return nil
		}
		open = other.stream
	}
	_, canRead := open.(io.Reader)
	_, canWrite := open.(io.Writer)
	if open == nil {
		return syscall.ENOENT
	} else if (file.readable && !canRead) || (file.writable && !canWrite) {
		return fs.view.outside(at.path + " (the other end of a pipe)")
	}
	file.stream, file.special = open, fs.view.info(at)
	return nil
}

// ReadFile returns a whole file. The caller must not change the bytes, which a cache may share,
// and charges them to the job if it keeps them.
func (fs *FS) ReadFile(path string) ([]byte, error) {
	file, err := fs.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.ReadAll()
}

// ReadAll returns the rest of the file, on ReadFile's terms.
func (f *File) ReadAll() ([]byte, error) {
	v := f.view
	if f.node == nil {
		return f.drain()
	}
	defer v.lock()()
	if !f.readable {
		return nil, syscall.EBADF
	} else if f.overread {
		return nil, v.abandon(ErrOverread)
	}
	size := f.node.size()
	if err := v.charge(size); err != nil {
		return nil, err
	}
	defer v.opts.Budget.Release(size)
	start := min(f.offset, size)
	if f.offset = max(f.offset, size); f.node.dirty {
		return bytes.Clone(f.node.data[start:]), nil
	} else if f.node.object != nil {
		data := make([]byte, size-start)
		n, err := f.readAt(data, start)
		return data[:n], err
	}
	ctx, content := v.ctx, f.node.entry.Content
	v.mu.Unlock()
	data, err := v.workspace.Base().Bytes(ctx, content)
	v.mu.Lock()
	if err != nil {
		return nil, v.errno(err)
	}
	return data[start:], nil
}

// drain reads a pipe or a device to its end.
func (f *File) drain() ([]byte, error) {
	var data []byte
	defer func() { f.view.opts.Budget.Release(int64(cap(data))) }()
	for {
		if len(data) == cap(data) {
			more := max(cap(data), 4096)
			unlock := f.view.lock()
			err := f.view.charge(int64(more))
			if unlock(); err != nil {
				return nil, err
			}
			data = append(make([]byte, 0, cap(data)+more), data...)
		}
		n, err := f.Read(data[len(data):cap(data)])
		if data = data[:len(data)+n]; errors.Is(err, io.EOF) {
			return data, nil
		} else if err != nil {
			return nil, err
		}
	}
}

// WriteFile creates or empties a file and writes data to it.
func (fs *FS) WriteFile(path string, data []byte, perm uint32) error {
	file, err := fs.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, perm)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.Write(data)
	return err
}
