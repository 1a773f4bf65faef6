package quote

import (
	"strings"
)

// A Dialect is one of the sets of backslash escapes, which all differ a little.
type Dialect struct {
	// Letters are the single-character escapes that it knows.
	Letters string
	// BareOctal accepts \NNN. ZeroOctal accepts three more digits after \0.
	BareOctal, ZeroOctal bool
	// Hex accepts \xHH, and Unicode \uHHHH and \UHHHHHHHH.
	Hex, Unicode bool
	// Stops says that \c ends all output.
	Stops bool
}

// The dialects of bash's builtins, GNU's programs and dash.
var (
	Echo      = Dialect{Letters: `abeEfnrtv\`, ZeroOctal: true, Hex: true, Unicode: true, Stops: true}
	PercentB  = Dialect{Letters: `abeEfnrtv\`, BareOctal: true, ZeroOctal: true, Hex: true, Unicode: true, Stops: true}
	Format    = Dialect{Letters: `abeEfnrtv\'"?`, BareOctal: true, Hex: true, Unicode: true}
	GNUEcho   = Dialect{Letters: `abefnrtv\`, BareOctal: true, ZeroOctal: true, Hex: true, Stops: true}
	DashEcho  = Dialect{Letters: `abefnrtv\`, BareOctal: true, ZeroOctal: true, Stops: true}
	ansiQuote = Format
)

// Decode replaces the escapes in text. stopped says that it met \c, where it ended.
func (d Dialect) Decode(text string) (decoded string, stopped bool) {
	var out []byte
	for {
		before, after, found := strings.Cut(text, `\`)
		if out = append(out, before...); !found {
			return string(out), false
		}
		if d.Stops && strings.HasPrefix(after, "c") {
			return string(out), true
		}
		var n int
		out, n = d.Append(out, after)
		text = after[n:]
	}
}

// Append decodes the escape whose backslash comes just before text, and returns how much of text
// it took. What is no escape yields the backslash alone.
func (d Dialect) Append(out []byte, text string) ([]byte, int) {
	if text == "" {
		return append(out, '\\'), 0
	}
	switch c := text[0]; {
	case strings.IndexByte(d.Letters, c) >= 0:
		if i := strings.IndexByte("abeEfnrtv", c); i >= 0 {
			c = "\a\b\x1b\x1b\f\n\r\t\v"[i]
		}
		return append(out, c), 1
	case c == '0' && d.ZeroOctal:
		value, n := digits(text[1:], 8, 3)
		return append(out, byte(value)), n + 1
	case c >= '0' && c <= '7' && d.BareOctal:
		value, n := digits(text, 8, 3)
		return append(out, byte(value)), n
	case c == 'x' && d.Hex:
		if value, n := digits(text[1:], 16, 2); n > 0 {
			return append(out, byte(value)), n + 1
		}
	case (c == 'u' || c == 'U') && d.Unicode:
		width := 4
		if c == 'U' {
			width = 8
		}
		if value, n := digits(text[1:], 16, width); n > 0 {
			return appendCodePoint(out, value), n + 1
		}
	}
	return append(out, '\\'), 0
}

func digits(text string, base uint32, most int) (value uint32, n int) {
	for ; n < most && n < len(text); n++ {
		digit := strings.IndexByte("0123456789abcdefABCDEF", text[n])
		if digit >= 16 {
			digit -= 6
		}
		if digit < 0 || uint32(digit) >= base {
			break
		}
		value = value*base + uint32(digit)
	}
	return value, n
}

// appendCodePoint encodes as bash does: surrogates too, and up to six bytes.
func appendCodePoint(out []byte, value uint32) []byte {
	switch {
	case value < 0x80:
		return append(out, byte(value))
	case value >= 1<<31:
		return out
	}
	tail := 1
	for value>>(6*tail) >= 0x40>>tail {
		tail++
	}
	out = append(out, byte(uint(0xff)<<(7-tail))|byte(value>>(6*tail)))
	for tail--; tail >= 0; tail-- {
		out = append(out, 0x80|byte(value>>(6*tail))&0x3f)
	}
	return out
}

// DecodeANSI returns the value of $'text', which ends at its first NUL.
func DecodeANSI(text string) string {
	var out []byte
	for {
		before, after, found := strings.Cut(text, `\`)
		if out = append(out, before...); !found {
			value, _, _ := strings.Cut(string(out), "\x00")
			return value
		}
		var n int
		switch {
		case len(after) > 1 && after[0] == 'c':
			control := after[1] & 0x1f
			if after[1] == '?' {
				control = 0x7f
			}
			if out, n = append(out, control), 2; strings.HasPrefix(after, `c\\`) {
				n++
			}
		case strings.HasPrefix(after, "x{"):
			value, count := digits(after[2:], 16, len(after))
			if out, n = append(out, byte(value)), count+2; strings.HasPrefix(after[n:], "}") {
				n++
			}
		default:
			out, n = ansiQuote.Append(out, after)
		}
		text = after[n:]
	}
}
