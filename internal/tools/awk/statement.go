package awk

type statement interface {
	run(m *machine) flow
}

// A flow says where control goes after a statement. It is also the statement that sends it there.
type flow uint8

const (
	onward flow = iota
	breakFlow
	continueFlow
	nextFlow
	nextFileFlow
	returnFlow
)

func (f flow) run(*machine) flow { return f }

type block []statement

func (b block) run(m *machine) flow {
	for _, s := range b {
		if f := s.run(m); f != onward {
			return f
		}
	}
	return onward
}

type expressionStatement struct{ expression expression }

func (s *expressionStatement) run(m *machine) flow {
	s.expression.eval(m)
	return onward
}

type ifStatement struct {
	condition       expression
	then, otherwise statement
}

func (s *ifStatement) run(m *machine) flow {
	if s.condition.eval(m).isTrue() {
		return s.then.run(m)
	}
	return s.otherwise.run(m)
}

// A loop is for, while or do. Any of its expressions may be nil.
type loop struct {
	first, condition, step expression
	body                   statement
	testsLast              bool
}

func (s *loop) run(m *machine) flow {
	if s.first != nil {
		s.first.eval(m)
	}
	for skip := s.testsLast; skip || s.condition == nil || s.condition.eval(m).isTrue(); skip = false {
		if f, done := m.turn(s.body); done {
			return f
		}
		if s.step != nil {
			s.step.eval(m)
		}
	}
	return onward
}

// turn runs a loop's body once, and reports whether that ended the loop, and how.
func (m *machine) turn(body statement) (f flow, done bool) {
	m.Tick()
	if f = body.run(m); f <= continueFlow {
		return onward, f == breakFlow
	}
	return f, true
}

type forIn struct {
	key, array *variable
	body       statement
}

func (s *forIn) run(m *machine) flow {
	if m.cell(s.array).array == m.code.globals[environName].array {
		decline("with a loop over ENVIRON") // its order hangs on the order in which bash exports
	}
	for _, e := range m.cell(s.array).array.keys() {
		m.cell(s.key).set(text(e.key))
		if f, done := m.turn(s.body); done {
			return f
		}
	}
	return onward
}

type deleteStatement struct {
	array *variable
	key   expression
}

func (s *deleteStatement) run(m *machine) flow {
	if a := m.cell(s.array).array; s.key == nil {
		a.clear()
	} else {
		a.remove(m, s.key.eval(m))
	}
	return onward
}

type returnStatement struct{ result expression }

func (s *returnStatement) run(m *machine) flow {
	var result value
	if s.result != nil {
		result = s.result.eval(m)
	}
	m.returned = result
	return returnFlow
}

type exitStatement struct{ status expression }

func (s *exitStatement) run(m *machine) flow {
	if s.status != nil {
		m.status = clamp(s.status.eval(m).number()) & 0xff
	}
	panic(exit{})
}

type printStatement struct {
	formatted   bool
	args        []expression
	redirect    string
	destination expression
}

func (s *printStatement) run(m *machine) flow {
	var few [8]value
	args := few[:0]
	for _, arg := range s.args {
		args = append(args, arg.eval(m))
	}
	out := m.stdout
	if s.destination != nil {
		out = m.output(s.redirect, m.text(s.destination.eval(m)))
	}
	if s.formatted {
		out.Buffer = m.appendFormat(out.Buffer, args)
		m.written(out)
		return onward
	}
	if len(args) == 0 {
		args = append(args, m.record.field(m, 0))
	}
	for i, arg := range args {
		if i > 0 {
			out.Buffer = append(out.Buffer, m.printed(*m.ofs)...)
		}
		out.Buffer = append(out.Buffer, m.printed(arg)...)
	}
	out.Buffer = append(out.Buffer, m.printed(*m.ors)...)
	m.written(out)
	return onward
}
