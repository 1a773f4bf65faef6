package awk

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

type tokenKind uint8

const (
	endToken     tokenKind = iota
	symbolToken            // an operator, a keyword or a newline
	numberToken            // a numeric constant
	stringToken            // text is unescaped
	regexToken             // text is what stood between the slashes
	nameToken              // a variable
	callToken              // a name that touches an opening parenthesis
	builtinToken           // a built-in function
)

type token struct {
	kind   tokenKind
	text   string
	number float64
}

var keywords = map[string]bool{
	"BEGIN": true, "END": true, "break": true, "continue": true, "delete": true, "do": true, "else": true,
	"exit": true, "for": true, "function": true, "getline": true, "if": true, "in": true, "next": true,
	"nextfile": true, "print": true, "printf": true, "return": true, "while": true,
}

var longOperators = strings.Fields("+= -= *= /= %= ^= == != <= >= >> !~ && || ++ --")

func isReserved(name string) bool {
	_, isBuiltin := arities[name]
	return isBuiltin || keywords[name]
}

// scan cuts a program into tokens. Like mawk, it tells a regex from a division by the token before.
func scan(source string) []token {
	if strings.IndexByte(source, 0) >= 0 {
		decline("with a NUL in its program")
	}
	var tokens []token
	var last token
	for {
		source = skipBlanks(source)
		if source == "" {
			return append(tokens, token{kind: symbolToken, text: "\n"}, token{})
		}
		t, n := scanToken(source, last)
		source = source[n:]
		if t.is("\n") && last.continuesLine() {
			continue
		}
		tokens, last = append(tokens, t), t
	}
}

func (t token) is(symbol string) bool { return t.kind == symbolToken && t.text == symbol }

func (t token) continuesLine() bool {
	return t.kind == endToken || t.is("\n") || t.is(",") || t.is("&&") || t.is("||") || t.is("{") || t.is(";") ||
		t.is("do") || t.is("else")
}

// endsOperand leaves out ++ and --: mawk reads x++ / 2 as the start of a regex.
func (t token) endsOperand() bool {
	switch t.kind {
	case numberToken, stringToken, regexToken, nameToken:
		return true
	default:
		return t.is(")") || t.is("]") || t.is("getline")
	}
}

func skipBlanks(s string) string {
	for {
		s = strings.TrimLeft(s, " \t\r")
		switch {
		case strings.HasPrefix(s, "\\\n"):
			s = s[2:]
		case strings.HasPrefix(s, "#"):
			if end := strings.IndexByte(s, '\n'); end >= 0 {
				return s[end:]
			}
			return ""
		default:
			return s
		}
	}
}

func scanToken(s string, last token) (token, int) {
	switch c := s[0]; {
	case c == '"':
		n := stringLength(s)
		return token{kind: stringToken, text: unescape(s[1 : n-1])}, n
	case c == '/' && !last.endsOperand():
		n := regexLength(s)
		return token{kind: regexToken, text: s[1 : n-1]}, n
	case isDigit(c) || c == '.':
		n := decimalLength(s)
		f, err := strconv.ParseFloat(s[:n], 64)
		if err != nil || n < len(s) && (s[n]|0x20 == 'e' || s[n] == '.') || isTiny(f, s[:n]) {
			decline("with a malformed number")
		}
		return token{kind: numberToken, number: f}, n
	case nameLength(s) > 0:
		return scanName(s)
	}
	if len(s) > 1 && slices.Contains(longOperators, s[:2]) {
		return token{kind: symbolToken, text: s[:2]}, 2
	}
	if !strings.ContainsAny(s[:1], "\n{}()[];,+-*/%^!<>|?:~$=") {
		decline("with a syntax error")
	}
	return token{kind: symbolToken, text: s[:1]}, 1
}

// isTiny reports whether a numeral underflowed, which mawk takes for an error.
func isTiny(f float64, numeral string) bool {
	if math.Abs(f) >= 0x1p-1022 {
		return false
	}
	mantissa, _, _ := strings.Cut(strings.ToLower(numeral), "e")
	return strings.ContainsAny(mantissa, "123456789")
}

func scanName(s string) (token, int) {
	n := nameLength(s)
	t := token{kind: nameToken, text: s[:n]}
	switch {
	case keywords[t.text]:
		t.kind = symbolToken
	case isReserved(t.text):
		t.kind = builtinToken
	case n < len(s) && s[n] == '(':
		t.kind = callToken
	}
	return t, n
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func nameLength(s string) int {
	for i := range len(s) {
		if c := s[i]; c != '_' && (c|0x20 < 'a' || c|0x20 > 'z') && (i == 0 || !isDigit(c)) {
			return i
		}
	}
	return len(s)
}

// maxLiteral stays under the buffer in which mawk collects a string or a regex.
const maxLiteral = 4000

func stringLength(s string) int {
	for i := 1; i < min(len(s), maxLiteral) && s[i] != '\n'; i++ {
		switch s[i] {
		case '"':
			return i + 1
		case '\\':
			if i++; i < len(s) && s[i] == '\n' {
				decline("with a string that spans lines")
			}
		}
	}
	decline("with a runaway string")
	return 0
}

func regexLength(s string) int {
	end := 1
	for end < min(len(s), maxLiteral) && s[end] != '/' {
		end += elementLength(s[end:])
	}
	if end == len(s) || s[end] != '/' || strings.Contains(s[:end], "\n") {
		decline("with a runaway regex")
	}
	return end + 1
}

// unescape resolves a string's backslashes. One that starts no known escape stays.
func unescape(s string) string {
	if !strings.Contains(s, `\`) {
		return s
	}
	var out []byte
	for i := 0; i < len(s); i++ {
		c := s[i]
		if c == '\\' {
			if escaped, n := scanEscape(s[i+1:]); n > 0 {
				c, i = escaped, i+n
			}
		}
		out = append(out, c)
	}
	return string(out)
}

// scanEscape reads what follows a backslash. It takes nothing if that is no known escape.
func scanEscape(s string) (c byte, n int) {
	if s == "" {
		return 0, 0
	}
	if i := strings.IndexByte(`abfnrtv\"`, s[0]); i >= 0 {
		return "\a\b\f\n\r\t\v\\\""[i], 1
	}
	start, base, digits := 0, 8, "01234567"
	if s[0] == 'x' {
		start, base, digits = 1, 16, hexDigits
	}
	n = start
	for n < min(len(s), 3) && strings.IndexByte(digits, s[n]) >= 0 {
		n++
	}
	code, err := strconv.ParseUint(s[start:n], base, 16)
	if err != nil {
		return 0, 0
	}
	if code == 0 || code > math.MaxUint8 {
		decline(`with the escape \%s`, s[:n])
	}
	return byte(code), n
}
