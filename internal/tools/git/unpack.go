package git

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/git/diff"
	"github.com/berth/berth/internal/tools/git/index"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/pathspec"
	"github.com/berth/berth/internal/tools/git/worktree"
)

// moveFiles takes the index and the files from one commit to the switch's own.
func (s *switcher) moveFiles(from object.ID) {
	s.DeclineLockedIndex()
	tree := s.TreeOf(s.commit)
	if s.force {
		resetHard(s.Tree, tree)
		return
	}
	s.DeclineIf(!s.Has("index") && !from.IsZero(), "without an index")
	s.Modified(nil) // As git does, note the times of the files that have not changed.
	plan := planMove(s.Tree, diff.Trees(s.Repo, s.TreeOf(from), tree, nil))
	plan.refuse()
	saveAt(s.Tree, checkOut(s.Tree, plan.changes), tree)
	if !s.quiet {
		// Git compares no content here: a staged change counts even if the file has undone it.
		for _, c := range diff.Uncommitted(s.Tree, tree, nil) {
			s.Printf("%c\t%s\n", c.Status(), s.Quote(c.New.Path))
		}
	}
}

// A movePlan is what it takes to carry local changes from one tree to another, or why that cannot be done.
type movePlan struct {
	*worktree.Tree
	changes                                []index.Entry
	staged, modified, overwritten, removed []string
}

func planMove(t *worktree.Tree, changes []diff.Change) *movePlan {
	p, leaving := &movePlan{Tree: t}, map[string]bool{}
	for _, c := range changes {
		leaving[c.New.Path] = c.New.Mode == 0 && t.Index().Find(c.New.Path) != nil
	}
	crossed := false
	for _, c := range changes {
		path := c.New.Path
		e, file := t.Index().Find(path), t.File(path)
		t.DeclineIf(e != nil && e.IntentToAdd, "over a path that is only meant to be added")
		if p.crossesDirectory(c, leaving) {
			crossed, file = true, nil
		}
		switch current := diff.VersionOf(path, e); {
		case e == nil && c.New.Mode == 0:
			if file != nil && !t.IsIgnored(path) {
				p.removed = append(p.removed, path)
			}
			t.DeclineIf(file != nil && t.IsIgnored(path), "over an ignored file that was tracked")
		case current.Same(c.New):
		case !current.Same(c.Old):
			p.staged = append(p.staged, path)
		case file != nil && e != nil && !t.Matches(e, file):
			p.modified = append(p.modified, path)
		case file != nil && e == nil && !t.IsIgnored(path):
			p.overwritten = append(p.overwritten, path)
		default:
			p.changes = append(p.changes, c.New.Entry())
		}
	}
	t.DeclineIf(crossed && p.blocked(), "with a directory in place of a file")
	return p
}

// crossesDirectory reports whether a new file takes the place of a directory, or the reverse.
// It declines unless all that is in the way is tracked and leaving.
func (p *movePlan) crossesDirectory(c diff.Change, leaving map[string]bool) bool {
	path := c.New.Path
	obstacles, file := p.Index().Obstacles(path), p.File(path)
	if blocker, _ := p.Blocker(path); blocker != "" {
		obstacles = append(obstacles, blocker)
	}
	isDir := file != nil && file.IsDir()
	if len(obstacles) == 0 && !isDir {
		return false
	}
	p.DeclineIf(c.Old.Mode != 0 || slices.ContainsFunc(obstacles, func(other string) bool { return !leaving[other] }) ||
		isDir && len(p.Others(worktree.Search{Spec: pathspec.Literal(path + "/"), NoRules: true}).Untracked) > 0, "with a directory in place of a file")
	return true
}

func (p *movePlan) blocked() bool {
	return len(p.staged)+len(p.modified)+len(p.overwritten)+len(p.removed) > 0
}

// refuse ends the command if the move would lose work.
func (p *movePlan) refuse() {
	if !p.blocked() {
		return
	}
	complain := func(paths []string, problem, remedy string) {
		if len(paths) > 0 {
			p.Warn("error: %s by checkout:\n\t%s\nPlease %s them before you switch branches.", problem, strings.Join(paths, "\n\t"), remedy)
		}
	}
	for _, paths := range [][]string{p.staged, p.modified} {
		complain(paths, "Your local changes to the following files would be overwritten", "commit your changes or stash")
	}
	complain(p.overwritten, "The following untracked working tree files would be overwritten", "move or remove")
	complain(p.removed, "The following untracked working tree files would be removed", "move or remove")
	p.Warn("Aborting")
	p.Exit(1)
}

// checkOut applies changes to the files, and returns the index that has them too.
func checkOut(t *worktree.Tree, changes []index.Entry) *index.Index {
	var remove []string
	var write []index.Entry
	for _, e := range changes {
		if e.Mode == 0 {
			remove = append(remove, e.Path)
		} else {
			write = append(write, e)
		}
	}
	x := t.Index().With(changes)
	t.Update(x, remove, write)
	return x
}

// saveAt saves an index that was built from a tree. If it has no changes of its own, it gets to
// know all its trees, which keeps status fast.
func saveAt(t *worktree.Tree, x *index.Index, tree object.ID) {
	if !tree.IsZero() && len(diff.Staged(t.Repo, tree, x, nil)) == 0 {
		_, x = x.WriteTrees(storeTree(t.Repo))
	}
	t.Save(&index.Index{Entries: x.Entries, Trees: x.Trees})
}

// unstage returns the changes that make the selected part of the index equal to a tree.
func unstage(t *worktree.Tree, tree object.ID, spec pathspec.Spec) []index.Entry {
	var changes []index.Entry
	for _, e := range t.Index().Entries {
		if t.Check(); e.IntentToAdd && spec.Match(e.Path) {
			changes = append(changes, index.Entry{Path: e.Path})
		}
	}
	for _, c := range diff.Staged(t.Repo, tree, t.Index(), spec) {
		changes = append(changes, c.Old.Entry())
	}
	return lastOfEach(changes)
}

// lastOfEach orders changes by path, and keeps the last one of each.
func lastOfEach(changes []index.Entry) []index.Entry {
	slices.Reverse(changes)
	slices.SortStableFunc(changes, func(a, b index.Entry) int { return strings.Compare(a.Path, b.Path) })
	return slices.CompactFunc(changes, func(a, b index.Entry) bool { return a.Path == b.Path })
}

// resetHard makes the index and the tracked files equal to a tree.
func resetHard(t *worktree.Tree, tree object.ID) {
	var changes []index.Entry
	for _, m := range t.Modified(nil) {
		changes = append(changes, *m.Entry)
	}
	saveAt(t, checkOut(t, lastOfEach(append(changes, unstage(t, tree, nil)...))), tree)
}
