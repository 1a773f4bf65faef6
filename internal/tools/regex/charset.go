package regex

import (
	"slices"
	"unicode"
	"unicode/utf8"
)

// maxMembers bounds the cost of testing one character.
const maxMembers = 512

type ranges [][2]rune

func (rs ranges) has(r rune) bool {
	for _, span := range rs {
		if span[0] <= r && r <= span[1] {
			return true
		}
	}
	return false
}

// A folding is a way of ignoring case.
type folding uint8

const (
	foldNothing folding = iota
	foldASCII
	foldToUpper // glibc: characters are alike if they have the same upper case
	foldSimple  // Unicode's simple case folding
)

// alike returns r and the characters that are alike to it.
func (f folding) alike(r rune) []rune {
	all := []rune{r}
	if f == foldNothing || r > unicode.MaxRune {
		return all
	}
	for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
		if f == foldSimple || f == foldASCII && other < utf8.RuneSelf ||
			f == foldToUpper && unicode.ToUpper(other) == unicode.ToUpper(r) {
			all = append(all, other)
		}
	}
	if f == foldToUpper && unicode.ToUpper(r) == 'I' {
		return []rune{'i', 'I', 'ı'}
	}
	return all
}

// A charset is the characters that one step of a pattern matches.
// Outside ASCII, membership is worked out when it is asked for; the DFA remembers the answers.
type charset struct {
	ranges  ranges
	classes []func(rune) bool
	negated bool
	fold    folding
	// strays says that a negated set also holds the bytes that are no character.
	strays bool
	ascii  [utf8.RuneSelf]bool
}

func (s *charset) add(lo, hi rune) { s.ranges = append(s.ranges, [2]rune{lo, hi}) }

// seal fills the table for ASCII, once the set is complete.
func (s *charset) seal() *charset {
	if len(s.ranges)+len(s.classes) > maxMembers {
		panic(tooLarge())
	}
	for r := range s.ascii {
		s.ascii[r] = s.lists(rune(r))
	}
	if s.fold != foldNothing {
		for r := 'A'; r <= 'Z'; r++ {
			s.ascii[r] = s.listsAlike(r)
			s.ascii[r|0x20] = s.ascii[r]
		}
	}
	for r := range s.ascii {
		s.ascii[r] = s.ascii[r] != s.negated
	}
	return s
}

func (s *charset) lists(r rune) bool {
	return s.ranges.has(r) || slices.ContainsFunc(s.classes, func(class func(rune) bool) bool { return class(r) })
}

func (s *charset) listsAlike(r rune) bool {
	if s.fold == foldNothing {
		return s.lists(r)
	}
	return slices.ContainsFunc(s.fold.alike(r), s.lists)
}

func (s *charset) has(r rune) bool {
	switch {
	case r < utf8.RuneSelf:
		return s.ascii[r]
	case r >= strayByte && s.negated && !s.strays:
		return false
	}
	return s.listsAlike(r) != s.negated
}
