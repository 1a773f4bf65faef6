package regex

import (
	"bytes"
	"strings"
)

// commonBytes lists the bytes of source code and prose, the most frequent first.
const commonBytes = " \tet\nrnsaio0,lcd.ufp/x()m=_1hg\"bv:2yTSAERCIw{}-kNO3P46L8DM5F*[]'BU97VG;H<>WXz"

// A needle is a text that is found by scanning for its rarest byte.
type needle struct {
	text []byte
	rare int
}

func newNeedle(text string) *needle {
	n := &needle{text: []byte(text)}
	for i := range len(text) {
		if rarity(text[i]) > rarity(text[n.rare]) {
			n.rare = i
		}
	}
	return n
}

func rarity(b byte) int {
	if i := strings.IndexByte(commonBytes, b); i >= 0 {
		return i
	}
	return len(commonBytes)
}

func (n *needle) index(text []byte) int {
	last := len(text) - len(n.text)
	for at, misses := 0, 0; at <= last; at++ {
		skip := bytes.IndexByte(text[at+n.rare:last+n.rare+1], n.text[n.rare])
		if skip < 0 {
			break
		}
		if at += skip; text[at] == n.text[0] && bytes.HasPrefix(text[at:], n.text) {
			return at
		}
		// Where the byte is not rare after all, the library's search is faster.
		if misses++; misses > 16+at/16 {
			if i := bytes.Index(text[at:], n.text); i >= 0 {
				return at + i
			}
			break
		}
	}
	return -1
}

// requiredText returns the most telling text that is part of every match of n, and whether n
// matches just that.
func requiredText(n *node) (text string, whole bool) {
	switch n.kind { //nolint:exhaustive // The others require nothing.
	case nodeChar:
		return n.text, n.text != ""
	case nodeGroup:
		return requiredText(n.subs[0])
	case nodeRepeat:
		if n.min > 0 {
			text, _ = requiredText(n.subs[0])
		}
	case nodeSequence:
		var run strings.Builder
		whole = true
		for _, sub := range n.subs {
			part, all := requiredText(sub)
			if all {
				run.WriteString(part)
				continue
			}
			text, whole = moreTelling(moreTelling(text, run.String()), part), false
			run.Reset()
		}
		text = moreTelling(text, run.String())
	}
	return text, whole
}

func moreTelling(a, b string) string {
	worth := func(text string) (sum int) {
		for i := range min(len(text), 32) {
			sum += 4 + rarity(text[i])
		}
		return sum
	}
	if worth(b) > worth(a) {
		return b
	}
	return a
}
