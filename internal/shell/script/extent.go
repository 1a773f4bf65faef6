package script

import (
	"strings"

	"github.com/berth/berth/internal/abandon"
)

// maxNesting bounds how deeply quotes and expansions nest in a word.
const maxNesting = 64

// A scanner reads words. It fails by panicking with an *abandon.Declined.
type scanner struct {
	depth int
	// work is how many more bytes may be given to the parser, since nesting has some parsed again.
	work       int
	sawExtglob bool
}

func newScanner(src string) *scanner { return &scanner{work: 1<<16 + 10*len(src)} }

func decline(format string, args ...any) {
	panic(abandon.Decline(abandon.Syntax, format, args...))
}

// attempt runs f and returns its refusal, if any.
func (s *scanner) attempt(f func()) (err error) {
	depth := s.depth
	defer func() {
		switch r := recover().(type) {
		case nil:
		case *abandon.Declined:
			s.depth, err = depth, r
		default:
			panic(r)
		}
	}()
	f()
	return nil
}

func (s *scanner) enter() {
	s.spend(1)
	if s.depth++; s.depth > maxNesting {
		decline("a word nested over %d deep", maxNesting)
	}
}

func (s *scanner) leave() { s.depth-- }

func (s *scanner) spend(n int) {
	if s.work -= n; s.work < 0 {
		decline("a script this intricate")
	}
}

func at(src string, i int) byte {
	if i < 0 || i >= len(src) {
		return 0
	}
	return src[i]
}

func isNameStart(c byte) bool { return c == '_' || c|0x20 >= 'a' && c|0x20 <= 'z' }
func isDigit(c byte) bool     { return c >= '0' && c <= '9' }
func isMeta(c byte) bool      { return strings.IndexByte(" \t\n|&;()<>", c) >= 0 }

// NameLength returns the length of the variable name that text starts with.
func NameLength(text string) int {
	if !isNameStart(at(text, 0)) {
		return 0
	}
	n := 1
	for isNameStart(at(text, n)) || isDigit(at(text, n)) {
		n++
	}
	return n
}

// IsName reports whether text is a variable name.
func IsName(text string) bool { return text != "" && NameLength(text) == len(text) }

// skip returns the end of the quote or expansion that starts at i, or i+1 if none does.
func (s *scanner) skip(src string, i int) int {
	switch src[i] {
	case '\\':
		return min(i+2, len(src))
	case '\'':
		n := strings.IndexByte(src[i+1:], '\'')
		if n < 0 {
			decline("an unclosed quote")
		}
		return i + n + 2
	case '"':
		return s.skipQuoted(src, i+1)
	case '`':
		return skipEscaped(src, i+1, '`')
	case '$':
		return s.skipDollar(src, i)
	}
	return i + 1
}

func (s *scanner) skipDollar(src string, i int) int {
	switch at(src, i+1) {
	case '$':
		return i + 2
	case '\'':
		return skipEscaped(src, i+2, '\'')
	case '{':
		return s.skipPair(src, i+2, 0, '}')
	case '[':
		return s.skipPair(src, i+2, '[', ']')
	case '(':
		if at(src, i+2) == '(' {
			return s.skipPair(src, i+2, '(', ')')
		}
		return s.skipCommands(src, i+2)
	}
	return i + 1
}

func skipEscaped(src string, i int, closer byte) int {
	for ; i < len(src); i++ {
		switch src[i] {
		case '\\':
			i++
		case closer:
			return i + 1
		}
	}
	decline("an unclosed quote")
	return 0
}

func (s *scanner) skipQuoted(src string, i int) int {
	s.enter()
	defer s.leave()
	for i < len(src) {
		switch c := src[i]; {
		case c == '"':
			return i + 1
		case c == '\'', c == '$' && at(src, i+1) == '\'':
			i++
		default:
			i = s.skip(src, i)
		}
	}
	decline("an unclosed quote")
	return 0
}

// skipPair returns the offset after the closer that matches an opener just before i.
func (s *scanner) skipPair(src string, i int, opener, closer byte) int {
	s.enter()
	defer s.leave()
	start := i
	for open := 1; i < len(src); i = s.skip(src, i) {
		switch src[i] {
		case opener:
			open++
		case closer:
			if open--; open == 0 {
				s.spend((i - start) / 4)
				return i + 1
			}
		}
	}
	s.spend((i - start) / 4)
	decline("a missing %q", closer)
	return 0
}

// find returns the offset of the first c in src that is outside quotes and expansions, or -1.
func (s *scanner) find(src string, c byte) int {
	for i := 0; i < len(src); i = s.skip(src, i) {
		if src[i] == c {
			return i
		}
	}
	return -1
}

// wordEnd returns the end of the word that starts at i.
func (s *scanner) wordEnd(src string, i int) int {
	for i < len(src) {
		c := src[i]
		switch {
		case at(src, i+1) == '(' && (c == '<' || c == '>'):
			i = s.skipCommands(src, i+2)
		case at(src, i+1) == '(' && strings.IndexByte("?*+@!", c) >= 0:
			s.sawExtglob = true
			i = s.skipPair(src, i+2, '(', ')')
		case isMeta(c):
			return i
		default:
			i = s.skip(src, i)
		}
	}
	return i
}

// skipBlanks passes over blanks and escaped newlines, and with lines set, newlines and comments too.
func skipBlanks(src string, i int, lines bool) int {
	for i < len(src) {
		switch c := src[i]; {
		case c == ' ', c == '\t', c == '\n' && lines:
			i++
		case c == '\\' && at(src, i+1) == '\n':
			i += 2
		case c == '#' && lines:
			i = lineEnd(src, i)
		default:
			return i
		}
	}
	return i
}

func lineEnd(src string, i int) int {
	if n := strings.IndexByte(src[i:], '\n'); n >= 0 {
		return i + n
	}
	return len(src)
}

// Skip returns the end of the quote or expansion that starts at i, or i+1 if none does or it is
// not closed.
func Skip(src string, i int) int {
	if strings.IndexByte("\\'\"`$", src[i]) < 0 {
		return i + 1
	}
	s, end := newScanner(src), i+1
	_ = s.attempt(func() { end = s.skip(src, i) })
	return end
}

// SplitSubscript splits name[index] into its parts. It reports false for any other text.
func SplitSubscript(text string) (name, index string, ok bool) {
	n := NameLength(text)
	if n == 0 || at(text, n) != '[' || !strings.HasSuffix(text, "]") {
		return "", "", false
	}
	end := SubscriptEnd(text, n)
	return text[:n], text[n+1 : len(text)-1], end == len(text) && end > n+2
}

// SubscriptEnd returns the offset after the ] that matches the [ at i, or -1.
func SubscriptEnd(text string, i int) int {
	s, end := newScanner(text), -1
	_ = s.attempt(func() { end = s.skipPair(text, i+1, '[', ']') })
	return end
}
