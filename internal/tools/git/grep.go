package git

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/tools/git/diff"
	"github.com/berth/berth/internal/tools/git/history"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/pathspec"
	"github.com/berth/berth/internal/tools/git/worktree"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/regex"
	"github.com/berth/berth/internal/view"
)

type searcher struct {
	*worktree.Tree
	sources  []string
	matching regex.Options
	patterns []*regex.Regexp

	before, after                                int
	words, invert, numbers, noName, fullName     bool
	namesOnly, counting, quiet, skipBinary       bool
	cached, forceText, onlyMatches, namesWithout bool

	// found says that something matched, and printed that lines of some file were printed.
	found, printed bool
}

func (s *searcher) declare(f *proc.Flags) {
	f.Value("-e", func(pattern string) { s.sources = append(s.sources, pattern) })
	f.On("-G --basic-regexp", func() { s.matching.Syntax = regex.Basic })
	f.On("-E --extended-regexp", func() { s.matching.Syntax = regex.Extended })
	f.On("-F --fixed-strings", func() { s.matching.Syntax = regex.Fixed })
	f.Bool("-o --only-matching", &s.onlyMatches)
	f.Bool("-L --files-without-match", &s.namesWithout)
	f.Bool("-i --ignore-case", &s.matching.IgnoreCase)
	f.Bool("-w --word-regexp", &s.words)
	f.Bool("-v --invert-match", &s.invert)
	f.Bool("-n --line-number", &s.numbers)
	f.Bool("-h", &s.noName)
	f.On("-H", func() { s.noName = false })
	f.Bool("--full-name", &s.fullName)
	f.Bool("-l --files-with-matches --name-only", &s.namesOnly)
	f.Bool("-c --count", &s.counting)
	f.Bool("-q --quiet", &s.quiet)
	f.On("-I", func() { s.skipBinary, s.forceText = true, false })
	f.On("-a --text", func() { s.skipBinary, s.forceText = false, true })
	f.Bool("--cached", &s.cached)
	f.Ignore("-r --recursive")
	f.Value("-A --after-context", func(n string) { s.after = s.Number(n) })
	f.Value("-B --before-context", func(n string) { s.before = s.Number(n) })
	f.Digits = func(n string) { s.before, s.after = s.Number(n), s.Number(n) }
	f.Value("-C --context", f.Digits)
	diff.DeclareNoColor(s.Tree, f)
}

func grep(t *worktree.Tree, args []string) int {
	s, f := searcher{Tree: t}, t.Flags()
	s.declare(f)
	f.InOrder = true
	operands := f.Parse(args)
	t.DeclineIf(slices.Contains(operands, "(") || len(s.sources)+len(operands) == 0, "with those arguments")
	if len(s.sources) == 0 {
		s.sources, operands = operands[:1], operands[1:]
	} else if f.BeforeDashes == 0 {
		operands = slices.Insert(operands, 0, "--")
	}
	for _, source := range s.sources {
		t.DeclineIf(strings.Contains(source, "\n") || s.matching.IgnoreCase && !history.IsPlain(source), "with that pattern")
		re := t.Regexp(source, s.matching)
		t.DeclineIf(re.Match(nil), "with a pattern that matches an empty line")
		s.patterns = append(s.patterns, re)
	}
	t.DeclineIf(s.onlyMatches && (len(s.patterns) > 1 || s.invert || s.words || s.before+s.after > 0) ||
		s.namesWithout && (s.namesOnly || s.counting || s.skipBinary || s.quiet), "with those options")
	revisions, spec := s.splitOperands(operands)
	t.DeclineIf(s.cached && len(revisions) > 0, "--cached with a revision")
	for _, revision := range revisions {
		for _, e := range t.Files(resolveAs(t.Repo, revision, object.TreeType), spec) {
			s.searchEntry(revision+":", e.Path, e.Mode, e.ID, nil)
		}
	}
	if len(revisions) == 0 {
		for _, e := range tracked(t, spec) {
			if s.cached && !e.IntentToAdd {
				s.searchEntry("", e.Path, e.Mode, e.ID, nil)
			} else if file := s.fileOf(e.Path); !s.cached && file != nil {
				s.searchEntry("", e.Path, e.Mode, e.ID, file)
			}
		}
	}
	return count(!s.found)
}

// fileOf returns the regular file at a path, or nil.
func (s *searcher) fileOf(path string) *view.Info {
	if file := s.File(path); file != nil {
		return choose(file.Kind == view.KindFile, file, nil)
	}
	_, blocker := s.Blocker(path)
	s.DeclineIf(blocker != nil, "with a path beyond a file or symlink")
	return nil
}

func (s *searcher) splitOperands(operands []string) (revisions []string, spec pathspec.Spec) {
	dashes := slices.Index(operands, "--")
	for len(operands) > 0 && operands[0] != "--" {
		if _, ok := s.Resolve(operands[0]); !ok {
			s.DeclineIf(dashes >= 0, "with an unknown revision")
			s.VerifyPaths(operands, true)
			break
		}
		if s.DeclineIf(strings.Contains(operands[0], ":"), "in a part of a tree"); dashes < 0 {
			s.VerifyNotPath(operands[0])
		}
		revisions, operands = append(revisions, operands[0]), operands[1:]
	}
	return revisions, pathspecOrHere(s.Tree, operands[count(dashes >= 0):])
}

// pathspecOrHere parses operands, which default to the working directory.
func pathspecOrHere(t *worktree.Tree, operands []string) pathspec.Spec {
	if len(operands) == 0 && t.Prefix != "" {
		return pathspec.Literal(t.Prefix)
	}
	return t.Pathspec(operands)
}

func (s *searcher) searchEntry(label, path string, mode object.Mode, id object.ID, file *view.Info) {
	if !object.IsFile(mode) || s.quiet && s.found {
		return
	}
	defer s.Scope()()
	var data []byte
	if file != nil {
		data = s.ReadFile(*file)
	} else {
		data = s.Blob(id)
	}
	if len(data) > 0 && data[len(data)-1] != '\n' {
		s.Borrow(len(data))
		data = append(slices.Clip(data), '\n')
	}
	lines, hits := s.search(data)
	if len(hits) > 0 == s.namesWithout {
		return
	}
	if binary := !s.forceText && diff.IsBinary(s.Tree, path, data); !binary || !s.skipBinary {
		s.found = true
		s.report(label+choose(s.fullName, s.Quote(path), s.Display(path)), lines, hits, binary)
	}
}

// search returns the numbers of the selected lines and, if there are any, all lines.
func (s *searcher) search(data []byte) (lines [][]byte, hits []int) {
	mayMatch := func(re *regex.Regexp) bool {
		_, _, ok := re.FirstLine(data, '\n')
		return ok
	}
	if !s.invert && !slices.ContainsFunc(s.patterns, mayMatch) {
		return nil, nil
	}
	s.Borrow(64 * bytes.Count(data, []byte{'\n'}))
	lines = bytes.Split(data, []byte{'\n'})
	lines = lines[:len(lines)-1]
	for i, line := range lines {
		if s.matches(line) != s.invert {
			hits = append(hits, i)
		}
	}
	return lines, hits
}

func (s *searcher) report(name string, lines [][]byte, hits []int, binary bool) {
	switch {
	case s.quiet:
	case s.namesOnly || s.namesWithout:
		s.Print(name, "\n")
	case s.counting:
		s.Print(choose(s.noName, "", name+":"), strconv.Itoa(len(hits)), "\n")
	case binary:
		s.DeclineIf(s.before+s.after > 0, "with context in a binary file")
		s.Printf("Binary file %s matches\n", name)
	default:
		s.printLines(name, lines, hits)
	}
}

func isWordByte(c byte) bool {
	return c == '_' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

func (s *searcher) matches(line []byte) bool {
	return slices.ContainsFunc(s.patterns, func(re *regex.Regexp) bool {
		if !s.words {
			return re.Match(line)
		}
		// Unlike GNU grep, git tries no shorter match: it moves on to the next word.
		for from := 0; from < len(line); {
			start, end, ok := re.Find(line, from)
			if !ok || end > start && (start == 0 || !isWordByte(line[start-1])) && (end == len(line) || !isWordByte(line[end])) {
				return ok
			}
			for from = start + 1; from < len(line) && (isWordByte(line[from-1]) || line[from]&0xc0 == 0x80); {
				from++
			}
		}
		return false
	})
}

func (s *searcher) printLines(name string, lines [][]byte, hits []int) {
	next := 0
	for n, hit := range hits {
		from, to := max(hit-s.before, next), min(hit+s.after+1, len(lines))
		if n+1 < len(hits) {
			to = min(to, hits[n+1])
		}
		if s.before+s.after > 0 && s.printed && (n == 0 || from > next) {
			s.Print("--\n")
		}
		for i := from; i < to; i++ {
			separator := choose(i == hit, ":", "-")
			s.printLine(choose(s.noName, "", name+separator)+choose(s.numbers, strconv.Itoa(i+1)+separator, ""), lines[i])
		}
		next, s.printed = to, true
	}
}

func (s *searcher) printLine(prefix string, line []byte) {
	if !s.onlyMatches {
		s.Printf("%s%s\n", prefix, line)
		return
	}
	// Git searches on in the rest of the line as if that were a line, though ^ does not match there.
	s.DeclineIf(wordAssertion.MatchString(s.sources[0]), "-o with a word boundary")
	for start, end, ok := s.patterns[0].Find(line, 0); ok && end > start; start, end, ok = s.patterns[0].Find(line, end) {
		s.Printf("%s%s\n", prefix, line[start:end])
	}
}

var wordAssertion = regexp.MustCompile("\\\\[<>bB`]")
