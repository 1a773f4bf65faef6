package jq

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// A style is a way of printing JSON. The zero style is compact.
type style struct {
	indent             string
	sortsKeys, inASCII bool
}

func toJSON(v value) string { return string(style{}.append(nil, v, 0)) }

func toText(v value) string {
	if s, ok := v.(string); ok {
		return s
	}
	return toJSON(v)
}

func (s style) append(out []byte, v value, depth int) []byte {
	switch v := v.(type) {
	case bool:
		return strconv.AppendBool(out, v)
	case float64:
		return appendNumber(out, v)
	case string:
		return s.appendString(out, v)
	case array:
		out = append(out, '[')
		for i, element := range v {
			out = s.append(s.beginMember(out, i, depth), element, deeper(depth))
		}
		return append(s.endMembers(out, len(v), depth), ']')
	case *object:
		keys := v.keys()
		if s.sortsKeys {
			keys = v.sortedKeys()
		}
		out = append(out, '{')
		for i, key := range keys {
			if out = append(s.appendString(s.beginMember(out, i, depth), key), ':'); s.indent != "" {
				out = append(out, ' ')
			}
			out = s.append(out, v.get(key), deeper(depth))
		}
		return append(s.endMembers(out, len(keys), depth), '}')
	}
	return append(out, "null"...)
}

func (s style) beginMember(out []byte, i, depth int) []byte {
	if i > 0 {
		out = append(out, ',')
	}
	return s.endMembers(out, 1, depth+1)
}

func (s style) endMembers(out []byte, count, depth int) []byte {
	if s.indent == "" || count == 0 {
		return out
	}
	out = append(out, '\n')
	for range depth {
		out = append(out, s.indent...)
	}
	return out
}

// appendNumber prints the shortest digits, with an exponent unless at most 15 zeros would follow them.
func appendNumber(out []byte, n float64) []byte {
	if size := math.Abs(n); n == 0 || size >= 1e-4 && size < 1e15 {
		return strconv.AppendFloat(out, n, 'f', -1, 64)
	}
	n = max(-math.MaxFloat64, min(math.MaxFloat64, n))
	scientific := strconv.FormatFloat(n, 'e', -1, 64)
	mantissa, exponent, _ := strings.Cut(scientific, "e")
	digits := len(strings.Replace(strings.TrimPrefix(mantissa, "-"), ".", "", 1))
	if power, _ := strconv.Atoi(exponent); power < 0 || power+1-digits > 15 {
		return append(out, scientific...)
	}
	return strconv.AppendFloat(out, n, 'f', -1, 64)
}

func (s style) appendString(out []byte, text string) []byte {
	out = append(out, '"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case ' ' <= r && r < 0x7f, r > 0x7f && !s.inASCII:
			out = utf8.AppendRune(out, r)
		case strings.ContainsRune(controls, r):
			out = append(out, '\\', controlLetters[strings.IndexRune(controls, r)])
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		}
	}
	return append(out, '"')
}

const (
	controls       = "\b\f\n\r\t"
	controlLetters = "bfnrt"
)
