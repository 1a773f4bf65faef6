package git

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/git/diff"
	"github.com/berth/berth/internal/tools/git/index"
	"github.com/berth/berth/internal/tools/git/pathspec"
	"github.com/berth/berth/internal/tools/git/worktree"
)

// remove is git rm.
func remove(t *worktree.Tree, args []string) int {
	f := t.Flags()
	var cached, force, recursive, quiet, dryRun, lenient bool
	f.Bool("--cached", &cached)
	f.Bool("-f --force", &force)
	f.Bool("-r", &recursive)
	f.Bool("-q --quiet", &quiet)
	f.Bool("-n --dry-run", &dryRun)
	f.Bool("--ignore-unmatch", &lenient)
	spec := t.Pathspec(f.Parse(args))
	t.DeclineIf(len(spec) == 0 || slices.ContainsFunc(spec, func(it pathspec.Item) bool { return it.Exclude }), "without paths, or with an exclusion")
	t.DeclineLockedIndex()
	for _, it := range spec {
		t.DeclineIf(it.HasWildcard() && len(t.Index().Under(strings.TrimSuffix(it.Path, "/")+"/")) > 0, "of a directory that is named like a pattern")
		t.Check()
		if found := tracksAny(t.Index(), it); !found && !lenient {
			t.Die("pathspec '%s' did not match any files", it.Original)
		} else if found && !recursive && !it.HasWildcard() && t.Index().Find(it.Path) == nil {
			t.Die("not removing '%s' recursively without -r", it.Original)
		}
	}
	entries := tracked(t, spec)
	if !force && wouldLoseWork(t, entries, spec, cached) {
		return 1
	}
	for i, e := range entries {
		_, blocker := t.Blocker(e.Path)
		t.DeclineIf(blocker != nil, "with a path beyond a file or symlink")
		if entries[i] = (index.Entry{Path: e.Path}); !quiet {
			t.Printf("rm '%s'\n", e.Path)
		}
	}
	switch {
	case dryRun || len(entries) == 0:
	case cached:
		t.Save(t.Index().With(entries))
	default:
		t.Save(checkOut(t, entries))
		for _, e := range entries {
			t.PruneAbove(e.Path)
		}
	}
	return 0
}

// wouldLoseWork complains of the entries whose content exists nowhere else, and reports whether there are any.
func wouldLoseWork(t *worktree.Tree, entries []index.Entry, spec pathspec.Spec, cached bool) bool {
	differs := map[string]bool{}
	for _, c := range diff.Staged(t.Repo, t.TreeOf(t.Head().ID), t.Index(), spec) {
		differs[c.New.Path] = true
	}
	var both, staged, modified []string
	for i, e := range entries {
		file := t.File(e.Path)
		if file == nil || file.IsDir() || cached && e.IntentToAdd {
			continue
		}
		switch isStaged, isModified := differs[e.Path] || e.IntentToAdd, !t.Matches(&entries[i], file); {
		case isStaged && isModified:
			both = append(both, e.Path)
		case isStaged && !cached:
			staged = append(staged, e.Path)
		case isModified && !cached:
			modified = append(modified, e.Path)
		}
	}
	complain := func(paths []string, what, remedy string) {
		if len(paths) > 0 {
			t.Warn("error: the following %s %s:\n    %s\n(use %s-f to force removal)",
				choose(len(paths) == 1, "file has", "files have"), what, strings.Join(paths, "\n    "), remedy)
		}
	}
	complain(both, "staged content different from both the\nfile and the HEAD", "")
	complain(staged, "changes staged in the index", "--cached to keep the file, or ")
	complain(modified, "local modifications", "--cached to keep the file, or ")
	return len(both)+len(staged)+len(modified) > 0
}
