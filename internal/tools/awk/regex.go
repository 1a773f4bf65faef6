package awk

import (
	"iter"
	"strings"
	"unsafe"

	"github.com/berth/berth/internal/tools/regex"
)

// A pattern is a compiled regular expression.
type pattern struct {
	source   string
	compiled *regex.Regexp
	// ambiguous says that a match must be checked against the rehearsal, which is planned when it is first needed.
	ambiguous bool
	rehearsal rehearsal
}

// maxCachedPatterns bounds the cache of a program that builds patterns from its input.
const maxCachedPatterns = 256

func compilePattern(source string) *pattern {
	compiled, err := regex.Compile(source, regex.Options{Syntax: regex.Awk})
	if err != nil || len(source) > maxLiteral {
		decline("with the regex /%s/", source)
	}
	return &pattern{source: source, compiled: compiled, ambiguous: !hasOnePathPerMatch(source)}
}

func (m *machine) compile(source string) *pattern {
	re := m.patterns[source]
	if re == nil {
		if len(m.patterns) == maxCachedPatterns {
			clear(m.patterns)
		}
		re = compilePattern(source)
		m.patterns[source] = re
	}
	return re
}

// bytesOf spares a copy of each record. The matcher only reads.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) } //nolint:gosec // See above.

func (re *pattern) matches(s string) bool { return re.compiled.Match(bytesOf(s)) }

// find returns the first match at or after an offset.
func (re *pattern) find(s string, from int) (start, end int, ok bool) {
	if start, end, ok = re.compiled.Find(bytesOf(s), from); !ok || !re.ambiguous {
		return start, end, ok
	}
	if re.rehearsal == nil {
		re.rehearsal, _ = (&planner{rest: re.source}).alternatives()
	}
	if !re.rehearsal.reaches(s, from, start, end) {
		decline("with the ambiguous regex /%s/", re.source)
	}
	return start, end, true
}

// all yields the start and end of each match, but not of an empty one that touches the one before.
func (re *pattern) all(s string) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for from, previous := 0, -1; from <= len(s); {
			start, end, ok := re.find(s, from)
			if !ok || end != previous && !yield(start, end) {
				return
			}
			from, previous = max(end, start+1), end
		}
	}
}

// mayAnchor reports whether the pattern has a ^ or a $ that could be an anchor.
func (re *pattern) mayAnchor() bool {
	for s := re.source; s != ""; s = s[elementLength(s):] {
		if s[0] == '^' || s[0] == '$' {
			return true
		}
	}
	return false
}

// elementLength measures the escape, bracket expression or byte at the front of a regex.
func elementLength(s string) int {
	switch s[0] {
	case '\\':
		if _, n := scanEscape(s[1:]); n > 0 {
			return 1 + n
		}
		return min(2, len(s))
	case '[':
		return bracketLength(s)
	}
	return 1
}

func bracketLength(s string) int {
	rest := strings.TrimPrefix(strings.TrimPrefix(s[1:], "^"), "]")
	for rest != "" && rest[0] != ']' {
		switch {
		case rest[0] == '\\':
			rest = rest[min(2, len(rest)):]
		case strings.HasPrefix(rest, "[:"):
			_, rest, _ = strings.Cut(rest, ":]")
		default:
			rest = rest[1:]
		}
	}
	return min(len(s), len(s)-len(rest)+1)
}
