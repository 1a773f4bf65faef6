package arith

import (
	"strings"

	"github.com/berth/berth/internal/shell/script"
)

const blanks = " \t\n"

type kind uint8

const (
	end kind = iota
	number
	name
	operator
	assign
	prefix  // ++ or -- before a name
	postfix // ++ or -- after one
)

// A lexer holds the current token.
type lexer struct {
	src   string
	pos   int
	start int // stays at the last token when the text ends
	kind  kind
	text  string
	value int64
	// failure receives the error with which it unwinds.
	failure *error
}

func (l *lexer) fail(problem string) {
	l.abort(&Error{Expression: l.src, Problem: problem, Token: l.src[l.start:]})
}

func (l *lexer) abort(err error) {
	*l.failure = err
	panic(err)
}

func (l *lexer) is(op string) bool { return l.kind == operator && l.text == op }

func (l *lexer) accept(op string) bool {
	if !l.is(op) {
		return false
	}
	l.advance()
	return true
}

func (l *lexer) peek() lexer {
	ahead := *l
	ahead.advance()
	return ahead
}

func (l *lexer) take(k kind, n int) {
	l.kind, l.text = k, l.src[l.pos:l.pos+n]
	l.pos += n
}

func (l *lexer) advance() {
	for l.pos < len(l.src) && (l.src[l.pos] == ' ' || l.src[l.pos] == '\t' || l.src[l.pos] == '\n') {
		l.pos++
	}
	rest := l.src[l.pos:]
	if rest == "" {
		l.take(end, 0)
		return
	}
	l.start = l.pos
	if n := script.NameLength(rest); n > 0 {
		if n < len(rest) && rest[n] == '[' {
			if n = script.SubscriptEnd(rest, n); n < 0 {
				l.fail("bad array subscript")
			}
		}
		l.take(name, n)
	} else if isDigit(rest[0]) {
		l.number(rest)
	} else {
		l.operator(rest)
	}
}

func (l *lexer) operator(rest string) {
	c, n := rest[0], 1
	doubled := len(rest) > 1 && rest[1] == c
	switch {
	case doubled && (c == '+' || c == '-'):
		if l.value = 1; c == '-' {
			l.value = -1
		}
		if l.kind == name {
			l.take(postfix, 2)
			return
		} else if startsName(strings.TrimLeft(rest[2:], blanks)) {
			l.take(prefix, 2)
			return
		}
	case doubled && strings.IndexByte("=&|*", c) >= 0:
		l.take(operator, 2)
		return
	case doubled && (c == '<' || c == '>'):
		n = 2
	case strings.IndexByte("=<>+-*/%!~()&|^?:,", c) >= 0:
	case l.kind == end || l.kind == operator && l.text != ")" || l.kind == assign || l.kind == prefix || l.kind == postfix:
		l.fail("syntax error: operand expected")
	default:
		l.fail("syntax error: invalid arithmetic operator")
	}
	equals := n < len(rest) && rest[n] == '='
	switch {
	case c == '=':
		l.take(assign, 1)
	case equals && (n == 2 || strings.IndexByte("+-*/%&|^", c) >= 0):
		l.take(assign, n+1)
	case equals && strings.IndexByte("<>!", c) >= 0:
		l.take(operator, 2)
	default:
		l.take(operator, n)
	}
}

// digitValues orders the digits of bases above 36.
const digitValues = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ@_"

func (l *lexer) number(rest string) {
	n := 0
	for n < len(rest) && (isDigit(rest[n]) || rest[n] == '#' || strings.IndexByte(digitValues, rest[n]) >= 0) {
		n++
	}
	l.take(number, n)
	var problem string
	if l.value, problem = parseNumber(l.text); problem != "" {
		l.src = l.src[:l.pos]
		l.fail(problem)
	}
}

func parseNumber(text string) (value int64, problem string) {
	base, explicit := int64(10), text[0] == '0'
	if len(text) > 1 && explicit && text[1]|0x20 == 'x' {
		base, text = 16, text[2:]
	} else if explicit {
		base = 8
	}
	for i := range len(text) {
		if text[i] == '#' {
			switch {
			case explicit:
				return 0, "invalid number"
			case value < 2 || value > 64:
				return 0, "invalid arithmetic base"
			case i+1 == len(text) || text[i+1] == '#':
				return 0, "invalid integer constant"
			}
			base, value, explicit = value, 0, true
			continue
		}
		digit := int64(strings.IndexByte(digitValues, text[i]))
		if base <= 36 && digit >= 36 && digit < 62 {
			digit -= 26
		}
		if digit >= base {
			return 0, "value too great for base"
		}
		value = value*base + digit
	}
	return value, ""
}
