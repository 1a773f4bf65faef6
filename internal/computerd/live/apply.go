//go:build linux

package live

import (
	"cmp"
	"errors"
	"fmt"
	"path"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/dirfd"
	"github.com/berth/berth/internal/guestproto"
)

// Apply makes changes through the overlay, whose root is open as root, so that those who watch its files hear of them.
func (m *Mount) Apply(root int, changes []guestproto.Change) error {
	for _, change := range changes {
		if change.Op == guestproto.OpAppend {
			change.Path, change.Perm, change.ModTime = m.last.Path, m.last.Perm, m.last.ModTime
		}
		m.last, m.last.Chunks = change, nil
		for touched := change.Path; touched != "." && !m.applied[touched]; touched = path.Dir(touched) {
			m.applied[touched] = true
		}
		if err := apply(root, change); err != nil {
			return fmt.Errorf("%.200q: %w", change.Path, err)
		}
	}
	return nil
}

func apply(root int, change guestproto.Change) error {
	above, name := path.Split(cmp.Or(change.Path, "."))
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS}
	dir, err := unix.Openat2(root, cmp.Or(above, "."), how)
	if err != nil {
		return err
	}
	defer dirfd.Close(dir)
	switch change.Op {
	case guestproto.OpFile, guestproto.OpAppend:
		return writeFile(dir, name, change)
	case guestproto.OpKeepDir:
		return setMode(dir, name, change.Perm)
	}
	if err := dirfd.RemoveAll(dir, name); err != nil {
		return err
	}
	switch change.Op {
	case guestproto.OpNewDir:
		return cmp.Or(unix.Mkdirat(dir, name, 0o700), setMode(dir, name, change.Perm))
	case guestproto.OpSymlink:
		return cmp.Or(unix.Symlinkat(change.Target, dir, name), setTime(dir, name, change.ModTime))
	}
	return nil
}

func setMode(parent int, name string, perm uint32) error {
	dir, err := dirfd.Open(parent, name)
	if err != nil {
		return err
	}
	defer dirfd.Close(dir)
	return unix.Fchmod(dir, perm)
}

func setTime(dir int, name string, modTime int64) error {
	at := unix.NsecToTimespec(modTime)
	return unix.UtimesNanoAt(dir, name, []unix.Timespec{at, at}, unix.AT_SYMLINK_NOFOLLOW)
}

func writeFile(dir int, name string, change guestproto.Change) error {
	flags := unix.O_WRONLY | unix.O_APPEND | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_CLOEXEC
	if change.Op == guestproto.OpFile {
		if flags |= unix.O_CREAT | unix.O_TRUNC; !writableInPlace(dir, name) {
			if err := dirfd.RemoveAll(dir, name); err != nil {
				return err
			}
		}
	}
	fd, err := unix.Openat(dir, name, flags, change.Perm&0o777)
	if err != nil {
		return err
	}
	defer dirfd.Close(fd)
	for _, chunk := range change.Chunks {
		for data := chunk.Data; len(data) > 0; {
			n, err := unix.Write(fd, data)
			if err != nil {
				return err
			}
			data = data[n:]
		}
	}
	if change.More {
		return nil
	}
	return errors.Join(unix.Fchmod(fd, change.Perm), setTime(dir, name, change.ModTime))
}

// writableInPlace reports whether a file can keep its inode, and so its watchers and open descriptors.
// A program or a library may be running, and a file with other names is not to change under them.
func writableInPlace(dir int, name string) bool {
	if stat, err := dirfd.Stat(dir, name); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Nlink > 1 {
		return false
	}
	fd, err := dirfd.OpenFile(dir, name)
	if err != nil {
		return false
	}
	defer dirfd.Close(fd)
	var magic [4]byte
	_, _ = unix.Read(fd, magic[:]) // A short file is no program.
	return string(magic[:]) != "\x7fELF"
}
