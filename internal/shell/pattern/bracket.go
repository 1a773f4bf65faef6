package pattern

import (
	"strings"
	"unicode/utf8"

	"github.com/berth/berth/internal/tools/regex"
)

type charSet struct {
	negated bool
	ranges  [][2]rune
	classes []func(rune) bool
}

func (s *charSet) contains(p *Pattern, r rune) bool {
	folded := p.fold(r)
	for _, span := range s.ranges {
		if span[0] <= folded && folded <= span[1] {
			return !s.negated
		}
	}
	for _, class := range s.classes {
		if (r < utf8.RuneSelf || !p.opts.Bytes) && class(r) {
			return !s.negated
		}
	}
	return s.negated
}

// bracket reads the expression at i and returns the offset of its ]. It returns nil if there is
// none, which makes the [ an ordinary character.
func (p *Pattern) bracket(src string, i int) (*charSet, int) {
	s := &charSet{}
	if i++; i < len(src) && (src[i] == '!' || src[i] == '^') {
		s.negated = true
		i++
	}
	for first := i; i < len(src); {
		rest := src[i:]
		switch {
		case rest[0] == ']' && i > first:
			return s, i
		case strings.HasPrefix(rest, "[:") && strings.Contains(rest[2:], ":]"):
			name, _, _ := strings.Cut(rest[2:], ":]")
			s.classes = append(s.classes, class(name))
			i += len(name) + 4
			continue
		case strings.HasPrefix(rest, "[."), strings.HasPrefix(rest, "[="), strings.HasPrefix(rest, "[:"):
			decline("a collating element")
		}
		low, size := p.member(rest)
		high := low
		if rest = rest[size:]; strings.HasPrefix(rest, "-") && !strings.HasPrefix(rest, "-]") {
			if rest == "-" || strings.HasPrefix(rest, "-[.") {
				decline("an unfinished range")
			}
			var more int
			high, more = p.member(rest[1:])
			size += 1 + more
		}
		s.ranges, i = append(s.ranges, [2]rune{low, high}), i+size
	}
	return nil, 0
}

func (p *Pattern) member(src string) (rune, int) {
	escape := 0
	if src[0] == '\\' {
		if escape = 1; len(src) == 1 {
			decline("a backslash at its end")
		}
	}
	r, size := p.char(src[escape:])
	return p.fold(r), escape + size
}

func class(name string) func(rune) bool {
	switch name {
	case "word":
		return regex.IsWord
	case "ascii":
		return func(r rune) bool { return r < utf8.RuneSelf }
	}
	is := regex.Class(name)
	if is == nil {
		decline("the class [:" + name + ":]")
	}
	return is
}
