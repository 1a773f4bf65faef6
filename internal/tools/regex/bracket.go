package regex

import (
	"bytes"
	"unicode"
	"unicode/utf8"
)

const (
	errPattern     SyntaxError = "Invalid regular expression"
	errOpenBracket SyntaxError = "Unmatched [, [^, [:, [., or [="
	errClassName   SyntaxError = "Invalid character class name"
	errCollation   SyntaxError = "Invalid collation character"
	errRangeEnd    SyntaxError = "Invalid range end"

	maxClassName = 31
)

// An element is one character of a bracket expression, or a [:name:], [=name=] or [.name.].
type element struct {
	char rune
	mark byte
	name string
}

// bracket reads a bracket expression, after its "[".
func (p *posixParser) bracket() *node {
	set := p.newSet(p.take("^"))
	if p.done() {
		p.fail(errPattern)
	}
	start, plain := p.pos, true
	for first := true; first || !p.take("]"); first = false {
		lo := p.element(first)
		plain = plain && lo.mark == 0
		if lo.mark != ':' && lo.mark != '=' && !p.at("-]") && p.take("-") {
			p.addRange(set, lo, p.element(true))
			plain = false
		} else {
			p.addElement(set, lo)
		}
	}
	inside := p.src[start : p.pos-1]
	if plain && inside[0] == ':' && inside[len(inside)-1] == ':' && len(bytes.Trim(inside, ":")) > 0 {
		p.bareClass = true
	}
	p.needsLocale = p.needsLocale || set.negated || !plain
	if set.negated && p.re.opts.Multiline {
		set.add('\n', '\n')
	}
	return setNode(set)
}

func (p *posixParser) element(hyphenAllowed bool) element {
	switch {
	case p.done():
		p.fail(errOpenBracket)
	case p.at("[:") || p.at("[=") || p.at("[."):
		if p.syntax == Emacs || p.syntax == Awk && !p.at("[:") {
			p.fail(errClassName)
		}
		mark := p.src[p.pos+1]
		name, _, found := bytes.Cut(p.src[p.pos+2:], []byte{mark, ']'})
		if !found || len(name) > maxClassName {
			p.fail(errOpenBracket)
		}
		p.pos += len(name) + len("[::]")
		return element{mark: mark, name: string(name)}
	case p.at("-") && !hyphenAllowed && !p.at("-]"):
		p.fail(errRangeEnd)
	case p.syntax == Awk && p.take(`\`):
		if p.done() {
			p.fail(errOpenBracket)
		}
		return element{char: p.awkEscape()}
	}
	return element{char: p.char()}
}

func (p *posixParser) elementChar(e element) rune {
	if e.mark == 0 {
		return e.char
	}
	if len(e.name) != 1 {
		p.fail(errCollation)
	}
	return byteRune(int(e.name[0]))
}

func (p *posixParser) addElement(set *charset, e element) {
	if e.mark != ':' {
		r := p.elementChar(e)
		set.add(r, r)
		return
	}
	if set.fold != foldNothing && (e.name == "upper" || e.name == "lower") {
		e.name = "alpha"
	}
	class := posixClasses[e.name]
	if class == nil {
		p.fail(errClassName)
	}
	set.classes = append(set.classes, class)
}

func (p *posixParser) addRange(set *charset, from, to element) {
	if to.mark == ':' || to.mark == '=' {
		p.fail(errRangeEnd)
	}
	lo, hi := p.elementChar(from), p.elementChar(to)
	if max(lo, hi) >= utf8.RuneSelf && !p.re.opts.Bytes {
		p.fail(errCollation)
	}
	if set.fold != foldNothing && !foldsPlainly(lo, hi) {
		panic(unsupported("a range of mixed case, ignoring case,"))
	}
	if lo > hi {
		p.fail(errRangeEnd)
	}
	set.add(lo, hi)
}

// foldsPlainly reports whether a range means the same with its ends in upper case, as glibc
// reads it, as with each of its members folded.
func foldsPlainly(lo, hi rune) bool {
	written, raised := ranges{{lo, hi}}, ranges{{unicode.ToUpper(lo), unicode.ToUpper(hi)}}
	for r := range rune(utf8.RuneSelf) {
		if (written.has(unicode.ToLower(r)) || written.has(unicode.ToUpper(r))) != raised.has(unicode.ToUpper(r)) {
			return false
		}
	}
	return true
}
