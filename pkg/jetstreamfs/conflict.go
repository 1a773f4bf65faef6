package jetstreamfs

import (
	"cmp"
	"context"
	"errors"
)

// A merger joins an Edit with the commits that landed after its base. It goes by who wrote a
// path, not by what was written: two increments of a counter write the same bytes.
type merger struct {
	differ
	regenerated func(path string) bool
	conflicts   []string
}

func (m *merger) conflict(path string) {
	if path == "" {
		path = "."
	}
	if len(m.conflicts) < maxConflictPaths {
		m.conflicts = append(m.conflicts, path)
	}
}

func (m *merger) merge(ctx context.Context, path string, base, ours, theirs *Entry) (*Entry, error) {
	switch {
	case identical(base, ours):
		return theirs, nil
	case identical(base, theirs):
		return ours, nil
	case oneDirectory(base, ours, theirs):
		return m.mergeDirectory(ctx, path, base, ours, theirs)
	case m.regenerates(path):
		return m.mergeRegenerated(ctx, path, base, ours, theirs)
	}
	ourWeight, err := m.weigh(ctx, path, base, ours)
	if err != nil || ourWeight == nothing {
		return theirs, err
	}
	theirWeight, err := m.weigh(ctx, path, base, theirs)
	switch {
	case err != nil || theirWeight < work:
		return ours, err
	case ourWeight == work:
		m.conflict(path)
	}
	return theirs, nil
}

func (m *merger) regenerates(path string) bool { return m.regenerated != nil && m.regenerated(path) }

// mergeRegenerated lets the last writer win file by file, and a write win over a removal:
// a git repack removes a directory of objects to which another job has just added one.
func (m *merger) mergeRegenerated(ctx context.Context, path string, base, ours, theirs *Entry) (*Entry, error) {
	written := cmp.Or(ours, theirs)
	if !written.isDir() || (theirs != nil && !theirs.isDir()) {
		return written, nil
	}
	merged, err := m.mergeEntries(ctx, path, base, ours, cmp.Or(theirs, written.withChildren(nil)))
	if err != nil || (merged.children == nil && (ours == nil || theirs == nil)) {
		return nil, err
	}
	return merged, nil
}

// oneDirectory reports whether both sides have the base's directory, or both made it in order to fill it.
// A directory that is left empty is the change itself, as with a lock, and so it conflicts.
func oneDirectory(base, ours, theirs *Entry) bool {
	if !ours.isDir() || !theirs.isDir() {
		return false
	} else if base == nil {
		return ours.children != nil && ours.Perm == theirs.Perm && (ours.stamp|theirs.stamp)&placedWhole == 0
	}
	return base.isDir() && base.stamp == ours.stamp && base.stamp == theirs.stamp
}

func (m *merger) mergeDirectory(ctx context.Context, path string, base, ours, theirs *Entry) (*Entry, error) {
	merged := *theirs
	if base != nil && ours.Perm != base.Perm {
		if merged.Perm = ours.Perm; theirs.Perm != base.Perm {
			m.conflict(path)
		}
	}
	if base == nil || ours.ModTime != base.ModTime {
		merged.ModTime = ours.ModTime
	}
	return m.mergeEntries(ctx, path, base, ours, &merged)
}

// mergeEntries returns their directory with our changes to its entries.
func (m *merger) mergeEntries(ctx context.Context, path string, base, ours, theirs *Entry) (*Entry, error) {
	merged := *theirs
	err := m.pairs(ctx, base.below(), ours.below(), func(name string, baseChild, ourChild *Entry) error {
		theirChild, err := m.to.find(ctx, theirs.children, name)
		if err != nil {
			return err
		}
		child, err := m.merge(ctx, join(path, name), baseChild, ourChild, theirChild)
		if err == nil && child != theirChild {
			merged.children, err = m.to.set(ctx, merged.children, name, child)
		}
		return err
	})
	return &merged, err
}

// A weight says how much a side would lose if the other side won.
type weight int

const (
	nothing weight = iota // at most a directory's time
	regenerable
	work
)

func (m *merger) weigh(ctx context.Context, path string, from, to *Entry) (weight, error) {
	return m.weighBy(ctx, path, from, to, func(c Change) bool {
		return c.Old.Kind == Dir && c.Old.Equal(c.New) && c.Old.stamp == c.New.stamp
	})
}

func (m *merger) weighBy(ctx context.Context, path string, from, to *Entry, trivial func(Change) bool) (heaviest weight, err error) {
	err = m.walk(ctx, path, from, to, func(c Change) error {
		switch {
		case trivial(c):
		case m.regenerates(c.Path):
			heaviest = regenerable
		default:
			heaviest = work
			return errStop
		}
		return nil
	})
	if errors.Is(err, errStop) {
		err = nil
	}
	return heaviest, err
}
