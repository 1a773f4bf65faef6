package awk

import (
	"errors"
	"io"
	"strings"
)

const readSize = 32 << 10

// A reader cuts a stream into records.
type reader struct {
	from io.Reader
	// finish closes the stream and returns what close should.
	finish    func() int
	isCommand bool
	// unread is a string so that records can be slices of it.
	unread  string
	scratch []byte
	atEnd   bool
}

// fill reads more, and reports whether there was any.
func (r *reader) fill(m *machine) bool {
	if r.atEnd {
		return false
	}
	// Reading at least as much as is unread keeps the cost of a long record linear.
	size := max(readSize, len(r.unread))
	if len(r.scratch) < size {
		r.scratch = make([]byte, size)
	}
	atLeast := 1
	if len(r.unread) > readSize {
		atLeast = size
	}
	n, err := io.ReadAtLeast(r.from, r.scratch, atLeast)
	if r.atEnd = err != nil; r.atEnd && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		m.fail("read error (%v)", err)
	}
	r.unread += string(r.scratch[:n])
	if strings.IndexByte(r.unread, 0) >= 0 {
		decline("with a NUL in its input")
	}
	return n > 0
}

func (r *reader) next(m *machine) (string, bool) {
	separator := m.text(*m.rs)
	if separator == "" {
		return r.nextParagraph(m)
	}
	if len(separator) > 1 {
		return r.nextByRegex(m, m.compile(separator))
	}
	for {
		if i := strings.IndexByte(r.unread, separator[0]); i >= 0 {
			return r.take(i, i+1), true
		}
		if !r.fill(m) {
			return r.takeRest()
		}
	}
}

func (r *reader) take(end, next int) string {
	taken := r.unread[:end]
	r.unread = r.unread[next:]
	return taken
}

func (r *reader) takeRest() (string, bool) {
	rest := r.take(len(r.unread), len(r.unread))
	return rest, rest != ""
}

func (r *reader) nextByRegex(m *machine, re *pattern) (string, bool) {
	if re.mayAnchor() || re.matches("") {
		decline("with this record separator")
	}
	for {
		start, end, found := re.find(r.unread, 0)
		// A match that touches the end of the buffer might go on.
		if found && (r.atEnd || end < len(r.unread)) {
			return r.take(start, end), true
		}
		if !r.fill(m) && !found {
			return r.takeRest()
		}
	}
}

func (r *reader) nextParagraph(m *machine) (string, bool) {
	for r.unread = strings.TrimLeft(r.unread, "\n"); r.unread == "" && r.fill(m); {
		r.unread = strings.TrimLeft(r.unread, "\n")
	}
	paragraph, ok := r.nextByRegex(m, m.compile("\n\n+"))
	return strings.TrimSuffix(paragraph, "\n"), ok
}

func (m *machine) openReader(name string) (*reader, error) {
	if name == "-" || name == "/dev/stdin" {
		if m.readsStdin {
			decline("with two readers of standard input")
		}
		m.readsStdin = true
		return &reader{from: m.Stdin, finish: func() int { return 0 }}, nil
	}
	if m.findOutput(name) != nil {
		decline("reading a file that it is writing")
	}
	file, err := m.Open(name)
	if err != nil {
		return nil, err
	}
	return &reader{from: file, finish: closer(file)}, nil
}

func closer(file io.Closer) func() int {
	return func() int {
		if file.Close() != nil {
			decline("with a file that fails to close")
		}
		return 0
	}
}

// mainInput is the files that ARGV names, one after another.
type mainInput struct {
	file    *reader
	operand int
	started bool
}

func (in *mainInput) closeFile() {
	if in.file != nil {
		in.file.finish()
		in.file = nil
	}
}

func (m *machine) nextRecord() (string, bool) {
	for m.main.file != nil || m.openNextFile() {
		if line, ok := m.main.file.next(m); ok {
			*m.nr, *m.fnr = number(m.nr.number()+1), number(m.fnr.number()+1)
			return line, true
		}
		m.main.closeFile()
	}
	return "", false
}

func (m *machine) openNextFile() bool {
	name := m.nextFileName()
	if name.s == "" && m.main.started {
		return false
	}
	if name.s == "" {
		name = text("-")
	}
	file, err := m.openReader(name.s)
	if err != nil {
		m.fail("cannot open %s (%v)", name.s, err)
	}
	m.main.file, m.main.started = file, true
	*m.filename, *m.fnr = name, number(0)
	return true
}

// nextFileName performs the assignments that come before the next file in ARGV.
// A name from the command line may compare as a number.
func (m *machine) nextFileName() value {
	argv := m.code.globals[argvName].array
	for float64(m.main.operand+1) < m.argc.number() {
		m.Tick()
		m.main.operand++
		if e := argv.find(m, number(float64(m.main.operand)), false); e != nil {
			if name := m.text(e.value); name != "" && !m.assignOperand(name) {
				return value{kind: max(e.kind, textKind), s: name}
			}
		}
	}
	return value{}
}

type getline struct {
	into          target
	file, command expression
}

func (e *getline) eval(m *machine) value {
	var name string
	if e.command != nil {
		name = m.text(e.command.eval(m))
	}
	var into place
	if e.into != nil {
		into = e.into.locate(m)
	}
	if e.file != nil {
		name = m.text(e.file.eval(m))
	}
	var line string
	var ok bool
	if e.file == nil && e.command == nil {
		line, ok = m.nextRecord()
	} else if r := m.namedReader(name, e.command != nil); r != nil {
		line, ok = r.next(m)
	} else {
		return number(-1)
	}
	if ok {
		m.store(into, input(line))
	}
	return truth(ok)
}

// namedReader returns the open stream of a name, opening it if need be, or nil if that fails.
func (m *machine) namedReader(name string, isCommand bool) *reader {
	if r := m.inputs[name]; r != nil && r.isCommand == isCommand {
		return r
	} else if r != nil || m.findOutput(name) != nil {
		decline("with two streams of one name")
	}
	m.checkRoom()
	if isCommand {
		m.flushAll()
		from, wait := m.ReadFrom(name)
		m.inputs[name] = &reader{from: from, finish: wait, isCommand: true}
	} else if r, err := m.openReader(name); err == nil {
		m.inputs[name] = r
	}
	return m.inputs[name]
}
