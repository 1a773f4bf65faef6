//go:build linux

// Package harvest turns the upper layer of an overlay into the changes that lead from the
// lower layer to what the overlay showed.
package harvest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/chunker"
	"github.com/berth/berth/internal/computerd/dirfd"
	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/pkg/chunks"
)

// The prefixes of an overlay's attributes, when it was mounted with privilege and without.
const (
	TrustedPrefix = "trusted.overlay."
	UserPrefix    = "user.overlay."
)

// The errors of a layer that is too large.
var (
	ErrTooLarge = errors.New("the changed files are too large")
	ErrTooMany  = errors.New("too many paths were changed")
)

// worthAsking is the size from which it is cheaper to ask for old hashes than to send the bytes.
const worthAsking = 16 << 10

// A Base is the lower layer.
type Base interface {
	// Lookup returns the entry at a path, or nil.
	Lookup(path string) (*guestproto.Entry, error)
	// Hashes returns the set of a file's chunks.
	Hashes(path string) (map[guestproto.Hash]bool, error)
}

// A Layer is an upper layer that nothing writes to any more.
type Layer struct {
	Dir    string
	Prefix string
	Base   Base
	// MaxBytes is what the sizes of its files must stay below, holes included.
	MaxBytes int64
}

// Harvest passes the layer's changes to send, in batches that are valid during the call.
// It returns warnings about what a workspace cannot hold.
func (l Layer) Harvest(send func([]guestproto.Change) error) ([]string, error) {
	h := &harvester{Layer: l, batch: NewBatch(send)}
	err := h.entry(unix.AT_FDCWD, l.Dir, position{inBase: true})
	if err == nil {
		err = h.batch.Flush()
	}
	return h.allWarnings(), err
}

func (h *harvester) allWarnings() []string {
	if h.unlisted > 0 {
		return append(h.warnings, fmt.Sprintf("%d more paths have warnings", h.unlisted))
	}
	return h.warnings
}

type harvester struct {
	Layer
	batch    *Batch
	paths    int
	bytes    int64
	warnings []string
	unlisted int
}

// A position is a path, with the path of the base that corresponds to it. They differ below a
// directory that was renamed.
type position struct {
	path, from string
	// inBase is false where the base is known to have nothing at from.
	inBase bool
}

func (p position) child(name string) position {
	return position{path.Join(p.path, name), path.Join(p.from, name), p.inBase}
}

func (h *harvester) old(at position) (*guestproto.Entry, error) {
	if !at.inBase {
		return nil, nil
	}
	return h.Base.Lookup(at.from)
}

func (h *harvester) entry(dir int, name string, at position) error {
	if h.paths++; h.paths > guestproto.MaxChanges {
		return ErrTooMany
	}
	if len(at.path) > guestproto.MaxPath {
		h.warn(at.path, "was left out: its path is too long")
		return nil
	}
	stat, err := dirfd.Stat(dir, name)
	if err != nil {
		return fmt.Errorf("%q: %w", at.path, err)
	}
	change := guestproto.Change{Path: at.path, Perm: stat.Mode &^ unix.S_IFMT, ModTime: h.nanoseconds(at.path, stat.Mtim)}
	switch kind := stat.Mode & unix.S_IFMT; kind {
	case unix.S_IFDIR:
		return h.directory(dir, name, at, change)
	case unix.S_IFREG:
		change.Size = stat.Size
		return h.file(dir, name, at, change)
	case unix.S_IFLNK:
		return h.symlink(dir, name, change)
	default:
		if isWhiteout := kind == unix.S_IFCHR && stat.Rdev == 0; !isWhiteout {
			h.warn(at.path, "was left out: a workspace cannot hold a "+cmp.Or(specialKinds[kind], "device"))
		}
		return h.batch.Add(guestproto.Change{Op: guestproto.OpRemove, Path: at.path})
	}
}

func (h *harvester) symlink(dir int, name string, change guestproto.Change) error {
	var target [unix.PathMax]byte
	n, err := unix.Readlinkat(dir, name, target[:])
	if err != nil {
		return fmt.Errorf("%q: %w", change.Path, err)
	}
	change.Op, change.Target = guestproto.OpSymlink, string(target[:n])
	return h.batch.Add(change)
}

var specialKinds = map[uint32]string{unix.S_IFSOCK: "socket", unix.S_IFIFO: "named pipe"}

func (h *harvester) directory(parent int, name string, at position, change guestproto.Change) error {
	dir, names, err := dirfd.List(parent, name)
	if err != nil {
		return fmt.Errorf("%q: %w", at.path, err)
	}
	defer dirfd.Close(dir)
	opaque, err := h.attribute(dir, "opaque")
	if err != nil {
		return err
	}
	redirect, err := h.attribute(dir, "redirect")
	if err != nil {
		return err
	}
	switch {
	case opaque == "y":
		change.Op = guestproto.OpNewDir
	case redirect != "":
		// A redirect is a path from the root, or an earlier name in the same directory.
		if !path.IsAbs(redirect) {
			redirect = path.Join(path.Dir(at.from), redirect)
		}
		at.from, at.inBase = strings.TrimPrefix(redirect, "/"), true
		change.Op, change.From = guestproto.OpMoveDir, at.from
	default:
		change.Op = guestproto.OpKeepDir
	}
	if err := h.batch.Add(change); err != nil || len(names) == 0 {
		return err
	}
	old, err := h.old(at)
	if err != nil {
		return err
	}
	at.inBase = old != nil && old.Kind == guestproto.Dir
	for _, name := range names {
		if err := h.entry(dir, name, at.child(name)); err != nil {
			return err
		}
	}
	return nil
}

func (h *harvester) attribute(dir int, name string) (string, error) {
	var value [unix.PathMax]byte
	n, err := unix.Fgetxattr(dir, h.Prefix+name, value[:])
	switch {
	case errors.Is(err, unix.ENODATA):
		return "", nil
	case err != nil:
		return "", fmt.Errorf("read the overlay's %s attribute: %w", name, err)
	}
	return string(value[:n]), nil
}

// file reports a file even if it was only copied up. Its times cannot tell, since a write
// through mmap may change neither, and the worker drops what turns out to be the same.
func (h *harvester) file(dir int, name string, at position, change guestproto.Change) error {
	if change.Size >= h.MaxBytes-h.bytes {
		return ErrTooLarge
	}
	h.bytes += change.Size
	change.Op = guestproto.OpFile
	var known map[guestproto.Hash]bool
	old, err := h.old(at)
	if err == nil && old != nil && old.Kind == guestproto.File {
		change.From = at.from
		if min(old.Size, change.Size) >= worthAsking {
			known, err = h.Base.Hashes(at.from)
		}
	}
	if err == nil {
		err = h.batch.Add(change)
	}
	if err != nil || change.Size == 0 {
		return err
	}
	fd, err := dirfd.OpenFile(dir, name)
	if err != nil {
		return fmt.Errorf("%q: %w", at.path, err)
	}
	defer dirfd.Close(fd)
	content := &io.LimitedReader{R: contentOf(fd, change.Size), N: change.Size}
	if err = h.content(content, known); err == nil && content.N > 0 {
		err = fmt.Errorf("%q shrank while it was read", at.path)
	}
	return err
}

// content adds the chunks of the last change's file.
func (h *harvester) content(r io.Reader, known map[guestproto.Hash]bool) error {
	return chunker.Split(r, func(data []byte) error {
		chunk := guestproto.Chunk{Data: data}
		if chunker.IsHole(data) {
			chunk = guestproto.Chunk{Hash: chunker.HoleHash()}
		} else if len(known) > 0 { // Otherwise the worker's hashing is enough.
			if chunk.Hash = chunks.Sum(data); known[chunk.Hash] {
				chunk.Data = nil
			}
		}
		return h.batch.AddChunk(chunk)
	})
}

// nanoseconds returns the time nearest to t that a workspace can hold.
func (h *harvester) nanoseconds(path string, t unix.Timespec) int64 {
	exact := time.Unix(t.Unix())
	if time.Unix(0, exact.UnixNano()).Equal(exact) {
		return exact.UnixNano()
	}
	h.warn(path, "got another time: a workspace holds the years 1678 to 2261")
	if t.Sec < 0 {
		return math.MinInt64
	}
	return math.MaxInt64
}

func (h *harvester) warn(path, what string) {
	if len(h.warnings) == guestproto.MaxWarnings-1 {
		h.unlisted++
		return
	}
	h.warnings = append(h.warnings, fmt.Sprintf("%.200q %s", path, what))
}
