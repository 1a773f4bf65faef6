package git

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/git/index"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/pathspec"
	"github.com/berth/berth/internal/tools/git/worktree"
	"github.com/berth/berth/internal/tools/gitignore"
)

func add(t *worktree.Tree, args []string) int {
	f := t.Flags()
	var all, update, force, dryRun, verbose, intend bool
	f.Bool("-A --all", &all)
	f.Bool("-u --update", &update)
	f.Bool("-f --force", &force)
	f.Bool("-n --dry-run", &dryRun)
	f.Bool("-v --verbose", &verbose)
	f.Bool("-N --intent-to-add", &intend)
	spec := t.Pathspec(f.Parse(args))
	t.DeclineIf(all && update || intend && (update || dryRun || verbose) || len(spec) == 0 && !all && !update, "with those options")
	t.DeclineLockedIndex()

	var untracked, ignored []string
	if !update {
		untracked = t.Others(worktree.Search{Spec: spec, NoRules: force}).Untracked
	}
	declineLiteralPatterns(t, spec, untracked)
	for _, it := range spec {
		if path := ignoredOperand(t, it, untracked); path != "" && !force && !update {
			ignored = append(ignored, path)
		}
	}
	if intend {
		t.Store(object.BlobType, nil)
	}
	var changes []index.Entry
	stage := func(path string, old *index.Entry) {
		e, file := index.Entry{Path: path}, t.File(path)
		switch {
		case file == nil || file.IsDir():
		case intend && old != nil:
			return
		case intend:
			t.DeclineUnsafe(path)
			e.ID, e.Mode, e.IntentToAdd = object.EmptyBlob, t.Mode(file, nil), true
		case dryRun:
			t.DeclineUnsafe(path)
			e.ID, e.Mode = t.ID(path, file), t.Mode(file, old)
		default:
			e = t.Stage(path, file)
		}
		if changes = append(changes, e); (verbose || dryRun) && (old == nil || old.ID != e.ID || old.Mode != e.Mode) {
			t.Printf("%s '%s'\n", choose(e.Mode == 0, "remove", "add"), path)
		}
	}
	for _, m := range t.Modified(spec) {
		stage(m.Entry.Path, m.Entry)
	}
	for _, path := range untracked {
		stage(path, nil)
	}
	if len(changes) > 0 && !dryRun {
		t.Save(t.Index().With(changes))
	}
	if slices.Sort(ignored); len(ignored) > 0 {
		t.Warn("The following paths are ignored by one of your .gitignore files:\n%s", strings.Join(slices.Compact(ignored), "\n"))
		t.Warn("hint: Use -f if you really want to add them.\nhint: Turn this message off by running\nhint: \"git config advice.addIgnoredFile false\"")
	}
	return count(len(ignored) > 0)
}

// ignoredOperand ends the command if an operand names nothing. It returns the ignored file or
// directory that the operand names or lies in, or "".
func ignoredOperand(t *worktree.Tree, it pathspec.Item, untracked []string) string {
	t.Check()
	path := strings.TrimSuffix(it.Path, "/")
	if path == "" {
		return ""
	}
	_, blocker := t.Blocker(it.Path)
	t.DeclineIf(blocker != nil || !index.SafePath(path), "with a path beyond a file or symlink")
	if !it.Exclude && t.File(path) == nil && !tracksAny(t.Index(), it) && !slices.ContainsFunc(untracked, it.Match) {
		t.Die("pathspec '%s' did not match any files", it.Original)
	}
	if it.HasWildcard() {
		path = strings.TrimSuffix(path[:gitignore.LiteralPrefix(path)], "/")
	}
	if path == "" {
		return ""
	}
	rule, matched := t.IgnoreRule(path)
	if file := t.File(matched); !rule.Ignores() || file == nil || !file.IsDir() && t.Index().Find(matched) != nil {
		return ""
	}
	t.DeclineIf(it.HasWildcard() || it.Exclude, "with a pattern in an ignored directory")
	return matched
}

// tracksAny reports whether an operand names any entry of the index.
func tracksAny(x *index.Index, it pathspec.Item) bool {
	return slices.ContainsFunc(x.Under(it.Path[:gitignore.LiteralPrefix(it.Path)]), func(e index.Entry) bool { return it.Match(e.Path) })
}

// declineLiteralPatterns declines an operand that is one of the paths and, as a pattern, matches
// another. Some commands then stop matching it half way.
func declineLiteralPatterns(t *worktree.Tree, spec pathspec.Spec, paths []string) {
	for _, it := range spec {
		t.Check()
		t.DeclineIf(it.HasWildcard() && slices.Contains(paths, it.Path) &&
			slices.ContainsFunc(paths, func(path string) bool { return path != it.Path && it.Match(path) }), "with a file that is named like a pattern")
	}
}

// tracked returns the selected entries of the index.
func tracked(t *worktree.Tree, spec pathspec.Spec) []index.Entry {
	var entries []index.Entry
	var paths []string
	for _, e := range t.Index().Entries {
		if t.Check(); spec.Match(e.Path) {
			entries, paths = append(entries, e), append(paths, e.Path)
		}
	}
	declineLiteralPatterns(t, spec, paths)
	return entries
}

// requireMatches ends the command, with status 1, if an operand names none of the entries.
func requireMatches(t *worktree.Tree, spec pathspec.Spec, entries []index.Entry, advice string) {
	failed := false
	for _, it := range spec {
		if t.Check(); !it.Exclude && !slices.ContainsFunc(entries, func(e index.Entry) bool { return it.Match(e.Path) }) {
			t.DeclineIf(slices.ContainsFunc(spec, func(it pathspec.Item) bool { return it.Exclude }), "with an exclusion that leaves nothing")
			t.Warn("error: pathspec '%s' did not match any file(s) known to git", it.Original)
			failed = true
		}
	}
	if failed {
		fmt.Fprint(t.Stderr, advice)
		t.Exit(1)
	}
}
