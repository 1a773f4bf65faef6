package regex

import (
	"slices"
	"unicode"
	"unicode/utf8"
)

const (
	maxNesting      = 200
	maxPatternBytes = 1 << 20
	bytesPerNode    = 320 // with its charset
	unbounded       = -1
)

type nodeKind uint8

const (
	nodeSequence nodeKind = iota // empty, it matches the empty string
	nodeChoice
	nodeChar
	nodeRepeat
	nodeGroup
	nodeAssert
	nodeBackref
	nodeLook // look-around; looking behind starts with a nodeBack
	nodeBack
	nodeKeep // Perl's \K
)

// A node is a piece of a parsed pattern.
type node struct {
	kind     nodeKind
	subs     []*node
	set      *charset
	piece    piece // set for a nodeChar that matches only this
	min, max int
	n        int // the group, the assertion, or how far back
	lazy     bool
	negated  bool
	fold     folding
	height   int
}

// traits are what parsing learns about a pattern.
type traits struct {
	groups   int
	names    map[string]int
	warnings []string
	// backtracks says that the DFA matches too much, and the backtracker has the last word.
	backtracks bool
	// These mark patterns for which glibc's answer, or part of it, follows no rule that we know.
	vagueGroups, vagueSpans, innerAnchor bool

	nullable, wordEdges, anyLiteral, upperLiteral bool
}

// branch makes a node over others. Every walk of the tree recurses, so its height is bounded here.
func branch(kind nodeKind, subs ...*node) *node {
	if len(subs) == 1 && (kind == nodeSequence || kind == nodeChoice) {
		return subs[0]
	}
	n := &node{kind: kind, subs: subs}
	for _, sub := range subs {
		n.height = max(n.height, sub.height+1)
	}
	if n.height > 4*maxNesting {
		panic(tooLarge())
	}
	return n
}

func assertNode(a assertion) *node { return &node{kind: nodeAssert, n: int(a)} }
func setNode(s *charset) *node     { return &node{kind: nodeChar, set: s.seal()} }

func repeatNode(sub *node, least, most int) *node {
	n := branch(nodeRepeat, sub)
	n.min, n.max = least, most
	return n
}

func (n *node) nullable() bool {
	switch n.kind { // The others take no text, or may take none.
	case nodeChar:
		return false
	case nodeChoice:
		return slices.ContainsFunc(n.subs, (*node).nullable)
	case nodeRepeat:
		return n.min == 0 || n.subs[0].nullable()
	case nodeSequence, nodeGroup:
		return !slices.ContainsFunc(n.subs, func(sub *node) bool { return !sub.nullable() })
	}
	return true
}

// contains reports whether test holds for n or a node under it.
func (n *node) contains(test func(*node) bool) bool {
	return test(n) || slices.ContainsFunc(n.subs, func(sub *node) bool { return sub.contains(test) })
}

func (n *node) repeatsEmpty() bool { return n.kind == nodeRepeat && n.max != 1 && n.subs[0].nullable() }

// A scanner is what the parsers of all dialects share.
type scanner struct {
	re       *Regexp
	src      []byte
	pos      int
	depth    int
	fold     folding
	literals map[foldedRune]*node
}

type foldedRune struct {
	r    rune
	fold folding
}

func (s *scanner) done() bool { return s.pos >= len(s.src) }

func (s *scanner) at(prefix string) bool {
	return len(s.src)-s.pos >= len(prefix) && string(s.src[s.pos:s.pos+len(prefix)]) == prefix
}

func (s *scanner) take(prefix string) bool {
	found := s.at(prefix)
	if found {
		s.pos += len(prefix)
	}
	return found
}

func (s *scanner) char() rune {
	r, n := s.re.decode(s.src[s.pos:])
	if r > unicode.MaxRune && !s.re.opts.Bytes {
		panic(unsupported("invalid UTF-8"))
	}
	s.pos += n
	return r
}

// number reads up to limit digits, and returns -1 if there are none.
func (s *scanner) number(base, limit int) int {
	n := -1
	for ; limit > 0 && !s.done() && isHexDigit(rune(s.src[s.pos])); limit-- {
		digit := int(s.src[s.pos] - '0')
		if digit > 9 {
			digit = int(s.src[s.pos]|0x20-'a') + 10
		}
		if digit >= base {
			break
		}
		n = min(max(n, 0)*base+digit, 1<<24)
		s.pos++
	}
	return n
}

func (s *scanner) enter() {
	if s.depth++; s.depth > maxNesting {
		panic(tooLarge())
	}
}

func (s *scanner) noteLiteral(r rune) {
	s.re.anyLiteral = true
	s.re.upperLiteral = s.re.upperLiteral || unicode.In(r, unicode.Lu, unicode.Other_Uppercase)
}

// literal returns the one node for a character.
func (s *scanner) literal(r rune) *node {
	key := foldedRune{r, s.fold}
	if n := s.literals[key]; n != nil {
		return n
	}
	s.noteLiteral(r)
	set, alike := &charset{}, s.fold.alike(r)
	for _, other := range alike {
		set.add(other, other)
	}
	n := setNode(set)
	switch {
	case r >= strayByte:
		n.piece.text = string([]byte{byte(r - strayByte)})
	case len(alike) == 1:
		n.piece.text = string(r)
	case slices.Max(alike) < utf8.RuneSelf:
		n.piece = piece{string(unicode.ToLower(r)), true}
	}
	s.literals[key] = n
	return n
}

func (s *scanner) newSet(negated bool) *charset {
	return &charset{negated: negated, fold: s.fold, strays: s.re.opts.Bytes}
}

func byteRune(b int) rune {
	if b < utf8.RuneSelf {
		return rune(b)
	}
	return strayByte + rune(b)
}

func (re *Regexp) folding() folding {
	switch {
	case !re.opts.IgnoreCase:
		return foldNothing
	case re.opts.Bytes:
		return foldASCII
	case re.prefersFirst():
		return foldSimple
	}
	return foldToUpper
}

func (re *Regexp) parseAll(patterns []string) *node {
	literals, size := map[foldedRune]*node{}, 0
	var trees []*node
	for _, pattern := range patterns {
		if size += len(pattern) + 1; size > maxPatternBytes {
			panic(tooLarge())
		}
		trees = append(trees, re.parse(scanner{re: re, src: []byte(pattern), fold: re.folding(), literals: literals}))
	}
	if !re.prefersFirst() && len(trees) > 8 {
		trees = shareStarts(trees, 0)
	}
	tree := branch(nodeChoice, trees...)
	if len(trees) == 0 {
		tree = setNode(&charset{})
	}
	re.nullable = tree.nullable()
	re.vagueGroups = re.vagueGroups || tree.contains((*node).repeatsEmpty)
	if re.vagueGroups && (re.backtracks || re.prefersFirst()) {
		panic(unsupported("a repeated group that can be empty"))
	}
	switch {
	case re.opts.Whole:
		return branch(nodeSequence, assertNode(atTextStart), tree, assertNode(atTextEnd))
	case re.opts.Words && re.nullable:
		panic(unsupported("an empty match as a word"))
	case re.opts.Words:
		return branch(nodeSequence, assertNode(afterNonWord), tree, assertNode(beforeNonWord))
	}
	return tree
}

func (re *Regexp) parse(s scanner) *node {
	if re.opts.Syntax == Fixed {
		re.charge(8 * len(s.src))
		var chars []*node
		for !s.done() {
			chars = append(chars, s.literal(s.char()))
		}
		return branch(nodeSequence, chars...)
	}
	re.charge(bytesPerNode * len(s.src))
	if re.prefersFirst() {
		return parsePerl(s)
	}
	return parsePOSIX(s)
}

// shareStarts merges alternatives that start with the same literals, so that the states of the
// DFA stay small for a long list of words.
func shareStarts(trees []*node, depth int) []*node {
	if depth == 16 {
		return trees
	}
	var merged, starts []*node
	tails := map[*node][]*node{}
	for _, tree := range trees {
		if tree.kind != nodeSequence || len(tree.subs) == 0 {
			merged = append(merged, tree)
			continue
		}
		first := tree.subs[0]
		if tails[first] == nil {
			starts = append(starts, first)
		}
		tails[first] = append(tails[first], branch(nodeSequence, tree.subs[1:]...))
	}
	for _, first := range starts {
		rest := tails[first]
		if len(rest) > 1 {
			rest = shareStarts(rest, depth+1)
		}
		merged = append(merged, branch(nodeSequence, first, branch(nodeChoice, rest...)))
	}
	return merged
}
