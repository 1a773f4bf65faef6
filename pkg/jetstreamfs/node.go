package jetstreamfs

import (
	"context"
	"slices"
	"strings"

	"github.com/berth/berth/internal/packfile"
)

// maxFanOut keeps a node at a few KiB, so that a change rewrites little of a huge directory.
const maxFanOut = 64

// A node is part of a directory, which is a B+tree ordered by name. Nodes never change:
// an update copies the path to the root and shares the rest.
type node struct {
	// Above level 0, each entry stands for a node of the next level and bears its first name.
	level   int
	entries []*Entry
}

// A link leads to a node that is stored, or that so far exists only in memory.
type link struct {
	ref   packfile.Ref
	node  *node
	usage Usage
	// longest is the length of the longest path below, with its leading slash.
	longest int
}

func newLink(level int, entries []*Entry) *link {
	l := &link{node: &node{level, entries}}
	for _, entry := range entries {
		longest := 0
		if level == 0 {
			l.usage.Entries++
			l.usage.Bytes += entry.Content.size
			longest = 1 + len(entry.Name)
		}
		if below := entry.children; below != nil {
			l.usage.Entries += below.usage.Entries
			l.usage.Bytes += below.usage.Bytes
			longest += below.longest
		}
		l.longest = max(l.longest, longest)
	}
	return l
}

func (l *link) same(other *link) bool {
	if l == nil || other == nil || l == other {
		return l == other
	}
	return l.node == other.node && (l.node != nil || l.ref.Hash == other.ref.Hash)
}

// search returns where name is or belongs. Above level 0, that is the child which would hold it.
func (n *node) search(name string) (index int, found bool) {
	index, found = slices.BinarySearchFunc(n.entries, name, func(e *Entry, name string) int {
		return strings.Compare(e.Name, name)
	})
	if n.level > 0 && !found && index > 0 {
		index--
	}
	return index, found
}

// find returns a directory's entry of that name, or nil.
func (s *source) find(ctx context.Context, dir *link, name string) (*Entry, error) {
	for dir != nil {
		n, err := s.load(ctx, dir)
		if err != nil {
			return nil, err
		}
		index, found := n.search(name)
		switch {
		case n.level > 0:
			dir = n.entries[index].children
		case found:
			return n.entries[index], nil
		default:
			dir = nil
		}
	}
	return nil, nil
}

// set returns the directory with entry under name, or without the name if entry is nil.
func (s *source) set(ctx context.Context, dir *link, name string, entry *Entry) (*link, error) {
	root := &node{}
	if dir != nil {
		var err error
		if root, err = s.load(ctx, dir); err != nil {
			return nil, err
		}
	}
	entries, err := s.setBelow(ctx, root, name, entry)
	switch {
	case err != nil || len(entries) == 0:
		return nil, err
	case len(entries) > maxFanOut:
		return newLink(root.level+1, branches(root.level, entries)), nil
	case len(entries) == 1 && root.level > 0:
		return entries[0].children, nil
	}
	return newLink(root.level, entries), nil
}

// setBelow returns n's new entries, which may be none, or one too many.
func (s *source) setBelow(ctx context.Context, n *node, name string, entry *Entry) ([]*Entry, error) {
	index, found := n.search(name)
	var replacement []*Entry
	if n.level > 0 {
		child, err := s.load(ctx, n.entries[index].children)
		if err != nil {
			return nil, err
		}
		entries, err := s.setBelow(ctx, child, name, entry)
		if err != nil {
			return nil, err
		}
		replacement, found = branches(child.level, entries), true
	} else if entry != nil {
		replacement = []*Entry{entry}
	}
	rest := n.entries[index:]
	if found {
		rest = rest[1:]
	}
	return slices.Concat(n.entries[:index], replacement, rest), nil
}

// branches puts entries in as few nodes as hold them, and returns the entries that lead to those.
func branches(level int, entries []*Entry) []*Entry {
	if len(entries) == 0 {
		return nil
	}
	if half := len(entries) / 2; len(entries) > maxFanOut {
		return append(branches(level, entries[:half:half]), branches(level, entries[half:])...)
	}
	return []*Entry{{Name: entries[0].Name, children: newLink(level, entries)}}
}

// each visits, in order, the entries whose names sort after the given one, until visit returns false.
func (s *source) each(ctx context.Context, dir *link, after string, visit func(*Entry) bool) (more bool, err error) {
	if dir == nil {
		return true, nil
	}
	n, err := s.load(ctx, dir)
	if err != nil {
		return false, err
	}
	start, found := n.search(after)
	if n.level == 0 && found {
		start++
	}
	for _, entry := range n.entries[start:] {
		if n.level == 0 {
			more = visit(entry)
		} else {
			more, err = s.each(ctx, entry.children, after, visit)
		}
		if !more {
			return false, err
		}
	}
	return true, nil
}
