// Package arith evaluates bash's integer expressions. Like bash it evaluates as it reads, so side
// effects ahead of a syntax error happen, and errors name the same token.
package arith

import (
	"errors"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/shell/script"
)

// maxRecursion is bash's bound on variables that name other variables.
const maxRecursion = 1024

// A Place is a variable or an array element whose subscript has been evaluated.
type Place interface {
	Get() string
	Set(value string) (ok bool)
}

// Variables resolves the names in an expression. It may leave by panicking.
type Variables interface {
	// Place evaluates name or name[subscript].
	Place(reference string) Place
	// Descend is called around each level of nesting, and Ascend after it.
	Descend()
	Ascend()
}

// An Error is a fault in an expression.
type Error struct{ Expression, Problem, Token string }

// ErrRefused says that a Place has refused a value.
var ErrRefused = errors.New("assignment refused")

func (e *Error) Error() string {
	return e.Expression + ": " + e.Problem + ` (error token is "` + e.Token + `")`
}

// Eval returns the value of an expression, an *Error or ErrRefused.
func Eval(expression string, vars Variables) (value int64, err error) {
	if n, ok := decimal(expression); ok {
		return n, nil
	}
	defer func() {
		// Other panics pass untouched: raising one again at every level would take quadratic time.
		if err != nil {
			_ = recover()
		}
	}()
	return evaluate(expression, vars, &err, 0), nil
}

// decimal is the short cut for the commonest expression.
func decimal(text string) (n int64, ok bool) {
	if len(text) > 18 || len(text) > 1 && text[0] == '0' {
		return 0, false
	}
	for i := range len(text) {
		if !isDigit(text[i]) {
			return 0, false
		}
		n = n*10 + int64(text[i]-'0')
	}
	return n, true
}

type evaluator struct {
	lexer
	vars      Variables
	recursion int
	// skipping is positive in a branch that is read but not taken.
	skipping int
}

func evaluate(expression string, vars Variables, failure *error, recursion int) int64 {
	e := evaluator{lexer: lexer{src: strings.TrimLeft(expression, " \t"), failure: failure}, vars: vars, recursion: recursion}
	if e.advance(); e.kind == end {
		return 0
	}
	value := e.sequence()
	if e.kind != end {
		e.fail("syntax error in expression")
	}
	return value
}

func (e *evaluator) sequence() int64 {
	value := e.assignment()
	for e.accept(",") {
		value = e.assignment()
	}
	return value
}

func (e *evaluator) assignment() int64 {
	e.vars.Descend()
	defer e.vars.Ascend()
	if e.kind == name {
		if ahead := e.peek(); ahead.kind == assign {
			return e.assign()
		}
	}
	value := e.conditional()
	if e.kind == assign {
		e.fail("attempted assignment to non-variable")
	}
	return value
}

func (e *evaluator) assign() int64 {
	reference := e.text
	e.advance()
	op := strings.TrimSuffix(e.text, "=")
	var place Place
	var old int64
	if op != "" {
		place, old = e.load(reference)
	}
	e.advance()
	value := e.assignment()
	if op != "" {
		value = e.apply(op, old, value, e.start)
	}
	if e.skipping == 0 && place == nil {
		place = e.vars.Place(reference)
	}
	return e.store(place, value)
}

func (e *evaluator) load(reference string) (Place, int64) {
	if e.skipping > 0 {
		return nil, 0
	}
	place := e.vars.Place(reference)
	text := place.Get()
	if n, ok := decimal(text); ok {
		return place, n
	}
	if e.recursion+1 >= maxRecursion {
		e.fail("expression recursion level exceeded")
	}
	return place, evaluate(text, e.vars, e.failure, e.recursion+1)
}

func (e *evaluator) store(place Place, value int64) int64 {
	if e.skipping == 0 && !place.Set(strconv.FormatInt(value, 10)) {
		e.abort(ErrRefused)
	}
	return value
}

func (e *evaluator) unless(skip bool, read func() int64) int64 {
	if !skip {
		return read()
	}
	e.skipping++
	value := read()
	e.skipping--
	return value
}

func (e *evaluator) conditional() int64 {
	condition := e.binary(1)
	if !e.accept("?") {
		return condition
	}
	e.vars.Descend()
	defer e.vars.Ascend()
	if e.kind == end || e.is(":") {
		e.fail("expression expected")
	}
	yes := e.unless(condition == 0, e.sequence)
	if !e.accept(":") {
		e.fail("`:' expected for conditional expression")
	}
	if e.kind == end {
		e.fail("expression expected")
	}
	if no := e.unless(condition != 0, e.conditional); condition == 0 {
		return no
	}
	return yes
}

const powerLevel = 11

func precedence(op string) int {
	switch op {
	case "||":
		return 1
	case "&&":
		return 2
	case "|":
		return 3
	case "^":
		return 4
	case "&":
		return 5
	case "==", "!=":
		return 6
	case "<", ">", "<=", ">=":
		return 7
	case "<<", ">>":
		return 8
	case "+", "-":
		return 9
	case "*", "/", "%":
		return 10
	case "**":
		return powerLevel
	}
	return 0
}

func (e *evaluator) binary(lowest int) int64 {
	left := e.unary()
	for e.kind == operator && precedence(e.text) >= lowest {
		op := e.text
		level := min(precedence(op)+1, powerLevel)
		e.advance()
		operand := e.start
		e.vars.Descend()
		right := e.unless(op == "&&" && left == 0 || op == "||" && left != 0, func() int64 { return e.binary(level) })
		e.vars.Ascend()
		left = e.apply(op, left, right, operand)
	}
	return left
}

func truth(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// apply computes a op b. A division by zero is blamed on the text at offset blame.
func (e *evaluator) apply(op string, a, b int64, blame int) int64 {
	switch op {
	case "+":
		return a + b
	case "-":
		return a - b
	case "*":
		return a * b
	case "/", "%":
		return e.divide(op, a, b, blame)
	case "**":
		return e.power(a, b)
	case "<<":
		return a << (b & 63)
	case ">>":
		return a >> (b & 63)
	case "&":
		return a & b
	case "|":
		return a | b
	case "^":
		return a ^ b
	}
	return truth(compare(op, a, b))
}

func compare(op string, a, b int64) bool {
	switch op {
	case "&&":
		return a != 0 && b != 0
	case "||":
		return a != 0 || b != 0
	case "==":
		return a == b
	case "!=":
		return a != b
	case "<":
		return a < b
	case ">":
		return a > b
	case "<=":
		return a <= b
	}
	return a >= b
}

func (e *evaluator) divide(op string, a, b int64, blame int) int64 {
	switch {
	case b == 0 && e.skipping > 0:
		return 0
	case b == 0:
		e.start = blame
		e.fail("division by 0")
	case op == "%":
		return a % b
	}
	return a / b
}

func (e *evaluator) power(base, exponent int64) int64 {
	if exponent < 0 {
		e.fail("exponent less than 0")
	}
	result := int64(1)
	for ; exponent > 0; exponent, base = exponent>>1, base*base {
		if exponent&1 == 1 {
			result *= base
		}
	}
	return result
}

func (e *evaluator) unary() int64 {
	if e.kind != operator || len(e.text) != 1 || !strings.ContainsAny(e.text, "!~-+") {
		return e.primary()
	}
	e.vars.Descend()
	defer e.vars.Ascend()
	op := e.text
	e.advance()
	switch value := e.unary(); op {
	case "!":
		return truth(value == 0)
	case "~":
		return ^value
	case "-":
		return -value
	default:
		return value
	}
}

func (e *evaluator) primary() int64 {
	switch {
	case e.kind == number:
		value := e.value
		e.advance()
		return value
	case e.kind == prefix:
		step := e.value
		e.advance()
		place, value := e.load(e.text)
		value = e.store(place, value+step)
		if e.advance(); e.kind == postfix {
			e.fail(e.text + ": assignment requires lvalue")
		}
		return value
	case e.kind == name:
		place, value := e.load(e.text)
		if e.advance(); e.kind == postfix {
			e.store(place, value+e.value)
			e.advance()
		}
		return value
	case e.accept("("):
		value := e.sequence()
		if !e.accept(")") {
			e.fail("missing `)'")
		}
		return value
	}
	e.fail("syntax error: operand expected")
	return 0
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func startsName(text string) bool { return script.NameLength(text[:min(1, len(text))]) > 0 }
