// Package textdiff compares texts line by line, and picks the same edit script as git does.
//
// Many scripts are equally short, and git does not always find a shortest one. To agree with it
// takes the same three stages: drop the lines that cannot usefully match, run Myers' search with
// a bounded cost, and slide each run of changes to where it reads best.
package textdiff

import "bytes"

// MemoryPerLine bounds what Compare allocates for each line of its inputs.
const MemoryPerLine = 160

// Whitespace says which differences in white space to ignore. Each level includes those before it.
type Whitespace int

// The levels, after git's --ignore-space-at-eol, -b and -w.
const (
	Exact Whitespace = iota
	IgnoreTrailing
	IgnoreAmount
	IgnoreAll
)

// Options control a comparison.
type Options struct {
	// Context is the number of unchanged lines around each hunk.
	Context    int
	Whitespace Whitespace
	// Minimal spends any time that it takes to find a shortest script.
	Minimal bool
	// IgnoreIndent leaves a run of changes as low as it can go, wherever the text's blocks begin.
	IgnoreIndent bool
	// Check, if set, is called now and then during long searches. It stops them by panicking.
	Check func()
}

// An Edit replaces the old lines [Old, OldEnd) by the new lines [New, NewEnd).
type Edit struct{ Old, OldEnd, New, NewEnd int }

// A Diff is the result of a comparison. Lines keep their line feeds.
type Diff struct {
	Old, New [][]byte
	Edits    []Edit
	context  int
}

// A side is one text under comparison.
type side struct {
	lines [][]byte
	// ids are equal where lines are.
	ids     []int32
	changed []bool
}

// Compare compares two texts.
func Compare(before, after []byte, opts Options) *Diff {
	if opts.Check == nil {
		opts.Check = func() {}
	}
	if opts.Context == 0 {
		before, after = dropCommonTail(before, after)
	}
	known := map[string]int32{}
	a, b := newSide(before, known, opts.Whitespace), newSide(after, known, opts.Whitespace)
	markChanges(a, b, len(known), opts)
	slideRuns(a, b, opts)
	slideRuns(b, a, opts)
	return &Diff{Old: a.lines, New: b.lines, Edits: collectEdits(a, b), context: opts.Context}
}

// dropCommonTail cuts off whole blocks in which both texts end. Git does so when it needs no
// context, and that limits how far changes can slide.
func dropCommonTail(a, b []byte) ([]byte, []byte) {
	const block = 1024
	n := 0
	for n+block <= min(len(a), len(b)) && bytes.Equal(a[len(a)-n-block:len(a)-n], b[len(b)-n-block:len(b)-n]) {
		n += block
	}
	_, tail, _ := bytes.Cut(a[len(a)-n:], []byte{'\n'})
	return a[:len(a)-len(tail)], b[:len(b)-len(tail)]
}

func newSide(text []byte, known map[string]int32, ws Whitespace) *side {
	n := bytes.Count(text, []byte{'\n'}) + 1
	s := &side{lines: make([][]byte, 0, n), ids: make([]int32, 0, n)}
	var scratch []byte
	for line := range bytes.Lines(text) {
		key := line
		if ws != Exact {
			scratch = appendNormalized(scratch[:0], line, ws)
			key = scratch
		}
		id, ok := known[string(key)]
		if !ok {
			id = int32(len(known))
			known[string(key)] = id
		}
		s.lines, s.ids = append(s.lines, line), append(s.ids, id)
	}
	s.changed = make([]bool, len(s.lines))
	return s
}

// spaces is what git takes for white space.
const spaces = " \t\n\r"

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\n' || c == '\r' }

func appendNormalized(dst, line []byte, ws Whitespace) []byte {
	line = bytes.TrimRight(line, spaces)
	for i, c := range line {
		switch {
		case ws == IgnoreTrailing || !isSpace(c):
			dst = append(dst, c)
		case ws == IgnoreAmount && !isSpace(line[i+1]):
			dst = append(dst, ' ')
		}
	}
	return dst
}

func (s *side) isChanged(i int) bool { return i >= 0 && i < len(s.changed) && s.changed[i] }

func collectEdits(a, b *side) []Edit {
	var edits []Edit
	for i, j := 0, 0; i < len(a.lines) || j < len(b.lines); i, j = i+1, j+1 {
		e := Edit{Old: i, New: j}
		for a.isChanged(i) {
			i++
		}
		for b.isChanged(j) {
			j++
		}
		if e.OldEnd, e.NewEnd = i, j; i > e.Old || j > e.New {
			edits = append(edits, e)
		}
	}
	return edits
}

// Count returns the numbers of added and deleted lines.
func (d *Diff) Count() (added, deleted int) {
	for _, e := range d.Edits {
		added += e.NewEnd - e.New
		deleted += e.OldEnd - e.Old
	}
	return added, deleted
}
