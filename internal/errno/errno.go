// Package errno spells error numbers as Linux does, on any host. Their values differ between systems.
package errno

import (
	"errors"
	"syscall"
)

var known = []struct {
	errno      syscall.Errno
	name, text string
}{
	{syscall.ENOENT, "ENOENT", "No such file or directory"},
	{syscall.ENOTDIR, "ENOTDIR", "Not a directory"},
	{syscall.EISDIR, "EISDIR", "Is a directory"},
	{syscall.EEXIST, "EEXIST", "File exists"},
	{syscall.ENOTEMPTY, "ENOTEMPTY", "Directory not empty"},
	{syscall.EINVAL, "EINVAL", "Invalid argument"},
	{syscall.ELOOP, "ELOOP", "Too many levels of symbolic links"},
	{syscall.ENAMETOOLONG, "ENAMETOOLONG", "File name too long"},
	{syscall.EACCES, "EACCES", "Permission denied"},
	{syscall.EPERM, "EPERM", "Operation not permitted"},
	{syscall.EBUSY, "EBUSY", "Device or resource busy"},
	{syscall.EXDEV, "EXDEV", "Invalid cross-device link"},
	{syscall.EBADF, "EBADF", "Bad file descriptor"},
	{syscall.ESPIPE, "ESPIPE", "Illegal seek"},
	{syscall.EPIPE, "EPIPE", "Broken pipe"},
	{syscall.EFBIG, "EFBIG", "File too large"},
	{syscall.EINTR, "EINTR", "Interrupted system call"},
	{syscall.EIO, "EIO", "Input/output error"},
	{syscall.ESTALE, "ESTALE", "Stale file handle"},
	{syscall.EROFS, "EROFS", "Read-only file system"},
	{syscall.EDQUOT, "EDQUOT", "Disk quota exceeded"},
}

// Text returns what glibc's strerror gives for an error number, and any other error's own text.
func Text(err error) string {
	if i := index(err); i >= 0 {
		return known[i].text
	}
	return err.Error()
}

// Name returns an error number's symbol, such as "ENOENT", or the empty string.
func Name(err error) string {
	if i := index(err); i >= 0 {
		return known[i].name
	}
	return ""
}

// Parse reverses Name.
func Parse(name string) (syscall.Errno, bool) {
	for _, k := range known {
		if k.name == name {
			return k.errno, true
		}
	}
	return 0, false
}

func index(err error) int {
	if number, ok := errors.AsType[syscall.Errno](err); ok {
		for i, k := range known {
			if k.errno == number {
				return i
			}
		}
	}
	return -1
}
