//go:build linux

// Package dirfd works on trees that a job made. It goes by descriptors, never follows a
// symbolic link, and makes no os.File, so it is also safe on a thread with descriptors of its own.
package dirfd

import (
	"errors"
	"io"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// MaxDepth is more than any path of a workspace has.
const MaxDepth = 2048

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// Open opens the directory name in parent.
func Open(parent int, name string) (int, error) {
	return unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}

// Close closes a descriptor through which nothing was written that could still fail.
func Close(fd int) { _ = unix.Close(fd) }

// Names returns the names in a newly opened directory, in byte order.
func Names(dir int) ([]string, error) {
	buf, _ := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buf)
	var names []string
	for {
		n, err := unix.Getdents(dir, buf[:])
		if err != nil || n == 0 {
			slices.Sort(names)
			return names, err
		}
		_, _, names = unix.ParseDirent(buf[:n], -1, names)
	}
}

// List opens the directory name in parent and returns it with its names.
func List(parent int, name string) (dir int, names []string, err error) {
	if dir, err = Open(parent, name); err != nil {
		return -1, nil, err
	}
	if names, err = Names(dir); err != nil {
		Close(dir)
		return -1, nil, err
	}
	return dir, names, nil
}

// Stat describes name in dir.
func Stat(dir int, name string) (unix.Stat_t, error) {
	var stat unix.Stat_t
	err := unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return stat, err
}

// IsDir reports whether stat describes a directory.
func IsDir(stat *unix.Stat_t) bool { return stat.Mode&unix.S_IFMT == unix.S_IFDIR }

// OpenFile opens name in dir for reading, if it is a regular file.
func OpenFile(dir int, name string) (int, error) {
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		Close(fd)
		return -1, unix.EINVAL
	}
	return fd, nil
}

// A Reader reads from a descriptor. It does not own it.
type Reader int

func (r Reader) Read(p []byte) (int, error) {
	n, err := unix.Read(int(r), p)
	switch {
	case err != nil:
		return 0, err
	case n == 0 && len(p) > 0:
		return 0, io.EOF
	}
	return n, nil
}

// ReadFile returns the content of a regular file, or EFBIG if it is longer than limit.
func ReadFile(dir int, name string, limit int64) ([]byte, error) {
	fd, err := OpenFile(dir, name)
	if err != nil {
		return nil, err
	}
	defer Close(fd)
	data, err := io.ReadAll(io.LimitReader(Reader(fd), limit+1))
	if int64(len(data)) > limit {
		return nil, unix.EFBIG
	}
	return data, err
}

// RemoveAll removes name and all below it, however deep, and whatever the modes of the caller's
// own directories. Nothing else may be changing the tree.
func RemoveAll(parent int, name string) error {
	if err := unix.Unlinkat(parent, name, 0); !errors.Is(err, unix.EISDIR) {
		return unlessGone(err)
	}
	// The walk holds one descriptor, and climbs back through "..".
	type level struct {
		name string
		left []string
	}
	dir, names, err := listAsOwner(parent, name)
	if err != nil {
		return unlessGone(err)
	}
	defer func() { Close(dir) }()
	for stack := []level{{name, names}}; ; {
		top := &stack[len(stack)-1]
		next := -1
		switch {
		case len(top.left) > 0:
			name, top.left = top.left[0], top.left[1:]
			if err = unix.Unlinkat(dir, name, 0); errors.Is(err, unix.EISDIR) {
				next, names, err = listAsOwner(dir, name)
				stack = append(stack, level{name, names})
			}
		case len(stack) == 1:
			return unlessGone(unix.Unlinkat(parent, top.name, unix.AT_REMOVEDIR))
		default:
			if next, err = Open(dir, ".."); err == nil {
				err = unix.Unlinkat(next, top.name, unix.AT_REMOVEDIR)
			}
			stack = stack[:len(stack)-1]
		}
		if next >= 0 {
			Close(dir)
			dir = next
		}
		if err != nil {
			return err
		}
	}
}

// listAsOwner is List, after giving the directory the mode that emptying it needs.
func listAsOwner(parent int, name string) (int, []string, error) {
	if stat, err := Stat(parent, name); err == nil && IsDir(&stat) && stat.Mode&0o700 != 0o700 {
		_ = unix.Fchmodat(parent, name, 0o700, 0) // What matters is whether List then works.
	}
	return List(parent, name)
}

func unlessGone(err error) error {
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	return err
}
