// Package regex matches the regular expressions of bash, grep, sed, awk, find, git and ripgrep
// as those programs do in Debian 12's C.UTF-8 locale, or declines them.
//
// Go's regexp cannot do that: it has no Unicode word boundaries, no \< and \>, no
// back-references, cannot resume a search with left context, matches invalid bytes with ".",
// and cannot be interrupted. So each dialect is parsed to one tree, which is compiled to one
// program. A lazy DFA finds where that program matches, and a backtracker finds its groups.
//
// A few limits show only against a particular text. The matching methods then panic with an
// *abandon.Declined, which is how the isolate abandons an attempt.
package regex

import (
	"bytes"

	"github.com/berth/berth/internal/abandon"
)

// A Syntax is a dialect of regular expressions.
type Syntax uint8

// The dialects. Perl and Rust prefer the first alternative that matches, the others the longest match.
const (
	Basic        Syntax = iota // regcomp: git, nl, expr
	Extended                   // regcomp with REG_EXTENDED: bash, git -E
	Fixed                      // a literal string
	GrepBasic                  // grep
	GrepExtended               // grep -E
	SedBasic                   // sed, after it has replaced its own escapes
	SedExtended                // sed -E
	Emacs                      // the default of find -regex
	Awk                        // mawk: bytes, C escapes and no intervals
	Perl                       // grep -P
	Rust                       // ripgrep
)

// Options say how a pattern is read and matched.
type Options struct {
	Syntax     Syntax
	IgnoreCase bool
	// Multiline is REG_NEWLINE: ^ and $ match at newlines, and . and [^x] do not match them.
	Multiline bool
	// Bytes is the C locale, in which each byte is a character.
	Bytes bool
	// Whole and Words demand that a match be the whole text, or touch no word character.
	Whole, Words bool
	// Poll, if set, is called now and then during long matches. It may panic to stop them.
	Poll func()
	// Charge, if set, is told of the memory that the Regexp takes.
	Charge func(bytes int)
}

// A SyntaxError is a pattern that the real program rejects too. Its text is GNU's.
type SyntaxError string

func (e SyntaxError) Error() string { return string(e) }

// ErrBareClass is how grep and sed reject [:space:], which other programs take for a list.
const ErrBareClass SyntaxError = "character class syntax is [[:space:]], not [:space:]"

// A Regexp is a compiled pattern. It holds caches, so it is not safe for concurrent use.
type Regexp struct {
	opts Options
	traits
	prog     *program
	required needles
	literal  bool // required is the whole pattern
	isWord   func(rune) bool

	searcher, extender, lineSearcher *dfa
	tracker                          backtracker
	work                             int
}

// Compile reads a pattern. An error is a SyntaxError or an *abandon.Declined.
func Compile(pattern string, opts Options) (*Regexp, error) {
	return CompileAny([]string{pattern}, opts)
}

// CompileAny returns a Regexp that matches wherever one of the patterns does.
func CompileAny(patterns []string, opts Options) (re *Regexp, err error) {
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case SyntaxError:
			re, err = nil, failure
		case *abandon.Declined:
			re, err = nil, failure
		default:
			panic(failure)
		}
	}()
	opts.Bytes = opts.Bytes || opts.Syntax == Awk
	re = &Regexp{opts: opts, isWord: IsWord}
	switch opts.Syntax { // The others use the locale's words.
	case Perl:
		re.isWord = isASCIIWord
	case Rust:
		re.isWord = isUnicodeWord
	}
	tree := re.parseAll(patterns)
	re.prog = compile(tree)
	re.charge(len(re.prog.insts) * bytesPerInst)
	pieces, whole := requiredPieces(tree)
	re.required, re.literal = newNeedles(pieces), whole && !pieces[0].folded
	return re, nil
}

// Groups returns the number of capturing groups.
func (re *Regexp) Groups() int { return re.groups }

// GroupIndex returns the number of the group with that name, or -1.
func (re *Regexp) GroupIndex(name string) int {
	if n, ok := re.names[name]; ok {
		return n
	}
	return -1
}

// Warnings returns what grep says about the pattern before it goes on.
func (re *Regexp) Warnings() []string { return re.warnings }

// HasLiteral reports whether the pattern spells out a character, and whether one is upper case.
func (re *Regexp) HasLiteral() (some, upper bool) { return re.anyLiteral, re.upperLiteral }

// IsLiteral reports whether the pattern matches just one text.
func (re *Regexp) IsLiteral() bool { return re.literal }

// MatchesEmpty reports whether a match might be empty.
func (re *Regexp) MatchesEmpty() bool { return re.nullable }

// Match reports whether the pattern matches somewhere in text.
func (re *Regexp) Match(text []byte) bool {
	if re.backtracks {
		_, _, ok := re.Find(text, 0)
		return ok
	}
	return re.mayMatch(text, 0)
}

// Find returns the first match that starts at or after from, which is the start of a character.
// Anchors see the whole text.
func (re *Regexp) Find(text []byte, from int) (start, end int, ok bool) {
	if re.literal {
		i := re.required.index(text[from:])
		return from + i, from + i + len(re.required[0].text), i >= 0
	}
	return re.find(text, from)
}

// Submatch is Find with groups: it returns the start and end of the match and of each group,
// -1 for a group that took no part, or nil. The next call reuses the slice.
func (re *Regexp) Submatch(text []byte, from int) []int {
	start, end, ok := re.find(text, from)
	if !ok {
		return nil
	}
	if !re.prefersFirst() {
		re.placeGroups(text, start, end)
	}
	return re.tracker.best
}

// FirstLine returns the bounds, without the terminator, of the first line that matches.
// The last line of text need not end with eol.
func (re *Regexp) FirstLine(text []byte, eol byte) (start, end int, ok bool) {
	for from := 0; from < len(text); from = end + 1 {
		var at int
		if re.required != nil {
			at = re.required.index(text[from:])
		} else {
			if re.lineSearcher == nil || re.lineSearcher.eol != int(eol) {
				re.lineSearcher = newDFA(re, false, int(eol))
			}
			at = re.lineSearcher.earliest(text[from:], 0)
		}
		if at < 0 || from+at == len(text) && text[len(text)-1] == eol {
			break
		}
		at += from
		start = from + bytes.LastIndexByte(text[from:at], eol) + 1
		if end = at + bytes.IndexByte(text[at:], eol); end < at {
			end = len(text)
		}
		certain := re.required == nil && !re.backtracks && !re.innerAnchor ||
			re.literal && at+len(re.required[0].text) <= end
		if certain || re.Match(text[start:end]) {
			return start, end, true
		}
	}
	return 0, 0, false
}

// Excludes reports whether a quick look shows that no part of text can match.
func (re *Regexp) Excludes(text []byte) bool {
	return re.required != nil && re.required.index(text) < 0
}

// Width returns the length of the character that starts text, which is not empty.
func (re *Regexp) Width(text []byte) int {
	_, n := re.decode(text)
	return n
}

func (re *Regexp) prefersFirst() bool { return re.opts.Syntax == Perl || re.opts.Syntax == Rust }

// mayMatch is exact unless the pattern needs the backtracker.
func (re *Regexp) mayMatch(text []byte, from int) bool {
	if len(re.required) == 1 && from == 0 || re.literal {
		if found := re.required.index(text[from:]) >= 0; !found || re.literal {
			return found
		}
	}
	if re.innerAnchor && bytes.IndexByte(text, '\n') >= 0 {
		panic(unsupported("an anchor in its middle, on several lines,"))
	}
	if re.searcher == nil {
		re.searcher = newDFA(re, false, noEOL)
	}
	return re.searcher.earliest(text, from) >= 0
}

func (re *Regexp) find(text []byte, from int) (start, end int, ok bool) {
	if re.wordEdges && re.opts.Syntax == Rust && from > 0 {
		re.checkResumption(text, from)
	}
	if !re.mayMatch(text, from) {
		return 0, 0, false
	}
	if re.vagueSpans {
		panic(unsupported("an operator that lacks its operand"))
	}
	for start = from; ; start += re.Width(text[start:]) {
		if end = re.longest(text, start); end >= 0 {
			if !re.backtracks && !re.prefersFirst() {
				return start, end, true
			}
			goal := endFarthest
			if re.prefersFirst() {
				goal = endAnywhere
			}
			if re.tracker.run(re, text, start, end, goal) {
				return re.tracker.best[0], re.tracker.best[1], true
			}
		}
		if start == len(text) {
			return 0, 0, false
		}
	}
}

func (re *Regexp) longest(text []byte, start int) int {
	if re.extender == nil {
		re.extender = newDFA(re, true, noEOL)
	}
	return re.extender.longest(text, start)
}

// spend accounts for work, in units of about a nanosecond, and polls every millisecond or so.
func (re *Regexp) spend(n int) {
	if re.work += n; re.work > 1<<20 {
		re.work = 0
		if re.opts.Poll != nil {
			re.opts.Poll()
		}
	}
}

func (re *Regexp) charge(n int) {
	if re.opts.Charge != nil {
		re.opts.Charge(n)
	}
}

func unsupported(what string) *abandon.Declined {
	return abandon.Decline(abandon.Flag, "a regular expression with %s", what)
}

func tooLarge() *abandon.Declined {
	return abandon.Decline(abandon.Size, "a regular expression this costly")
}
