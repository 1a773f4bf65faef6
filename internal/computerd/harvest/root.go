//go:build linux

package harvest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/dirfd"
	"github.com/berth/berth/internal/guestproto"
)

// An Overlay is one of those that make up a machine's root.
type Overlay struct {
	// Path is where it is in the root, without the first slash.
	Path string
	// Merged is its mount point. Bases are its layers below the saved one.
	Merged, Upper string
	Bases         []string
}

// A Root is a machine's root, which jobs may be writing to. Its changes lead to a new saved
// layer, in which what was removed from the bases is a guestproto.Whiteout.
type Root struct {
	Overlays []Overlay
	Prefix   string
	// Skip holds the paths that are left as they were saved.
	Skip     []string
	MaxBytes int64
}

// A Survey sums up the upper layers.
type Survey struct {
	// Digest changes whenever a file does.
	Digest [sha256.Size]byte
	Bytes  int64
}

// Survey looks at the upper layers, and reads no file.
func (r Root) Survey() (survey Survey) {
	digest := sha256.New()
	for _, overlay := range r.Overlays {
		r.survey(unix.AT_FDCWD, overlay.Upper, overlay.Path, digest, &survey)
	}
	digest.Sum(survey.Digest[:0])
	return survey
}

func (r Root) survey(parent int, name, at string, digest hash.Hash, survey *Survey) {
	stat, err := dirfd.Stat(parent, name)
	if err != nil || r.skips(at) {
		return
	}
	fmt.Fprintln(digest, at, stat.Ino, stat.Mode, stat.Uid, stat.Gid)
	if !dirfd.IsDir(&stat) { // A directory's times also move for a file that came and went.
		fmt.Fprintln(digest, stat.Size, stat.Mtim, stat.Ctim)
		survey.Bytes += min(stat.Size, r.MaxBytes)
	} else if dir, names, err := dirfd.List(parent, name); err == nil {
		defer dirfd.Close(dir)
		for _, name := range names {
			r.survey(dir, name, path.Join(at, name), digest, survey)
		}
	}
}

func (r Root) skips(at string) bool {
	return len(at) > guestproto.MaxPath || slices.Contains(r.Skip, at)
}

// Harvest is as a Layer's. It reads through the overlays, so it needs a thread that may wait for FUSE.
func (r Root) Harvest(send func([]guestproto.Change) error) ([]string, error) {
	h := rootHarvester{r, &harvester{Layer: Layer{Prefix: r.Prefix, MaxBytes: r.MaxBytes}, batch: NewBatch(send)}}
	for _, overlay := range r.Overlays {
		if err := h.overlay(overlay); err != nil {
			return nil, err
		}
	}
	return h.allWarnings(), h.batch.Flush()
}

type rootHarvester struct {
	root Root
	*harvester
}

// A level is one directory in each of an overlay's parts.
type level struct {
	merged int
	// upper is absent where all of merged must be sent, not only what the upper layer has.
	upper int
	bases []int
}

const absent = -1

func (l level) close() {
	for _, fd := range append(l.bases, l.merged, l.upper) {
		if fd != absent {
			dirfd.Close(fd)
		}
	}
}

func (h rootHarvester) overlay(overlay Overlay) (err error) {
	top := level{merged: absent, upper: absent}
	defer func() { top.close() }()
	if top.merged, err = dirfd.Open(unix.AT_FDCWD, overlay.Merged); err != nil {
		return err
	}
	if top.upper, err = dirfd.Open(unix.AT_FDCWD, overlay.Upper); err != nil {
		return err
	}
	for _, dir := range overlay.Bases {
		base, err := dirfd.Open(unix.AT_FDCWD, dir)
		if err != nil {
			return err
		}
		top.bases = append(top.bases, base)
	}
	for end := range len(overlay.Path) + 1 {
		if end == len(overlay.Path) || overlay.Path[end] == '/' {
			if err := h.batch.Add(guestproto.Change{Op: guestproto.OpKeepDir, Path: overlay.Path[:end], Perm: 0o755}); err != nil {
				return err
			}
		}
	}
	return h.children(top, overlay.Path)
}

// openBelow opens a subdirectory. It gives absent for a name that is not one, or is a mount point.
func openBelow(parent int, name string) (int, error) {
	if parent == absent {
		return absent, nil
	}
	how := &unix.OpenHow{Flags: unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_XDEV | unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(parent, name, how)
	if err == nil {
		return fd, nil
	}
	return absent, unlessChanged(err)
}

// unlessChanged passes over the errors of a name that is not what it was a moment ago.
func unlessChanged(err error) error {
	for _, errno := range []unix.Errno{unix.ENOENT, unix.ENOTDIR, unix.ELOOP, unix.EXDEV, unix.EINVAL, unix.ENXIO} {
		if errors.Is(err, errno) {
			return nil
		}
	}
	return err
}

func (h rootHarvester) children(dir level, at string) error {
	shown, err := dirfd.Names(dir.merged)
	written := shown
	if err == nil && dir.upper != absent {
		written, err = dirfd.Names(dir.upper)
	}
	if err != nil {
		return unlessChanged(err)
	}
	for _, name := range written {
		if err := h.child(dir, name, path.Join(at, name)); err != nil {
			return err
		}
	}
	// Comparing the listings finds all that is hidden, whichever layer hides it, and however.
	for _, base := range dir.bases {
		names, err := dirfd.Names(base)
		if err != nil {
			return err
		}
		for _, name := range names {
			if _, found := slices.BinarySearch(shown, name); !found && !h.root.skips(path.Join(at, name)) {
				if err := h.add(guestproto.Change{Op: guestproto.OpSymlink, Path: path.Join(at, name), Target: guestproto.Whiteout}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (h rootHarvester) add(change guestproto.Change) error {
	if h.paths++; h.paths > guestproto.MaxChanges/2 {
		return ErrTooMany
	}
	return h.batch.Add(change)
}

func (h rootHarvester) remove(at string) error {
	return h.add(guestproto.Change{Op: guestproto.OpRemove, Path: at})
}

func (h rootHarvester) child(dir level, name, at string) error {
	if h.root.skips(at) {
		return nil
	}
	stat, err := dirfd.Stat(dir.merged, name)
	if err := unlessChanged(err); err != nil {
		return fmt.Errorf("/%s: %w", at, err)
	}
	change := guestproto.Change{
		Path: at, Perm: stat.Mode &^ unix.S_IFMT, ModTime: h.nanoseconds(at, stat.Mtim),
		Owner: guestproto.Owner{User: storedID(stat.Uid), Group: storedID(stat.Gid)},
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return h.subdirectory(dir, name, change)
	case unix.S_IFREG:
		change.Op, change.Size = guestproto.OpFile, stat.Size
		return h.liveFile(dir.merged, name, change)
	case unix.S_IFLNK:
		return unlessChanged(h.symlink(dir.merged, name, change))
	}
	return h.remove(at) // It is gone, or is a socket or a pipe, which means nothing without its process.
}

// storedID gives root what belongs to an id that does not fit.
func storedID(id uint32) uint16 {
	if id >= 1<<16-1 {
		return 0
	}
	return uint16(id)
}

func (h rootHarvester) subdirectory(parent level, name string, change guestproto.Change) (err error) {
	dir := level{merged: absent, upper: absent}
	defer func() { dir.close() }()
	if dir.merged, err = openBelow(parent.merged, name); dir.merged == absent {
		return err
	}
	if dir.upper, err = openBelow(parent.upper, name); err != nil {
		return err
	}
	for _, base := range parent.bases {
		if below, err := openBelow(base, name); err != nil {
			return err
		} else if below != absent {
			dir.bases = append(dir.bases, below)
		}
	}
	change.Op = guestproto.OpNewDir
	if dir.upper != absent {
		opaque, opaqueErr := h.attribute(dir.upper, "opaque")
		redirect, redirectErr := h.attribute(dir.upper, "redirect")
		if err := errors.Join(opaqueErr, redirectErr); err != nil {
			return err
		}
		if opaque != "y" && redirect == "" {
			change.Op = guestproto.OpKeepDir
		} else {
			dirfd.Close(dir.upper)
			dir.upper = absent
		}
	}
	if err := h.add(change); err != nil {
		return err
	}
	return h.children(dir, change.Path)
}

func (h rootHarvester) liveFile(dir int, name string, change guestproto.Change) error {
	if change.Size >= h.MaxBytes-h.bytes {
		return ErrTooLarge
	}
	h.bytes += change.Size
	fd, err := dirfd.OpenFile(dir, name)
	if err != nil {
		return unlessChanged(err)
	}
	defer dirfd.Close(fd)
	if err := h.add(change); err != nil {
		return err
	}
	// The size has been sent, so a file that shrinks is filled up, and then taken back.
	content := &io.LimitedReader{R: contentOf(fd, change.Size), N: change.Size}
	if err := h.content(io.LimitReader(io.MultiReader(content, zeros{}), change.Size), nil); err != nil || content.N == 0 {
		return err
	}
	h.warn("/"+change.Path, "was left out: it shrank while it was saved")
	return h.remove(change.Path)
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}
