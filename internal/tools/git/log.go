package git

import (
	"iter"
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/git/diff"
	"github.com/berth/berth/internal/tools/git/history"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/repo"
	"github.com/berth/berth/internal/tools/git/worktree"
)

// A logger prints commits for log and show.
type logger struct {
	*worktree.Tree
	walk    *history.Walk
	pretty  *history.Pretty
	printer *diff.Printer
	graph   *history.Graph
	// combine shows merges as show does, where log leaves their changes out.
	combine bool
	// shown says that something has been printed, and midLine that its text did not end a line.
	shown, midLine bool
}

func newLogger(t *worktree.Tree, args []string, fallback diff.Format) *logger {
	l := &logger{Tree: t, walk: history.NewWalk(t.Repo), pretty: history.NewPretty(t.Repo), printer: diff.NewPrinter(t)}
	f := t.Flags()
	var graph bool
	l.walk.Declare(f)
	l.pretty.Declare(f)
	l.printer.Declare(f)
	f.Bool("--graph", &graph)
	l.walk.Parse(f, args)
	l.walk.DefaultToHead()

	l.printer.FoldCase = l.walk.IgnoresCase()
	l.printer.Settle(fallback)
	l.pretty.Digits, l.pretty.Mailmap = l.printer.Digits, history.LoadMailmap(t.Repo)
	l.walk.Mailmap = l.pretty.Mailmap
	t.DeclineIf(t.HasRef("refs/notes/commits"), "with notes")
	t.DeclineIf(l.printer.Format == diff.Check, "--check")
	t.DeclineIf(l.pretty.Parents && len(l.walk.Paths) > 0, "--parents with paths")
	if graph {
		t.DeclineIf(l.wantsChanges() || l.printer.NUL || l.pretty.IsEmpty(), "--graph with changes")
		l.graph = history.NewGraph(l.walk)
	}
	return l
}

func (l *logger) wantsChanges() bool { return l.printer.Format != diff.Nothing || l.printer.Filters() }

func log(t *worktree.Tree, args []string) int {
	newLogger(t, args, diff.Nothing).printHistory()
	return 0
}

func (l *logger) printHistory() {
	commits := l.walk.Commits
	if l.walk.Reverse {
		commits = func() iter.Seq[*object.Commit] { return slices.Values(l.walk.Limited()) }
	}
	left := l.walk.Limit
	if left == 0 {
		return
	}
	for c := range commits() {
		if l.printCommit(c) {
			// A reader such as head can then end the walk early.
			l.Flush()
			if left--; left == 0 {
				return
			}
		}
	}
}

// printCommit reports whether the commit was shown: a filter on its changes may drop it.
func (l *logger) printCommit(c *object.Commit) bool {
	defer l.Scope()()
	isMerge := len(c.Parents) > 1 && !l.walk.FirstParent
	if isMerge && l.combine {
		l.printMerge(c)
		return true
	}
	var changes []diff.Change
	if l.wantsChanges() && !isMerge {
		changes = l.printer.Select(l.changesFrom(c, 0))
	}
	if len(changes) == 0 && l.printer.Filters() {
		return false
	}
	l.printText(c)
	if len(changes) > 0 && l.printer.Format != diff.Nothing {
		if !l.pretty.IsOneline() && !l.pretty.IsEmpty() {
			l.Print(choose(l.printer.Format&(diff.Stat|diff.Patch) == diff.Stat|diff.Patch, "---\n", "\n"))
		}
		l.printer.Show(changes)
	}
	return true
}

func (l *logger) changesFrom(c *object.Commit, parent int) []diff.Change {
	var before object.ID
	if parent < len(c.Parents) {
		before = l.TreeOf(c.Parents[parent])
	}
	return diff.Trees(l.Repo, before, c.Tree, l.walk.Paths)
}

// printMerge prints a merge whose combined diff is empty: each file is as in one of the parents.
// Statistics compare it with the first.
func (l *logger) printMerge(c *object.Commit) {
	const statistics = diff.Numstat | diff.Stat | diff.Shortstat | diff.Summary
	format := l.printer.Format
	l.DeclineIf(l.printer.Filters() || l.printer.NUL, "with a filter on a merge")
	if format&^(statistics|diff.Nothing) != 0 {
		differsFrom := map[string]int{}
		for parent := range c.Parents {
			for _, change := range l.changesFrom(c, parent) {
				differsFrom[change.New.Path]++
				l.DeclineIf(differsFrom[change.New.Path] == len(c.Parents), "with a combined diff")
			}
		}
	}
	if l.printText(c); format != diff.Nothing && !l.pretty.IsEmpty() {
		l.Print("\n")
	}
	if printer := *l.printer; format&statistics != 0 {
		printer.Format &= statistics
		printer.Show(printer.Select(l.changesFrom(c, 0)))
	}
}

func (l *logger) printText(c *object.Commit) {
	text, separate := l.pretty.Format(c), l.shown && !l.pretty.Terminated()
	var rows history.Rows
	if l.graph != nil {
		rows = l.graph.Next(c, separate && !l.midLine)
	}
	if separate {
		l.Print(choose(l.midLine, "", rows.Before), l.printer.Terminator())
	}
	l.shown, l.midLine = true, !strings.HasSuffix(text, "\n")
	if l.graph == nil {
		l.Print(text)
	} else {
		l.printBeside(rows, text)
	}
	if l.pretty.Terminated() && !l.pretty.IsEmpty() {
		l.Print(choose(l.midLine, "", rows.After), l.printer.Terminator())
	}
}

// printBeside prints a text with the graph's rows on its left, and ends as the text does.
func (l *logger) printBeside(rows history.Rows, text string) {
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	for i := range max(len(lines), len(rows.Own)) {
		if i > 0 {
			l.Print("\n")
		}
		if i < len(rows.Own) {
			l.Print(rows.Own[i])
		} else {
			l.Print(rows.After)
		}
		if i < len(lines) {
			l.Print(lines[i])
		}
	}
	if !l.midLine {
		l.Print("\n")
	}
}

func show(t *worktree.Tree, args []string) int {
	l := newLogger(t, args, diff.Patch)
	l.combine = true
	t.DeclineIf(l.graph != nil || l.walk.Slices(), "with options for a walk")
	if l.walk.Limit >= 0 || slices.ContainsFunc(l.walk.Tips, func(tip history.Tip) bool { return tip.Hidden }) {
		t.DeclineIf(l.walk.Limit >= 0 && len(l.walk.Tips) > 1 || t.TypeOf(l.walk.Tips[0].ID) != object.CommitType, "with options for a walk")
		l.printHistory()
		return 0
	}
	seen := map[object.ID]bool{}
	for _, tip := range l.walk.Tips {
		id := l.printTags(tip.ID)
		switch kind := t.TypeOf(id); {
		case kind == object.BlobType:
			l.printBlob(id)
		case kind == object.TreeType:
			l.printTitle("tree " + tip.Name + "\n")
			for _, e := range t.Tree(id) {
				t.Print(e.Key(), "\n")
			}
		case !seen[id] && l.walk.Touches(t.Commit(id)):
			seen[id] = true
			l.printCommit(t.Commit(id))
		}
	}
	return 0
}

func (l *logger) printBlob(id object.ID) {
	defer l.Scope()()
	l.Write(l.Blob(id))
}

func (l *logger) printTitle(title string) {
	l.Print(choose(l.shown, "\n", ""), title, "\n")
	l.shown = true
}

// printTags prints a chain of tags, and returns the object at its end.
func (l *logger) printTags(id object.ID) object.ID {
	end, _ := l.Peel(id)
	for id != end {
		tag := l.Tag(id)
		l.printTitle("tag " + tag.Name)
		l.Print(l.pretty.Person("Tagger", tag.Tagger), "\n", tag.Message)
		id = tag.Target
	}
	return end
}

func revList(t *worktree.Tree, args []string) int {
	f, w := t.Flags(), history.NewWalk(t.Repo)
	var counting, parents, sides bool
	w.Declare(f)
	f.Bool("--count", &counting)
	f.Bool("--parents", &parents)
	f.Bool("--left-right", &sides)
	w.Parse(f, args)
	t.DeclineIf(!w.Given || parents && len(w.Paths) > 0, "with those arguments")
	commits := w.Limited()
	switch {
	case sides:
		t.DeclineIf(!counting || w.Symmetric != 1 || count(!w.Tips[0].Hidden, len(w.Tips) != 3) > 0, "--left-right")
		left := 0
		for _, c := range commits {
			left += count(history.IsAncestor(t.Repo, c.ID, t.PeelTo(w.Tips[1].ID, object.CommitType)))
		}
		t.Printf("%d\t%d\n", left, len(commits)-left)
	case counting:
		t.Printf("%d\n", len(commits))
	default:
		for _, c := range commits {
			t.Print(c.ID.String())
			for _, parent := range choose(parents, c.Parents, nil) {
				t.Print(" ", parent.String())
			}
			t.Print("\n")
		}
	}
	return 0
}

func reflog(t *worktree.Tree, args []string) int {
	if len(args) > 0 && args[0] == "show" {
		args = args[1:]
	}
	f, limit := t.Flags(), -1
	f.Digits = func(digits string) { limit = t.Number(digits) }
	f.Value("-n --max-count", f.Digits)
	f.Ignore("--oneline")
	operands := f.Parse(args)
	name := append(operands, "HEAD")[0]
	ref, ok := t.FindRef(name)
	t.DeclineIf(!ok || len(operands) > 1 || f.BeforeDashes >= 0 || strings.Contains(name, "@") || t.Exists(name) ||
		slices.Contains([]string{"expire", "delete", "exists"}, name), "with those arguments")
	if ref.Name != "refs/"+name && ref.Name != repo.BranchPrefix+name {
		name = ref.Name
	}
	entries := t.Log(ref.Name)
	t.DeclineIf(len(entries) == 0, "without a log")
	for i := 0; i < len(entries) && limit != 0; i++ {
		if e := entries[len(entries)-1-i]; !e.New.IsZero() {
			t.Printf("%s %s@{%d}: %s\n", t.Abbrev(t.Commit(e.New).ID), name, i, e.Message)
			limit--
		}
	}
	return 0
}

func mergeBase(t *worktree.Tree, args []string) int {
	f := t.Flags()
	var all, isAncestor bool
	f.Bool("-a --all", &all)
	f.Bool("--is-ancestor", &isAncestor)
	operands := f.Parse(args)
	t.DeclineIf(len(operands) != 2 || all && isAncestor, "with other than two commits")
	var ids [2]object.ID
	for i, name := range operands {
		id, ok := t.Resolve(name)
		if !ok {
			t.Die("Not a valid object name %s", name)
		}
		ids[i] = t.PeelTo(id, object.CommitType)
	}
	if isAncestor {
		return count(!history.IsAncestor(t.Repo, ids[0], ids[1]))
	}
	bases := history.MergeBases(t.Repo, ids[0], ids[1])
	for i, base := range bases {
		if all || i == 0 {
			t.Print(base.String(), "\n")
		}
	}
	return count(len(bases) == 0)
}
