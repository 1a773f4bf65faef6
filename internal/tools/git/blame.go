package git

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/berth/berth/internal/tools/git/dates"
	"github.com/berth/berth/internal/tools/git/diff"
	"github.com/berth/berth/internal/tools/git/history"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/pathspec"
	"github.com/berth/berth/internal/tools/git/textdiff"
	"github.com/berth/berth/internal/tools/git/worktree"
)

func blame(t *worktree.Tree, args []string) int {
	b, f := history.Blame{Tree: t}, t.Flags()
	var ranges []string
	var brief bool
	f.Value("-L", func(text string) { ranges = append(ranges, text) })
	f.Bool("-s", &brief)
	f.On("-w", func() { b.Whitespace = textdiff.IgnoreAll })
	operands := f.Parse(args)
	t.DeclineIf(len(operands) == 0 || len(operands) > 2 || len(ranges) > 1 || f.BeforeDashes >= 0 && f.BeforeDashes != len(operands)-1, "with those arguments")
	name := operands[len(operands)-1]
	path, inside := pathspec.Resolve(t.Top, t.Prefix, name)
	_, isRevision := t.Resolve(name)
	t.DeclineIf(!inside || path == "" || f.BeforeDashes < 0 && isRevision, "with that path")

	start, text := blameTarget(t, append(operands[:len(operands)-1], "")[0], path)
	diff.IsBinary(t, path, text) // A driver that would convert the text declines.
	t.Borrow(32 * bytes.Count(text, []byte{'\n'}))
	lines := slices.Collect(bytes.Lines(text))
	from, to := 0, len(lines)
	if len(ranges) > 0 {
		from, to = lineRange(t, ranges[0], len(lines))
	}
	printBlame(t, path, b.Trace(start, path, text, len(operands) == 1, from, to), lines[from:to], from, brief)
	return 0
}

// blameTarget returns the commit to start from, and the file in it or, without a revision, in the work tree.
func blameTarget(t *worktree.Tree, revision, path string) (object.ID, []byte) {
	start := resolveAs(t.Repo, choose(revision == "", "HEAD", revision), object.CommitType)
	e, committed := t.Lookup(t.TreeOf(start), path)
	t.DeclineIf(!committed || !object.IsFile(e.Mode), "of a file that is not committed")
	if revision != "" {
		return start, t.Blob(e.ID)
	}
	t.DeclineUnfinished()
	t.DeclineIf(!object.IsFile(t.Mode(t.File(path), t.Index().Find(path))), "of a file that is gone")
	return start, t.Content(path, t.File(path))
}

// lineRange reads FIRST,LAST or FIRST,+COUNT.
func lineRange(t *worktree.Tree, text string, lines int) (from, to int) {
	first, last, _ := strings.Cut(text, ",")
	from, to = t.Number(first)-1, lines
	if length, relative := strings.CutPrefix(last, "+"); relative {
		to = from + t.Number(length)
	} else if last != "" {
		to = t.Number(last)
	}
	t.DeclineIf(from < 0 || from >= min(to, lines), "with that range")
	return from, min(to, lines)
}

func printBlame(t *worktree.Tree, path string, origins []history.Origin, lines [][]byte, from int, brief bool) {
	mailmap, pretty := history.LoadMailmap(t.Repo), history.NewPretty(t.Repo)
	authors := map[object.ID]object.Signature{}
	digits, nameWidth, pathWidth, renamed := 0, 0, 0, false
	for _, o := range origins {
		pathWidth, renamed = max(pathWidth, len(o.Path)), renamed || o.Path != path
		if _, known := authors[o.Commit]; known {
			continue
		}
		who := object.Signature{Name: "Not Committed Yet", When: dates.Time{Unix: t.Now.Unix()}}
		if !o.Commit.IsZero() {
			who = mailmap.Map(t.Commit(o.Commit).Author)
		}
		// Below the combining marks, each character takes one column.
		t.DeclineIf(who.Name == "" || strings.ContainsFunc(who.Name, func(c rune) bool { return c < ' ' || c > '~' && c < 0xae || c >= 0x300 }), "with a name of unknown width")
		authors[o.Commit], nameWidth, digits = who, max(nameWidth, utf8.RuneCountInString(who.Name)), max(digits, len(t.Abbrev(o.Commit)))
	}
	for i, o := range origins {
		id := o.Commit.String()
		if !o.Commit.IsZero() && len(t.Commit(o.Commit).Parents) == 0 {
			id = "^" + id
		}
		if t.Print(id[:min(digits+1, object.HexSize)]); renamed {
			t.Print(" ", o.Path, strings.Repeat(" ", pathWidth-len(o.Path)))
		}
		if who := authors[o.Commit]; !brief {
			t.Printf(" (%-*s %s", nameWidth, who.Name, pretty.Date(who.When, "iso"))
		}
		t.Printf(" %*d) %s\n", len(strconv.Itoa(from+len(lines))), from+i+1, bytes.TrimSuffix(lines[i], []byte{'\n'}))
	}
}
