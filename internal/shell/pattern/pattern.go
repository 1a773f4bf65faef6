// Package pattern matches bash's patterns, extended ones included. A backslash quotes the next
// character. What it cannot match as bash does, it declines by panicking.
package pattern

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/berth/berth/internal/abandon"
)

// Options say how a pattern is read.
type Options struct {
	Extended, FoldCase bool
	// Bytes treats every byte as a character, as the C locale does.
	Bytes bool
}

// A Pattern is a compiled pattern.
type Pattern struct {
	nodes []node
	opts  Options
	// literal is set if the pattern matches only text.
	literal bool
	text    string
	source  string
}

type kind uint8

const (
	text kind = iota
	anyChar
	star
	set
	group
)

type node struct {
	kind kind
	text string
	set  *charSet
	// op is the group's operator, one of ?*+@!.
	op           byte
	alternatives [][]node
}

const maxGroupNesting = 64

func decline(what string) { panic(abandon.Decline(abandon.Syntax, "a pattern with %s", what)) }

// Compile reads a pattern.
func Compile(source string, opts Options) *Pattern {
	opts.Bytes = opts.Bytes || !utf8.ValidString(source)
	p := &Pattern{opts: opts, source: source}
	p.nodes = p.compile(source, 0)
	if len(p.nodes) == 0 || len(p.nodes) == 1 && p.nodes[0].kind == text && !opts.FoldCase {
		if p.literal = true; len(p.nodes) == 1 {
			p.text = p.nodes[0].text
		}
	}
	return p
}

func (p *Pattern) compile(src string, depth int) []node {
	var nodes []node
	var literal []byte
	flush := func() {
		if len(literal) > 0 {
			nodes, literal = append(nodes, node{text: string(literal)}), nil
		}
	}
	add := func(n node) {
		if flush(); n.kind != star || len(nodes) == 0 || nodes[len(nodes)-1].kind != star {
			nodes = append(nodes, n)
		}
	}
	for i := 0; i < len(src); i++ {
		switch c := src[i]; {
		case p.opts.Extended && opensGroup(src, i):
			n, end := p.group(src, i, depth)
			if len(literal) == 0 && len(nodes) > 0 && nodes[len(nodes)-1].kind == star && c != '@' && c != '+' {
				decline("* before " + src[i:i+2] + "…)")
			}
			add(n)
			i = end
		case c == '*':
			add(node{kind: star})
		case c == '?':
			add(node{kind: anyChar})
		case c == '[':
			if s, end := p.bracket(src, i); s != nil {
				add(node{kind: set, set: s})
				i = end
			} else {
				literal = append(literal, c)
			}
		case c == '\\' && i+1 < len(src):
			i++
			literal = append(literal, src[i])
		case c == '\\' && len(literal) == 0 && len(nodes) > 0:
			decline("a backslash at its end")
		default:
			literal = append(literal, c)
		}
	}
	flush()
	return nodes
}

func opensGroup(src string, i int) bool {
	return i+1 < len(src) && src[i+1] == '(' && strings.IndexByte("?*+@!", src[i]) >= 0
}

// group reads the extended pattern at i, and returns the offset of its last parenthesis.
func (p *Pattern) group(src string, i, depth int) (node, int) {
	if depth > maxGroupNesting {
		decline("deeply nested groups")
	}
	n := node{kind: group, op: src[i]}
	start, open := i+2, 0
	for j := start; j < len(src); j++ {
		switch c := src[j]; {
		case c == '\\':
			j++
		case c == '[':
			s, end := p.bracket(src, j)
			if s == nil {
				decline("an open bracket in a group")
			}
			j = end
		case c == '(':
			open++
		case c == ')' && open > 0:
			open--
		case open == 0 && (c == ')' || c == '|'):
			n.alternatives, start = append(n.alternatives, p.compile(src[start:j], depth+1)), j+1
			if c == ')' {
				return n, j
			}
		}
	}
	decline("an unclosed group")
	return n, 0
}

// HasWildcards reports whether bash takes src for a pattern when it expands pathnames.
func HasWildcards(src string, extended bool) bool {
	open := false
	for i := 0; i < len(src); i++ {
		switch c := src[i]; {
		case c == '*', c == '?', c == ']' && open, extended && opensGroup(src, i):
			return true
		case c == '[', c == '/':
			open = c == '['
		case c == '\\':
			i++
		}
	}
	return false
}

// Unescape removes the backslashes from a pattern without wildcards.
func Unescape(src string) string {
	if !strings.Contains(src, `\`) {
		return src
	}
	var out strings.Builder
	for i := 0; i < len(src); i++ {
		if src[i] == '\\' && i+1 < len(src) {
			i++
		}
		out.WriteByte(src[i])
	}
	return out.String()
}

// Match reports whether the pattern matches all of s.
func (p *Pattern) Match(s string) bool {
	if p.literal {
		return s == p.text
	}
	return p.forText(s).match(p.nodes, s)
}

// forText returns the pattern as it applies to s: bash matches text that is not UTF-8 by bytes.
func (p *Pattern) forText(s string) *Pattern {
	if p.opts.Bytes || utf8.ValidString(s) {
		return p
	}
	opts := p.opts
	opts.Bytes = true
	return Compile(p.source, opts)
}

func (p *Pattern) char(s string) (rune, int) {
	if s[0] < utf8.RuneSelf || p.opts.Bytes {
		return rune(s[0]), 1
	}
	return utf8.DecodeRuneInString(s)
}

func (p *Pattern) boundary(s string, i int) bool {
	return p.opts.Bytes || i >= len(s) || utf8.RuneStart(s[i])
}

func (p *Pattern) fold(r rune) rune {
	if !p.opts.FoldCase || p.opts.Bytes && r >= utf8.RuneSelf {
		return r
	}
	return unicode.ToLower(r)
}

// step returns how much of s a node of fixed length takes, or -1.
func (p *Pattern) step(n *node, s string) int {
	if n.kind != text {
		if s == "" {
			return -1
		}
		if r, size := p.char(s); n.kind == anyChar || n.set.contains(p, r) {
			return size
		}
		return -1
	}
	if !p.opts.FoldCase {
		if strings.HasPrefix(s, n.text) {
			return len(n.text)
		}
		return -1
	}
	taken := 0
	for want := n.text; want != ""; {
		if taken == len(s) {
			return -1
		}
		a, aSize := p.char(want)
		b, bSize := p.char(s[taken:])
		if p.fold(a) != p.fold(b) {
			return -1
		}
		want, taken = want[aSize:], taken+bSize
	}
	return taken
}

// match backtracks only to the last star, which is enough and keeps plain patterns quadratic.
func (p *Pattern) match(nodes []node, s string) bool {
	i, pos, starAt, starPos := 0, 0, -1, 0
	for {
		switch {
		case i == len(nodes):
			if pos == len(s) || starAt == i-1 && starAt >= 0 {
				return true
			}
		case nodes[i].kind == star:
			starAt, starPos = i, pos
			i++
			continue
		case nodes[i].kind == group:
			if p.matchGroup(nodes[i:], s[pos:]) {
				return true
			}
		default:
			if n := p.step(&nodes[i], s[pos:]); n >= 0 {
				i, pos = i+1, pos+n
				continue
			}
		}
		if starAt < 0 || starPos == len(s) {
			return false
		}
		_, size := p.char(s[starPos:])
		starPos += size
		i, pos = starAt+1, starPos
	}
}

// matchGroup matches nodes that start with a group, by finding every offset at which it can end.
func (p *Pattern) matchGroup(nodes []node, s string) bool {
	g := &nodes[0]
	repeats := g.op == '*' || g.op == '+'
	ends := make([]bool, len(s)+1)
	ends[0] = g.op == '*' || g.op == '?'
	for from := range ends {
		if from > 0 && !repeats {
			break
		}
		for to := from; (from == 0 || ends[from]) && to <= len(s); to++ {
			if !ends[to] && p.boundary(s, to) {
				ends[to] = p.matchAny(g.alternatives, s[from:to]) != (g.op == '!')
			}
		}
	}
	for end, reached := range ends {
		if reached && p.match(nodes[1:], s[end:]) {
			return true
		}
	}
	return false
}

func (p *Pattern) matchAny(alternatives [][]node, s string) bool {
	for _, nodes := range alternatives {
		if p.match(nodes, s) {
			return true
		}
	}
	return false
}

// MatchesDot reports whether the pattern spells out a leading dot, as a hidden file's name demands.
func (p *Pattern) MatchesDot() bool {
	return startsWithDot(p.nodes)
}

func startsWithDot(nodes []node) bool {
	if len(nodes) == 0 {
		return false
	}
	first := nodes[0]
	if first.kind == group && first.op != '!' {
		if slices.ContainsFunc(first.alternatives, startsWithDot) || startsWithDot(nodes[1:]) && first.mayBeEmpty() {
			decline("a leading group that could match a hidden file")
		}
	}
	return first.kind == text && first.text[0] == '.'
}

func (n node) mayBeEmpty() bool {
	return n.op == '*' || n.op == '?' || slices.ContainsFunc(n.alternatives, func(nodes []node) bool {
		return len(nodes) == 0 || nodes[0].kind == group || nodes[0].kind == star
	})
}
