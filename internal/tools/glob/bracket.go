package glob

import (
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/berth/berth/internal/tools/regex"
)

// A bracket is a parsed [...] expression.
type bracket struct {
	negated bool
	ranges  [][2]rune
	classes []func(rune) bool
}

// parseBracket reads what follows a [ and returns how much it took.
// The bracket is nil if nothing closes it: the [ is then an ordinary character.
func (m mode) parseBracket(s []rune) (*bracket, int, error) {
	b, i := &bracket{}, 0
	if len(s) > 0 && (s[0] == '!' || s[0] == '^') {
		b.negated, i = true, 1
	}
	for first := i; i < len(s); {
		if s[i] == ']' && i > first {
			return b, i + 1, nil
		}
		if opensSubexpression(s[i:]) {
			class, n := parseClass(s[i:])
			if class == nil {
				return nil, 0, ErrUnsupported
			}
			b.classes, i = append(b.classes, class), i+n
			continue
		}
		low, n := m.parseMember(s[i:])
		high := low
		if i += n; n > 0 && i < len(s) && s[i] == '-' && (i+1 == len(s) || s[i+1] != ']') {
			high, n = m.parseMember(s[i+1:])
			if opensSubexpression(s[i+1:]) || max(low, high) > unicode.MaxLatin1 {
				return nil, 0, ErrUnsupported
			}
			i += 1 + n
		}
		if n == 0 {
			return nil, 0, ErrUnsupported
		}
		b.ranges = append(b.ranges, [2]rune{low, high})
	}
	// Giving up on a second unclosed bracket keeps parsing linear.
	if slices.Contains(s, '[') {
		return nil, 0, ErrUnsupported
	}
	return nil, 0, nil
}

func opensSubexpression(s []rune) bool {
	return len(s) > 1 && s[0] == '[' && (s[1] == ':' || s[1] == '=' || s[1] == '.')
}

// parseMember reads one character, perhaps escaped. It takes nothing if the pattern ends first.
func (m mode) parseMember(s []rune) (c rune, n int) {
	if len(s) > 0 && s[0] == '\\' && m.flags&NoEscape == 0 {
		n = 1
	}
	if n == len(s) {
		return 0, 0
	}
	return m.fold(s[n]), n + 1
}

func parseClass(s []rune) (func(rune) bool, int) {
	end := slices.Index(s, ']')
	if end < 3 || s[1] != ':' || s[end-1] != ':' {
		return nil, 0
	}
	return regex.Class(string(s[2 : end-1])), end + 1
}

func (m mode) inBracket(b *bracket, c rune) bool {
	folded := m.fold(c)
	for _, r := range b.ranges {
		if r[0] <= folded && folded <= r[1] {
			return !b.negated
		}
	}
	if m.wide || c < utf8.RuneSelf {
		for _, class := range b.classes {
			if class(c) {
				return !b.negated
			}
		}
	}
	return b.negated
}
