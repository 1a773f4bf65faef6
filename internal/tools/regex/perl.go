package regex

import (
	"bytes"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxPerlRepeat keeps clear of the size limits of PCRE2 and of ripgrep.
const maxPerlRepeat = 1000

// A perlParser reads PCRE2's syntax and that of Rust's regex crate. Their error messages are not
// imitated: whatever is not plainly valid declines.
type perlParser struct {
	scanner
	rust              bool
	dotAll, multiline bool
	looking           int
}

func parsePerl(s scanner) *node {
	p := &perlParser{scanner: s, rust: s.re.opts.Syntax == Rust, multiline: s.re.opts.Multiline}
	tree := p.choice()
	p.need(p.done())
	return tree
}

func (p *perlParser) need(understood bool) {
	if !understood {
		panic(unsupported("an error or a rare construct"))
	}
}

func (p *perlParser) choice() *node {
	branches := []*node{p.sequence()}
	for p.take("|") {
		branches = append(branches, p.sequence())
	}
	return branch(nodeChoice, branches...)
}

func (p *perlParser) sequence() *node {
	var items []*node
	for !p.done() && !p.at("|") && !p.at(")") {
		_, _, dangling := p.quantifier()
		p.need(!dangling)
		if !p.rust && p.take(`\Q`) {
			for !p.done() && !p.take(`\E`) {
				items = append(items, p.literal(p.char()))
			}
			continue
		}
		item := p.atom()
		if p.rust && len(items) > 0 && !isEmpty(items[len(items)-1]) {
			// ripgrep's DFA misses a ^ that follows another assertion.
			p.need(!item.contains(isCaret))
		}
		if least, most, ok := p.quantifier(); ok {
			p.need(item.kind == nodeChar || item.kind == nodeBackref || !item.nullable() || item.contains(isChar))
			item = repeatNode(item, least, most)
			item.lazy = p.take("?")
			item.n = takesInOrder
		}
		items = append(items, item)
	}
	return branch(nodeSequence, items...)
}

func isCaret(n *node) bool {
	return n.kind == nodeAssert && (assertion(n.n) == atTextStart || assertion(n.n) == atLineStart)
}

func isChar(n *node) bool { return n.kind == nodeChar }

func (p *perlParser) quantifier() (least, most int, ok bool) {
	start := p.pos
	switch {
	case p.take("*"):
		return 0, unbounded, true
	case p.take("+"):
		return 1, unbounded, true
	case p.take("?"):
		return 0, 1, true
	case !p.take("{"):
		return 0, 0, false
	}
	least = p.number(10, math.MaxInt)
	most = least
	if p.take(",") {
		most = p.number(10, math.MaxInt)
	}
	if least < 0 || !p.take("}") {
		p.need(!p.rust)
		p.pos = start
		return 0, 0, false
	}
	p.need(max(least, most) <= maxPerlRepeat && (most == unbounded || least <= most))
	return least, most, true
}

func (p *perlParser) atom() *node {
	switch {
	case p.take("("):
		return p.group()
	case p.take("["):
		return p.class()
	case p.take("."):
		set := p.newSet(true)
		if !p.dotAll {
			set.add('\n', '\n')
		}
		return setNode(set)
	case p.multiline && p.take("^"):
		return assertNode(atLineStart)
	case p.multiline && p.take("$"):
		return assertNode(atLineEnd)
	case p.take("^"):
		return assertNode(atTextStart)
	case p.take("$"):
		return assertNode(atTextEnd)
	case p.take(`\`):
		return p.escape()
	}
	return p.literal(p.char())
}

func (p *perlParser) group() *node {
	fold, dotAll, multiline := p.fold, p.dotAll, p.multiline
	var group *node
	switch {
	case p.at("?=") || p.at("?!") || p.at("?<=") || p.at("?<!"):
		group = p.lookAround()
	case p.take("?P<") || !p.rust && p.take("?<"):
		p.nameGroup()
		group = p.capture()
	case p.take("?"):
		p.flags()
		if p.take(")") {
			return branch(nodeSequence) // The flags last until the enclosing group ends.
		}
		p.need(p.take(":"))
		group = p.body()
	default:
		group = p.capture()
	}
	p.fold, p.dotAll, p.multiline = fold, dotAll, multiline
	return group
}

func (p *perlParser) body() *node {
	p.enter()
	body := p.choice()
	p.need(p.take(")"))
	p.depth--
	return body
}

func (p *perlParser) capture() *node {
	p.need(p.looking == 0)
	p.re.groups++
	number := p.re.groups
	group := branch(nodeGroup, p.body())
	group.n = number
	return group
}

func (p *perlParser) nameGroup() {
	name, _, found := bytes.Cut(p.src[p.pos:], []byte(">"))
	p.need(found && len(name) > 0 && len(name) <= maxClassName && !isDigit(rune(name[0])))
	p.need(len(bytes.TrimFunc(name, isASCIIWord)) == 0 && p.re.GroupIndex(string(name)) < 0)
	p.pos += len(name) + 1
	if p.re.names == nil {
		p.re.names = map[string]int{}
	}
	p.re.names[string(name)] = p.re.groups + 1
}

func (p *perlParser) flags() {
	on := !p.take("-")
	for seen := ""; !p.at(":") && (!p.at(")") || seen == ""); {
		p.need(!p.done())
		flag := p.char()
		p.need(strings.ContainsRune("ims", flag) && !strings.ContainsRune(seen, flag))
		seen += string(flag)
		switch {
		case flag == 's':
			p.dotAll = on
		case flag == 'm':
			p.multiline = on
		case !on:
			p.fold = foldNothing
		case p.re.opts.Bytes:
			p.fold = foldASCII
		default:
			p.fold = foldSimple
		}
	}
	p.need(on || p.src[p.pos-1] != '-')
}

func (p *perlParser) lookAround() *node {
	p.need(!p.rust && p.take("?"))
	behind := p.take("<")
	negated := p.char() == '!'
	p.looking++
	p.enter()
	var branches []*node
	for more := true; more; more = p.take("|") {
		body := p.sequence()
		if behind {
			width := fixedWidth(body)
			p.need(width >= 0)
			body = branch(nodeSequence, &node{kind: nodeBack, n: width}, body)
		}
		branches = append(branches, body)
	}
	p.need(p.take(")"))
	p.depth--
	p.looking--
	p.re.backtracks = true
	look := branch(nodeLook, branch(nodeChoice, branches...))
	look.negated = negated
	return look
}

// fixedWidth returns how many characters n always matches, or a negative number.
func fixedWidth(n *node) int {
	switch n.kind { // The others have no fixed width.
	case nodeChar:
		return 1
	case nodeAssert, nodeLook:
		return 0
	case nodeRepeat:
		if width := fixedWidth(n.subs[0]); n.min == n.max && width >= 0 && width < maxPerlRepeat {
			return n.min * width
		}
	case nodeSequence:
		total := 0
		for _, sub := range n.subs {
			width := fixedWidth(sub)
			if total += width; width < 0 || total > maxRepeat {
				return -1
			}
		}
		return total
	}
	return -1
}

func (p *perlParser) escape() *node {
	p.need(!p.done())
	switch {
	case p.take("b"):
		p.re.wordEdges = true
		return assertNode(atWordEdge)
	case p.take("B"):
		p.need(!p.rust)
		return assertNode(notAtWordEdge)
	case !p.rust && p.take("K"):
		p.need(p.looking == 0)
		p.re.backtracks = true
		return &node{kind: nodeKeep}
	case !p.rust && '1' <= p.src[p.pos] && p.src[p.pos] <= '9':
		group := p.number(10, math.MaxInt)
		p.need(group <= min(p.re.groups, 9) && p.depth == 0)
		p.re.backtracks = true
		return &node{kind: nodeBackref, n: group, fold: p.fold}
	}
	negated := p.src[p.pos] < 'a'
	if class := p.classEscape(); class != nil {
		if negated && !p.rust && !p.re.opts.Bytes {
			class = onlyASCII(class)
		}
		return setNode(&charset{classes: []func(rune) bool{class}})
	}
	return p.literal(p.charEscape())
}

// onlyASCII declines where PCRE2 10.42's compiled code goes wrong: \D, \S and \W outside ASCII.
func onlyASCII(class func(rune) bool) func(rune) bool {
	return func(r rune) bool {
		if r >= utf8.RuneSelf && r <= unicode.MaxRune {
			panic(unsupported("a negated class, on text outside ASCII,"))
		}
		return class(r)
	}
}

var (
	perlClasses = map[byte]func(rune) bool{
		'd': isDigit, 'w': isASCIIWord, 's': func(r rune) bool { return r < utf8.RuneSelf && IsSpace(r) },
		'h': func(r rune) bool { return r == '\t' || r == 0x180e || unicode.Is(unicode.Zs, r) },
	}
	rustClasses = map[byte]func(rune) bool{'d': unicode.IsDigit, 'w': isUnicodeWord, 's': unicode.IsSpace}
)

// classEscape reads the letter of \d and its like, or returns nil.
func (p *perlParser) classEscape() func(rune) bool {
	letter, classes := p.src[p.pos], perlClasses
	if p.rust {
		classes = rustClasses
	}
	class := classes[letter|0x20]
	if class == nil {
		return nil
	}
	p.pos++
	if letter >= 'a' {
		return class
	}
	everyByte := p.re.opts.Bytes
	return func(r rune) bool { return !class(r) && (r <= unicode.MaxRune || everyByte) }
}

func (p *perlParser) charEscape() rune {
	r := p.char()
	if i := strings.IndexRune("afnrt", r); i >= 0 {
		p.need(r != 'n' || !p.rust)
		return rune("\a\f\n\r\t"[i])
	}
	switch {
	case r == 'x':
		return p.hexEscape()
	case p.rust:
		p.need(strings.ContainsRune(`\.+*?()|[]{}^$#&-~`, r))
	case r == 'e':
		return 0x1b
	default:
		p.need(r < utf8.RuneSelf && !isAlnum(r))
	}
	return r
}

func (p *perlParser) hexEscape() rune {
	var n int
	if start := p.pos; p.take("{") {
		n = p.number(16, 6)
		p.need(p.take("}"))
	} else {
		n = p.number(16, 2)
		p.need(p.pos == start+2)
	}
	p.need(utf8.ValidRune(rune(n)) && (n != '\n' || !p.rust))
	if p.re.opts.Bytes {
		p.need(n <= math.MaxUint8)
		return byteRune(n)
	}
	return rune(n)
}
