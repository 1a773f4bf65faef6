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

// A Helper serves a job's overlays, from a thread that has the job's root.
type Helper struct {
	// Device is that of the workspace's overlay. The helper has more rights than the job, and
	// touches nothing but that and the root's.
	Device uint64
	// Over reports that the job is being ended.
	Over func() bool
}

// Prepare makes way for a rename. If it cannot, the rename fails as it would have.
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
	if err := unix.Fstat(fd, &stat); err != nil || (stat.Dev != h.Device && !onRoot(stat.Dev)) {
		dirfd.Close(fd)
		return place{}, false
	}
	return place{fd, name}, true
}

func onRoot(device uint64) bool {
	root, err := dirfd.Stat(unix.AT_FDCWD, "/")
	return err == nil && root.Dev == device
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

// rebuild replaces a directory with an equal one that lies wholly in the upper layer. The slow
// part comes first and changes nothing that the job can see, so a full disk or a timeout then
// leaves the tree as it was.
func (h *Helper) rebuild(p place) error {
	spare := place{p.dir, ".berth-" + rand.Text()}
	// On some filesystems every directory has one link, so p may have no lower part after all.
	err := rename(p, spare)
	if errors.Is(err, unix.EXDEV) {
		if err = h.copyUp(p, 0); err == nil {
			err = move(p, spare)
		}
	}
	if err != nil {
		return err
	}
	return rename(spare, p)
}

func rename(from, to place) error { return confine.RenameUnheld(from.dir, from.name, to.dir, to.name) }

// copyUp has the kernel copy a tree to the upper layer, by setting each access time to itself.
func (h *Helper) copyUp(p place, depth int) error {
	stat, err := dirfd.Stat(p.dir, p.name)
	switch {
	case err != nil:
		return err
	case h.Over():
		return unix.ECANCELED
	case depth > dirfd.MaxDepth:
		return unix.ENAMETOOLONG
	case !dirfd.IsDir(&stat):
		return unix.UtimesNanoAt(p.dir, p.name, []unix.Timespec{stat.Atim, {Nsec: unix.UTIME_OMIT}}, unix.AT_SYMLINK_NOFOLLOW)
	}
	return eachChild(p, func(child place) error { return h.copyUp(child, depth+1) })
}

// move renames from, or makes its directories anew and renames what is in them.
func move(from, to place) error {
	if err := rename(from, to); !errors.Is(err, unix.EXDEV) {
		return err
	}
	stat, err := dirfd.Stat(from.dir, from.name)
	if err != nil {
		return err
	}
	if err := unix.Mkdirat(to.dir, to.name, 0o700); err != nil {
		return err
	}
	target, err := dirfd.Open(to.dir, to.name)
	if err != nil {
		return err
	}
	defer dirfd.Close(target)
	// What the job's other processes add meanwhile is moved in a further round.
	for err = unix.ENOTEMPTY; errors.Is(err, unix.ENOTEMPTY); {
		if err = eachChild(from, func(child place) error { return moveOver(child, place{target, child.name}) }); err == nil {
			err = unix.Unlinkat(from.dir, from.name, unix.AT_REMOVEDIR)
		}
	}
	return errors.Join(err,
		unix.Fchown(target, int(stat.Uid), int(stat.Gid)),
		unix.Fchmod(target, stat.Mode&^unix.S_IFMT),
		unix.UtimesNanoAt(target, ".", []unix.Timespec{stat.Atim, stat.Mtim}, 0),
	)
}

// moveOver is move, where a file that was written again replaces the one of an earlier round.
func moveOver(from, to place) error {
	err := move(from, to)
	if errors.Is(err, unix.EEXIST) && unix.Unlinkat(to.dir, to.name, 0) == nil {
		return move(from, to)
	}
	return err
}

// eachChild visits what is in a directory. A child that has gone meanwhile is no error.
func eachChild(p place, visit func(place) error) error {
	dir, names, err := dirfd.List(p.dir, p.name)
	if err != nil {
		return err
	}
	defer dirfd.Close(dir)
	for _, name := range names {
		if err := visit(place{dir, name}); err != nil && !errors.Is(err, unix.ENOENT) {
			return err
		}
	}
	return nil
}
