package meta

import (
	"strconv"
	"strings"
)

const maxWidth = 4096

// A Spec is what stands between the % and the letter of a directive of stat or find -printf.
type Spec struct {
	Flags string
	// Precision is negative if there is none.
	Width, Precision int
}

// ParseSpec reads what follows a %. It fails for a width that is unreasonably large.
func ParseSpec(s string) (spec Spec, rest string, ok bool) {
	rest = strings.TrimLeft(s, "-0#")
	count := func() (n int) {
		for ; rest != "" && '0' <= rest[0] && rest[0] <= '9' && n <= maxWidth; rest = rest[1:] {
			n = n*10 + int(rest[0]-'0')
		}
		return n
	}
	spec = Spec{Flags: s[:len(s)-len(rest)], Precision: -1}
	if spec.Width = count(); strings.HasPrefix(rest, ".") {
		if rest = rest[1:]; strings.IndexAny(rest, "0123456789") != 0 {
			return spec, rest, false
		}
		spec.Precision = count()
	}
	return spec, rest, max(spec.Width, spec.Precision) <= maxWidth
}

// IsPlainWidth reports whether the spec treats a number as it does text.
func (s Spec) IsPlainWidth() bool { return s.Precision < 0 && !strings.ContainsAny(s.Flags, "0#") }

// Pad cuts and pads text by bytes, as C's %s does.
func (s Spec) Pad(text string) string {
	if s.Precision >= 0 {
		text = text[:min(len(text), s.Precision)]
	}
	padding := strings.Repeat(" ", max(0, s.Width-len(text)))
	if strings.Contains(s.Flags, "-") {
		return text + padding
	}
	return padding + text
}

// ParseEscape reads what follows a backslash in a format. The text is empty if that is no common escape.
func ParseEscape(s string) (text, rest string) {
	if digits := min(3, len(s)-len(strings.TrimLeft(s, "01234567"))); digits > 0 {
		code, _ := strconv.ParseUint(s[:digits], 8, 16) // They are octal digits.
		return string([]byte{byte(code)}), s[digits:]
	}
	if s != "" {
		if i := strings.IndexByte(`abfnrtv\`, s[0]); i >= 0 {
			return "\a\b\f\n\r\t\v\\"[i : i+1], s[1:]
		}
	}
	return "", s
}
