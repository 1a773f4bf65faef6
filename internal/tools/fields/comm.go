package fields

import (
	"bytes"

	"github.com/berth/berth/internal/tools/textutil"
)

// A commSide is one of comm's files, with its last two lines.
type commSide struct {
	in             *textutil.Input
	line, previous []byte
	count          int
	ended, warned  bool
}

type comm struct {
	*textutil.Tool
	sides            [2]commSide
	hidden           [3]bool
	strict, unpaired bool
	unchecked        bool
	between          string
	eol              *byte
}

// Comm is comm.
func Comm(t *textutil.Tool) {
	flags := t.Flags()
	c := &comm{Tool: t, between: "\t", eol: textutil.LineEnd(flags)}
	for i, name := range []string{"-1", "-2", "-3"} {
		flags.Bool(name, &c.hidden[i])
	}
	flags.On("--check-order", func() { c.strict, c.unchecked = true, false })
	flags.On("--nocheck-order", func() { c.strict, c.unchecked = false, true })
	flags.Value("--output-delimiter", func(value string) {
		t.Need(value != "" && c.between == "\t", "with this delimiter")
		c.between = value
	})
	for i, in := range openPair(t, flags.Parse(t.Args[1:])) {
		defer in.Close()
		c.sides[i].in = in
		c.advance(i)
	}
	for a, b := &c.sides[0], &c.sides[1]; !a.ended || !b.ended; {
		switch order := bytes.Compare(a.line, b.line); {
		case b.ended || !a.ended && order < 0:
			c.print(0, a.line)
			c.advance(0)
		case a.ended || order > 0:
			c.print(1, b.line)
			c.advance(1)
		default:
			c.print(2, b.line)
			c.advance(0)
			c.advance(1)
		}
	}
	if c.sides[0].warned || c.sides[1].warned {
		t.Failf("input is not in sorted order")
	}
}

func openPair(t *textutil.Tool, names []string) [2]*textutil.Input {
	t.Need(len(names) == 2 && (names[0] != "-" || names[1] != "-"), "without two files")
	return [2]*textutil.Input{t.MustOpen(names[0]), t.MustOpen(names[1])}
}

func (c *comm) print(column int, line []byte) {
	if c.unpaired = c.unpaired || column < 2; c.hidden[column] {
		return
	}
	for _, hidden := range c.hidden[:column] {
		if !hidden {
			c.Out.Text(c.between)
		}
	}
	c.Out.Line(line, *c.eol)
}

// advance reads a line. By default, disorder counts only once some line has been unpaired, so
// the last two lines are checked again at the end.
func (c *comm) advance(i int) {
	s := &c.sides[i]
	line := s.in.Line(*c.eol)
	if s.ended = line == nil; !s.ended {
		s.previous, s.line = s.line, c.Append(s.previous[:0], textutil.Chomp(line, *c.eol)...)
		s.count++
	}
	if s.count > 1 && !c.unchecked && (c.strict || c.unpaired) && !s.warned && bytes.Compare(s.previous, s.line) > 0 {
		s.warned = true
		if c.Warnf("file %d is not in sorted order", i+1); c.strict {
			c.Exit(1)
		}
	}
}
