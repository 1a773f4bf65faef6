package awk

import (
	"cmp"
	"math"
	"strconv"
	"strings"
)

type kind uint8

const (
	unsetKind kind = iota
	numberKind
	textKind
	inputKind // text from outside, which is also a number if it looks like one
)

// A value is what a scalar holds.
type value struct {
	kind kind
	n    float64
	s    string
}

const (
	// maxInt is the largest number that mawk treats as an integer.
	maxInt    = math.MaxInt32
	hexDigits = "0123456789abcdefABCDEF"
)

func number(n float64) value { return value{kind: numberKind, n: n} }
func text(s string) value    { return value{kind: textKind, s: s} }
func input(s string) value   { return value{kind: inputKind, s: s} }

func truth(b bool) value {
	if b {
		return number(1)
	}
	return number(0)
}

func (v *value) set(to value) { *v = to }

func (v value) number() float64 {
	if v.kind <= numberKind {
		return v.n
	}
	n, _ := parseNumber(v.s)
	return n
}

// numeric returns the value as a number, if it compares as one.
func (v value) numeric() (float64, bool) {
	if v.kind != inputKind {
		return v.n, v.kind != textKind
	}
	if n, ok := parsePlain(v.s); ok {
		return n, true
	}
	s := strings.Trim(v.s, " \t\n")
	if s == "" || strings.IndexByte("0123456789+-.", s[0]) < 0 || !isDigit(s[len(s)-1]) && s[len(s)-1] != '.' {
		return 0, false
	}
	n, length := parseNumber(s)
	return n, length == len(s) && !math.IsInf(n, 0) && (isHex(s) || !isTiny(n, s))
}

func (v value) isTrue() bool {
	if n, ok := v.numeric(); ok {
		return notNaN(n) != 0
	}
	return v.s != ""
}

// notNaN declines a NaN, whose sign and order in mawk are accidents of its processor and compiler.
func notNaN(n float64) float64 {
	if math.IsNaN(n) {
		decline("with a result that is not a number")
	}
	return n
}

// clamp truncates a number to mawk's range of integers.
func clamp(n float64) int { return int(max(-maxInt, min(maxInt, notNaN(n)))) }

func asInt(n float64) (int, bool) {
	i := clamp(n)
	return i, float64(i) == n
}

// text converts as concatenation does.
func (m *machine) text(v value) string {
	if v.kind != numberKind {
		return v.s
	}
	return formatNumber(v.n, m.convfmt.s)
}

// printed converts as print does.
func (m *machine) printed(v value) string {
	if v.kind != numberKind {
		return v.s
	}
	return formatNumber(v.n, m.ofmt.s)
}

func formatNumber(n float64, format string) string {
	if i, ok := asInt(n); ok {
		return strconv.Itoa(i)
	}
	if format == "%.6g" && !math.IsInf(n, 0) {
		return strconv.FormatFloat(n, 'g', 6, 64)
	}
	if !strings.HasPrefix(format, "%") {
		decline("with the number format %q", format)
	}
	spec, rest := parseSpec(format[1:], nil)
	if rest != "" || strings.IndexByte("eEfgG", spec.verb) < 0 {
		decline("with the number format %q", format)
	}
	return string(spec.appendFloat(nil, n))
}

func (m *machine) compare(a, b value) int {
	if a.kind != textKind && b.kind != textKind {
		x, xOK := a.numeric()
		y, yOK := b.numeric()
		if xOK && yOK {
			return cmp.Compare(notNaN(x), notNaN(y))
		}
	}
	return strings.Compare(m.text(a), m.text(b))
}

// parseNumber reads a number from the front of s as C's strtod does, and returns where it ended.
func parseNumber(s string) (float64, int) {
	if n, ok := parsePlain(s); ok {
		return n, len(s)
	}
	rest := strings.TrimLeft(s, " \t\n\r\f\v")
	sign := 1.0
	if rest != "" && (rest[0] == '-' || rest[0] == '+') {
		if rest[0] == '-' {
			sign = -1
		}
		rest = rest[1:]
	}
	n, length := parseUnsigned(rest)
	if length == 0 {
		return 0, 0
	}
	return sign * n, len(s) - len(rest) + length
}

// parsePlain reads the usual column of data: a few digits, perhaps with a point. Both sides of
// its division are exact, so the result is rounded as strtod's is.
func parsePlain(s string) (float64, bool) {
	if s == "" || len(s) > 15 || !isDigit(s[0]) {
		return 0, false
	}
	var digits, scale int64
	for i := range len(s) {
		switch {
		case isDigit(s[i]):
			digits, scale = digits*10+int64(s[i]-'0'), scale*10
		case s[i] == '.' && scale == 0:
			scale = 1
		default:
			return 0, false
		}
	}
	return float64(digits) / float64(max(1, scale)), true
}

func isHex(s string) bool {
	s = strings.TrimLeft(s, "+-")
	return len(s) > 2 && s[0] == '0' && s[1]|0x20 == 'x' && numeralLength(s[2:], hexDigits, 'p') > 0
}

func parseUnsigned(s string) (float64, int) {
	length := decimalLength(s)
	numeral := s[:length]
	switch word := s[:min(len(s), 3)]; {
	case length > 0 && isHex(s):
		length = 2 + numeralLength(s[2:], hexDigits, 'p')
		if numeral = s[:length]; !strings.ContainsAny(numeral, "pP") {
			numeral += "p0"
		}
	case strings.EqualFold(word, "inf"), strings.EqualFold(word, "nan"):
		length, numeral = len(word), word
	case length == 0:
		return 0, 0
	}
	n, _ := strconv.ParseFloat(numeral, 64) // out of range gives infinity, as in C
	return n, length
}

func decimalLength(s string) int { return numeralLength(s, hexDigits[:10], 'e') }

// numeralLength measures digits with an optional point and an optional exponent.
func numeralLength(s, digits string, exponent byte) int {
	skip := func(i int, set string) int {
		for i < len(s) && strings.IndexByte(set, s[i]) >= 0 {
			i++
		}
		return i
	}
	end := skip(0, digits)
	if end < len(s) && s[end] == '.' {
		if end = skip(end+1, digits); end == 1 {
			return 0
		}
	}
	if end == 0 || end == len(s) || s[end]|0x20 != exponent {
		return end
	}
	start := end + 1
	if start < len(s) && (s[start] == '+' || s[start] == '-') {
		start++
	}
	if after := skip(start, hexDigits[:10]); after > start {
		return after
	}
	return end
}
