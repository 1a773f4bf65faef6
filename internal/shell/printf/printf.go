// Package printf formats as bash's printf does, and as GNU's and dash's do where they agree with it.
// What it cannot format exactly, it declines by panicking.
package printf

import (
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/shell/quote"
)

// flushSize is how much output is gathered before it is written.
const flushSize = 32 << 10

// A Printer runs one printf command.
type Printer struct {
	// Write receives the output, in pieces.
	Write func(text string)
	// Complain receives each diagnostic, without the command's name.
	Complain func(message string)
	// Portable declines what only bash has.
	Portable bool
	// Bytes says that the locale is C. UTC says that the time zone is UTC.
	Bytes, UTC bool

	out     []byte
	args    []string
	status  int
	stopped bool
}

type directive struct {
	flags            string
	width, precision int // precision is -1 if absent
}

func (d directive) has(flag byte) bool { return strings.IndexByte(d.flags, flag) >= 0 }

func decline(what string) { panic(abandon.Decline(abandon.Flag, "printf %s", what)) }

// Print formats the arguments, reusing the format while any are left, and returns the exit status.
func (p *Printer) Print(format string, args []string) int {
	for p.args = args; ; {
		before := len(p.args)
		p.pass(format)
		if p.stopped || len(p.args) == 0 || len(p.args) == before {
			break
		}
	}
	if p.Portable && len(p.args) > 0 && !p.stopped {
		decline("with excess arguments")
	}
	p.flush()
	return p.status
}

func (p *Printer) flush() {
	if len(p.out) > 0 {
		p.Write(string(p.out))
		p.out = p.out[:0]
	}
}

func (p *Printer) emit(text string) {
	if p.out = append(p.out, text...); len(p.out) >= flushSize {
		p.flush()
	}
}

func (p *Printer) fill(c string, n int) {
	for ; n > 0; n -= flushSize {
		p.emit(strings.Repeat(c, min(n, flushSize)))
	}
}

// warn reports a problem. Bash's output is line-buffered, so whole lines come ahead of it.
func (p *Printer) warn(message string) {
	if p.Portable {
		decline("with a faulty format or argument")
	}
	if n := strings.LastIndexByte(string(p.out), '\n') + 1; n > 0 {
		p.Write(string(p.out[:n]))
		p.out = p.out[n:]
	}
	p.Complain(message)
}

func (p *Printer) fail(message string) {
	p.warn(message)
	p.status = 1
}

func (p *Printer) next() (arg string, ok bool) {
	if len(p.args) == 0 {
		return "", false
	}
	arg, p.args = p.args[0], p.args[1:]
	return arg, true
}

func (p *Printer) pass(format string) {
	for format != "" && !p.stopped {
		n := strings.IndexAny(format, `\%`)
		if n < 0 {
			p.emit(format)
			return
		}
		p.emit(format[:n])
		switch rest := format[n+1:]; {
		case format[n] == '\\':
			format = p.escape(quote.Format, rest, &p.out)
		case strings.HasPrefix(rest, "%"):
			p.emit("%")
			format = rest[1:]
		default:
			format = p.directive(rest)
		}
	}
}

// escape decodes the escape that text starts with, and returns the rest.
func (p *Printer) escape(dialect quote.Dialect, text string, out *[]byte) string {
	if text != "" && (p.Portable && strings.IndexByte("xuUcE'\"?%", text[0]) >= 0 || p.Bytes && text[0]|0x20 == 'u') {
		decline(`\` + text[:1])
	}
	var n int
	if *out, n = dialect.Append(*out, text); n == 0 && text != "" {
		switch text[0] {
		case 'x':
			p.warn(`missing hex digit for \x`)
		case 'u', 'U':
			p.warn(`missing unicode digit for \` + text[:1])
		}
	}
	return text[n:]
}

func (p *Printer) directive(text string) string {
	rest := strings.TrimLeft(text, "#'-+ 0")
	d := directive{flags: text[:len(text)-len(rest)], precision: -1}
	if d.width, rest = p.size(rest); d.width < 0 {
		d.width, d.flags = -d.width, d.flags+"-"
	}
	if after, ok := strings.CutPrefix(rest, "."); ok {
		if strings.HasPrefix(after, "-") {
			decline("with a negative precision")
		}
		d.precision, rest = p.size(after)
		d.precision = max(d.precision, -1)
	}
	bare := strings.TrimLeft(rest, "hjlLtz")
	if bare == "" {
		p.fail("`%" + text + "': missing format character")
		p.stopped = true
		return ""
	}
	verb := bare[0]
	if p.Portable && !portable(d, verb, bare == rest) {
		decline("%" + text[:len(text)-len(bare)+1])
	}
	if verb == '(' {
		return p.date(d, bare[1:])
	}
	p.convert(d, verb)
	return bare[1:]
}

func portable(d directive, verb byte, unmodified bool) bool {
	switch verb {
	case 'b':
		return d == directive{precision: -1} && unmodified
	case 's', 'c':
		return strings.Trim(d.flags, "-") == "" && unmodified && (verb == 's' || d.precision < 0)
	case 'd', 'i', 'u', 'o', 'x', 'X':
		return strings.Trim(d.flags, "-+ 0") == "" && unmodified
	}
	return false
}

func (p *Printer) size(text string) (int, string) {
	var n int64
	rest := strings.TrimLeft(text, "0123456789")
	if strings.HasPrefix(text, "*") {
		n, rest = int64(p.integer(true)), text[1:]
	} else if rest != text {
		n, _ = strconv.ParseInt(text[:len(text)-len(rest)], 10, 64)
	}
	if n > 1<<30 || n < -1<<30 {
		decline("with so large a width")
	}
	return int(n), rest
}

func (p *Printer) convert(d directive, verb byte) {
	switch verb {
	case 's':
		arg, _ := p.next()
		p.text(d, arg)
	case 'c':
		arg, _ := p.next()
		d.precision = -1
		p.text(d, (arg + "\x00")[:1])
	case 'b':
		p.text(d, p.expanded())
	case 'q', 'Q':
		arg, _ := p.next()
		if verb == 'Q' && d.precision >= 0 || p.Bytes && strings.ContainsFunc(arg, func(r rune) bool { return r > 0x7f }) {
			decline("%" + string(verb) + " in this form")
		}
		p.text(d, quote.Backslash(arg))
	case 'd', 'i', 'u', 'o', 'x', 'X':
		p.whole(d, verb)
	case 'e', 'E', 'f', 'F', 'g', 'G':
		p.real(d, verb)
	case 'a', 'A', 'n':
		decline("%" + string(verb))
	default:
		p.fail("`" + string([]byte{verb}) + "': invalid format character")
		p.stopped = true
	}
}

func (p *Printer) expanded() string {
	arg, _ := p.next()
	var out []byte
	for {
		before, after, found := strings.Cut(arg, `\`)
		out = append(out, before...)
		if p.stopped = strings.HasPrefix(after, "c"); p.stopped || !found {
			return string(out)
		}
		arg = p.escape(quote.PercentB, after, &out)
	}
}

func (p *Printer) text(d directive, text string) {
	if d.precision >= 0 && d.precision < len(text) {
		text = text[:d.precision]
	}
	p.pad(d, "", 0, text, false)
}

// pad writes sign, zeros and digits in the directive's width.
func (p *Printer) pad(d directive, sign string, zeros int, digits string, numeric bool) {
	room, after := max(0, d.width-len(sign)-zeros-len(digits)), 0
	switch {
	case d.has('-'):
		after = room
	case numeric && d.has('0'):
		zeros += room
	default:
		p.fill(" ", room)
	}
	p.emit(sign)
	p.fill("0", zeros)
	p.emit(digits)
	p.fill(" ", after)
}

var dateLayouts = map[byte]string{
	'Y': "2006", 'y': "06", 'm': "01", 'd': "02", 'e': "_2", 'H': "15", 'I': "03", 'M': "04", 'S': "05", 'p': "PM",
	'F': "2006-01-02", 'T': "15:04:05", 'X': "15:04:05", 'R': "15:04", 'D': "01/02/06", 'j': "002",
	'a': "Mon", 'A': "Monday", 'b': "Jan", 'h': "Jan", 'B': "January", 'Z': "MST", 'z': "-0700", '%': "%", 'n': "\n", 't': "\t",
}

// date formats %(layout)T. Bash's buffer for it holds 127 bytes.
func (p *Printer) date(d directive, text string) string {
	layout, rest, found := strings.Cut(text, ")T")
	if !found || layout == "" || strings.ContainsAny(layout, "()") || !p.UTC {
		decline("with this time format or zone")
	}
	moment := time.Now().UTC()
	if len(p.args) > 0 {
		if seconds := int64(p.integer(true)); seconds == -2 || seconds < -1e10 || seconds > 1e11 {
			decline("with this time")
		} else if seconds != -1 {
			moment = time.Unix(seconds, 0).UTC()
		}
	}
	var out []byte
	for i := 0; i < len(layout); i++ {
		if layout[i] != '%' {
			out = append(out, layout[i])
			continue
		}
		i++
		switch verb := (layout + " ")[i]; {
		case verb == 's':
			out = strconv.AppendInt(out, moment.Unix(), 10)
		case dateLayouts[verb] != "":
			out = moment.AppendFormat(out, dateLayouts[verb])
		default:
			decline("%(" + layout + ")T")
		}
	}
	if len(out) > 127 {
		out = nil
	}
	p.text(d, string(out))
	return rest
}

// Stopped reports whether Print ended early, at \c or at a faulty directive.
func (p *Printer) Stopped() bool { return p.stopped }
