package mount

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/pathrule"
)

const (
	// MaxNames is how many names one Tree can hold. It cannot forget any, since a file must stay the same one.
	MaxNames = 500_000
	// pageSize is the most that S3 lists at once.
	pageSize = 1000
)

// A Tree is the directory Root as one job sees it. It loads as it is read, and is safe for concurrent use.
type Tree struct {
	service *Service
	mounts  Set
	hidden  pathrule.Set
	root    *Entry
	names   atomic.Int64
}

// Tree returns the mounts without their hidden paths, or nil if there are none. It asks S3 nothing yet.
func (s *Service) Tree(mounts Set, hidden pathrule.Set) *Tree {
	if len(mounts) == 0 {
		return nil
	}
	t := &Tree{service: s, mounts: mounts, hidden: hidden}
	t.root = t.newDirectory(nil, Root[1:])
	top, entries := t.root.dir, map[string]*Entry{}
	for name, source := range mounts {
		entries[name] = t.newDirectory(top, name)
		entries[name].dir.source = source
	}
	top.finish(entries)
	return t
}

// Root returns the directory that holds the mounts.
func (t *Tree) Root() *Entry { return t.root }

// Set returns the mounts. A nil Tree has none.
func (t *Tree) Set() Set {
	if t == nil {
		return nil
	}
	return t.mounts
}

// Names says how many names the tree holds.
func (t *Tree) Names() int64 { return t.names.Load() }

func (t *Tree) count() error {
	if t.names.Add(1) > MaxNames {
		return &abandon.LimitError{Name: "mount listing", Value: fmt.Sprintf("%d names", MaxNames)}
	}
	return nil
}

// Lookup returns the entry at a literal path below Root, or nil. The root's own path is empty.
func (t *Tree) Lookup(ctx context.Context, path string) (entry *Entry, err error) {
	entry = t.root
	for name := range strings.SplitSeq(path, "/") {
		if entry != nil && path != "" {
			entry, err = entry.Child(ctx, name)
		}
	}
	return entry, err
}

// Child returns a directory's entry of that name, or nil. It reads at most one page of the directory.
func (e *Entry) Child(ctx context.Context, name string) (*Entry, error) {
	d := e.dir
	if d == nil || !isFileName(name) || d.hides(name) {
		return nil, nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.complete && !d.large {
		if err := d.load(ctx, true); err != nil {
			return nil, err
		}
	}
	if child, known := d.known[name]; known || d.complete {
		return child, nil
	}
	child, err := d.find(ctx, name)
	if err == nil {
		err = d.tree.count()
	}
	if err != nil {
		return nil, err
	}
	d.known[name] = child
	return child, nil
}

// Entries returns a directory's entries in byte order, from the first whose name sorts after the given one.
// The caller must not change the list.
func (e *Entry) Entries(ctx context.Context, after string) ([]*Entry, error) {
	d := e.dir
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.complete { // It is read whole, since S3's order is not that of the names: "a.txt" comes before "a/".
		if err := d.load(ctx, false); err != nil {
			return nil, err
		}
	}
	at, found := slices.BinarySearchFunc(d.sorted, after, func(entry *Entry, name string) int { return strings.Compare(entry.Name, name) })
	if found {
		at++
	}
	return d.sorted[at:], nil
}

func (d *directory) hides(name string) bool {
	return len(d.tree.hidden) > 0 && d.tree.hidden.Covers(d.self.path()+"/"+name)
}

func (t *Tree) newDirectory(parent *directory, name string) *Entry {
	entry := &Entry{Name: name, ModTime: dirTime, parent: parent}
	entry.dir = &directory{tree: t, self: entry}
	return entry
}

func (d *directory) file(name string, object Object) *Entry {
	return &Entry{Name: name, Size: object.Size, ModTime: object.ModTime, etag: object.ETag, parent: d}
}

// load lists the directory. With ifSmall, it gives up after the first page.
func (d *directory) load(ctx context.Context, ifSmall bool) error {
	url, entries, listed := d.url(), map[string]*Entry{}, 0
	defer func() {
		if !d.complete {
			d.tree.names.Add(-int64(listed))
		}
	}()
	for object, err := range d.tree.service.list(ctx, url, pageSize) {
		if err == nil {
			listed, err = listed+1, d.tree.count()
		}
		if err != nil {
			return err
		} else if ifSmall && listed == pageSize {
			d.large, d.known = true, map[string]*Entry{}
			return nil
		}
		name, isDir := strings.CutSuffix(strings.Clone(strings.TrimPrefix(object.Key, url)), "/")
		switch {
		case !isFileName(name):
		case isDir: // It takes the place of a file of that name, so that less is out of reach.
			entries[name] = d.tree.newDirectory(d, name)
		case entries[name] == nil:
			entries[name] = d.file(name, object)
		}
	}
	d.finish(entries)
	return nil
}

func (d *directory) finish(entries map[string]*Entry) {
	maps.Copy(entries, d.known)
	maps.DeleteFunc(entries, func(name string, entry *Entry) bool { return entry == nil || d.hides(name) })
	d.known, d.complete = entries, true
	d.sorted = slices.SortedFunc(maps.Values(entries), func(a, b *Entry) int { return strings.Compare(a.Name, b.Name) })
}

// find asks about one name of a large directory.
func (d *directory) find(ctx context.Context, name string) (*Entry, error) {
	url := d.url() + name
	if _, key := split(url); len(key) > maxKeyBytes {
		return nil, nil
	} else if len(key) < maxKeyBytes {
		if below, err := d.tree.service.first(ctx, url+"/"); err != nil {
			return nil, err
		} else if below.Key != "" {
			return d.tree.newDirectory(d, name), nil
		}
	}
	object, err := d.tree.service.first(ctx, url)
	if err != nil || object.Key != url {
		return nil, err
	}
	return d.file(name, object), nil
}
