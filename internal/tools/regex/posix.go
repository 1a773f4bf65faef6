package regex

import (
	"math"
	"strings"
)

const (
	errBackref      SyntaxError = "Invalid back reference"
	errBackslash    SyntaxError = "Trailing backslash"
	errOpenBrace    SyntaxError = `Unmatched \{`
	errBraceContent SyntaxError = `Invalid content of \{\}`
	errOpenParen    SyntaxError = `Unmatched ( or \(`
	errCloseParen   SyntaxError = `Unmatched ) or \)`
	errNoOperand    SyntaxError = "Invalid preceding regular expression"
	errTooBig       SyntaxError = "Regular expression too big"

	maxRepeat = 32767
)

// A spelling is how a dialect writes its operators.
type spelling struct{ open, shut, or, plus, maybe, brace, shutBrace string }

var (
	basicSpelling    = spelling{`\(`, `\)`, `\|`, `\+`, `\?`, `\{`, `\}`}
	extendedSpelling = spelling{"(", ")", "|", "+", "?", "{", "}"}
	emacsSpelling    = spelling{`\(`, `\)`, `\|`, "+", "?", `\{`, `\}`}
)

type posixParser struct {
	scanner
	spelling
	syntax              Syntax
	extended, grep, sed bool
	groups              int
	// closed holds the groups to which a back-reference may refer here.
	closed map[int]*node
	refs   map[*node]bool
	// GNU grep has two matchers. They disagree on operators that lack an operand, and the
	// second decides for patterns that need the locale.
	lacksOperand, needsLocale bool
	bareClass                 bool
}

func parsePOSIX(s scanner) *node {
	syntax := s.re.opts.Syntax
	p := &posixParser{
		scanner: s, spelling: basicSpelling, syntax: syntax, closed: map[int]*node{}, refs: map[*node]bool{},
		extended: syntax == Extended || syntax == GrepExtended || syntax == SedExtended || syntax == Awk,
		grep:     syntax == GrepBasic || syntax == GrepExtended,
		sed:      syntax == SedBasic || syntax == SedExtended,
	}
	if p.extended {
		p.spelling = extendedSpelling
	} else if syntax == Emacs {
		p.spelling = emacsSpelling
	}
	tree := p.choice()
	if p.bareClass && (p.grep || p.sed) && !p.lacksOperand {
		panic(ErrBareClass)
	}
	if p.lacksOperand && (p.bareClass || p.needsLocale || len(p.refs) > 0 || p.re.opts.Words || p.re.opts.Whole || p.re.opts.IgnoreCase) {
		panic(unsupported("an operator that lacks its operand"))
	}
	p.re.vagueSpans = p.re.vagueSpans || p.lacksOperand
	p.re.groups = max(p.re.groups, p.groups)
	if syntax != Awk {
		p.markQuirks(tree)
	}
	return tree
}

func (p *posixParser) fail(err SyntaxError) {
	if p.syntax == Awk || p.syntax == Emacs {
		panic(unsupported("an error"))
	}
	panic(err)
}

func (p *posixParser) choice() *node {
	firstOwn := p.groups + 1
	var branches []*node
	hidden := map[int]*node{}
	for {
		branches = append(branches, p.sequence())
		if !p.take(p.or) {
			break
		}
		// An alternative cannot refer to the groups of another.
		for n := firstOwn; n <= 9; n++ {
			if group := p.closed[n]; group != nil {
				hidden[n] = group
				delete(p.closed, n)
			}
		}
	}
	for n, group := range hidden {
		p.closed[n] = group
	}
	if len(branches) > 1 && isEmpty(branches[0]) {
		// glibc tries an empty first alternative second.
		branches[0], branches[1] = branches[1], branches[0]
	}
	return branch(nodeChoice, branches...)
}

func isEmpty(n *node) bool { return n.kind == nodeSequence && len(n.subs) == 0 }

func (p *posixParser) atSequenceEnd() bool {
	return p.done() || p.at(p.or) || p.depth > 0 && p.at(p.shut)
}

func (p *posixParser) sequence() *node {
	var items []*node
	for start := p.pos; !p.atSequenceEnd(); {
		afterAnchor := len(items) > 0 && items[len(items)-1].kind == nodeAssert
		if (len(items) == 0 || afterAnchor) && p.atRepeat() {
			items = p.danglingRepeat(items)
			continue
		}
		item := p.atom(p.pos == start)
		if item.kind != nodeAssert {
			item = p.repeats(item)
		}
		items = append(items, item)
	}
	if len(items) == 0 && p.syntax == Awk && len(p.src) > 0 {
		p.fail(errNoOperand)
	}
	return branch(nodeSequence, items...)
}

func (p *posixParser) atRepeat() bool {
	return p.at("*") || p.at(p.plus) || p.at(p.maybe) || p.at(p.brace) && p.syntax != Awk
}

// danglingRepeat handles a repetition operator that follows nothing, or an anchor.
func (p *posixParser) danglingRepeat(items []*node) []*node {
	afterCaret := len(items) == 1 && p.src[p.pos-1] == '^'
	switch {
	case p.grep && len(items) > 0 && !afterCaret:
		panic(unsupported("a repeated anchor"))
	case p.syntax == GrepExtended:
		return p.skipDanglingRepeat(items)
	case p.extended, p.at(p.brace) && !p.grep:
		p.fail(errNoOperand)
	}
	p.take(`\`)
	return append(items, p.repeats(p.literal(p.char())))
}

func (p *posixParser) skipDanglingRepeat(items []*node) []*node {
	p.lacksOperand = true
	operator := p.char()
	next := byte(0)
	if !p.done() {
		next = p.src[p.pos]
	}
	if p.atRepeat() || p.done() && operator != '{' || next == ')' || operator == '{' && (isDigit(rune(next)) || next == ',') {
		panic(unsupported("an operator that lacks its operand"))
	}
	if operator == '{' {
		return append(items, p.literal('{'))
	}
	p.re.warnings = append(p.re.warnings, string(operator)+" at start of expression")
	if operator != '+' {
		return nil // An optional anchor is none.
	}
	return items
}

func (p *posixParser) repeats(item *node) *node {
	for repeated := false; p.atRepeat(); repeated = true {
		if repeated && !p.extended && !p.grep && (p.at("*") || p.at(p.brace)) {
			p.fail(errNoOperand)
		}
		switch {
		case p.take("*"):
			item = repeatNode(item, 0, unbounded)
		case p.take(p.plus):
			item = repeatNode(item, 1, unbounded)
		case p.take(p.maybe):
			item = repeatNode(item, 0, 1)
		default:
			least, most, ok := p.interval()
			if !ok {
				return item
			}
			item = repeatNode(item, least, most)
		}
	}
	return item
}

// interval reads {m,n}. For grep -E, what does not look like one is ordinary text.
func (p *posixParser) interval() (least, most int, ok bool) {
	if p.syntax == Emacs {
		p.fail(errBraceContent)
	}
	start := p.pos
	p.take(p.brace)
	least = p.number(10, math.MaxInt)
	most = least
	comma := p.take(",")
	if comma {
		least, most = max(least, 0), p.number(10, math.MaxInt)
	}
	if !p.take(p.shutBrace) {
		rest := string(p.src[p.pos:])
		switch {
		case strings.HasPrefix(rest, `\,`) || strings.HasPrefix(rest, `\0`):
			panic(unsupported("an escape in an interval"))
		case p.at(","):
			p.fail(errBraceContent)
		case p.syntax == GrepExtended:
			p.pos = start
			return 0, 0, false
		case p.intervalEnds():
			p.fail(errBraceContent)
		}
		p.fail(errOpenBrace)
	}
	if least < 0 || most != unbounded && most < least {
		p.fail(errBraceContent)
	}
	if max(least, most) > maxRepeat {
		p.fail(errTooBig)
	}
	return least, most, true
}

// intervalEnds reports whether a comma or a closing brace is still to come.
func (p *posixParser) intervalEnds() bool {
	for ; !p.done(); p.pos++ {
		if p.at(",") || p.at(p.shutBrace) || p.at(`\,`) {
			return true
		}
		p.take(`\`)
	}
	return false
}

func (p *posixParser) atom(first bool) *node {
	switch {
	case p.take(p.open):
		return p.group()
	case p.at(p.shut) && p.syntax != Extended && p.syntax != GrepExtended:
		p.fail(errCloseParen)
	case p.at(")") && p.syntax == GrepExtended && (p.re.opts.Words || p.re.opts.Whole):
		panic(unsupported("an unmatched parenthesis"))
	case p.take("["):
		return p.bracket()
	case p.take("."):
		return p.dot()
	case (p.extended || first) && p.take("^"):
		return p.lineAnchor(atTextStart, atLineStart)
	case p.take("$"):
		if p.extended || p.done() || p.at(p.or) || p.at(p.shut) {
			return p.lineAnchor(atTextEnd, atLineEnd)
		}
		if (p.grep || p.sed) && (p.at(")") || p.at("|")) && p.pos+1 < len(p.src) {
			panic(unsupported("a $ that GNU's two matchers read differently"))
		}
		return p.literal('$')
	case p.take(`\`):
		return p.escape()
	}
	return p.literal(p.char())
}

func (p *posixParser) lineAnchor(plain, multiline assertion) *node {
	if p.re.opts.Multiline {
		return assertNode(multiline)
	}
	return assertNode(plain)
}

func (p *posixParser) dot() *node {
	set := p.newSet(true)
	set.add(beyondUnicode, beyondUnicode)
	if p.re.opts.Multiline {
		set.add('\n', '\n')
	}
	if p.syntax == Basic || p.syntax == Extended {
		set.add(0, 0)
	}
	return setNode(set)
}

func (p *posixParser) group() *node {
	p.enter()
	p.groups++
	number := p.groups
	group := branch(nodeGroup, p.choice())
	if !p.take(p.shut) {
		p.fail(errOpenParen)
	}
	p.depth--
	group.n = number
	if number <= 9 {
		p.closed[number] = group
	}
	return group
}

var gnuAssertions = map[rune]assertion{
	'b': atWordEdge, 'B': notAtWordEdge, '<': atWordStart, '>': atWordEnd, '`': atTextStart, '\'': atTextEnd,
}

func (p *posixParser) escape() *node {
	if p.done() {
		p.fail(errBackslash)
	}
	if p.syntax == Awk {
		return p.literal(p.awkEscape())
	}
	r := p.char()
	if a, ok := gnuAssertions[r]; ok {
		p.needsLocale, p.re.wordEdges = true, true
		return assertNode(a)
	}
	switch r {
	case 'w', 'W', 's', 'S':
		p.needsLocale = true
		set := p.newSet(r == 'W' || r == 'S')
		set.fold, set.classes = foldNothing, []func(rune) bool{IsWord}
		if r == 's' || r == 'S' {
			set.classes[0] = IsSpace
		}
		return setNode(set)
	case '1', '2', '3', '4', '5', '6', '7', '8', '9':
		group := p.closed[int(r-'0')]
		if group == nil {
			p.fail(errBackref)
		}
		p.refs[group] = true
		p.re.backtracks = true
		return &node{kind: nodeBackref, n: group.n, fold: p.fold}
	}
	if p.fold != foldNothing && 'a' <= r && r <= 'z' {
		panic(unsupported("a needless escape, ignoring case,"))
	}
	return p.literal(r)
}

func (p *posixParser) awkEscape() rune {
	if n := p.number(8, 3); n >= 0 {
		return byteRune(n & 0xff)
	}
	if p.take("x") {
		if n := p.number(16, 2); n >= 0 {
			return byteRune(n)
		}
		return 'x'
	}
	r := p.char()
	if i := strings.IndexRune("abfnrtv", r); i >= 0 {
		return rune("\a\b\f\n\r\t\v"[i])
	}
	return r
}
