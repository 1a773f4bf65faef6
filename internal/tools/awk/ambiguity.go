package awk

import (
	"slices"
	"strings"
)

// mawk does not always find the leftmost longest match. It tries a regex's paths in a fixed
// order, and settles for its best match so far as soon as a second path gives that one again:
// /(a?)?/ matches nothing of "a". A rehearsal walks the paths in that order, to see whether
// mawk gets as far as the right answer.
type rehearsal []move

type moveKind uint8

const (
	consume moveKind = iota
	fork             // go on at first, and later at second
	anything
	atStart
	atEnd
)

type move struct {
	kind moveKind
	// first and second are relative. A fork whose second is zero only jumps.
	first, second int
	set           *byteSet
}

// A byteSet asks a pattern of one element about each byte once.
type byteSet struct {
	element        *pattern
	asked, matches [256]bool
}

func (b *byteSet) has(c byte) bool {
	if !b.asked[c] {
		b.asked[c], b.matches[c] = true, b.element.matches(string([]byte{c}))
	}
	return b.matches[c]
}

// hasOnePathPerMatch is true of a pattern without alternatives and with at most one repetition.
func hasOnePathPerMatch(source string) bool {
	repetitions := 0
	for s := source; s != ""; s = s[elementLength(s):] {
		if s[0] == '|' {
			return false
		} else if strings.IndexByte("*+?", s[0]) >= 0 {
			repetitions++
		}
	}
	return repetitions <= 1
}

// A planner reads a pattern that is known to be valid. Its methods also say whether what they read can be empty.
type planner struct {
	rest  string
	depth int
}

func (p *planner) accept(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *planner) alternatives() (rehearsal, bool) {
	var moves rehearsal
	nullable := true
	for p.rest != "" && p.rest[0] != '|' && (p.rest[0] != ')' || p.depth == 0) {
		next, canBeEmpty := p.repeated()
		moves, nullable = append(moves, next...), nullable && canBeEmpty
	}
	if !p.accept("|") {
		return moves, nullable
	}
	others, canBeEmpty := p.alternatives()
	return slices.Concat(rehearsal{{kind: fork, first: 1, second: len(moves) + 2}}, moves,
		rehearsal{{kind: fork, first: len(others) + 1}}, others), nullable || canBeEmpty
}

func (p *planner) repeated() (rehearsal, bool) {
	moves, nullable := p.atom()
	for {
		optional := strings.HasPrefix(p.rest, "*")
		switch {
		case p.accept("?"):
			moves, nullable = slices.Insert(moves, 0, move{kind: fork, first: len(moves) + 1, second: 1}), true
		case !p.accept("*") && !p.accept("+"):
			return moves, nullable
		case nullable:
			decline("with a regex that repeats what can be empty")
		default:
			if moves = append(moves, move{kind: fork, first: -len(moves), second: 1}); optional {
				moves, nullable = slices.Insert(moves, 0, move{kind: fork, first: 1, second: len(moves) + 1}), true
			}
		}
	}
}

func (p *planner) atom() (rehearsal, bool) {
	switch {
	case p.accept("("):
		p.depth++
		moves, nullable := p.alternatives()
		p.depth--
		p.accept(")")
		return moves, nullable
	case p.accept(".*"):
		return rehearsal{{kind: anything}}, true
	case p.accept(".+"):
		return rehearsal{{kind: consume, set: &byteSet{element: compilePattern(".")}}, {kind: anything}}, false
	case p.accept("^"):
		return rehearsal{{kind: atStart}}, true
	case p.accept("$"):
		return rehearsal{{kind: atEnd}}, true
	}
	n := elementLength(p.rest)
	element := compilePattern(p.rest[:n])
	p.rest = p.rest[n:]
	return rehearsal{{kind: consume, set: &byteSet{element: element}}}, false
}

// A trail is a path that is being walked. Until it has a start, and after .*, it may skip bytes.
type trail struct {
	move, at, start int
	skips           bool
}

// reaches reports whether mawk, searching from an offset, finds the given match.
func (r rehearsal) reaches(s string, from, start, end int) bool {
	const maxTrails = 1 << 24
	bestStart, bestEnd := len(s)+1, -1
	pending := []trail{{at: from, start: -1, skips: true}}
	for count := 0; len(pending) > 0 && count < maxTrails; count++ {
		var matched bool
		t := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; t.start > bestStart || t.start < 0 && t.at > bestStart {
			continue
		}
		switch t, pending, matched = r.walk(s, t, pending); {
		case !matched:
		case t.start == start && t.at == end:
			return true
		case t.start == bestStart && t.at == bestEnd:
			return false
		case t.start < bestStart || t.start == bestStart && t.at > bestEnd:
			bestStart, bestEnd = t.start, t.at
		}
	}
	return false
}

// walk follows a trail to its end, and adds the turns that it does not take to pending.
func (r rehearsal) walk(s string, t trail, pending []trail) (_ trail, _ []trail, matched bool) {
	for t.move < len(r) {
		next := r[t.move]
		if next.kind == fork {
			if next.second != 0 {
				pending = append(pending, trail{t.move + next.second, t.at, t.start, t.skips})
			}
			t.move += next.first
			continue
		}
		fits := func() bool {
			return next.kind == anything || next.kind == atStart && t.at == 0 || next.kind == atEnd && t.at == len(s) ||
				next.kind == consume && t.at < len(s) && next.set.has(s[t.at])
		}
		for t.skips && next.kind != atStart && t.at < len(s) && !fits() {
			t.at++
		}
		if !fits() {
			return t, pending, false
		}
		if t.skips && next.kind == consume {
			pending = append(pending, trail{t.move, t.at + 1, t.start, true})
		}
		if t.start < 0 {
			t.start = t.at
		}
		if t.move, t.skips = t.move+1, next.kind == anything; next.kind == consume {
			t.at++
		}
	}
	if t.start < 0 {
		t.start = t.at
	} else if t.skips {
		t.at = len(s)
	}
	return t, pending, true
}
