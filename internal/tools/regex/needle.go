package regex

import (
	"bytes"
	"math"
	"strings"
)

const (
	// commonBytes lists the bytes of source code and prose, the most frequent first.
	commonBytes = " \tet\nrnsaio0,lcd.ufp/x()m=_1hg\"bv:2yTSAERCIw{}-kNO3P46L8DM5F*[]'BU97VG;H<>WXz"
	// maxNeedles is about where scanning for each costs as much as the DFA.
	maxNeedles = 6
)

// A piece is literal text. If it is folded, its ASCII letters stand for either case.
type piece struct {
	text   string
	folded bool
}

// A needle is a piece that is found by scanning for its rarest byte.
type needle struct {
	text   []byte
	folded bool
	rare   int
	sought byte
}

// needles are texts of which every match contains one.
type needles []needle

func newNeedles(pieces []piece) (all needles) {
	for _, p := range pieces {
		n := needle{text: []byte(p.text), folded: p.folded}
		for i := range len(p.text) {
			if rarity(p.text[i]) > rarity(p.text[n.rare]) {
				n.rare = i
			}
		}
		n.sought = p.text[n.rare]
		if all = append(all, n); p.folded && isAlpha(rune(n.sought)) && n.sought <= 'z' {
			n.sought ^= 'a' - 'A'
			all = append(all, n)
		}
	}
	return all
}

func rarity(b byte) int {
	if i := strings.IndexByte(commonBytes, b); i >= 0 {
		return i
	}
	return len(commonBytes)
}

// index returns where the first of the needles starts, or -1. It looks through ever larger
// windows, so that a rare needle is not sought to the end for each hit of a frequent one.
func (all needles) index(text []byte) int {
	if len(all) == 1 {
		return all[0].index(text, len(text))
	}
	for from, window := 0, 256; from < len(text); from, window = from+window, min(2*window, 16<<10) {
		first := window
		for i := range all {
			if at := all[i].index(text[from:], first); at >= 0 {
				first = at
			}
		}
		if first < window {
			return from + first
		}
	}
	return -1
}

// index returns the first start before limit, or -1.
func (n *needle) index(text []byte, limit int) int {
	limit = min(limit, len(text)-len(n.text)+1)
	for at, misses := 0, 0; at < limit; at++ {
		skip := bytes.IndexByte(text[at+n.rare:limit+n.rare], n.sought)
		if skip < 0 {
			break
		}
		at += skip
		if found := text[at : at+len(n.text)]; found[0]|0x20 == n.text[0]|0x20 &&
			(bytes.Equal(found, n.text) || n.folded && alikeButForCase(found, n.text)) {
			return at
		}
		// Where the byte is not rare after all, the library's search is faster.
		if misses += 1 + len(n.text)/64; misses > 16+at/16 && !n.folded {
			if i := bytes.Index(text[at:limit+len(n.text)-1], n.text); i >= 0 {
				return at + i
			}
			break
		}
	}
	return -1
}

// alikeButForCase errs towards yes, which costs only a closer look.
func alikeButForCase(a, b []byte) bool {
	for i := range a {
		if a[i]|0x20 != b[i]|0x20 {
			return false
		}
	}
	return true
}

// requiredPieces returns the most telling pieces of which every match of n contains one, and
// whether n matches nothing but the one piece.
func requiredPieces(n *node) (pieces []piece, whole bool) {
	switch n.kind {
	case nodeChar:
		if n.piece.text != "" {
			return []piece{n.piece}, true
		}
	case nodeGroup:
		return requiredPieces(n.subs[0])
	case nodeRepeat:
		if n.min > 0 {
			pieces, _ = requiredPieces(n.subs[0])
		}
	case nodeChoice:
		for _, sub := range n.subs {
			more, _ := requiredPieces(sub)
			if pieces = append(pieces, more...); worth(more) < 24 || len(newNeedles(pieces)) > maxNeedles {
				return nil, false
			}
		}
	case nodeSequence:
		return requiredOfSequence(n.subs)
	}
	return pieces, false
}

func requiredOfSequence(subs []*node) (best []piece, whole bool) {
	// longestFolded keeps the comparison of folded text, which has no linear fallback, cheap.
	const longestFolded = 32
	var run []byte
	folded := false
	endRun := func() {
		if len(run) > 0 {
			if folded {
				run = run[:min(len(run), longestFolded)]
			}
			best = moreTelling(best, []piece{{string(run), folded}})
		}
		run, folded = run[:0], false
	}
	whole = len(subs) > 0
	for _, sub := range subs {
		if sub.piece.text != "" {
			run, folded = append(run, sub.piece.text...), folded || sub.piece.folded
			continue
		}
		endRun()
		pieces, _ := requiredPieces(sub)
		best, whole = moreTelling(best, pieces), false
	}
	endRun()
	return best, whole
}

func moreTelling(a, b []piece) []piece {
	if worth(b) > worth(a) {
		return b
	}
	return a
}

// worth guesses how seldom any of the pieces occurs.
func worth(pieces []piece) int {
	if len(pieces) == 0 {
		return 0
	}
	least := math.MaxInt
	for _, p := range pieces {
		sum := 0
		for i := range min(len(p.text), 32) {
			sum += 4 + rarity(p.text[i])
		}
		least = min(least, sum)
	}
	return least / len(pieces)
}
