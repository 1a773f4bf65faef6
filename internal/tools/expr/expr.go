// Package expr is GNU expr.
package expr

import (
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/berth/berth/internal/tools/regex"
	"github.com/berth/berth/internal/tools/textutil"
)

const (
	exitInvalid = 2
	maxNesting  = 200
	maxDigits   = 10000
)

// levels holds the binary operators, from the loosest to the tightest.
var levels = [][]string{{"|"}, {"&"}, {"<", "<=", "=", "==", "!=", ">=", ">"}, {"+", "-"}, {"*", "/", "%"}, {":"}}

// An evaluator parses and evaluates in one pass. Every value is a string.
type evaluator struct {
	*textutil.Tool
	args  []string
	next  int
	depth int
	// idle is set in an operand that | or & has made needless.
	idle bool
}

// Main is expr.
func Main(t *textutil.Tool) {
	e := &evaluator{Tool: t, args: t.Args[1:]}
	t.Need(len(e.args) != 1 || !strings.HasPrefix(e.args[0], "--"), "with an option")
	if len(e.args) > 0 && e.args[0] == "--" {
		e.args = e.args[1:]
	}
	if len(e.args) == 0 {
		t.UsageErrorf(exitInvalid, "missing operand")
	}
	value := e.binary(0)
	if e.next < len(e.args) {
		e.syntaxError("unexpected argument", e.next)
	}
	if t.Out.Text(value + "\n"); isNull(value) {
		t.Status = 1
	}
}

func (e *evaluator) syntaxError(what string, arg int) {
	e.Fatalf(exitInvalid, "syntax error: %s %s", what, e.Quote(e.args[arg]))
}

func isNull(value string) bool {
	return value != "-" && strings.Trim(strings.TrimPrefix(value, "-"), "0") == ""
}

func (e *evaluator) take() string {
	if e.next == len(e.args) {
		e.syntaxError("missing argument after", e.next-1)
	}
	e.next++
	return e.args[e.next-1]
}

func (e *evaluator) binary(level int) string {
	if level == len(levels) {
		return e.operand()
	}
	left := e.binary(level + 1)
	for e.next < len(e.args) && slices.Contains(levels[level], e.args[e.next]) {
		e.Check()
		operator, wasIdle := e.take(), e.idle
		e.idle = e.idle || operator == "|" && !isNull(left) || operator == "&" && isNull(left)
		right := e.binary(level + 1)
		if e.idle = wasIdle; !e.idle {
			left = e.apply(operator, left, right)
		}
	}
	return left
}

func (e *evaluator) operand() string {
	e.depth++
	defer func() { e.depth-- }()
	e.Need(e.depth <= maxNesting, "nested so deeply")
	switch word := e.take(); word {
	case "+":
		return e.take()
	case "length":
		return strconv.Itoa(len(e.characters(e.operand())))
	case "match":
		return e.match(e.operand(), e.operand())
	case "index":
		text, wanted := e.characters(e.operand()), e.operand()
		e.characters(wanted)
		return strconv.Itoa(1 + slices.IndexFunc(text, func(c string) bool { e.Tick(); return strings.Contains(wanted, c) }))
	case "substr":
		text, start, length := e.characters(e.operand()), e.integer(e.operand()), e.integer(e.operand())
		if start == nil || length == nil || start.Sign() <= 0 || length.Sign() <= 0 {
			return ""
		}
		e.Need(start.IsInt64() && length.IsInt64(), "with a huge position")
		text = text[min(start.Int64()-1, int64(len(text))):]
		return strings.Join(text[:min(length.Int64(), int64(len(text)))], "")
	case "(":
		value := e.binary(0)
		if e.next == len(e.args) {
			e.syntaxError("expecting ')' after", e.next-1)
		}
		if e.take() != ")" {
			e.syntaxError("expecting ')' instead of", e.next-1)
		}
		return value
	case ")":
		e.Fatalf(exitInvalid, "syntax error: unexpected ')'")
		return ""
	default:
		return word
	}
}

func (e *evaluator) characters(text string) []string {
	chars := strings.Split(text, "")
	e.Need(len(text) < 1<<18 && utf8.ValidString(text) && (!e.Bytes || len(chars) == len(text)), "on bytes that are not text")
	return chars
}

// integer returns nil for what is none.
func (e *evaluator) integer(text string) *big.Int {
	digits := strings.TrimPrefix(text, "-")
	if digits == "" || strings.Trim(digits, "0123456789") != "" {
		return nil
	}
	e.Need(len(digits) <= maxDigits, "with so many digits")
	n, _ := new(big.Int).SetString(text, 10)
	return n
}

func (e *evaluator) apply(operator, left, right string) string {
	switch operator {
	case "|", "&":
		if operator == "|" && isNull(left) {
			left = right
		}
		if isNull(left) || operator == "&" && isNull(right) {
			return "0"
		}
		return left
	case ":":
		return e.match(left, right)
	case "+", "-", "*", "/", "%":
		return e.calculate(operator, e.integer(left), e.integer(right))
	}
	order := strings.Compare(left, right)
	if a, b := e.integer(left), e.integer(right); a != nil && b != nil {
		order = a.Cmp(b)
	}
	if strings.Contains(operator, "<=>"[order+1:order+2]) != (operator == "!=") {
		return "1"
	}
	return "0"
}

func (e *evaluator) calculate(operator string, a, b *big.Int) string {
	switch {
	case a == nil || b == nil:
		e.Fatalf(exitInvalid, "non-integer argument")
	case operator == "+":
		a.Add(a, b)
	case operator == "-":
		a.Sub(a, b)
	case operator == "*":
		a.Mul(a, b)
	case b.Sign() == 0:
		e.Fatalf(exitInvalid, "division by zero")
	case operator == "/":
		a.Quo(a, b)
	default:
		a.Rem(a, b)
	}
	return a.String()
}

// match returns the first group of a match at the start of text, or else the match's length.
func (e *evaluator) match(text, pattern string) string {
	if e.idle {
		return text
	}
	re := e.MustCompile(pattern, e.RegexOptions(regex.Basic))
	groups := re.Submatch([]byte(text), 0)
	if groups == nil || groups[0] > 0 {
		groups = make([]int, 4)
	}
	if re.Groups() == 0 {
		return strconv.Itoa(len(e.characters(text[:groups[1]])))
	}
	return text[max(groups[2], 0):max(groups[3], 0)]
}
