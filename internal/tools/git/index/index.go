// Package index holds git's index: its entries, the trees that they are known to make, and its file
// format. go-git's encoder drops the cached trees, on which the speed of status rests.
package index

import (
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/berth/berth/internal/tools/git/object"
)

// MaxPath bounds the length of a path, and with it the depth of every walk.
const MaxPath = 4000

// An Entry is one tracked path.
type Entry struct {
	Path string
	ID   object.ID
	Mode object.Mode
	// IntentToAdd marks a placeholder made by add -N.
	IntentToAdd bool
	Stat        Stat
}

// Stat is what a file looked like when it last had its entry's content.
type Stat struct {
	Seconds, Nanoseconds, Size uint32
	// The other fields mean nothing here, but may where the index came from.
	changed, device [2]uint32
	owner           [2]uint32
}

// NewStat returns the Stat of a file that was modified so many nanoseconds after 1970.
func NewStat(modified, size int64) Stat {
	return Stat{Seconds: uint32(modified / 1e9), Nanoseconds: uint32(modified % 1e9), Size: uint32(size)}
}

// An Index is immutable, so that jobs can share a parsed one.
type Index struct {
	// Entries are ordered by path.
	Entries []Entry
	// Trees holds the tree of each directory for which it is known. A key is "" or ends in a slash.
	Trees map[string]object.ID
	// ResolveUndo is the record of resolved conflicts, which is only carried along.
	ResolveUndo []byte
}

func search(entries []Entry, path string) int {
	return sort.Search(len(entries), func(i int) bool { return entries[i].Path >= path })
}

// Find returns the entry of path, or nil.
func (x *Index) Find(path string) *Entry {
	if i := search(x.Entries, path); i < len(x.Entries) && x.Entries[i].Path == path {
		return &x.Entries[i]
	}
	return nil
}

// Under returns the entries below dir, which is "" or ends in a slash.
func (x *Index) Under(dir string) []Entry { return Leading(x.Entries[search(x.Entries, dir):], dir) }

// Leading returns the entries at the start of entries that lie below dir.
func Leading(entries []Entry, dir string) []Entry {
	// Most directories are small, so the search first finds a near bound.
	bound := 1
	for bound < len(entries) && strings.HasPrefix(entries[bound].Path, dir) {
		bound *= 4
	}
	return entries[:sort.Search(min(bound, len(entries)), func(i int) bool { return !strings.HasPrefix(entries[i].Path, dir) })]
}

// NextChild takes the first child of dir from entries, which all lie below dir. The child is a
// file, or a directory with a final slash; its entries come with it.
func NextChild(entries []Entry, dir string) (path string, own, rest []Entry) {
	path, own = entries[0].Path, entries[:1]
	if slash := strings.IndexByte(path[len(dir):], '/'); slash >= 0 {
		path = path[:len(dir)+slash+1]
		own = Leading(entries, path)
	}
	return path, own, entries[len(own):]
}

// With returns the index after some changes. An entry without a mode removes its path, and any other
// replaces what is in its way: its own path, a file above it, or a directory.
func (x *Index) With(changes []Entry) *Index {
	pending := make(map[string]Entry, len(changes))
	for _, e := range changes {
		pending[e.Path] = e
	}
	for _, e := range changes {
		if e.Mode != 0 && x.Find(e.Path) == nil {
			for _, path := range x.Obstacles(e.Path) {
				pending[path] = Entry{Path: path}
			}
		}
	}
	next := &Index{Entries: make([]Entry, 0, len(x.Entries)+len(changes)), Trees: maps.Clone(x.Trees), ResolveUndo: x.ResolveUndo}
	rest := x.Entries
	for _, path := range slices.Sorted(maps.Keys(pending)) {
		at, e, old := search(rest, path), pending[path], Entry{}
		next.Entries, rest = append(next.Entries, rest[:at]...), rest[at:]
		if len(rest) > 0 && rest[0].Path == path {
			old, rest = rest[0], rest[1:]
		}
		if e.Mode != 0 {
			next.Entries = append(next.Entries, e)
		}
		if e.Mode != old.Mode || e.ID != old.ID || e.IntentToAdd != old.IntentToAdd {
			next.forgetTreesAbove(path)
		}
	}
	next.Entries = append(next.Entries, rest...)
	return next
}

// Obstacles returns the tracked paths that cannot exist together with a file at path.
func (x *Index) Obstacles(path string) []string {
	var paths []string
	for i := range len(path) {
		if path[i] == '/' && x.Find(path[:i]) != nil {
			paths = append(paths, path[:i])
		}
	}
	for _, e := range x.Under(path + "/") {
		paths = append(paths, e.Path)
	}
	return paths
}

func (x *Index) forgetTreesAbove(path string) {
	delete(x.Trees, "")
	for i := range len(path) {
		if path[i] == '/' {
			delete(x.Trees, path[:i+1])
		}
	}
}

// WriteTrees builds the trees that are not known yet, and gives each to store. It returns the root,
// and an index that knows the trees.
func (x *Index) WriteTrees(store func(tree []byte) object.ID) (object.ID, *Index) {
	next := &Index{Entries: x.Entries, Trees: make(map[string]object.ID, len(x.Trees)), ResolveUndo: x.ResolveUndo}
	maps.Copy(next.Trees, x.Trees)
	root, _ := next.writeTree("", x.Entries, store)
	return root, next
}

// writeTree also reports whether the tree holds all of the entries: placeholders are left out.
func (x *Index) writeTree(dir string, entries []Entry, store func([]byte) object.ID) (id object.ID, whole bool) {
	// Git takes the empty tree for known without storing it, which fsck then minds.
	if id, known := x.Trees[dir]; known && len(entries) > 0 {
		return id, true
	}
	var tree []byte
	for whole = true; len(entries) > 0; {
		path, own, rest := NextChild(entries, dir)
		name, isDir := strings.CutSuffix(path[len(dir):], "/")
		child, childWhole := object.TreeEntry{Name: name, Mode: own[0].Mode, ID: own[0].ID}, !own[0].IntentToAdd
		if isDir {
			child.Mode = object.Dir
			child.ID, childWhole = x.writeTree(path, own, store)
		}
		if childWhole || isDir && child.ID != object.EmptyTree {
			tree = object.AppendTreeEntry(tree, child)
		}
		entries, whole = rest, whole && childWhole
	}
	if id = store(tree); whole {
		x.Trees[dir] = id
	}
	return id, whole
}
