package awk

import (
	"math"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/tools/libm"
)

type expression interface {
	eval(m *machine) value
}

// A target is an expression that can be assigned to.
type target interface {
	expression
	locate(m *machine) place
}

// A place is a target with its subscript evaluated: a stored value, or else a field.
type place struct {
	stored *value
	field  int
}

// countField is the place of NF.
const countField = -1

func (m *machine) load(p place) value {
	switch {
	case p.stored != nil:
		return *p.stored
	case p.field == countField:
		return number(float64(m.record.count(m)))
	}
	return m.record.field(m, p.field)
}

func (m *machine) store(p place, v value) value {
	switch {
	case p.stored != nil:
		if *p.stored = v; p.stored == m.fs || p.stored == m.rs {
			m.checkSeparator(v)
		}
	case p.field == countField:
		n := clamp(v.number())
		if v.kind == textKind || m.text(v) != strconv.Itoa(n) {
			decline("with NF set to %q", m.text(v)) // mawk would keep it as it is given.
		}
		m.record.resize(m, n)
	default:
		m.record.setField(m, p.field, v)
	}
	return v
}

// checkSeparator declines a faulty FS or RS. mawk compiles one when it is set, even if it is never used.
func (m *machine) checkSeparator(v value) {
	if _, whole := asInt(v.n); !whole {
		decline("with a fraction for a separator")
	} else if separator := m.text(v); len(separator) > 1 {
		m.compile(separator)
	}
}

type constant struct{ value value }

func (e *constant) eval(*machine) value { return e.value }

// A group is an expression in parentheses, which cannot be assigned to.
type group struct{ inner expression }

func (e *group) eval(m *machine) value { return e.inner.eval(m) }

func (m *machine) cell(v *variable) *cell {
	if v.local {
		return &m.frame[v.index]
	}
	return &v.cell
}

func (v *variable) eval(m *machine) value   { return m.cell(v).value }
func (v *variable) locate(m *machine) place { return place{stored: &m.cell(v).value} }

type index struct {
	array *variable
	key   expression
}

func (e *index) eval(m *machine) value { return *e.locate(m).stored }

func (e *index) locate(m *machine) place {
	return place{stored: m.cell(e.array).array.at(m, e.key.eval(m))}
}

type subscripts struct{ keys []expression }

func (e *subscripts) eval(m *machine) value {
	parts := make([]string, len(e.keys))
	for i, key := range e.keys {
		parts[i] = m.text(key.eval(m))
	}
	return text(strings.Join(parts, m.text(*m.subsep)))
}

type contains struct {
	key   expression
	array *variable
}

func (e *contains) eval(m *machine) value { return truth(m.cell(e.array).array.has(m, e.key.eval(m))) }

type field struct {
	index expression
	// ambiguous says that mawk would give a following ++ to the index, not to the field.
	ambiguous bool
}

func (e *field) eval(m *machine) value { return m.record.field(m, e.locate(m).field) }

func (e *field) locate(m *machine) place {
	i := e.index.eval(m).number()
	if i < 0 || i > maxFields {
		decline("with the field $%g", i)
	}
	return place{field: clamp(i)}
}

type fieldCount struct{}

func (e fieldCount) eval(m *machine) value { return m.load(e.locate(m)) }
func (fieldCount) locate(*machine) place   { return place{field: countField} }

type assignment struct {
	target target
	op     byte
	source expression
}

func (e *assignment) eval(m *machine) value {
	p := e.target.locate(m)
	if e.op == '=' {
		return m.store(p, e.operand(m))
	}
	m.load(p)
	operand := e.operand(m).number()
	if p.field != 0 && !m.record.isSplit {
		decline("with an update of a field that replaces the record") // mawk would use the field's old value.
	}
	return m.store(p, number(calculate(e.op, m.load(p).number(), operand)))
}

// operand evaluates the right side. If that empties the target's array, mawk writes to freed memory.
func (e *assignment) operand(m *machine) value {
	element, isElement := e.target.(*index)
	if !isElement {
		return e.source.eval(m)
	}
	a := m.cell(element.array).array
	before := a.clearings
	v := e.source.eval(m)
	if a.clearings != before {
		decline("with an assignment that empties its own array")
	}
	return v
}

type increment struct {
	by     float64
	target target
	after  bool
}

func (e *increment) eval(m *machine) value {
	p := e.target.locate(m)
	before := m.load(p).number()
	if now := m.store(p, number(before+e.by)); !e.after {
		return now
	}
	return number(before)
}

type arithmetic struct {
	op          byte
	left, right expression
}

func (e *arithmetic) eval(m *machine) value {
	return number(calculate(e.op, e.left.eval(m).number(), e.right.eval(m).number()))
}

func calculate(op byte, x, y float64) float64 {
	switch op {
	case '+':
		return x + y
	case '-':
		return x - y
	case '*':
		return x * y
	case '/':
		return x / y
	case '%':
		if i, j := int64(x), int64(y); x > 0 && x < 1<<53 && y > 0 && float64(i) == x && float64(j) == y {
			return float64(i % j)
		}
		return math.Mod(x, y)
	}
	return sure(libm.Pow(x, y))
}

func sure(result float64, ok bool) float64 {
	if !ok {
		decline("with arithmetic whose last digit is in doubt")
	}
	return result
}

type unary struct {
	op      byte
	operand expression
}

func (e *unary) eval(m *machine) value {
	switch v := e.operand.eval(m); e.op {
	case '!':
		return truth(!v.isTrue())
	case '-':
		return number(-v.number())
	default:
		return number(v.number())
	}
}

type comparison struct {
	// holds is indexed by the order of the operands: less, equal, greater.
	holds       [3]bool
	left, right expression
}

func newComparison(op string, left, right expression) expression {
	holds := [3]bool{op[0] == '<' || op == "!=", op != "!=" && len(op) == 2, op[0] == '>' || op == "!="}
	return &comparison{holds, left, right}
}

func (e *comparison) eval(m *machine) value {
	return truth(e.holds[m.compare(e.left.eval(m), e.right.eval(m))+1])
}

type logical struct {
	or          bool
	left, right expression
}

func (e *logical) eval(m *machine) value {
	if e.left.eval(m).isTrue() == e.or {
		return truth(e.or)
	}
	return truth(e.right.eval(m).isTrue())
}

type conditional struct{ condition, then, otherwise expression }

func (e *conditional) eval(m *machine) value {
	if e.condition.eval(m).isTrue() {
		return e.then.eval(m)
	}
	return e.otherwise.eval(m)
}

type concatenation struct{ parts []expression }

func (e *concatenation) eval(m *machine) value {
	var few [8]string
	parts := few[:0]
	for _, part := range e.parts {
		parts = append(parts, m.text(part.eval(m)))
	}
	return text(strings.Join(parts, ""))
}

// A regex on its own is matched against the record.
func (re *pattern) eval(m *machine) value { return truth(re.matches(m.record.text(m))) }

// pattern evaluates an expression that stands where a regex is wanted.
func (m *machine) pattern(e expression) *pattern {
	if re, ok := e.(*pattern); ok {
		return re
	}
	return m.compile(m.text(e.eval(m)))
}

type match struct {
	want             bool
	subject, pattern expression
}

func (e *match) eval(m *machine) value {
	subject := m.text(e.subject.eval(m))
	return truth(m.pattern(e.pattern).matches(subject) == e.want)
}

type call struct {
	function *function
	args     []expression
	// pending is at least the number of operands that wait on mawk's stack during the call.
	pending int
}

// maxStack stays under mawk's evaluation stack of 1024 cells, and so bounds our recursion too.
const maxStack = 900

func (e *call) eval(m *machine) value {
	frame := make([]cell, len(e.function.params))
	for i, param := range e.function.params {
		switch isArray := param.root().use == asArray; {
		case isArray && i < len(e.args):
			if v, ok := e.args[i].(*variable); ok {
				frame[i].array = m.cell(v).array
			}
		case isArray:
			frame[i].array = &array{}
		case i < len(e.args):
			frame[i].value = e.args[i].eval(m)
		}
	}
	cost := len(frame) + e.pending/2 + 1
	if m.stack += cost; m.stack > maxStack {
		decline("with recursion so deep")
	}
	m.Tick()
	caller := m.frame
	m.frame = frame
	var result value
	if e.function.body.run(m) == returnFlow {
		result = m.returned
	}
	m.frame, m.stack = caller, m.stack-cost
	return result
}
