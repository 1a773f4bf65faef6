package jetstreamfs

import (
	"context"
	"iter"
	"strings"
	"syscall"
)

// A Tree is an immutable file tree, loaded as it is read. It is safe for concurrent use.
//
// Its paths are literal: relative, separated by single slashes, without "." or "..", and
// following no symlink. The root's path is empty.
type Tree struct {
	src  *source
	root *Entry
}

// Root returns the top directory.
func (t Tree) Root() Entry { return *t.root }

// Lookup returns the entry at a path. Errors: ENOENT, ENOTDIR.
func (t Tree) Lookup(ctx context.Context, path string) (Entry, error) {
	entry := *t.root
	if path == "" {
		return entry, nil
	}
	for name := range strings.SplitSeq(path, "/") {
		var err error
		if entry, err = t.Child(ctx, entry, name); err != nil {
			return Entry{}, err
		}
	}
	return entry, nil
}

// Child returns a directory's entry of that name. Errors: ENOENT, ENOTDIR.
func (t Tree) Child(ctx context.Context, dir Entry, name string) (Entry, error) {
	if dir.Kind != Dir {
		return Entry{}, syscall.ENOTDIR
	}
	entry, err := t.src.find(ctx, dir.children, name)
	if err == nil && entry == nil {
		err = syscall.ENOENT
	}
	return entry.value(), err
}

// Entries yields a directory's entries in byte order, from the first whose name sorts after the given one.
func (t Tree) Entries(ctx context.Context, dir Entry, after string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		if _, err := t.src.each(ctx, dir.children, after, func(e *Entry) bool { return yield(*e, nil) }); err != nil {
			yield(Entry{}, err)
		}
	}
}

// get is Lookup for callers to whom a missing path is no error.
func (t Tree) get(ctx context.Context, path string) (*Entry, error) {
	entry := t.root
	for name := range strings.SplitSeq(path, "/") {
		var err error
		if entry, err = t.src.find(ctx, entry.below(), name); entry == nil {
			return nil, err
		}
	}
	return entry, nil
}

// update returns the tree with the entry at path replaced by what change makes of it.
// Nil stands for no entry. The parent must be a directory.
func (t Tree) update(ctx context.Context, path string, change func(*Entry) (*Entry, error)) (_ Tree, err error) {
	if path == "" {
		t.root, err = change(t.root)
	} else {
		t.root, err = t.src.update(ctx, t.root, path, change)
	}
	return t, err
}

func (t Tree) put(ctx context.Context, path string, entry *Entry) (Tree, error) {
	return t.update(ctx, path, func(*Entry) (*Entry, error) { return entry, nil })
}

func (s *source) update(ctx context.Context, dir *Entry, path string, change func(*Entry) (*Entry, error)) (*Entry, error) {
	if dir == nil {
		return nil, syscall.ENOENT
	} else if dir.Kind != Dir {
		return nil, syscall.ENOTDIR
	}
	name, rest, deeper := strings.Cut(path, "/")
	entry, err := s.find(ctx, dir.children, name)
	if err != nil {
		return nil, err
	}
	if deeper {
		entry, err = s.update(ctx, entry, rest, change)
	} else {
		entry, err = change(entry)
	}
	if err != nil {
		return nil, err
	}
	if entry != nil && entry.Name != name {
		entry = entry.withChildren(entry.children)
		entry.Name = strings.Clone(name)
	}
	children, err := s.set(ctx, dir.children, name, entry)
	return dir.withChildren(children), err
}

func join(dir, name string) string {
	if dir == "" {
		return name
	}
	return dir + "/" + name
}
