package awk

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

const (
	// maxSprintf stays under mawk's buffer for sprintf.
	maxSprintf = 8000
	maxWidth   = maxSprintf
)

// A spec is one conversion of a printf format.
type spec struct {
	flags string
	// width is zero and precision is negative where they are absent.
	width, precision int
	verb             byte
}

// parseSpec reads what follows a %. nextArg supplies the value of a *.
func parseSpec(s string, nextArg func() value) (spec, string) {
	rest := strings.TrimLeft(s, "-+ #0")
	sp := spec{flags: s[:len(s)-len(rest)], precision: -1}
	count := func() int {
		if after, ok := strings.CutPrefix(rest, "*"); ok && nextArg != nil {
			rest = after
			return clamp(nextArg().number())
		}
		n := 0
		for ; rest != "" && isDigit(rest[0]); rest = rest[1:] {
			n = min(n*10+int(rest[0]-'0'), maxWidth+1)
		}
		return n
	}
	if sp.width = count(); sp.width < 0 {
		sp.flags, sp.width = sp.flags+"-", -sp.width
	}
	if after, ok := strings.CutPrefix(rest, "."); ok {
		rest = after
		if sp.precision = count(); sp.precision < 0 {
			decline("with a negative precision")
		}
	}
	if len(rest) > 1 && rest[0] == 'l' && strings.IndexByte("dioxXu", rest[1]) >= 0 {
		rest = rest[1:]
	}
	if rest == "" || max(sp.width, sp.precision) > maxWidth {
		decline("with the format %%%s", s)
	}
	sp.verb = rest[0]
	return sp, rest[1:]
}

// appendFormat formats args[1:] as args[0] says.
func (m *machine) appendFormat(out []byte, args []value) []byte {
	format, used := m.text(args[0]), 0
	nextArg := func() value {
		if used++; used == len(args) {
			decline("with too few arguments for a format")
		}
		return args[used]
	}
	for {
		before, rest, found := strings.Cut(format, "%")
		if out = append(out, before...); !found {
			return out
		}
		if after, ok := strings.CutPrefix(rest, "%"); ok {
			out, format = append(out, '%'), after
			continue
		}
		var sp spec
		sp, format = parseSpec(rest, nextArg)
		out = m.appendConversion(out, sp, nextArg())
	}
}

func (m *machine) appendConversion(out []byte, sp spec, v value) []byte {
	switch sp.verb {
	case 's':
		return sp.appendText(out, m.text(v))
	case 'c':
		if sp.precision >= 0 {
			decline("with a precision for %%c")
		}
		if n, ok := v.numeric(); ok {
			return sp.appendText(out, string([]byte{byte(clamp(n) & 0xff)}))
		}
		return sp.appendText(out, (v.s + "\x00")[:1])
	case 'd', 'i':
		return sp.appendInteger(out, 'd', clamp(v.number()))
	case 'o', 'u', 'x', 'X':
		sp.flags = strings.NewReplacer("+", "", " ", "").Replace(sp.flags)
		verb := sp.verb
		if verb == 'u' {
			verb = 'd'
		}
		return sp.appendInteger(out, verb, int(max(0, min(math.MaxUint32, notNaN(v.number())))))
	case 'e', 'E', 'f', 'g', 'G':
		return sp.appendFloat(out, v.number())
	}
	decline("with the format %%%c", sp.verb)
	return nil
}

func (sp spec) has(flag string) bool { return strings.Contains(sp.flags, flag) }

func (sp spec) appendText(out []byte, s string) []byte {
	if sp.precision >= 0 {
		s = s[:min(len(s), sp.precision)]
	}
	padding := strings.Repeat(" ", max(0, sp.width-len(s)))
	if sp.has("-") {
		return append(append(out, s...), padding...)
	}
	return append(append(out, padding...), s...)
}

func (sp spec) appendInteger(out []byte, verb byte, n int) []byte {
	switch {
	case verb == 'd' && sp.flags == "" && sp.precision < 0:
		return sp.appendText(out, strconv.Itoa(n))
	case n == 0 && (sp.has("#") || sp.precision == 0), sp.has("#") && (sp.has("0") || sp.precision >= 0):
		decline("with these flags for %%%c", sp.verb) // here alone Go's fmt and C's differ
	}
	return fmt.Appendf(out, sp.goFormat(verb), n)
}

func (sp spec) appendFloat(out []byte, n float64) []byte {
	if math.IsInf(notNaN(n), 0) {
		word := "inf"
		switch {
		case n < 0:
			word = "-inf"
		case sp.has("+"):
			word = "+inf"
		case sp.has(" "):
			word = " inf"
		}
		if sp.precision = -1; sp.verb == 'E' || sp.verb == 'G' {
			word = strings.ToUpper(word)
		}
		return sp.appendText(out, word)
	}
	if sp.has("#") && sp.verb|0x20 == 'g' {
		decline("with the format %%#g")
	}
	if sp.precision < 0 {
		sp.precision = 6
	}
	return fmt.Appendf(out, sp.goFormat(sp.verb), n)
}

func (sp spec) goFormat(verb byte) string {
	format := "%" + sp.flags
	if sp.width > 0 {
		format += strconv.Itoa(sp.width)
	}
	if sp.precision >= 0 {
		format += "." + strconv.Itoa(sp.precision)
	}
	return format + string(verb)
}
