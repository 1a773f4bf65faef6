package sed

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/berth/berth/internal/tools/regex"
)

// delimited reads up to the delimiter, and takes the backslash off an escaped one.
func (p *parser) delimited(delimiter int, isRegex bool, unterminated string) string {
	if delimiter >= utf8.RuneSelf || delimiter == '\\' || delimiter == '\n' {
		decline("an unusual delimiter")
	}
	var text []byte
	for p.peek() != endOfScript && p.peek() != '\n' {
		c := p.next()
		switch {
		case c == delimiter:
			return string(text)
		case c == '\\':
			if c = p.next(); c == endOfScript {
				p.fail(unterminated)
			}
			if c == 'n' && isRegex {
				c = '\n'
			} else if c != '\n' && (c != delimiter || !isRegex && c == '&') {
				text = append(text, '\\')
			}
		case c == '[' && isRegex:
			start := p.pos - 1
			if !p.skipBracket() {
				p.fail(unterminated)
			}
			text, c = append(text, p.src[start:p.pos-1]...), ']'
		}
		text = append(text, byte(c))
	}
	p.fail(unterminated)
	return ""
}

// skipBracket takes the rest of a bracket expression, in which a delimiter is ordinary.
func (p *parser) skipBracket() bool {
	if p.peek() == '^' {
		p.pos++
	}
	if p.peek() == ']' {
		p.pos++
	}
	// mark is the ':' of an open "[:", or its like. armed says that it has just come again.
	mark, armed := 0, false
	for previous := 0; ; {
		if p.peek() == endOfScript || p.peek() == '\n' {
			return false
		}
		c := p.next()
		switch {
		case mark == 0 && c == ']':
			return true
		case mark == 0 && previous == '[' && (c == ':' || c == '.' || c == '='):
			mark = c
		case armed && c == ']':
			mark, armed = 0, false
		case c != '[':
			armed = mark != 0 && c == mark && !armed
		}
		previous = c
	}
}

// A place is where in the script an escape stands.
type place uint8

const (
	inText place = iota
	inRegex
	inReplacement
)

// unescape replaces \t, \x41, \cA and their like. Other escapes are left for the next reader,
// except in text, which has none.
func (p *parser) unescape(src string, in place) string {
	var out []byte
	for i := 0; i < len(src); i++ {
		c := src[i]
		if c != '\\' || i+1 == len(src) {
			out = append(out, c)
			continue
		}
		i++
		c = src[i]
		switch letter := strings.IndexByte("afnrtv\n", c); {
		case letter >= 0:
			c = "\a\f\n\r\t\v\n"[letter]
		case c == 'd' || c == 'o' || c == 'x':
			var digits int
			c, digits = numberedByte(c, src[i+1:])
			if i += digits; in == inReplacement && (c == '&' || c == '\\') {
				out = append(out, '\\')
			}
		case c == 'c':
			if i++; i == len(src) || src[i] == '\\' || src[i] >= utf8.RuneSelf {
				decline(`an unusual \c`)
			}
			c = strings.ToUpper(src[i : i+1])[0] ^ 0x40
		case in != inText:
			out = append(out, '\\')
		}
		out = append(out, c)
	}
	return string(out)
}

// numberedByte reads the digits after \d, \o or \x. Without any, the letter stands for itself.
func numberedByte(letter byte, rest string) (value byte, digits int) {
	base, most := 16, 2
	switch letter {
	case 'd':
		base, most = 10, 3
	case 'o':
		base, most = 8, 3
	}
	for digits = min(most, len(rest)); digits > 0; digits-- {
		if n, err := strconv.ParseUint(rest[:digits], base, 16); err == nil {
			return byte(n), digits
		}
	}
	return letter, 0
}

func (p *parser) compile(pattern string, opts regex.Options) *regex.Regexp {
	if pattern == "" {
		if opts.IgnoreCase || opts.Multiline {
			p.fail("cannot specify modifiers on empty regexp")
		}
		return nil
	}
	if p.multiline = p.multiline || opts.Multiline; p.multiline && p.separator != '\n' {
		decline("both -z and the flag M")
	}
	re, err := regex.Compile(p.unescape(pattern, inRegex), opts)
	var invalid regex.SyntaxError
	switch {
	case errors.Is(err, regex.ErrBareClass):
		panic(&failure{exitFault, err.Error()})
	case errors.As(err, &invalid):
		p.fail(err.Error())
	case err != nil:
		panic(err)
	}
	return re
}

func (p *parser) substitution() *substitution {
	const unterminated = "unterminated `s' command"
	delimiter := p.next()
	pattern := p.delimited(delimiter, true, unterminated)
	s, opts := &substitution{}, p.regexOptions
	s.setReplacement(p.unescape(p.delimited(delimiter, false, unterminated), inReplacement))
	for s.output == "" && !p.endsCommand() {
		p.substitutionFlag(s, &opts)
	}
	s.nth = max(s.nth, 1)
	if s.re = p.compile(pattern, opts); s.re != nil && s.highestGroup > s.re.Groups() {
		p.fail(fmt.Sprintf("invalid reference \\%d on `s' command's RHS", s.highestGroup))
	}
	return s
}

func (p *parser) substitutionFlag(s *substitution, opts *regex.Options) {
	once := func(flag *bool, name string) {
		if *flag {
			p.fail("multiple `" + name + "' options to `s' command")
		}
		*flag = true
	}
	switch c := p.next(); {
	case c == 'i' || c == 'I':
		opts.IgnoreCase = true
	case c == 'm' || c == 'M':
		opts.Multiline = true
	case c == 'g':
		once(&s.global, "g")
	case c == 'p':
		once(&s.print, "p")
	case c == 'w':
		s.output = p.outputName()
	case c == 'e':
		decline("the flag e")
	case isDigit(c):
		if s.nth > 0 {
			p.fail("multiple number options to `s' command")
		}
		p.pos--
		if s.nth = p.integer(); s.nth == 0 {
			p.fail("number option to `s' command may not be zero")
		}
	case c == '\r' && p.peek() == '\n':
	case c == '\r':
		p.next()
		fallthrough
	default:
		p.fail("unknown option to `s'")
	}
}

func (s *substitution) setReplacement(src string) {
	var text []byte
	flush := func() {
		if len(text) > 0 {
			s.replacement, text = append(s.replacement, piece{text: text, group: noGroup}), nil
		}
	}
	add := func(special piece) {
		flush()
		s.replacement = append(s.replacement, special)
		s.highestGroup = max(s.highestGroup, special.group)
	}
	for i := 0; i < len(src); i++ {
		escaped := src[i] == '\\' && i+1 < len(src)
		if escaped {
			i++
		}
		switch c := src[i]; {
		case c == '&' && !escaped:
			add(piece{group: 0})
		case escaped && isDigit(int(c)):
			add(piece{group: int(c - '0')})
		case escaped && strings.IndexByte("ULulE", c) >= 0:
			add(piece{group: noGroup, casing: c})
		default:
			text = append(text, c)
		}
	}
	flush()
}

func (p *parser) mapping() map[string]string {
	const unterminated = "unterminated `y' command"
	delimiter := p.next()
	from := p.unescape(p.delimited(delimiter, false, unterminated), inText)
	to := p.unescape(p.delimited(delimiter, false, unterminated), inText)
	if !p.regexOptions.Bytes && (!utf8.ValidString(from) || !utf8.ValidString(to)) {
		decline("invalid UTF-8 in y")
	}
	mapping := map[string]string{}
	for from != "" && to != "" {
		fromWidth, toWidth := 1, 1
		if !p.regexOptions.Bytes {
			_, fromWidth = utf8.DecodeRuneInString(from)
			_, toWidth = utf8.DecodeRuneInString(to)
		}
		// Of two entries for a character, the first counts in UTF-8 and the last in the C locale.
		if _, known := mapping[from[:fromWidth]]; !known || p.regexOptions.Bytes {
			mapping[from[:fromWidth]] = to[:toWidth]
		}
		from, to = from[fromWidth:], to[toWidth:]
	}
	if from != to {
		p.fail("strings for `y' command are different lengths")
	}
	return mapping
}
