package jq

import (
	"encoding/base64"
	"fmt"
	"strings"
	"unicode/utf8"
)

func shiftCase(s string, first rune) string {
	return strings.Map(func(r rune) rune {
		if first <= r && r < first+26 {
			return r ^ ('a' - 'A')
		}
		return r
	}, s)
}

func trimmer(trim func(s, affix string) string) operation {
	return func(v, affix value) (value, error) {
		if x, y, ok := both[string](v, affix); ok {
			return trim(x, y), nil
		}
		return v, nil
	}
}

func split(v, separator value) (value, error) {
	text, by, ok := both[string](v, separator)
	if !ok {
		return nil, errUnworded
	} else if text == "" {
		return array{}, nil
	}
	return arrayOf(strings.Split(text, by)), nil
}

func join(v, separator value) (value, error) {
	by, ok := separator.(string)
	need(ok, "a separator that is not a string")
	return joinCells(v, by, "", func(s string) string { return s })
}

// joinCells joins scalars, with its strings quoted and its nulls spelled as given.
func joinCells(v value, separator, null string, quote func(string) string) (value, error) {
	cells, err := elements(v)
	texts := make([]string, len(cells))
	for i, cell := range cells {
		switch cell := cell.(type) {
		case nil:
			texts[i] = null
		case string:
			texts[i] = quote(cell)
		case bool, float64:
			texts[i] = toJSON(cell)
		default:
			return nil, errUnworded
		}
	}
	return strings.Join(texts, separator), err
}

func toNumber(v value) (value, error) {
	switch v := v.(type) {
	case float64:
		return v, nil
	case string:
		if n, ok := parseNumber(strings.Trim(v, " \t\r\n")); ok {
			return n, nil
		}
		// What is left is an error, unless it is one of the numbers that only C reads.
		lower := strings.ToLower(v)
		need(!strings.Contains(lower, "nan") && !strings.Contains(lower, "inf") && !strings.ContainsAny(v, "\x00\v\f\x1e\ufeff"), "tonumber on "+v)
	}
	return nil, errUnworded
}

func implode(v value) (value, error) {
	points, ok := v.(array)
	runes := make([]rune, len(points))
	for i := 0; i < len(points) && ok; i++ {
		n, isNumber := points[i].(float64)
		runes[i] = rune(toInt(n))
		ok = isNumber && utf8.ValidRune(runes[i])
	}
	need(ok, "implode of something else than code points")
	return string(runes), nil
}

// escaper replaces pairs of strings. Like jq, it spells a NUL out.
func escaper(pairs ...string) func(string) string {
	return strings.NewReplacer(append(pairs, "\x00", `\0`)...).Replace
}

func enclosed(mark string, escape func(string) string) func(string) string {
	return func(s string) string { return mark + escape(s) + mark }
}

func row(separator string, quote func(string) string) func(value) (value, error) {
	return func(v value) (value, error) {
		if kindOf(v) != "array" {
			return nil, errUnworded
		}
		return joinCells(v, separator, "", quote)
	}
}

// formatter returns the filter of a format such as @csv.
func formatter(name string) filter {
	textual := func(convert func(string) string) func(value) (value, error) {
		return func(v value) (value, error) { return convert(toText(v)), nil }
	}
	var format func(value) (value, error)
	switch name {
	case "@text":
		format = unaryFunctions["tostring"]
	case "@json":
		format = unaryFunctions["tojson"]
	case "@csv":
		format = row(",", enclosed(`"`, escaper(`"`, `""`)))
	case "@tsv":
		format = row("\t", escaper("\t", `\t`, "\r", `\r`, "\n", `\n`, `\`, `\\`))
	case "@html":
		format = textual(escaper("<", "&lt;", ">", "&gt;", "&", "&amp;", "'", "&apos;", `"`, "&quot;"))
	case "@uri":
		format = textual(escapeURI)
	case "@base64":
		format = textual(func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) })
	case "@base64d":
		format = textual(decodeBase64)
	case "@sh":
		quote := enclosed("'", escaper("'", `'\''`))
		format = func(v value) (value, error) {
			if kindOf(v) != "array" {
				v = array{v}
			}
			return joinCells(v, " ", "null", quote)
		}
	default:
		decline("with %s", name)
	}
	return function(func(_ *scope, in value) (value, error) { return format(in) })
}

func escapeURI(s string) string {
	var out []byte
	for _, c := range []byte(s) {
		if lower := c | 0x20; 'a' <= lower && lower <= 'z' || strings.IndexByte("0123456789-_.!~*'()", c) >= 0 {
			out = append(out, c)
		} else {
			out = fmt.Appendf(out, "%%%02X", c)
		}
	}
	return string(out)
}

func decodeBase64(s string) string {
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(s, "="))
	need(err == nil && !strings.ContainsAny(s, "\r\n"), "malformed base64")
	return validText(string(decoded))
}
