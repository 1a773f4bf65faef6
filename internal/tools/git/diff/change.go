// Package diff finds what differs between trees, the index and the work tree, and prints it as git does.
package diff

import (
	"strings"

	"github.com/berth/berth/internal/tools/git/index"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/pathspec"
	"github.com/berth/berth/internal/tools/git/repo"
	"github.com/berth/berth/internal/tools/git/worktree"
	"github.com/berth/berth/internal/view"
)

// A Version is one side of a change. It has no Mode where the path does not exist.
type Version struct {
	Path string
	Mode object.Mode
	ID   object.ID
	// File is set for a file of the work tree, whose ID is found only when it is needed.
	File *view.Info
}

// VersionOf returns the version that an entry holds. A nil entry holds none.
func VersionOf(path string, e *index.Entry) Version {
	if e == nil {
		return Version{Path: path}
	}
	return Version{Path: path, Mode: e.Mode, ID: e.ID}
}

// Entry returns v as an entry of the index.
func (v Version) Entry() index.Entry { return index.Entry{Path: v.Path, Mode: v.Mode, ID: v.ID} }

// Same reports whether two versions have the same mode and content.
func (v Version) Same(other Version) bool { return v.Mode == other.Mode && v.ID == other.ID }

// A Change is a path that differs, or a rename.
type Change struct {
	Old, New Version
	// score is how alike the two sides of a rename are, out of maxScore.
	score int
}

// Status returns the letter by which git names the kind of change.
func (c *Change) Status() byte {
	switch {
	case c.Old.Mode == 0:
		return 'A'
	case c.New.Mode == 0:
		return 'D'
	case c.Old.Path != c.New.Path:
		return 'R'
	case object.IsFile(c.Old.Mode) != object.IsFile(c.New.Mode):
		return 'T'
	}
	return 'M'
}

// Similarity returns how alike the two sides of a rename are, in percent.
func (c *Change) Similarity() int { return c.score * 100 / maxScore }

const changeCost = 320

// A treeWalk compares trees.
type treeWalk struct {
	*repo.Repo
	spec    pathspec.Spec
	changes []Change
	// justOne ends the walk at the first change.
	justOne bool
}

func (w *treeWalk) add(before, after Version) {
	if w.Check(); before.Same(after) || !w.spec.Match(after.Path) {
		return
	}
	w.DeclineIf(!w.justOne && (before.Mode == object.Submodule || after.Mode == object.Submodule), "with submodules")
	w.changes = append(w.changes, Change{Old: before, New: after})
	w.Charge(int64(len(after.Path)) + changeCost)
}

// finish returns the changes, and turns their charge into a loan of the caller's scope.
func (w *treeWalk) finish() []Change {
	for i := range w.changes {
		cost := len(w.changes[i].New.Path) + changeCost
		w.Release(int64(cost))
		w.Borrow(cost)
	}
	return w.changes
}

// Trees compares two trees. The zero ID is an empty tree.
func Trees(r *repo.Repo, before, after object.ID, spec pathspec.Spec) []Change {
	w := treeWalk{Repo: r, spec: spec}
	w.compare("", before, after)
	return w.finish()
}

// TreesDiffer reports whether Trees would find anything.
func TreesDiffer(r *repo.Repo, before, after object.ID, spec pathspec.Spec) bool {
	defer r.Scope()()
	w := treeWalk{Repo: r, spec: spec, justOne: true}
	w.compare("", before, after)
	return len(w.finish()) > 0
}

func (w *treeWalk) compare(dir string, before, after object.ID) {
	if w.Check(); before == after || dir != "" && !w.spec.Reaches(dir) {
		return
	}
	defer w.Scope()()
	w.Descend(dir)
	old, current := w.Tree(before), w.Tree(after)
	for len(old)+len(current) > 0 && (!w.justOne || len(w.changes) == 0) {
		order := len(current) - len(old)
		if len(old) > 0 && len(current) > 0 {
			if old[0] == current[0] {
				old, current = old[1:], current[1:]
				continue
			}
			order = strings.Compare(old[0].Key(), current[0].Key())
		}
		var a, b object.TreeEntry
		var key string
		if order <= 0 {
			a, key, old = old[0], old[0].Key(), old[1:]
		}
		if order >= 0 {
			b, key, current = current[0], current[0].Key(), current[1:]
		}
		if path := dir + key; a.Mode == object.Dir || b.Mode == object.Dir {
			w.compare(path, a.ID, b.ID)
		} else {
			w.add(Version{Path: path, Mode: a.Mode, ID: a.ID}, Version{Path: path, Mode: b.Mode, ID: b.ID})
		}
	}
}

// Staged compares a tree with an index, whose placeholders count as absent.
func Staged(r *repo.Repo, tree object.ID, x *index.Index, spec pathspec.Spec) []Change {
	w := treeWalk{Repo: r, spec: spec}
	w.compareIndex("", tree, x, x.Entries)
	return w.finish()
}

func (w *treeWalk) compareIndex(dir string, tree object.ID, x *index.Index, entries []index.Entry) {
	w.Check()
	if id, known := x.Trees[dir]; known && id == tree || dir != "" && !w.spec.Reaches(dir) {
		return
	}
	defer w.Scope()()
	w.Descend(dir)
	for old := w.Tree(tree); len(old)+len(entries) > 0; {
		var a object.TreeEntry
		var path string
		var own, rest []index.Entry
		if len(entries) > 0 {
			path, own, rest = index.NextChild(entries, dir)
		}
		if len(old) > 0 && (own == nil || old[0].Key() <= path[len(dir):]) {
			if a, old = old[0], old[1:]; own == nil || a.Key() != path[len(dir):] {
				path, own, rest = dir+a.Key(), nil, entries
			}
		}
		if entries = rest; path[len(path)-1] == '/' {
			w.compareIndex(path, a.ID, x, own)
		} else if before := (Version{Path: path, Mode: a.Mode, ID: a.ID}); own == nil || own[0].IntentToAdd {
			w.add(before, Version{Path: path})
		} else {
			w.add(before, VersionOf(path, &own[0]))
		}
	}
}

// Unstaged compares the index with the work tree. A placeholder's file counts as new.
func Unstaged(t *worktree.Tree, spec pathspec.Spec) []Change {
	modified := t.Modified(spec)
	t.Borrow(len(modified) * changeCost)
	changes := make([]Change, len(modified))
	for i, m := range modified {
		path := m.Entry.Path
		changes[i] = Change{Old: VersionOf(path, m.Entry), New: Version{Path: path, Mode: t.Mode(m.File, m.Entry), File: m.File}}
		if m.Entry.IntentToAdd && m.File != nil {
			changes[i].Old = Version{Path: path}
		}
	}
	return changes
}

// Uncommitted compares a tree with the tracked files of the work tree.
func Uncommitted(t *worktree.Tree, tree object.ID, spec pathspec.Spec) []Change {
	var changes []Change
	staged := Staged(t.Repo, tree, t.Index(), spec)
	for _, c := range Unstaged(t, spec) {
		for len(staged) > 0 && staged[0].New.Path < c.New.Path {
			changes, staged = append(changes, staged[0]), staged[1:]
		}
		if len(staged) > 0 && staged[0].New.Path == c.New.Path {
			c.Old, staged = staged[0].Old, staged[1:]
		} else if t.Index().Find(c.New.Path).IntentToAdd {
			c.Old = Version{Path: c.New.Path}
		}
		if c.Old.Mode != 0 || c.New.Mode != 0 {
			changes = append(changes, c)
		}
	}
	return append(changes, staged...)
}

// Identify finds the ids of the work tree's files, and drops the changes that turn out to be none.
func Identify(t *worktree.Tree, changes []Change) []Change {
	kept := changes[:0]
	for _, c := range changes {
		if identify(t, &c.New); !c.Old.Same(c.New) {
			kept = append(kept, c)
		}
	}
	return kept
}

func identify(t *worktree.Tree, v *Version) {
	if v.File != nil && v.ID.IsZero() {
		v.ID = t.ID(v.Path, v.File)
	}
}

// content returns a version's bytes, which it borrows.
func content(t *worktree.Tree, v Version) []byte {
	switch {
	case v.Mode == 0:
		return nil
	case v.File != nil:
		return t.Content(v.Path, v.File)
	}
	return t.Blob(v.ID)
}

// IsBinary reports whether git takes the content at a path for something other than text.
func IsBinary(t *worktree.Tree, path string, data []byte) bool {
	switch driver := t.Attribute(path, "diff"); driver {
	case worktree.Set, worktree.Unset:
		return driver == worktree.Unset
	case "":
	default:
		for _, setting := range t.Settings() {
			t.DeclineIf(strings.HasPrefix(setting.Key, "diff."+driver[1:]+"."), "with a diff driver")
		}
	}
	return object.IsBinary(data)
}

func isBinary(t *worktree.Tree, v Version, data []byte) bool {
	if object.IsFile(v.Mode) {
		return IsBinary(t, v.Path, data)
	}
	return object.IsBinary(data)
}
