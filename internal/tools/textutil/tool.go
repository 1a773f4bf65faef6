// Package textutil holds what the text utilities share: buffered output, input in blocks or
// lines, and their way of charging memory and reporting errors.
package textutil

import (
	"errors"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/regex"
	"github.com/berth/berth/internal/view"
)

// A Tool is a process with buffered standard output.
type Tool struct {
	*proc.Proc
	Out *Writer
	// Status is what the utility exits with when it returns.
	Status int
	// Bytes says that the locale is C, in which each byte is a character.
	Bytes bool

	// output describes standard output, if that is a file or a device.
	output view.Info
	ticks  uint
}

// Main makes a utility of run.
func Main(run func(t *Tool)) proc.Func {
	return func(p *proc.Proc) int {
		t := &Tool{Proc: p, Bytes: p.CheckLocale(true)}
		t.Out = t.NewWriter(p.Stdout)
		if file := proc.FileOf(p.Stdout); file != nil {
			t.output = file.Stat()
		}
		run(t)
		t.Out.Flush()
		return t.Status
	}
}

// Warnf prints a message after the output so far, as glibc's error function does.
func (t *Tool) Warnf(format string, args ...any) {
	t.Out.Flush()
	t.Errorf(format, args...)
}

// Interjectf prints a message for a program that does not flush its output first.
func (t *Tool) Interjectf(format string, args ...any) {
	t.Out.FlushBlocks()
	t.Errorf(format, args...)
}

// Failf is Warnf that also sets the status to 1.
func (t *Tool) Failf(format string, args ...any) {
	t.Warnf(format, args...)
	t.Status = 1
}

// Fatalf is Warnf that ends the utility.
func (t *Tool) Fatalf(status int, format string, args ...any) {
	t.Warnf(format, args...)
	t.Exit(status)
}

// FailOn reports "name: reason", which is how most of coreutils word a file's error.
func (t *Tool) FailOn(name string, err error) { t.Failf("%s: %v", t.QuoteNameIfNeeded(name), err) }

// Tick is Check for loops that turn quickly.
func (t *Tool) Tick() {
	if t.ticks++; t.ticks%1024 == 0 {
		t.Check()
	}
}

// TickOver is Tick for a turn that goes over so many bytes, and is not quick if they are many.
func (t *Tool) TickOver(size int) {
	if t.Tick(); size > 1<<16 {
		t.Check()
	}
}

// Need declines the job, over what is named, unless served holds.
func (t *Tool) Need(served bool, what string) {
	if !served {
		t.Decline("%s", what)
	}
}

// TooLarge declines the job for its size.
func (t *Tool) TooLarge() { t.Abandon(abandon.Decline(abandon.Size, "%s on this much data", t.Name())) }

// IsOutput reports whether a file is the regular file that standard output goes to.
func (t *Tool) IsOutput(info view.Info) bool {
	return t.output.Kind == view.KindFile && info.Kind == view.KindFile && info.Path == t.output.Path
}

// OutputIsFresh reports whether standard output held nothing when the utility started.
func (t *Tool) OutputIsFresh() bool { return t.output.Size == 0 }

// OutputIsNull reports whether standard output is /dev/null.
func (t *Tool) OutputIsNull() bool { return t.output.Path == "/dev/null" }

// Grow returns b with room for n more bytes. It charges for the room, so b starts as nil and
// grows only through Grow and Append.
func (t *Tool) Grow(b []byte, n int) []byte {
	if n <= cap(b)-len(b) {
		return b
	}
	size := max(len(b)+n, 2*cap(b), 256)
	t.Charge(int64(size))
	defer t.Free(b)
	return append(make([]byte, 0, size), b...)
}

// Append is append by way of Grow.
func (t *Tool) Append(b []byte, more ...byte) []byte { return append(t.Grow(b, len(more)), more...) }

// Free releases what Grow charged for b.
func (t *Tool) Free(b []byte) { t.Release(int64(cap(b))) }

// RegexOptions returns the options that tie a regular expression to the job and its locale.
func (t *Tool) RegexOptions(syntax regex.Syntax) regex.Options {
	return regex.Options{Syntax: syntax, Bytes: t.Bytes, Poll: t.Check, Charge: func(n int) { t.Charge(int64(n)) }}
}

// AbandonIfDeclined abandons the attempt if err asks for that.
func (t *Tool) AbandonIfDeclined(err error) {
	if declined, ok := errors.AsType[*abandon.Declined](err); ok {
		t.Abandon(declined)
	}
}

// MustCompile compiles a pattern, for a utility that declines invalid ones.
func (t *Tool) MustCompile(pattern string, opts regex.Options) *regex.Regexp {
	re, err := regex.Compile(pattern, opts)
	t.AbandonIfDeclined(err)
	t.Need(err == nil, "with an invalid regular expression")
	return re
}

// LineEnd declares -z, and returns where the byte that ends lines will be.
func LineEnd(flags *proc.Flags) *byte {
	eol := byte('\n')
	flags.On("-z --zero-terminated", func() { eol = 0 })
	return &eol
}

// OrStdin returns the operands, or "-" if there are none.
func OrStdin(operands []string) []string {
	if len(operands) == 0 {
		return []string{"-"}
	}
	return operands
}

// Chomp returns a line without its terminator.
func Chomp(line []byte, eol byte) []byte {
	if last := len(line) - 1; last >= 0 && line[last] == eol {
		return line[:last]
	}
	return line
}

// IsBlank reports whether b separates fields by default. With -z, lines can hold newlines.
func IsBlank(b byte) bool { return b == ' ' || b == '\t' || b == '\n' }

// IsDigit reports whether b is a decimal digit.
func IsDigit(b byte) bool { return '0' <= b && b <= '9' }

// IsSpace is C's isspace.
func IsSpace(b byte) bool { return b == ' ' || '\t' <= b && b <= '\r' }

// Upper is C's toupper.
func Upper(b byte) byte {
	if 'a' <= b && b <= 'z' {
		return b - 'a' + 'A'
	}
	return b
}

// CompareFolded compares two texts as if their ASCII letters were in upper case.
func CompareFolded(a, b []byte) int {
	for i := range min(len(a), len(b)) {
		if order := int(Upper(a[i])) - int(Upper(b[i])); order != 0 {
			return order
		}
	}
	return len(a) - len(b)
}

// Skip returns the first position from at whose byte fails the test.
func Skip(text []byte, at int, test func(byte) bool) int {
	for at < len(text) && test(text[at]) {
		at++
	}
	return at
}

// SkipField returns the position after some blanks and the word that follows them.
func SkipField(text []byte, at int) int {
	return Skip(text, Skip(text, at, IsBlank), func(b byte) bool { return !IsBlank(b) })
}
