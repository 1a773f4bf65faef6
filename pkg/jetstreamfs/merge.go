package jetstreamfs

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"
)

// A Preference settles the paths that both sides of a merge changed.
type Preference int

// The preferences.
const (
	// Refuse gives a *ConflictError.
	Refuse Preference = iota
	// Ours keeps the workspace's side.
	Ours
	// Theirs takes the side of the workspace that is merged in.
	Theirs
)

// MergeOptions configure Merge.
type MergeOptions struct {
	Prefer Preference
	// Regenerated, if set, picks paths that never conflict.
	Regenerated func(path string) bool
}

// Merge returns an Edit that takes in what a relative changed since the two last had a state in common.
// It is three-way, by path. The files that it writes get the present time, so that build tools notice them.
// The other Workspace must stay open until the commit.
func (w *Workspace) Merge(ctx context.Context, other *Workspace, opts MergeOptions) (*Edit, error) {
	ours, err := w.bases(ctx)
	if err != nil {
		return nil, err
	}
	theirs, err := other.bases(ctx)
	if err != nil {
		return nil, err
	}
	edit := w.Edit()
	edit.bases, edit.oldestEpoch = map[string]*Entry{}, other.epoch
	var common base
	for id, their := range theirs {
		our, shared := ours[id]
		if !shared || their.Revision > our.Revision {
			record := treeOf(w.src, their.entry).root
			record.Target = marshal(base{Revision: their.Revision, Time: their.Time, TakenAt: w.state.Revision + 1})
			edit.bases[basesDir+"/"+id+mergeSuffix] = record
			their = our
		}
		if shared && (common.entry == nil || their.Time.After(common.Time)) {
			common = their
		}
	}
	if common.entry == nil || w.key.tenant != other.key.tenant || w.state.Family != other.state.Family {
		return nil, fmt.Errorf("%w merge: neither of %q and %q comes from a fork of the other, or of a common source", ErrInvalid, w.state.Name, other.state.Name)
	}
	r := replay{edit: edit, prefer: opts.Prefer, merger: merger{regenerated: opts.Regenerated}}
	return edit, r.run(ctx, treeOf(w.src, common.entry), other.files)
}

// RevertOptions configure Revert.
type RevertOptions struct {
	// Regenerated, if set, picks paths that never conflict.
	Regenerated func(path string) bool
}

// Revert returns an Edit that undoes one revision alone. If later changes are in the way,
// a *ConflictError names their paths.
func (w *Workspace) Revert(ctx context.Context, number uint64, opts RevertOptions) (*Edit, error) {
	if number == 0 {
		return nil, fmt.Errorf("%w revision 0: it is the empty start, and changed nothing", ErrInvalid)
	}
	_, after, err := w.At(ctx, number)
	if err != nil {
		return nil, err
	}
	_, before, err := w.At(ctx, number-1)
	if err != nil {
		return nil, err
	}
	r := replay{edit: w.Edit(), spareOthers: true, merger: merger{regenerated: opts.Regenerated}}
	return r.edit, r.run(ctx, after, before)
}

// Restore returns an Edit that makes the files, with their times, what they are in one of the workspace's trees.
func (w *Workspace) Restore(ctx context.Context, to Tree) (*Edit, error) {
	edit, d := w.Edit(), w.src.differ()
	var restore func(path string, from, to *Entry) error
	restore = func(path string, from, to *Entry) error {
		switch {
		case to == nil:
			return edit.Remove(ctx, path)
		case from != nil && from.Equal(*to) && from.ModTime == to.ModTime:
		case from.isDir() && to.isDir() && from.Owner == to.Owner:
			if err := edit.SetAttr(ctx, path, to.Perm, to.ModTime); err != nil {
				return err
			}
		default:
			return edit.Put(ctx, path, *to)
		}
		return d.pairs(ctx, from.children, to.children, func(name string, from, to *Entry) error {
			return restore(join(path, name), from, to)
		})
	}
	return edit, restore("", w.files.root, to.root)
}

// A replay makes in an Edit the change that leads from one tree to another. Unlike a commit, it goes by
// content: two sides that came to the same bytes agree.
type replay struct {
	merger
	edit   *Edit
	prefer Preference
	// spareOthers has the removal of a directory leave what was put in it since, rather than conflict.
	spareOthers bool
	now         int64
}

func (r *replay) run(ctx context.Context, from, to Tree) error {
	r.differ, r.now = r.edit.base.src.differ(), time.Now().UnixNano()
	if err := r.apply(ctx, "", from.root, to.root, r.edit.base.root); err != nil {
		return err
	} else if len(r.conflicts) > 0 {
		return &ConflictError{r.conflicts}
	}
	return nil
}

func (r *replay) apply(ctx context.Context, path string, from, to, ours *Entry) error {
	if ours.isDir() && to.isDir() && (from == nil || from.isDir()) {
		return r.applyInside(ctx, path, from, to, ours)
	} else if from.isDir() && (to == nil || ours == nil) && cmp.Or(to, ours).isDir() {
		return r.applyRemoval(ctx, path, from, to, ours)
	}
	theirChange, err := r.compare(ctx, path, from, to)
	if err != nil || theirChange == nothing {
		return err
	}
	if apart, err := r.compare(ctx, path, ours, to); err != nil || apart == nothing {
		return err
	}
	ourChange, err := r.compare(ctx, path, from, ours)
	switch {
	case err != nil:
		return err
	case to == nil && r.regenerates(path): // A write wins over a removal.
		if ourChange != nothing {
			return nil
		}
	case ourChange < work || r.prefer == Theirs:
	case theirChange < work || r.prefer == Ours:
		return nil
	default:
		r.conflict(path)
		return nil
	}
	if to == nil {
		return r.edit.Remove(ctx, path)
	}
	entry := *to
	entry.ModTime = r.now
	return r.edit.Put(ctx, path, entry)
}

func (r *replay) applyInside(ctx context.Context, path string, from, to, ours *Entry) error {
	if to.Perm != ours.Perm && (from == nil || from.Perm != to.Perm) {
		if (from != nil && from.Perm == ours.Perm) || r.prefer == Theirs {
			if err := r.edit.SetAttr(ctx, path, to.Perm, ours.ModTime); err != nil {
				return err
			}
		} else if r.prefer == Refuse {
			r.conflict(path)
		}
	}
	return r.pairs(ctx, from.below(), to.children, func(name string, fromChild, toChild *Entry) error {
		ourChild, err := r.to.find(ctx, ours.children, name)
		if err != nil {
			return err
		}
		return r.apply(ctx, join(path, name), fromChild, toChild, ourChild)
	})
}

// applyRemoval deals with a directory that one side removed. Each path that the other side wrote in it is
// a conflict, and what that side left alone goes.
func (r *replay) applyRemoval(ctx context.Context, path string, from, to, ours *Entry) error {
	writer := Theirs
	if ours != nil {
		if err := r.edit.Remove(ctx, path); err != nil {
			return err
		}
		writer = Ours
	}
	survivor := Tree{r.to, cmp.Or(ours, to)}
	return r.walk(ctx, "", from, survivor.root, func(c Change) error {
		if c.New.Kind == 0 || c.Old.Equal(c.New) || (c.New.children != nil && c.Old.Kind != Dir) {
			return nil // Its entries speak for a new directory.
		}
		written := strings.TrimSuffix(path+"/"+c.Path, "/")
		kept := r.prefer == writer || (r.spareOthers && writer == Ours && c.Old.Kind == 0)
		if r.regenerates(written) {
			kept = r.regenerates(path)
		} else if !kept && r.prefer == Refuse {
			r.conflict(written)
		}
		if !kept {
			return nil
		}
		return r.bringBack(ctx, path, survivor, c.Path, writer == Theirs)
	})
}

// bringBack puts one path of a removed directory in the Edit, with the directories that lead to it.
func (r *replay) bringBack(ctx context.Context, dir string, survivor Tree, path string, touch bool) error {
	if present, err := r.edit.tree.get(ctx, strings.TrimSuffix(dir+"/"+path, "/")); present != nil || err != nil {
		return err
	}
	if path != "" {
		if err := r.bringBack(ctx, dir, survivor, path[:max(0, strings.LastIndexByte(path, '/'))], touch); err != nil {
			return err
		}
	}
	entry, err := survivor.Lookup(ctx, path)
	if err != nil {
		return err
	}
	if entry.children = nil; touch {
		entry.ModTime = r.now
	}
	return r.edit.Put(ctx, strings.TrimSuffix(dir+"/"+path, "/"), entry)
}

// compare is merger.weigh by content.
func (r *replay) compare(ctx context.Context, path string, a, b *Entry) (weight, error) {
	return r.weighBy(ctx, path, a, b, func(c Change) bool { return c.Old.Equal(c.New) })
}
