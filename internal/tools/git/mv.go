package git

import (
	"path"
	"strings"

	"github.com/berth/berth/internal/tools/git/index"
	"github.com/berth/berth/internal/tools/git/pathspec"
	"github.com/berth/berth/internal/tools/git/worktree"
	"github.com/berth/berth/internal/tools/proc"
)

// move is git mv.
func move(t *worktree.Tree, args []string) int {
	f := t.Flags()
	var force bool
	f.Bool("-f --force", &force)
	operands := f.Parse(args)
	t.DeclineIf(len(operands) < 2, "with too few paths")
	t.DeclineLockedIndex()
	sources, targets := moveOperands(t, operands)
	var changes []index.Entry
	for i, source := range sources {
		for _, e := range checkMove(t, source, targets[i], force) {
			t.DeclineIf(e.IntentToAdd, "of a path that is only meant to be added")
			changes = append(changes, index.Entry{Path: e.Path})
			if !t.Matches(&e, t.File(e.Path)) {
				e.Stat = index.Stat{}
			}
			e.Path = targets[i] + e.Path[len(source):]
			t.DeclineUnsafe(e.Path)
			t.DeclineCaseClash(e.Path)
			t.DeclineIf(len(t.Index().Obstacles(e.Path)) > 0, "with a directory in place of a file")
			changes = append(changes, e)
		}
	}
	for i, source := range sources {
		if err := t.FS.Rename(t.Abs(source), t.Abs(targets[i])); err != nil {
			t.DeclineIf(i > 0, "that fails half way")
			t.Die("renaming '%s' failed: %s", source, proc.Strerror(err))
		}
	}
	t.Forget()
	t.Save(t.Index().With(changes))
	return 0
}

// moveOperands returns the paths to move, and where each goes.
func moveOperands(t *worktree.Tree, operands []string) (sources, targets []string) {
	for _, operand := range operands {
		resolved, inside := pathspec.Resolve(t.Top, t.Prefix, operand)
		_, blocker := t.Blocker(resolved)
		t.DeclineIf(!inside || operand == "" || blocker != nil, "with that path")
		sources = append(sources, strings.TrimSuffix(resolved, "/"))
	}
	target, last := sources[len(sources)-1], operands[len(operands)-1]
	sources = sources[:len(sources)-1]
	file, names := t.File(target), map[string]bool{}
	if target != "" && (file == nil || !file.IsDir()) {
		t.DeclineIf(len(sources) > 1 || strings.HasSuffix(last, "/") || strings.HasSuffix(last, "."), "into a directory that does not exist")
		return sources, []string{target}
	}
	for _, source := range sources {
		t.DeclineIf(names[path.Base(source)], "of several files with one name")
		for _, other := range sources {
			t.DeclineIf(strings.HasPrefix(source, other+"/"), "of a directory and a file in it")
		}
		t.Check()
		names[path.Base(source)], targets = true, append(targets, path.Join(target, path.Base(source)))
	}
	return sources, targets
}

// checkMove ends the command unless source can move to target. It returns the entries that move.
func checkMove(t *worktree.Tree, source, target string, force bool) []index.Entry {
	refuse := func(problem string) { t.Die("%s, source=%s, destination=%s", problem, source, target) }
	t.DeclineIf(source == "" || strings.HasPrefix(t.Prefix, source+"/"), "of the working directory")
	from, to, e := t.File(source), t.File(target), t.Index().Find(source)
	switch {
	case from == nil:
		refuse("bad source")
	case strings.HasPrefix(target+"/", source+"/"):
		refuse("can not move directory into itself")
	case from.IsDir() && to != nil:
		refuse("cannot move directory over file")
	case from.IsDir():
		entries := t.Index().Under(source + "/")
		t.DeclineIf(e != nil, "with a directory in place of a file")
		if len(entries) == 0 {
			refuse("source directory is empty")
		}
		for _, e := range entries {
			t.DeclineIf(t.Mode(t.File(e.Path), &e) == 0, "of a directory that lacks a tracked file")
		}
		return entries
	case e == nil:
		refuse("not under version control")
	case to != nil && !force:
		refuse("destination exists")
	case to != nil && to.IsDir():
		refuse("Cannot overwrite")
	}
	return []index.Entry{*e}
}
