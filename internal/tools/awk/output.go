package awk

import (
	"slices"

	"github.com/berth/berth/internal/tools/stdio"
)

// maxStreams stays under the usual limit on open files.
const maxStreams = 1000

// An output is a stream that print writes to.
type output struct {
	stdio.Stream
	name      string
	isCommand bool
	// finish closes the stream and returns what close should.
	finish func() int
}

// written follows each print.
func (m *machine) written(o *output) {
	if o.name == "/dev/stderr" {
		m.stdout.Interject(m.Stderr, o.Buffer)
	} else {
		o.Appended()
	}
}

func (m *machine) flushAll() {
	m.stdout.Flush()
	for _, o := range m.outputs {
		o.Flush()
	}
}

func (m *machine) findOutput(name string) *output {
	for _, o := range slices.Backward(m.outputs) {
		if o.name == name {
			return o
		}
	}
	return nil
}

func (m *machine) forget(o *output) {
	m.outputs = slices.DeleteFunc(m.outputs, func(other *output) bool { return other == o })
}

func (m *machine) checkRoom() {
	if len(m.inputs)+len(m.outputs) >= maxStreams {
		decline("with so many open files")
	}
}

// output returns the open stream of a name, opening it if need be.
func (m *machine) output(redirect, name string) *output {
	if name == "/dev/stdout" && redirect != "|" {
		return m.stdout
	}
	if o := m.findOutput(name); o != nil {
		if o.isCommand != (redirect == "|") {
			decline("with two streams of one name")
		}
		// At its end, mawk closes the most recently used first.
		if m.outputs[len(m.outputs)-1] != o {
			m.forget(o)
			m.outputs = append(m.outputs, o)
		}
		return o
	}
	if m.checkRoom(); m.inputs[name] != nil || name == m.filename.s && m.main.file != nil {
		decline("writing a file that it is reading")
	}
	o := &output{name: name, isCommand: redirect == "|"}
	switch {
	case o.isCommand:
		m.flushAll()
		o.To, o.finish = m.WriteTo(name)
	case name == "/dev/stderr":
		return o
	default:
		file, err := m.Create(name, redirect == ">>")
		if err != nil {
			m.fail(`cannot open "%s" for output (%v)`, name, err)
		}
		o.To, o.finish = file, closer(file)
	}
	m.outputs = append(m.outputs, o)
	return o
}

// close closes the stream of a name, and returns its command's exit status, or -1 if there is none.
func (m *machine) close(name string) int {
	if name == "/dev/stdout" || name == "/dev/stderr" {
		decline("closing %s", name)
	}
	if r := m.inputs[name]; r != nil {
		delete(m.inputs, name)
		return commandStatus(r.finish())
	}
	o := m.findOutput(name)
	if o == nil {
		return -1
	}
	m.forget(o)
	m.stdout.CatchUp()
	o.Flush()
	return commandStatus(o.finish())
}

// commandStatus declines a status that may stand for a signal, which mawk reports differently.
func commandStatus(status int) int {
	if status > 128 {
		decline("with a command that ended with status %d", status)
	}
	return status
}

func (m *machine) fflush(args []value) int {
	if len(args) == 0 {
		m.stdout.Flush()
		return 0
	}
	switch name := m.text(args[0]); {
	case name == "":
		m.flushAll()
	case m.findOutput(name) != nil:
		m.findOutput(name).Flush()
	case name == "/dev/stdout" || name == "/dev/stderr":
		decline("flushing %s by name", name)
	default:
		return -1
	}
	return 0
}
