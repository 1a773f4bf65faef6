package git

import (
	"strings"

	"github.com/berth/berth/internal/tools/git/diff"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/worktree"
)

func reset(t *worktree.Tree, args []string) int {
	f := t.Flags()
	var mode string
	var quiet bool
	for _, name := range []string{"soft", "mixed", "hard"} {
		f.On("--"+name, func() { mode = name })
	}
	f.Bool("-q --quiet", &quiet)
	operands := f.Parse(args)
	revision, paths := splitResetOperands(t, operands, f.BeforeDashes)
	t.DeclineIf(len(paths) > 0 && mode == "mixed", "--mixed with paths")
	if len(paths) > 0 && mode != "" {
		t.Die("Cannot do %s reset with paths.", mode)
	}
	t.DeclineUnfinished()
	t.DeclineLockedIndex()
	t.Index() // Even a soft reset refuses unmerged paths.

	var target, tree object.ID
	if revision != "HEAD" || !t.Head().ID.IsZero() {
		if tree = resolveAs(t.Repo, revision, object.TreeType); len(paths) == 0 {
			target = resolveAs(t.Repo, revision, object.CommitType)
		}
	}
	switch mode {
	case "soft":
	case "hard":
		resetHard(t, tree)
	default:
		resetIndex(t, tree, paths, quiet)
	}
	if !target.IsZero() {
		if recordReset(t, target, revision); mode == "hard" && !quiet {
			t.Printf("HEAD is now at %s\n", strings.TrimSuffix(summary(t.Repo, target), " "))
		}
	}
	return 0
}

func splitResetOperands(t *worktree.Tree, operands []string, beforeDashes int) (revision string, paths []string) {
	t.DeclineIf(beforeDashes > 1, "with several revisions")
	if len(operands) == 0 || beforeDashes == 0 {
		return "HEAD", operands
	}
	id, isRevision := t.Resolve(operands[0])
	switch {
	case beforeDashes == 1:
	case isRevision:
		t.PeelTo(id, object.TreeType)
		t.VerifyNotPath(operands[0])
	default:
		t.VerifyPaths(operands[:1], true)
		return "HEAD", operands
	}
	return operands[0], operands[1:]
}

func resetIndex(t *worktree.Tree, tree object.ID, paths []string, quiet bool) {
	x := t.Index().With(unstage(t, tree, t.Pathspec(paths)))
	// The entries that were put back have no times yet. Without them each status would read their files.
	for i := range x.Entries {
		t.Matches(&x.Entries[i], t.File(x.Entries[i].Path))
	}
	if len(paths) == 0 {
		saveAt(t, x, tree)
	} else {
		t.Save(x)
	}
	for i, c := range choose(quiet, nil, diff.Unstaged(t, nil)) {
		if i == 0 {
			t.Print("Unstaged changes after reset:\n")
		}
		file := t.File(c.New.Path)
		_, blocker := t.Blocker(c.New.Path)
		t.DeclineIf(blocker != nil || file != nil && file.IsDir(), "with a directory in place of a file")
		t.Printf("%c\t%s\n", c.Status(), c.New.Path)
	}
}

// recordReset moves the current branch, and notes where it was.
func recordReset(t *worktree.Tree, target object.ID, revision string) {
	head := t.Head()
	if head.ID.IsZero() {
		t.Discard("ORIG_HEAD")
	} else {
		t.UpdateRef("ORIG_HEAD", head.ID, "reset: updating ORIG_HEAD")
	}
	t.UpdateHead(head, target, "reset: moving to "+revision)
	t.Discard("AUTO_MERGE")
}
