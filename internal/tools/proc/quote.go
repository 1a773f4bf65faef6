package proc

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/berth/berth/internal/errno"
	"github.com/berth/berth/internal/tools/regex"
)

// Strerror words an error number as glibc does.
func Strerror(err error) string { return errno.Text(err) }

// Quote gives a value as coreutils' messages do: ‘value’.
func (p *Proc) Quote(value string) string {
	opening, closing := "‘", "’"
	if p.CheckLocale(true) {
		opening, closing = "'", "'"
	}
	var quoted strings.Builder
	p.eachCharacter(value, func(character string, printable bool) {
		if !printable {
			character = escape(character)
		} else if character == `\` || character == closing {
			character = `\` + character
		}
		quoted.WriteString(character)
	})
	return opening + quoted.String() + closing
}

// QuoteName gives a file name as in "cannot access 'name'": always quoted for the shell.
func (p *Proc) QuoteName(name string) string {
	var quoted strings.Builder
	inEscape, escaped := false, false
	p.eachCharacter(name, func(character string, printable bool) {
		switch {
		case !printable && !inEscape:
			quoted.WriteString(`'$'` + escape(character))
		case !printable:
			quoted.WriteString(escape(character))
		case character == "'":
			quoted.WriteString(`'\''`)
		case inEscape:
			quoted.WriteString(`''` + character)
		default:
			quoted.WriteString(character)
		}
		inEscape, escaped = !printable, escaped || !printable
	})
	if strings.Contains(name, "'") {
		if escaped { // gnulib's output for this mix depends on state left from a first pass.
			p.Decline("quoting the name %q", name)
		}
		if !strings.ContainsAny(name, "!\"$&()*;<=>[\\^`|?{}") && !strings.ContainsAny(name[1:], "#~") {
			return `"` + name + `"`
		}
	}
	return "'" + quoted.String() + "'"
}

// QuoteNameIfNeeded gives a file name as in "cat: name: No such file or directory": quoted only
// if the shell would need it, or it has a colon.
func (p *Proc) QuoteNameIfNeeded(name string) string {
	needed := name == "" || name == "{" || name == "}" || name[0] == '#' || name[0] == '~' ||
		strings.ContainsAny(name, " !\"$&'()*:;<=>?[\\^`|")
	p.eachCharacter(name, func(_ string, printable bool) { needed = needed || !printable })
	if needed {
		return p.QuoteName(name)
	}
	return name
}

func (p *Proc) eachCharacter(text string, visit func(character string, printable bool)) {
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		printable := r >= ' ' && r < 0x7f
		if size > 1 && p.CheckLocale(true) {
			size = 1
		} else if size > 1 && r >= 0xa0 {
			if printable = true; !regex.IsPrint(r) {
				p.Decline("quoting the character %U", r)
			}
		}
		visit(text[:size], printable)
		text = text[size:]
	}
}

func escape(character string) string {
	if i := strings.Index("\a\b\t\n\v\f\r", character); i >= 0 {
		return `\` + "abtnvfr"[i:i+1]
	}
	var octal strings.Builder
	for _, b := range []byte(character) {
		fmt.Fprintf(&octal, `\%03o`, b)
	}
	return octal.String()
}
