package jetstreamfs

import (
	"github.com/berth/berth/internal/packfile"
	"github.com/berth/berth/pkg/chunks"
)

// Limits of a tree. Names and paths are as long as on Linux.
const (
	MaxNameBytes = 255
	MaxPathBytes = 4095
	maxEntries   = 50_000_000
)

// A Kind is the type of an entry.
type Kind uint8

// The kinds. The zero Kind is that of no entry.
const (
	File Kind = iota + 1
	Dir
	Symlink
)

// An Entry is a file, directory or symlink. One that was read from a tree carries its content
// or its children with it, so putting it elsewhere copies it in constant time. That holds
// within a workspace and its forks, which share their packs, and not beyond.
type Entry struct {
	// Name is any bytes but slash and NUL.
	Name string
	Kind Kind
	// Perm holds the low twelve bits of a Unix mode.
	Perm uint32
	// Owner is kept in images and saved machines. A workspace's files are all root's.
	Owner Owner
	// ModTime counts nanoseconds since 1970.
	ModTime int64
	// Target is where a symlink points.
	Target string
	// Content is a file's bytes.
	Content Content

	// stamp names the Edit that last wrote a file, or that put a directory at its path. It is how
	// a commit tells "unchanged" from "written again with the same bytes".
	stamp uint64
	// children is nil for an empty directory.
	children *link
}

// An Owner is a user and a group. The zero Owner is root.
type Owner struct{ User, Group uint16 }

// placedWhole, in a directory's stamp, says that it was moved or copied to its path rather than made there.
const placedWhole = 1

// Content refers to a file's bytes. The zero Content is an empty file.
type Content struct {
	size int64
	// ref names the only chunk, or an index of chunks. It has no location while inline is set.
	ref    packfile.Ref
	inline []byte
}

// Size returns the file's length.
func (c Content) Size() int64 { return c.size }

// Hash identifies the bytes: equal hashes mean equal bytes. It is zero for an empty file.
func (c Content) Hash() chunks.Hash {
	if c.ref.Linked { // Or a file that holds an index's own bytes would pass for the indexed one.
		hash := c.ref.Hash
		for i := range hash {
			hash[i] ^= 0xff
		}
		return hash
	}
	return c.ref.Hash
}

// Usage sums up what lies below a directory.
type Usage struct {
	Entries int64 `json:"entries"`
	// Bytes adds the files' sizes, whatever content they share.
	Bytes int64 `json:"bytes"`
}

// Usage returns what a directory holds, in constant time.
func (e Entry) Usage() Usage {
	if e.children == nil {
		return Usage{}
	}
	return e.children.usage
}

// Equal reports whether two entries have the same kind, mode, owner, bytes and target.
// It does not compare names, times or children.
func (e Entry) Equal(other Entry) bool {
	return e.Kind == other.Kind && e.Perm == other.Perm && e.Owner == other.Owner && e.Target == other.Target &&
		e.Content.ref.Same(other.Content.ref)
}

// identical reports whether b is known to be the very same write as a. It can miss equal directories.
func identical(a, b *Entry) bool {
	if a == nil || b == nil || a == b {
		return a == b
	}
	return a.stamp == b.stamp && a.ModTime == b.ModTime && a.Equal(*b) && a.children.same(b.children)
}

func (e *Entry) isDir() bool { return e != nil && e.Kind == Dir }

// below returns a directory's children, and nil for anything else.
func (e *Entry) below() *link {
	if e == nil {
		return nil
	}
	return e.children
}

func (e *Entry) withChildren(children *link) *Entry {
	changed := *e
	changed.children = children
	return &changed
}

func (e *Entry) value() Entry {
	if e == nil {
		return Entry{}
	}
	return *e
}
