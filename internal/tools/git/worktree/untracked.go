package worktree

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/git/index"
	"github.com/berth/berth/internal/tools/git/pathspec"
	"github.com/berth/berth/internal/tools/git/repo"
	"github.com/berth/berth/internal/tools/gitignore"
	"github.com/berth/berth/internal/view"
)

// rules returns the ignore rules in force in a directory.
func (t *Tree) rules(dir string) gitignore.Stack {
	stack, known := t.ignores[dir]
	if known {
		return stack
	}
	add := func(path, source string) {
		if file, ok := t.RegularFile(path); ok && file.Size > 0 {
			format := "ignore " + string(rune('0'+t.matchFlags)) + dir + "\x00" + source
			stack = stack.With(repo.Parsed(t.Session, file, format, gitignore.MemoryPerByte, func(data []byte) *gitignore.List {
				return gitignore.Parse(data, dir, source, t.matchFlags)
			}))
		}
	}
	if dir != "" {
		stack = t.rules(parent(dir))
	} else {
		if len(t.Values("core.excludesfile")) > 0 {
			add(t.SettingPath("core.excludesfile"), t.Text("core.excludesfile"))
		}
		add(t.Path("info/exclude"), ".git/info/exclude")
	}
	if file := find(t.list(dir), ".gitignore"); file != nil {
		add(file.Path, dir+file.Name)
	}
	t.ignores[dir] = stack
	return stack
}

// IgnoreRule returns the rule that decides a path, or nil, and the part of the path that it matches:
// an ignored directory decides for all that is in it.
func (t *Tree) IgnoreRule(path string) (rule *gitignore.Pattern, matched string) {
	dir := ""
	for i := range len(path) {
		if path[i] == '/' {
			if rule := t.rules(dir).Match(path[:i], true, t.Check); rule.Ignores() {
				return rule, path[:i]
			}
			dir = path[:i+1]
		}
	}
	return t.rules(dir).Match(path, isDir(t.File(path)), t.Check), path
}

// IsIgnored reports whether a path is ignored, be it tracked or not.
func (t *Tree) IsIgnored(path string) bool {
	rule, _ := t.IgnoreRule(path)
	return rule.Ignores()
}

// A Search says which untracked files to look for.
type Search struct {
	Spec pathspec.Spec
	// Collapse names a directory that has nothing tracked, with a final slash, in place of its files.
	Collapse bool
	// Ignored asks for the ignored files too.
	Ignored bool
	// NoRules ignores nothing.
	NoRules bool
}

// Others are files that are not tracked, in order.
type Others struct{ Untracked, Ignored []string }

type walker struct {
	*Tree
	Search
	Others
}

// Others looks for files that are not tracked.
func (t *Tree) Others(wanted Search) Others {
	w := walker{Tree: t, Search: wanted}
	w.warnOfMissingDir()
	w.walk("", t.Index().Entries, false, false)
	slices.Sort(w.Untracked)
	slices.Sort(w.Others.Ignored)
	return w.Others
}

// warnOfMissingDir repeats git's complaint when it starts at the directory that all operands share,
// and only the upper part of that exists.
func (w *walker) warnOfMissingDir() {
	start := w.Spec.CommonDir()
	first, _, _ := strings.Cut(start, "/")
	if start == "" || w.File(first) == nil || isDir(w.File(start[:len(start)-1])) {
		return
	}
	blocker, _ := w.Blocker(start)
	if blocker == first && w.File(first).Kind == view.KindFile {
		return
	}
	w.DeclineIf(blocker != "" || !w.NoRules && w.IsIgnored(start[:len(start)-1]), "with a path beyond a file or in a missing, ignored directory")
	w.Warn("warning: could not open directory '%s': No such file or directory", start)
}

// walk searches dir, whose tracked entries are given. With justOne it stops at the first find.
func (w *walker) walk(dir string, entries []index.Entry, ignored, justOne bool) {
	infos, tracked := w.list(dir), index.Index{Entries: entries}
	before := len(w.Untracked) + len(w.Others.Ignored)
	next := 0
	for i := range infos {
		if justOne && len(w.Untracked)+len(w.Others.Ignored) > before {
			return
		}
		file := &infos[i]
		path := file.Path[len(w.Top)+1:]
		for next < len(entries) && entries[next].Path < path {
			next++
		}
		isEntry := next < len(entries) && entries[next].Path == path
		if file.Name == ".git" || isEntry && !file.IsDir() {
			continue
		}
		if w.Check(); file.IsDir() && !w.Spec.Reaches(path+"/") || !file.IsDir() && !w.Spec.Match(path) {
			continue
		}
		hidden := ignored || !w.NoRules && w.rules(dir).Match(path, file.IsDir(), w.Check).Ignores()
		switch {
		case hidden && !w.Search.Ignored:
		case !file.IsDir():
			w.add(path, hidden)
		default:
			if below := tracked.Under(path + "/"); len(below) > 0 {
				w.walk(path+"/", below, hidden, false)
			} else {
				w.walkUntracked(path+"/", hidden, isEntry)
			}
		}
	}
}

func (w *walker) add(path string, ignored bool) {
	w.DeclineCaseClash(path)
	w.Charge(32)
	if ignored {
		w.Others.Ignored = append(w.Others.Ignored, path)
	} else {
		w.Untracked = append(w.Untracked, path)
	}
}

// walkUntracked searches a directory with nothing tracked. It may stand where a tracked file was.
func (w *walker) walkUntracked(dir string, ignored, replacesFile bool) {
	untrackedBefore, ignoredBefore := len(w.Untracked), len(w.Others.Ignored)
	whole := w.Collapse && w.Spec.Plain() && w.Spec.Match(dir)
	w.walk(dir, nil, ignored, whole && (ignored || !w.Search.Ignored))
	hasUntracked, hasIgnored := len(w.Untracked) > untrackedBefore, len(w.Others.Ignored) > ignoredBefore
	// A collapsed directory looks the same whether or not it is a repository.
	w.DeclineIf(w.File(dir+".git") != nil && (!whole || !hasUntracked || w.Search.Ignored), "with a nested repository")
	w.DeclineIf(w.Collapse && !w.Spec.Plain() && (hasUntracked || hasIgnored), "with a pattern over an untracked directory")
	w.DeclineIf(w.Collapse && replacesFile && hasIgnored, "with a directory in place of a file")
	switch {
	case !whole:
	case hasUntracked:
		if w.Untracked = w.Untracked[:untrackedBefore]; !replacesFile {
			w.add(dir, false)
		}
	case hasIgnored:
		w.Others.Ignored = append(w.Others.Ignored[:ignoredBefore], dir)
	}
}

// DeclineCaseClash declines, where case is ignored, a path that differs only in case from a tracked
// one or its directory. Short of that, the setting changes only how rules match.
func (t *Tree) DeclineCaseClash(path string) {
	if t.matchFlags&gitignore.FoldCase == 0 {
		return
	}
	if t.folded == nil {
		t.folded = map[string]string{}
		for _, e := range t.Index().Entries {
			t.noteSpelling(e.Path)
		}
	}
	t.noteSpelling(strings.TrimSuffix(path, "/"))
}

func (t *Tree) noteSpelling(path string) {
	for path != "" {
		key := strings.ToLower(path)
		spelling, known := t.folded[key]
		t.DeclineIf(known && spelling != path || strings.HasSuffix("/"+key, "/.git"), "with names that differ only in case")
		if known {
			return
		}
		t.Charge(int64(len(key)) + 96)
		t.folded[key] = path
		dir, _ := split(path)
		path = strings.TrimSuffix(dir, "/")
	}
}

// Blocker returns the file or symlink that stands where one of path's directories should, or "".
func (t *Tree) Blocker(path string) (string, *view.Info) {
	for i := range len(path) {
		if path[i] == '/' {
			if file := t.File(path[:i]); file == nil {
				break
			} else if !file.IsDir() {
				return path[:i], file
			}
		}
	}
	return "", nil
}
