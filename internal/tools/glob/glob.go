// Package glob matches names against wildcard patterns as glibc's fnmatch does in C.UTF-8.
//
// Matching remembers only the latest star, so for a given pattern it takes time linear in the
// length of the name, and it never recurses.
package glob

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Flags are fnmatch's.
type Flags uint8

// The flags, named after their FNM_ constants.
const (
	Pathname   Flags = 1 << iota // only a literal slash matches a slash
	NoEscape                     // a backslash is an ordinary character
	LeadingDir                   // the pattern may stop short of a slash and whatever follows it
	CaseFold                     // case is ignored
	Period                       // only a literal dot matches a dot that starts the name; not for use with Pathname
)

// ErrUnsupported is returned for a pattern whose meaning hangs on collation tables or on the way
// in which glibc recovers from a malformed bracket. A utility declines it.
var ErrUnsupported = errors.New("unsupported wildcard pattern")

// A Pattern is a compiled wildcard pattern. It is safe for concurrent use.
type Pattern struct {
	flags Flags
	// glibc tries a name by characters and then by bytes, so ?? matches é.
	// chars is nil if the pattern is not UTF-8.
	chars, bytes []token
	ascii        bool
	// suffix ends every match, which dismisses most names at once.
	suffix string
}

type tokenKind uint8

const (
	literal tokenKind = iota
	anyOne
	star
	oneOf
)

type token struct {
	kind tokenKind
	char rune
	set  *bracket
}

// Compile parses a pattern. Its only error is ErrUnsupported.
func Compile(pattern string, flags Flags) (*Pattern, error) {
	p := &Pattern{flags: flags, ascii: isASCII(pattern)}
	asBytes := make([]rune, len(pattern))
	for i := range len(pattern) {
		asBytes[i] = rune(pattern[i])
	}
	var err error
	if p.bytes, err = (mode{flags: flags}).parse(asBytes); err != nil {
		return nil, err
	}
	if utf8.ValidString(pattern) {
		if p.chars, err = (mode{flags: flags, wide: true}).parse([]rune(pattern)); err != nil {
			return nil, err
		}
	}
	if flags&(CaseFold|LeadingDir) == 0 {
		p.suffix = pattern[strings.LastIndexAny(pattern, `*?[]\`)+1:]
	}
	return p, nil
}

// HasWildcards reports whether the pattern holds an unescaped *, ? or [.
func HasWildcards(pattern string) bool {
	for i := 0; i < len(pattern); i++ {
		switch pattern[i] {
		case '\\':
			i++
		case '*', '?', '[':
			return true
		}
	}
	return false
}

// Match reports whether the name matches.
func (p *Pattern) Match(name string) bool {
	if !strings.HasSuffix(name, p.suffix) {
		return false
	}
	if p.flags&Period != 0 && strings.HasPrefix(name, ".") && (len(p.bytes) == 0 || p.bytes[0].kind != literal) {
		return false
	}
	if (mode{flags: p.flags}).match(p.bytes, name) {
		return true
	}
	if p.chars == nil || p.ascii && isASCII(name) || !utf8.ValidString(name) {
		return false
	}
	return mode{flags: p.flags, wide: true}.match(p.chars, name)
}

// MatchTail reports whether the path matches, or what follows one of its slashes does.
// That is how GNU's tools apply --exclude.
func (p *Pattern) MatchTail(path string) bool {
	for found := true; found; {
		if p.Match(path) {
			return true
		}
		_, path, found = strings.Cut(path, "/")
		path = strings.TrimLeft(path, "/")
	}
	return false
}

// A mode is one of the two ways to read a pattern and a name.
type mode struct {
	flags Flags
	wide  bool
}

func (m mode) fold(c rune) rune {
	if m.flags&CaseFold == 0 || c >= utf8.RuneSelf && !m.wide {
		return c
	}
	return unicode.ToLower(c)
}

func (m mode) next(s string) (rune, int) {
	if m.wide {
		return utf8.DecodeRuneInString(s)
	}
	return rune(s[0]), 1
}

func (m mode) parse(pattern []rune) ([]token, error) {
	tokens := make([]token, 0, len(pattern))
	for i := 0; i < len(pattern); i++ {
		t := token{char: m.fold(pattern[i])}
		switch c := pattern[i]; {
		case c == '*':
			if n := len(tokens); n > 0 && tokens[n-1].kind == star {
				continue
			}
			t.kind = star
		case c == '?':
			t.kind = anyOne
		case c == '[':
			set, n, err := m.parseBracket(pattern[i+1:])
			if err != nil {
				return nil, err
			}
			if set != nil {
				t = token{kind: oneOf, set: set}
				i += n
			}
		case c == '\\' && m.flags&NoEscape == 0:
			switch i++; {
			case i == len(pattern):
				t = token{kind: oneOf, set: &bracket{}} // a trailing backslash matches nothing
			case pattern[i] == '/' && m.flags&Pathname != 0:
				return nil, ErrUnsupported // glibc overlooks this slash after a star
			default:
				t.char = m.fold(pattern[i])
			}
		}
		tokens = append(tokens, t)
	}
	return tokens, nil
}

func (m mode) match(tokens []token, name string) bool {
	t, i := 0, 0
	afterStar, starEnd := -1, 0
	for {
		switch {
		case t == len(tokens):
			if i == len(name) || m.flags&LeadingDir != 0 && name[i] == '/' {
				return true
			}
		case tokens[t].kind == star:
			t++
			afterStar, starEnd = t, i
			continue
		case i == len(name):
			return false
		default:
			if c, n := m.next(name[i:]); m.accepts(&tokens[t], c) {
				t, i = t+1, i+n
				continue
			}
		}
		if afterStar < 0 || starEnd == len(name) || m.flags&Pathname != 0 && name[starEnd] == '/' {
			return false
		}
		_, n := m.next(name[starEnd:])
		starEnd += n
		t, i = afterStar, starEnd
	}
}

func (m mode) accepts(t *token, c rune) bool {
	switch {
	case t.kind == literal:
		return t.char == m.fold(c)
	case c == '/' && m.flags&Pathname != 0:
		return false
	default:
		return t.kind == anyOne || m.inBracket(t.set, c)
	}
}

func isASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}
