package awk

import (
	"fmt"
	"math/rand/v2"
	"path"
	"strings"

	"github.com/berth/berth/internal/shell/program"
	"github.com/berth/berth/internal/tools/stdio"
)

// A machine is one run of a program.
type machine struct {
	*program.Proc
	code *code

	argc, convfmt, filename, fnr, fs, nr, ofmt, ofs, ors, rlength, rs, rstart, subsep *value

	record   record
	frame    []cell
	stack    int
	returned value
	status   int
	// failed says that an error ended the program, so END does not run.
	failed bool

	main    mainInput
	stdout  *output
	outputs []*output
	inputs  map[string]*reader
	// readsStdin says that some reader has taken standard input.
	readsStdin bool

	patterns map[string]*pattern
	random   *rand.Rand
	seed     value
}

// exit is the panic that ends a phase of the program, even from inside a function.
type exit struct{}

func newMachine(p *program.Proc, c *code) *machine {
	global := func(name string) *value { return &c.globals[name].value }
	m := &machine{
		Proc: p, code: c,
		argc: global("ARGC"), convfmt: global("CONVFMT"), filename: global("FILENAME"), fnr: global("FNR"),
		fs: global("FS"), nr: global("NR"), ofmt: global("OFMT"), ofs: global("OFS"), ors: global("ORS"),
		rlength: global("RLENGTH"), rs: global("RS"), rstart: global("RSTART"), subsep: global("SUBSEP"),
		record: record{whole: text(""), isSplit: true},
		stdout: &output{Stream: stdio.Stream{To: p.Stdout}}, inputs: map[string]*reader{}, patterns: map[string]*pattern{},
	}
	for _, entry := range p.Env {
		name, setting, _ := strings.Cut(entry, "=")
		c.globals[environName].array.at(m, text(name)).set(input(setting))
	}
	m.srand(nil)
	return m
}

func (m *machine) run() int {
	m.phase(func() {
		m.code.begin.run(m)
		if len(m.code.rules) > 0 || m.code.hasEnd {
			m.runRules()
		}
	})
	if !m.failed {
		m.phase(func() { m.code.end.run(m) })
	}
	for len(m.outputs) > 0 {
		m.close(m.outputs[len(m.outputs)-1].name)
	}
	m.stdout.Flush()
	return m.status
}

func (m *machine) phase(run func()) {
	defer func() {
		if r := recover(); r != nil && r != (exit{}) {
			panic(r)
		}
	}()
	m.frame, m.stack = nil, 0
	run()
}

// fail prints an error, ahead of any output that is still buffered, and ends the program.
func (m *machine) fail(format string, args ...any) {
	m.stdout.Interject(m.Stderr, []byte(path.Base(m.Args[0])+": "+fmt.Sprintf(format, args...)+"\n"))
	m.status, m.failed = 2, true
	panic(exit{})
}

func (m *machine) runRules() {
	for {
		line, ok := m.nextRecord()
		if !ok {
			return
		}
		m.Tick()
		m.record.set(m, input(line))
		for _, r := range m.code.rules {
			if !r.applies(m) {
				continue
			}
			f := r.action.run(m)
			if f == nextFileFlow {
				m.main.closeFile()
			}
			if f != onward {
				break
			}
		}
	}
}

func (r *rule) applies(m *machine) bool {
	if r.pattern != nil && !r.inRange && !r.pattern.eval(m).isTrue() {
		return false
	}
	r.inRange = r.until != nil && !r.until.eval(m).isTrue()
	return true
}
