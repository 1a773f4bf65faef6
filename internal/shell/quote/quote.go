// Package quote writes and reads the quoted forms of strings that bash uses.
package quote

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/berth/berth/internal/tools/regex"
)

// Single returns text in single quotes.
func Single(text string) string {
	if text == "'" {
		return `\'`
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Reusable is ${text@Q}.
func Reusable(text string) string {
	if Unprintable(text) {
		return ANSI(text)
	}
	return Single(text)
}

// Double quotes text as declare -p does.
func Double(text string) string {
	if Unprintable(text) {
		return ANSI(text)
	}
	return `"` + Escape(text, "\"\\$`") + `"`
}

// IfNeeded quotes text as set and xtrace do: only if the shell would read it otherwise.
func IfNeeded(text string) string {
	switch {
	case Unprintable(text):
		return ANSI(text)
	case HasMeta(text):
		return Single(text)
	}
	return text
}

// Backslash is printf %q.
func Backslash(text string) string {
	switch {
	case text == "":
		return "''"
	case Unprintable(text):
		return ANSI(text)
	}
	var out strings.Builder
	for i := range len(text) {
		if text[i] == ',' || isMetaAt(text, i) {
			out.WriteByte('\\')
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

// Escape puts a backslash before each of the ASCII characters in special.
func Escape(text, special string) string {
	if !strings.ContainsAny(text, special) {
		return text
	}
	var out strings.Builder
	for i := range len(text) {
		if strings.IndexByte(special, text[i]) >= 0 {
			out.WriteByte('\\')
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

// HasMeta reports whether text holds a character that is special to the shell.
func HasMeta(text string) bool {
	for i := range len(text) {
		if isMetaAt(text, i) {
			return true
		}
	}
	return false
}

func isMetaAt(text string, i int) bool {
	switch text[i] {
	case '#':
		return i == 0
	case '~':
		return i == 0 || text[i-1] == '=' || text[i-1] == ':'
	}
	return strings.IndexByte(" \t\n'\"\\|&;()<>!{}*[?]^$`", text[i]) >= 0
}

func printableAt(text string) (size int, ok bool) {
	r, size := utf8.DecodeRuneInString(text)
	if (r == utf8.RuneError && size == 1) || !regex.IsPrint(r) {
		return 1, false
	}
	return size, true
}

// Unprintable reports whether text needs the $'…' form.
func Unprintable(text string) bool {
	for text != "" {
		size, ok := printableAt(text)
		if !ok {
			return true
		}
		text = text[size:]
	}
	return false
}

// ANSI returns text as $'…'.
func ANSI(text string) string {
	var out strings.Builder
	out.WriteString("$'")
	for text != "" {
		size, printable := printableAt(text)
		if i := strings.IndexByte("\a\b\x1b\f\n\r\t\v\\'", text[0]); i >= 0 {
			out.WriteString(`\` + `abEfnrtv\'`[i:i+1])
		} else if printable {
			out.WriteString(text[:size])
		} else {
			fmt.Fprintf(&out, `\%03o`, text[0])
		}
		text = text[size:]
	}
	return out.String() + "'"
}
