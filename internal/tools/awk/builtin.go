package awk

import (
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/berth/berth/internal/tools/libm"
)

// arities gives the least and most arguments of each built-in function.
// Those that are not served take an impossible number.
var arities = map[string][2]int{
	"close": {1, 1}, "exp": {1, 1}, "fflush": {0, 1}, "gsub": {2, 3}, "index": {2, 2}, "int": {1, 1},
	"length": {0, 1}, "log": {1, 1}, "match": {2, 2}, "rand": {0, 0}, "split": {2, 3}, "sprintf": {1, maxNesting},
	"sqrt": {1, 1}, "srand": {0, 1}, "sub": {2, 3}, "substr": {2, 3}, "system": {1, 1}, "systime": {0, 0},
	"tolower": {1, 1}, "toupper": {1, 1},
	"atan2": {1, 0}, "cos": {1, 0}, "mktime": {1, 0}, "sin": {1, 0}, "strftime": {1, 0},
}

type builtin struct {
	name string
	args []expression
}

func (e *builtin) eval(m *machine) value {
	switch e.name {
	case "length":
		return number(float64(m.length(e.args)))
	case "match":
		subject := m.text(e.args[0].eval(m))
		return m.match(subject, m.pattern(e.args[1]))
	case "split":
		return m.splitInto(e.args)
	}
	var few [3]value
	args := few[:0]
	for _, arg := range e.args {
		args = append(args, arg.eval(m))
	}
	switch e.name {
	case "substr":
		return text(substring(m.text(args[0]), args[1:]))
	case "sprintf":
		s := string(m.appendFormat(nil, args))
		if len(s) > maxSprintf || strings.IndexByte(s, 0) >= 0 {
			decline("with this result of sprintf")
		}
		return text(s)
	case "tolower":
		return text(shiftCase(m.text(args[0]), 'A'))
	case "toupper":
		return text(shiftCase(m.text(args[0]), 'a'))
	case "srand":
		return m.srand(args)
	}
	return number(m.numericBuiltin(e.name, args))
}

func (m *machine) numericBuiltin(name string, args []value) float64 {
	switch name {
	case "index":
		return float64(strings.Index(m.text(args[0]), m.text(args[1])) + 1)
	case "int":
		return math.Trunc(args[0].number())
	case "sqrt":
		return math.Sqrt(args[0].number())
	case "exp":
		return sure(libm.Exp(args[0].number()))
	case "log":
		return sure(libm.Log(args[0].number()))
	case "rand":
		if m.random == nil {
			decline("with rand after a chosen seed")
		}
		return m.random.Float64()
	case "systime":
		return float64(time.Now().Unix())
	case "close":
		return float64(m.close(m.text(args[0])))
	case "fflush":
		return float64(m.fflush(args))
	default:
		m.flushAll()
		return float64(commandStatus(m.Run(m.text(args[0]))))
	}
}

// srand returns the previous seed. Only the clock is a seed whose numbers nobody can expect.
func (m *machine) srand(args []value) value {
	previous := m.seed
	if len(args) > 0 {
		m.seed, m.random = args[0], nil
		return previous
	}
	now := time.Now()
	m.seed = number(float64(now.Unix()))
	m.random = rand.New(rand.NewPCG(uint64(now.UnixNano()), 0)) //nolint:gosec // awk's rand is no secret
	return previous
}

func (m *machine) length(args []expression) int {
	if len(args) == 0 {
		return len(m.record.text(m))
	}
	if v, ok := args[0].(*variable); ok && m.cell(v).array != nil {
		return len(m.cell(v).array.elements)
	}
	return len(m.text(args[0].eval(m)))
}

func (m *machine) match(subject string, re *pattern) value {
	start, length := 0, -1
	if from, to, ok := re.find(subject, 0); ok {
		start, length = from+1, to-from
	}
	*m.rstart, *m.rlength = number(float64(start)), number(float64(length))
	return *m.rstart
}

func (m *machine) splitInto(args []expression) value {
	s := m.text(args[0].eval(m))
	var parts []string
	if len(args) == 2 {
		parts = m.split(nil, s, m.text(*m.fs))
	} else if re, ok := args[2].(*pattern); ok {
		parts = splitRegex(nil, s, re)
	} else {
		parts = m.split(nil, s, m.text(args[2].eval(m)))
	}
	if v, ok := args[1].(*variable); ok {
		m.cell(v).array.fill(parts)
	}
	return number(float64(len(parts)))
}

// substring follows mawk, where a start before the string lengthens the result.
func substring(s string, args []value) string {
	start, n := clamp(args[0].number()), len(s)
	if len(args) == 2 {
		n = clamp(args[1].number())
	}
	if start < 1 {
		if n -= start; n > maxInt || start == -maxInt {
			decline("with substr out of range")
		}
		start = 1
	}
	if n <= 0 || start > len(s) {
		return ""
	}
	return s[start-1 : min(len(s), start-1+n)]
}

// shiftCase flips the case of the ASCII letters from first on.
func shiftCase(s string, first byte) string {
	out := []byte(s)
	for i, c := range out {
		if c-first < 26 {
			out[i] ^= 'a' - 'A'
		}
	}
	return string(out)
}

type substitution struct {
	all                  bool
	pattern, replacement expression
	target               target
}

func (e *substitution) eval(m *machine) value {
	re, replacement := m.pattern(e.pattern), m.text(e.replacement.eval(m))
	p := e.target.locate(m)
	s := m.text(m.load(p))
	var out []byte
	done, count := 0, 0
	for start, end := range re.all(s) {
		out = appendReplacement(append(out, s[done:start]...), replacement, s[start:end])
		if done, count = end, count+1; !e.all {
			break
		}
	}
	if count > 0 {
		m.store(p, text(string(append(out, s[done:]...))))
	}
	return number(float64(count))
}

func appendReplacement(out []byte, replacement, matched string) []byte {
	for i := 0; i < len(replacement); i++ {
		switch c := replacement[i]; {
		case c == '&':
			out = append(out, matched...)
		case c == '\\' && i+1 < len(replacement) && (replacement[i+1] == '&' || replacement[i+1] == '\\'):
			i++
			out = append(out, replacement[i])
		default:
			out = append(out, c)
		}
	}
	return out
}
