package lines

import (
	"bytes"
	"strings"

	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/textutil"
)

// ends is what head and tail share.
type ends struct {
	*textutil.Tool
	count int64
	bytes bool
	// inverse is head's -n -N and tail's -n +N.
	inverse        bool
	quiet, verbose bool
	eol            *byte
}

func newEnds(t *textutil.Tool, inverseSign string) (*ends, *proc.Flags) {
	flags := t.Flags()
	e := &ends{Tool: t, count: 10, eol: textutil.LineEnd(flags)}
	setCount := func(unit string) func(string) {
		return func(value string) {
			e.bytes = unit == "bytes"
			// tail never takes a "+" back.
			e.inverse = strings.HasPrefix(value, inverseSign) || e.inverse && inverseSign == "+"
			value = strings.TrimPrefix(value, "-")
			var ok bool
			if e.count, ok = t.Size(strings.TrimPrefix(value, "+")); !ok {
				t.Fatalf(1, "invalid number of %s: %s", unit, t.Quote(value))
			}
		}
	}
	flags.Value("-c --bytes", setCount("bytes"))
	flags.Value("-n --lines", setCount("lines"))
	flags.On("-q --quiet --silent", func() { e.quiet, e.verbose = true, false })
	flags.On("-v --verbose", func() { e.quiet, e.verbose = false, true })
	return e, flags
}

// oldCount reads the 5, 5c or 5l of the options from before -n.
func (e *ends) oldCount(text string) bool {
	unit := strings.TrimLeft(text, "0123456789")
	if unit == text {
		return false
	}
	e.Need(unit == "" || unit == "c" || unit == "l", "-"+text)
	e.count, _ = e.Size(strings.TrimSuffix(text, unit))
	e.bytes = unit == "c"
	return true
}

func (e *ends) each(operands []string, visit func(in *textutil.Input)) {
	gap := ""
	for _, name := range textutil.OrStdin(operands) {
		in, err := e.Open(name)
		if err != nil {
			e.Failf("cannot open %s for reading: %v", e.QuoteName(name), err)
			continue
		}
		if name == "-" {
			name = "standard input"
		}
		if e.verbose || len(operands) > 1 && !e.quiet {
			e.Out.Text(gap + "==> " + name + " <==\n")
			gap = "\n"
		}
		if in.Info.IsDir() {
			e.Need(!e.bytes && !e.inverse && e.count > 0, "on a directory")
			e.Failf("error reading %s: Is a directory", e.QuoteName(name))
		} else {
			visit(in)
		}
		in.Close()
	}
}

// front returns the length of the first n lines of text, and how many of them it lacks.
func (e *ends) front(text []byte, n int64) (length int, lacking int64) {
	for ; n > 0; n-- {
		i := bytes.IndexByte(text[length:], *e.eol)
		if i < 0 {
			return len(text), n
		}
		length += i + 1
	}
	return length, 0
}

// back returns where the last count lines or bytes of text start.
func (e *ends) back(text []byte) int {
	if e.bytes {
		return len(text) - int(min(e.count, int64(len(text))))
	}
	start := len(text)
	for n := e.count; n > 0 && start > 0; n-- {
		start = bytes.LastIndexByte(text[:start-1], *e.eol) + 1
	}
	return start
}

// split passes all but the last count lines or bytes of the input to early, and those to late.
func (e *ends) split(in *textutil.Input, early, late func([]byte)) {
	var held []byte
	kept := 0
	for block := in.Block(); block != nil; block = in.Block() {
		// Trimming only once the size has doubled keeps the work linear.
		if held = e.Append(held, block...); len(held) > 2*kept {
			start := e.back(held)
			early(held[:start])
			kept = copy(held, held[start:])
			held = held[:kept]
		}
	}
	start := e.back(held)
	early(held[:start])
	late(held[start:])
	e.Free(held)
}
