//go:build linux

// Package dirmove lets a job rename the directories of its base revision.
//
// An overlay that was mounted without privilege cannot record such a rename, and fails it with
// EXDEV. mv then copies, but git mv and os.rename give up. So seccomp holds each rename, and if
// it would move such a directory, a Helper first rebuilds the directory in the upper layer.
// The kernel then makes the call itself, with the caller's own rights.
package dirmove

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/confine"
	"github.com/berth/berth/internal/computerd/dirfd"
)

// A Helper serves one overlay, from a thread that has the job's root.
type Helper struct {
	// Device is the overlay's. The helper has more rights than the job, and touches nothing else.
	Device uint64
	// Over reports that the job is being ended.
	Over func() bool
}

// Prepare makes way for a rename. If it fails, the tree is as it was and the rename fails.
func (h *Helper) Prepare(call confine.Rename) {
	from, ok := h.locate(call.Thread, call.From)
	if !ok {
		return
	}
	defer dirfd.Close(from.dir)
	exchange := call.Flags&unix.RENAME_EXCHANGE != 0
	if !exchange && !from.mayBeLower() {
		return
	}
	to, ok := h.locate(call.Thread, call.To)
	if !ok {
		return
	}
	defer dirfd.Close(to.dir)
	if _, err := dirfd.Stat(to.dir, to.name); err == nil && call.Flags&unix.RENAME_NOREPLACE != 0 {
		return
	}
	if from.mayBeLower() {
		_ = h.rebuild(from)
	}
	if exchange && to.mayBeLower() {
		_ = h.rebuild(to)
	}
}

// A place is a name in an open directory.
type place struct {
	dir  int
	name string
}

// mayBeLower reports whether p is a directory that may have a lower part. Those have one link.
func (p place) mayBeLower() bool {
	stat, err := dirfd.Stat(p.dir, p.name)
	return err == nil && dirfd.IsDir(&stat) && stat.Nlink == 1
}

// locate resolves a thread's path argument, if it is on the overlay.
func (h *Helper) locate(thread int, arg confine.PathArg) (place, bool) {
	dir, name := path.Split(strings.TrimRight(readString(thread, arg.Address), "/"))
	switch {
	case name == "" || name == "." || name == "..":
		return place{}, false
	case path.IsAbs(dir):
	case arg.Dir == unix.AT_FDCWD:
		dir = fmt.Sprintf("/proc/%d/cwd/%s", thread, dir)
	default:
		dir = fmt.Sprintf("/proc/%d/fd/%d/%s", thread, arg.Dir, dir)
	}
	fd, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return place{}, false
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || stat.Dev != h.Device {
		dirfd.Close(fd)
		return place{}, false
	}
	return place{fd, name}, true
}

// readString returns the C string at an address of a thread, or "".
func readString(thread int, address uintptr) string {
	var buf [unix.PathMax]byte
	local := []unix.Iovec{{Base: &buf[0]}}
	local[0].SetLen(len(buf))
	// The string may end just before a page that is not mapped, so each page is asked for apart.
	first := len(buf) - int(address%unix.PathMax)
	remote := []unix.RemoteIovec{{Base: address, Len: first}, {Base: address + uintptr(first), Len: len(buf) - first}}
	n, err := unix.ProcessVMReadv(thread, local, remote, 0)
	if err != nil {
		return ""
	}
	text, _, ended := bytes.Cut(buf[:n], []byte{0})
	if !ended {
		return ""
	}
	return string(text)
}

// rebuild replaces a directory with an equal one that lies wholly in the upper layer. The old
// one stays whole until the new one is, so a full disk or a timeout loses nothing.
func (h *Helper) rebuild(p place) error {
	spare := ".berth-" + rand.Text()
	switch err := confine.RenameUnheld(p.dir, p.name, spare); {
	case err == nil: // It had no lower part: on some filesystems every directory has one link.
		return confine.RenameUnheld(p.dir, spare, p.name)
	case !errors.Is(err, unix.EXDEV):
		return err
	}
	if err := h.link(p, place{p.dir, spare}, 0); err != nil {
		return errors.Join(err, dirfd.RemoveAll(p.dir, spare))
	}
	if err := dirfd.RemoveAll(p.dir, p.name); err != nil {
		return err
	}
	return confine.RenameUnheld(p.dir, spare, p.name)
}

// link makes to a tree of hard links to the files of from. Linking copies each file up.
func (h *Helper) link(from, to place, depth int) error {
	stat, err := dirfd.Stat(from.dir, from.name)
	switch {
	case err != nil:
		return err
	case h.Over():
		return unix.ECANCELED
	case depth > dirfd.MaxDepth:
		return unix.ENAMETOOLONG
	case !dirfd.IsDir(&stat):
		return unix.Linkat(from.dir, from.name, to.dir, to.name, 0)
	}
	source, names, err := dirfd.List(from.dir, from.name)
	if err != nil {
		return err
	}
	defer dirfd.Close(source)
	if err := unix.Mkdirat(to.dir, to.name, 0o700); err != nil {
		return err
	}
	target, err := dirfd.Open(to.dir, to.name)
	if err != nil {
		return err
	}
	defer dirfd.Close(target)
	for _, name := range names {
		if err := h.link(place{source, name}, place{target, name}, depth+1); err != nil {
			return err
		}
	}
	return errors.Join(
		unix.Fchown(target, int(stat.Uid), int(stat.Gid)),
		unix.Fchmod(target, stat.Mode&^unix.S_IFMT),
		unix.UtimesNanoAt(target, ".", []unix.Timespec{stat.Atim, stat.Mtim}, 0),
	)
}
