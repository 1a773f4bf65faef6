// Package seq is seq, for decimal numbers that are few enough digits long to be counted exactly.
package seq

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/tools/textutil"
)

// GNU counts in long doubles. Within these numbers of digits their errors never show.
const (
	maxWholeDigits    = 18
	maxFractionDigits = 12
)

var (
	decimalPattern = regexp.MustCompile(`^([-+]?)([0-9]*)(?:\.([0-9]+))?$`)
	formatPattern  = regexp.MustCompile(`^((?:[^%]|%%)*)%([-+ 0]*)([0-9]{0,3})(\.[0-9]{1,2})?([efg])((?:[^%]|%%)*)$`)
)

// A decimal is an operand as it was written.
type decimal struct{ sign, whole, fraction string }

// Main is seq.
func Main(t *textutil.Tool) {
	separator, equalWidth := "\n", false
	var format *string
	flags := t.Flags()
	flags.InOrder = true
	flags.IsOperand = func(arg string) bool { return arg[1] == '.' || textutil.IsDigit(arg[1]) }
	flags.String("-s --separator", &separator)
	flags.Value("-f --format", func(value string) { format = &value })
	flags.Bool("-w --equal-width", &equalWidth)
	operands := flags.Parse(t.Args[1:])
	switch {
	case len(operands) == 0:
		t.UsageErrorf(1, "missing operand")
	case len(operands) > 3:
		t.UsageErrorf(1, "extra operand %s", t.Quote(operands[3]))
	}
	t.Need(format == nil || !equalWidth && formatPattern.MatchString(*format), "with this format")

	first, step, last := parseOperands(t, operands)
	shown := max(len(first.fraction), len(step.fraction))
	scale := max(shown, len(last.fraction))
	from, by, to := first.scaled(t, scale), step.scaled(t, scale), last.scaled(t, scale)
	// Rounding errors would decide the sign of a zero that is reached by fractions.
	t.Need(shown == 0 || from == 0 || from%by != 0 || from/by > 0 || (from > 0) == (to > 0) && to != 0, "through zero by fractions")

	put := func(n int64) { t.Out.Int(n, 0) }
	switch {
	case format != nil:
		put = formatted(t, *format, shown, scale)
	case equalWidth || scale > 0:
		width := 0
		if equalWidth {
			width = max(first.width(shown), last.width(shown))
		}
		put = func(n int64) { t.Out.Printf("%0*.*f", width, shown, toFloat(t, n, scale)) }
	}
	gap, end := "", ""
	for n := from; by > 0 && n <= to || by < 0 && n >= to; n += by {
		t.Out.Text(gap)
		put(n)
		gap, end = separator, "\n"
	}
	t.Out.Text(end)
}

func parseOperands(t *textutil.Tool, operands []string) (first, step, last decimal) {
	first, step = decimal{whole: "1"}, decimal{whole: "1"}
	if len(operands) > 1 {
		first = parse(t, operands[0])
	}
	if len(operands) > 2 {
		if step = parse(t, operands[1]); step.isZero() {
			t.UsageErrorf(1, "invalid Zero increment value: %s", t.Quote(operands[1]))
		}
	}
	return first, step, parse(t, operands[len(operands)-1])
}

func parse(t *textutil.Tool, text string) decimal {
	parts := decimalPattern.FindStringSubmatch(text)
	if parts == nil || parts[2]+parts[3] == "" {
		t.Need(text == "" || !strings.ContainsAny(text[:1], "0123456789+-. \t\n\v\f\riInN"), "with the number "+text)
		t.UsageErrorf(1, "invalid floating point argument: %s", t.Quote(text))
	}
	d := decimal{strings.TrimPrefix(parts[1], "+"), parts[2], parts[3]}
	t.Need(d.sign == "" || !d.isZero(), "with a negative zero")
	return d
}

func (d decimal) isZero() bool { return strings.Trim(d.whole+d.fraction, "0") == "" }

// scaled returns the number in units of ten to the minus scale.
func (d decimal) scaled(t *textutil.Tool, scale int) int64 {
	digits := len(d.whole) + scale
	t.Need(digits <= maxFractionDigits || scale == 0 && digits <= maxWholeDigits, "with so many digits")
	n, _ := strconv.ParseInt(d.sign+d.whole+d.fraction+strings.Repeat("0", scale-len(d.fraction)), 10, 64)
	return n
}

// width is what -w reserves for the operand, leading zeros included.
func (d decimal) width(shown int) int {
	return len(d.sign) + max(len(d.whole), 1) + min(shown, 1) + shown
}

func toFloat(t *textutil.Tool, n int64, scale int) float64 {
	t.Need(max(n, -n) < 1<<53, "formatting so many digits")
	value, _ := strconv.ParseFloat(fmt.Sprintf("%de-%d", n, scale), 64)
	return value
}

// formatted returns the printer for -f. It declines to round fractions, or to show more of them
// than is exact.
func formatted(t *textutil.Tool, format string, shown, scale int) func(int64) {
	parts := formatPattern.FindStringSubmatch(format)
	verb := "%" + parts[2] + parts[3] + cmp.Or(parts[4], ".6") + parts[5]
	before, after := strings.ReplaceAll(parts[1], "%%", "%"), strings.ReplaceAll(parts[6], "%%", "%")
	precision, _ := strconv.Atoi(cmp.Or(parts[4], ".6")[1:])
	t.Need(shown == scale && (scale == 0 || precision <= 6), "with this format and these fractions")
	return func(n int64) {
		value := toFloat(t, n, scale)
		text := fmt.Sprintf(verb, value)
		if scale > 0 {
			printed, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			t.Need(err == nil && printed == value && max(value, -value) < 1e6, "rounding fractions")
		}
		t.Out.Text(before + text + after)
	}
}
