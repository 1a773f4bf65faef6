package regex

import (
	"bytes"
	"unicode/utf8"
)

// class reads a character class, after its "[".
func (p *perlParser) class() *node {
	p.need(!p.at(":") && !p.at(".") && !p.at("=") || p.rust || !p.looksLikeBareClass())
	set := p.newSet(p.take("^"))
	var classes []func(rune) bool
	for first := true; first || !p.take("]"); first = false {
		if class := p.namedClass(); class != nil {
			p.need(!p.at("-") || p.at("-]"))
			classes = append(classes, class)
			continue
		}
		lo := p.classChar()
		hi := lo
		if p.need(!p.at("--")); !p.at("-]") && p.take("-") {
			hi = p.classChar()
			p.need(lo <= hi)
		}
		set.add(lo, hi)
	}
	if !p.rust && set.fold != foldNothing {
		// PCRE2 folds the listed characters, but not the classes.
		listed := (&charset{ranges: set.ranges, fold: set.fold}).seal()
		set.ranges, set.fold = nil, foldNothing
		classes = append(classes, listed.has)
	}
	set.classes = classes
	return setNode(set)
}

func (p *perlParser) looksLikeBareClass() bool {
	inside, _, _ := bytes.Cut(p.src[p.pos+1:], []byte("]"))
	return bytes.HasSuffix(inside, p.src[p.pos:p.pos+1]) || bytes.HasSuffix(inside, []byte(`\`))
}

func (p *perlParser) namedClass() func(rune) bool {
	if p.take("[:") {
		name, _, _ := bytes.Cut(p.src[p.pos:], []byte(":]"))
		class := posixClasses[string(name)]
		p.need(class != nil && (p.fold == foldNothing || string(name) != "upper" && string(name) != "lower"))
		p.pos += len(name) + len(":]")
		return func(r rune) bool { return r < utf8.RuneSelf && class(r) }
	}
	if p.take(`\`) {
		p.need(!p.done())
		if class := p.classEscape(); class != nil {
			return class
		}
		p.pos--
	}
	return nil
}

func (p *perlParser) classChar() rune {
	p.need(!p.done() && !p.at("[:") && !p.at("[.") && !p.at("[="))
	p.need(!p.rust || !p.at("[") && !p.at("&&") && !p.at("--") && !p.at("~~") && !p.at("]-"))
	r := p.char()
	if r == '\\' {
		p.need(!p.done())
		r = p.charEscape()
	}
	p.noteLiteral(r)
	return r
}
