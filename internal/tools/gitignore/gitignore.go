// Package gitignore matches paths as git's ignore files and wildmatch patterns do.
//
// Paths are relative to one root, with single slashes and none at either end. A match speaks only
// of the path itself: a walker must not enter an ignored directory, as git does not.
package gitignore

import "strings"

// MemoryPerByte bounds the memory that parsing takes for each byte of its input.
const MemoryPerByte = 96

// A Pattern is one rule of an ignore file.
type Pattern struct {
	// Text is the rule as written, without trailing spaces.
	Text string
	// Source names the rule's file, and Line counts from 1.
	Source string
	Line   int
	// Negated says that the rule starts with "!", and so includes what it matches.
	Negated bool

	dirOnly  bool
	anchored bool
	// A name matches if it has the prefix and the rest matches: by glob, else by suffix, else by being empty.
	prefix, suffix string
	glob           *Glob
}

// NewPattern compiles one rule. Of the flags only FoldCase matters.
func NewPattern(text string, flags Flags) Pattern {
	p := Pattern{Text: text}
	text, p.Negated = strings.CutPrefix(text, "!")
	text, p.dirOnly = strings.CutSuffix(text, "/")
	p.anchored = strings.Contains(text, "/")
	text = strings.TrimPrefix(text, "/")
	if flags&FoldCase == 0 {
		n := LiteralPrefix(text)
		p.prefix, text = text[:n], text[n:]
	}
	switch {
	case text == "":
	case flags&FoldCase == 0 && !p.anchored && len(text) > 1 && text[0] == '*' && LiteralPrefix(text[1:]) == len(text)-1:
		p.suffix = text[1:]
	default:
		p.glob = Compile(text, flags|Pathname)
	}
	return p
}

// Match reports whether the rule applies to path, which is relative to the rule's directory.
func (p *Pattern) Match(path string, isDir bool) bool {
	return p.match(path, baseName(path), isDir)
}

func (p *Pattern) match(path, name string, isDir bool) bool {
	if p.anchored {
		name = path
	}
	rest, ok := strings.CutPrefix(name, p.prefix)
	switch {
	case !ok || p.dirOnly && !isDir:
		return false
	case p.glob != nil:
		return p.glob.Match(rest)
	case p.suffix != "":
		return strings.HasSuffix(rest, p.suffix)
	}
	return rest == ""
}

func baseName(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }

// A List holds the rules of one ignore file. It is immutable.
type List struct {
	// Dir is the directory to which the rules are relative: "" for the root, else with a final slash.
	Dir      string
	Patterns []Pattern
}

// Parse reads the ignore file named source, whose rules apply below dir ("" or "." for the root).
func Parse(data []byte, dir, source string, flags Flags) *List {
	l := &List{}
	if dir != "" && dir != "." {
		l.Dir = strings.TrimSuffix(dir, "/") + "/"
	}
	number := 0
	for line := range strings.SplitSeq(strings.TrimPrefix(string(data), "\ufeff"), "\n") {
		number++
		if line == "" || line[0] == '#' {
			continue
		}
		line, _, _ = strings.Cut(strings.TrimSuffix(line, "\r"), "\x00")
		if line = trimSpaces(line); line != "" {
			p := NewPattern(line, flags)
			p.Source, p.Line = source, number
			l.Patterns = append(l.Patterns, p)
		}
	}
	return l
}

// trimSpaces drops trailing spaces, but not one that a backslash protects.
func trimSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`))
	if backslashes%2 == 1 && len(trimmed) < len(line) {
		return line[:len(trimmed)+1]
	}
	return trimmed
}

// match returns the last rule that applies to path, or nil.
func (l *List) match(path string, isDir bool, poll func()) *Pattern {
	path, ok := strings.CutPrefix(path, l.Dir)
	if !ok {
		return nil
	}
	name := baseName(path)
	for i := len(l.Patterns) - 1; i >= 0; i-- {
		p := &l.Patterns[i]
		if p.glob != nil {
			poll()
		}
		if p.match(path, name, isDir) {
			return p
		}
	}
	return nil
}

// A Stack holds the lists in force in a directory, weakest first.
type Stack []*List

// With returns s with l on top, and leaves s as it is.
func (s Stack) With(l *List) Stack { return append(s[:len(s):len(s)], l) }

// Match returns the rule that decides path, or nil. Before each rule that may be slow it calls poll,
// which may panic to stop the search.
func (s Stack) Match(path string, isDir bool, poll func()) *Pattern {
	for i := len(s) - 1; i >= 0; i-- {
		if p := s[i].match(path, isDir, poll); p != nil {
			return p
		}
	}
	return nil
}

// Ignores reports whether there is a rule, and it excludes what it matches.
func (p *Pattern) Ignores() bool { return p != nil && !p.Negated }
