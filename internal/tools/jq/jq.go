// Package jq is jq 1.6, as Debian 12 has it, for the isolate's guest.
//
// gojq parses the program. The evaluator is ours, since gojq's sorts the keys of objects, has
// big integers, and words its errors otherwise. A syntax error, malformed input, and an error
// whose wording is not known here all decline.
package jq

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/berth/berth/internal/shell/program"
	"github.com/berth/berth/internal/tools/regex"
	"github.com/berth/berth/internal/tools/stdio"
)

// A machine is one run of jq.
type machine struct {
	*program.Proc
	options
	stdout stdio.Stream

	// The current input file, and how many were opened.
	decoder *decoder
	file    io.Closer
	name    string
	opened  int
	// exhausted says that a program has read past the last input, after which jq loses its place.
	exhausted bool

	// These count the filters, and the bodies of try, that are running.
	depth, tries int
	regexes      map[string]*regex.Regexp
}

// The exit statuses.
const (
	statusFalse    = 1
	statusNoFile   = 2
	statusNoOutput = 4
	statusError    = 5
)

// Main runs jq and returns its exit status.
func Main(p *program.Proc) (status int) {
	m := &machine{Proc: p, stdout: stdio.Stream{To: p.Stdout}}
	need(!p.HomeHas(".jq"), "~/.jq") // It may redefine any builtin.
	run := m.compile(m.parseOptions())
	if m.nullInput {
		status = m.process(run, nil)
	} else if !m.openFirst() {
		return statusNoFile
	} else {
		for v, ok := m.nextInput(); ok; v, ok = m.nextInput() {
			status = m.process(run, v)
		}
	}
	m.stdout.Flush()
	return status
}

// process runs the program on one input. The last input alone decides the exit status.
func (m *machine) process(run filter, input value) int {
	status := statusNoOutput
	err := run(nil, item{value: input}, func(result item) error {
		if status = 0; !isTrue(result.value) {
			status = statusFalse
		}
		m.print(result.value)
		return nil
	})
	if f, failed := errors.AsType[*failure](err); failed {
		if text, ok := f.message().(string); ok {
			m.warn("jq: error (at %s): %s\n", m.position(), text)
		} else {
			m.warn("jq: error (at %s) (not a string): %s\n", m.position(), toJSON(f.value))
		}
		return statusError
	}
	if !m.exitStatus {
		return 0
	}
	return status
}

func (m *machine) print(v value) {
	if text, ok := v.(string); ok && m.rawOutput {
		need(!m.style.inASCII, "-a and raw output") // jq frees the string twice, and may crash.
		m.stdout.Buffer = append(m.stdout.Buffer, text...)
	} else {
		m.stdout.Buffer = m.style.append(m.stdout.Buffer, v, 0)
	}
	if !m.joinsOutput {
		m.stdout.Buffer = append(m.stdout.Buffer, '\n')
	}
	m.stdout.Appended()
}

func (m *machine) warn(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if strings.Contains(message, "\x00") {
		decline("with a NUL in a message")
	}
	m.stdout.Interject(m.Stderr, []byte(message))
}

func (m *machine) position() string {
	switch {
	case m.exhausted && (m.nullInput || !m.slurp || len(m.files) > 1):
		decline("with an error after its last input")
	case m.decoder == nil:
		return "<unknown>"
	}
	return fmt.Sprintf("%s:%d", m.name, m.decoder.lines)
}

// openFirst reports the common mistake of one missing file. Other missing files decline.
func (m *machine) openFirst() bool {
	err := m.openNext()
	if err != nil && (m.slurp || len(m.files) > 1) {
		decline("on a missing file")
	} else if err != nil {
		m.warn("jq: error: Could not open file %s: %v\n", m.files[0], err)
	}
	return err == nil
}

func (m *machine) openNext() error {
	const bufferSize = 32 << 10
	if m.file != nil {
		_ = m.file.Close() // It was only read.
	}
	from, name := m.Stdin, m.files[m.opened]
	if m.opened++; name == "-" {
		m.name, m.file = "<stdin>", nil
	} else {
		file, err := m.Open(name)
		if err != nil {
			return err
		}
		from, m.name, m.file = file, name, file
	}
	m.decoder = newDecoder(from, bufferSize)
	return nil
}

// advance moves to a file that has something left, and reports whether there is one.
func (m *machine) advance() bool {
	for m.decoder == nil || !m.decoder.fill() || !m.rawInput && !m.decoder.more() {
		if m.opened == len(m.files) {
			m.exhausted = true
			return false
		}
		if m.openNext() != nil {
			decline("on a missing file")
		}
	}
	return true
}

func (m *machine) nextInput() (value, bool) {
	if !m.slurp {
		return m.nextValue()
	}
	if m.exhausted {
		return nil, false
	}
	var text strings.Builder
	all := array{}
	for v, ok := m.nextValue(); ok; v, ok = m.nextValue() {
		if m.rawInput {
			text.WriteString(toText(v))
		} else {
			all = append(all, v)
		}
	}
	if m.rawInput {
		return text.String(), true
	}
	return all, true
}

func (m *machine) nextValue() (v value, ok bool) {
	if m.Tick(); !m.advance() {
		return nil, false
	}
	if m.rawInput {
		v = m.decoder.raw(!m.slurp)
	} else {
		v = m.decoder.value(0)
	}
	if m.decoder.cutShort && m.opened < len(m.files) {
		decline("on a file that runs on into the next")
	}
	return v, true
}

func validText(s string) string {
	if !utf8.ValidString(s) {
		decline("on text that is not UTF-8")
	}
	return s
}
