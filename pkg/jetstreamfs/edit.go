package jetstreamfs

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/berth/berth/internal/packfile"
	"github.com/berth/berth/pkg/chunks"
)

// An Edit is a private copy of a tree, which Workspace.Commit lands whole or not at all.
// It takes a Tree's literal paths, and never changes a directory's time by itself.
//
// Its methods need the caller's lock, but for Base, NewFile, and reading the Trees that it gave out.
type Edit struct {
	base, tree Tree
	stamp      uint64
	unsaved    int
	inlined    atomic.Int64
	// A merge leaves here the bases to record, and the epoch at which it read the other workspace.
	bases       map[string]*Entry
	oldestEpoch uint32
}

var errTooManyEntries = fmt.Errorf("%w: a workspace holds at most %d entries", ErrQuota, maxEntries)

// After this many changes an Edit moves its nodes to packs, which bounds its memory.
const maxUnsaved = 50_000

func newEdit(base Tree) *Edit {
	var stamp [8]byte
	rand.Read(stamp[:])
	return &Edit{base: base, tree: base, stamp: binary.BigEndian.Uint64(stamp[:]) &^ placedWhole, oldestEpoch: math.MaxUint32}
}

// NewScratch returns an Edit of an empty tree that belongs to no workspace and is never committed.
// What outgrows memory goes to the store.
func NewScratch(store chunks.Store) *Edit {
	writer := packfile.Folder{Store: store, Path: "scratch"}.NewWriter(0)
	return newEdit(Tree{&source{newCaches(defaultCacheBytes), writer}, emptyRoot(0)})
}

const defaultCacheBytes = 256 << 20

func emptyRoot(modTime int64) *Entry { return &Entry{Kind: Dir, Perm: 0o755, ModTime: modTime} }

// Edit starts a change of the tree.
func (t Tree) Edit() *Edit { return newEdit(t) }

// Empty returns a tree of one empty directory, which can exchange entries and content with this one.
func (t Tree) Empty(perm uint32, modTime int64) Tree {
	return Tree{t.src, &Entry{Kind: Dir, Perm: perm, ModTime: modTime}}
}

// Base returns the tree that the Edit began from.
func (e *Edit) Base() Tree { return e.base }

// Tree returns the Edit's present state. Later changes do not show in it.
func (e *Edit) Tree() Tree { return e.tree }

// Rewind undoes the changes made since Tree returned the given state.
func (e *Edit) Rewind(to Tree) { e.tree = to }

// Replaced reports whether the Edit removed a directory of its base, moved it, or put something else in its place.
func (e *Edit) Replaced(ctx context.Context, dir string) (bool, error) {
	before, err := e.base.get(ctx, dir)
	if err != nil || !before.isDir() {
		return false, err
	}
	after, err := e.tree.get(ctx, dir)
	return !after.isDir() || after.stamp != before.stamp, err
}

// Put sets the entry at a path, in place of whatever is there, a whole directory included.
// The entry's name is ignored. Errors: ENOENT, ENOTDIR, EINVAL, ENAMETOOLONG, ErrQuota.
func (e *Edit) Put(ctx context.Context, path string, entry Entry) error {
	if err := checkPath(path); err != nil {
		return err
	}
	put := &Entry{Kind: entry.Kind, Perm: entry.Perm & 0o7777, Owner: entry.Owner, ModTime: entry.ModTime, stamp: e.stamp}
	put.Name = strings.Clone(path[strings.LastIndexByte(path, '/')+1:])
	switch entry.Kind {
	case File:
		put.Content = entry.Content
	case Dir:
		if put.children = entry.children; put.children != nil {
			put.stamp |= placedWhole
		}
	case Symlink:
		if entry.Target == "" || strings.ContainsRune(entry.Target, 0) {
			return syscall.EINVAL
		}
		put.Target, put.Perm = entry.Target, 0o777
	default:
		return syscall.EINVAL
	}
	if len(put.Target) > MaxPathBytes || (put.children != nil && len(path)+put.children.longest > MaxPathBytes) {
		return syscall.ENAMETOOLONG
	}
	return e.change(ctx, path, func(*Entry) (*Entry, error) { return put, nil })
}

// Remove removes a path and all below it. Errors: ENOENT, ENOTDIR, EINVAL.
func (e *Edit) Remove(ctx context.Context, path string) error {
	if err := checkPath(path); err != nil {
		return err
	}
	return e.change(ctx, path, func(old *Entry) (*Entry, error) {
		if old == nil {
			return nil, syscall.ENOENT
		}
		return nil, nil
	})
}

// SetAttr sets the mode and time of an existing path, which may be the root. Unlike Put, it leaves
// a directory the same directory, so that others' changes inside it merge. Errors: ENOENT, ENOTDIR.
func (e *Edit) SetAttr(ctx context.Context, path string, perm uint32, modTime int64) error {
	return e.change(ctx, path, func(old *Entry) (*Entry, error) {
		if old == nil {
			return nil, syscall.ENOENT
		}
		entry := *old
		entry.ModTime = modTime
		if entry.Kind != Symlink {
			entry.Perm = perm & 0o7777
		}
		if entry.Kind != Dir {
			entry.stamp = e.stamp
		}
		return &entry, nil
	})
}

func (e *Edit) change(ctx context.Context, path string, change func(*Entry) (*Entry, error)) error {
	tree, err := e.tree.update(ctx, path, change)
	if err != nil {
		return err
	}
	if tree.root.Usage().Entries > maxEntries {
		return errTooManyEntries
	}
	e.tree = tree
	if e.unsaved++; e.unsaved >= maxUnsaved {
		return e.save(ctx)
	}
	return nil
}

// save moves the Edit's nodes from memory to its writer.
func (e *Edit) save(ctx context.Context) error {
	root, err := e.tree.src.newSaver().entry(ctx, *e.tree.root)
	if err == nil {
		e.tree.root, e.unsaved = &root, 0
	}
	return err
}

func checkPath(path string) error {
	if len(path) > MaxPathBytes {
		return syscall.ENAMETOOLONG
	}
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || name == "." || name == ".." || strings.IndexByte(name, 0) >= 0 {
			return syscall.EINVAL
		} else if len(name) > MaxNameBytes {
			return syscall.ENAMETOOLONG
		}
	}
	return nil
}
