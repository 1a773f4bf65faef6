package regex

import (
	"encoding/binary"
	"slices"
	"unicode/utf8"
)

// A move is an entry of the DFA's table: the offset of the next state's row, with flags in the
// low bits, which rows leave free.
type move uint32

const (
	moveUnknown move = 1 // not worked out yet, or the start of a longer character
	moveMatched move = 2 // a match ends before this character
	moveDead    move = 4 // no match can follow
	moveFlags   move = 0xff

	rowSize       = 256
	maxCacheBytes = 8 << 20
	noEOL         = -1
	endOfText     = -1
)

// A state is the instructions that wait at a position, and what precedes it.
type state struct {
	waiting []int32
	before  side
	atEnd   move
}

type wideMove struct {
	from move
	char rune
}

// A dfa runs a program's threads in step, and builds its states as the text calls for them.
// It lets a back-reference match anything and a look-around always hold.
type dfa struct {
	re       *Regexp
	anchored bool
	eol      int // a byte that ends one text and starts the next
	asserts  bool

	table        []move
	wide         map[wideMove]move
	states       []state
	index        map[string]move
	starts       [sides]move
	size, billed int

	seen           []uint32
	round          uint32
	stack, reached []int32
	key            []byte
}

func newDFA(re *Regexp, anchored bool, eol int) *dfa {
	d := &dfa{re: re, anchored: anchored, eol: eol, seen: make([]uint32, len(re.prog.insts))}
	d.asserts = slices.ContainsFunc(re.prog.insts, func(in inst) bool { return in.op == opAssert })
	d.forget()
	return d
}

func (d *dfa) forget() {
	d.table, d.states, d.size = d.table[:0], nil, 0
	d.wide, d.index = map[wideMove]move{}, map[string]move{}
	for i := range d.starts {
		d.starts[i] = moveUnknown
	}
}

func (d *dfa) grow(n int) {
	if d.size += n; d.size > d.billed {
		d.re.charge(d.size - d.billed)
		d.billed = d.size
	}
}

var unknownRow = slices.Repeat([]move{moveUnknown}, rowSize)

func (d *dfa) intern(waiting []int32, before side) move {
	if !d.asserts {
		before = sideOther
	}
	d.key = append(d.key[:0], byte(before))
	for _, pc := range waiting {
		d.key = binary.LittleEndian.AppendUint32(d.key, uint32(pc))
	}
	row, ok := d.index[string(d.key)]
	if !ok {
		d.grow(4*rowSize + 2*len(d.key) + 96)
		row = move(len(d.table))
		d.index[string(d.key)] = row
		d.table = append(d.table, unknownRow...)
		d.states = append(d.states, state{slices.Clone(waiting), before, moveUnknown})
	}
	return row
}

func (d *dfa) start(before side) move {
	if d.starts[before] == moveUnknown {
		d.starts[before] = d.intern([]int32{d.re.prog.start}, before)
	}
	return d.starts[before]
}

// advance leaves in d.reached the instructions that wait after r, and reports a match before r.
func (d *dfa) advance(from state, r rune, after side) (matched bool) {
	if d.round++; d.round == 0 {
		clear(d.seen)
		d.round++
	}
	d.reached = d.reached[:0]
	stack := append(d.stack[:0], from.waiting...)
	for len(stack) > 0 {
		pc := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if d.seen[pc] == d.round {
			continue
		}
		d.seen[pc] = d.round
		d.re.spend(16)
		switch in := &d.re.prog.insts[pc]; in.op {
		case opMatch:
			matched = true
		case opChar:
			if r != endOfText && in.set.has(r) {
				d.reached = append(d.reached, in.next)
			}
		case opSplit:
			stack = append(stack, in.next, in.alt)
		case opAssert:
			if assertion(in.n).holds(from.before, after) {
				stack = append(stack, in.next)
			}
		case opBackref:
			d.reached = append(d.reached, pc)
			stack = append(stack, in.next)
		case opSave, opLook, opBack:
			stack = append(stack, in.next)
		}
	}
	d.stack = stack
	return matched
}

// learn works out the move from a row on a character.
func (d *dfa) learn(row move, r rune) move {
	from := d.states[row/rowSize]
	if d.size > maxCacheBytes {
		d.forget()
		row = d.intern(from.waiting, from.before)
	}
	var m move
	var matched bool
	if int(r) == d.eol {
		matched, m = d.advance(from, endOfText, sideEdge), d.start(sideEdge)
	} else {
		after := d.re.sideOf(r)
		matched = d.advance(from, r, after)
		if !d.anchored {
			d.reached = append(d.reached, d.re.prog.start)
		}
		slices.Sort(d.reached)
		if m = moveDead; len(d.reached) > 0 {
			m = d.intern(slices.Compact(d.reached), after)
		}
	}
	if matched {
		m |= moveMatched
	}
	if r < utf8.RuneSelf {
		d.table[row+move(r)] = m
	} else {
		d.grow(32)
		d.wide[wideMove{row, r}] = m
	}
	return m
}

// slowMove returns the move that the table lacks, and the width of its character.
func (d *dfa) slowMove(row move, text []byte) (move, int) {
	r, width := d.re.decode(text)
	if m, ok := d.wide[wideMove{row, r}]; ok {
		return m, width
	}
	return d.learn(row, r), width
}

func (d *dfa) matchesAtEnd(row move) bool {
	s := &d.states[row/rowSize]
	if s.atEnd == moveUnknown {
		s.atEnd = moveDead
		if d.advance(*s, endOfText, sideEdge) {
			s.atEnd = moveMatched
		}
	}
	return s.atEnd == moveMatched
}

// cruise follows plain moves from pos, and stops before the first that has a flag.
func cruise(table []move, row move, text []byte, pos int) (move, int) {
	for ; pos < len(text); pos++ {
		m := table[row+move(text[pos])]
		if m&moveFlags != 0 {
			break
		}
		row = m
	}
	return row, pos
}

// earliest returns where the first match to end does so, or -1.
func (d *dfa) earliest(text []byte, from int) int {
	row, pos := d.start(d.re.sideBefore(text, from)), from
	for {
		if row, pos = cruise(d.table, row, text, pos); pos == len(text) {
			break
		}
		m, width := d.table[row+move(text[pos])], 1
		if m == moveUnknown {
			m, width = d.slowMove(row, text[pos:])
		}
		if m&moveMatched != 0 {
			d.re.spend(pos - from)
			return pos
		}
		row, pos = m, pos+width
	}
	if d.re.spend(pos - from); d.matchesAtEnd(row) {
		return pos
	}
	return -1
}

// longest returns the end of the longest match that starts at from, or -1.
func (d *dfa) longest(text []byte, from int) int {
	row, pos, end := d.start(d.re.sideBefore(text, from)), from, -1
	for pos < len(text) {
		m, width := d.table[row+move(text[pos])], 1
		if m == moveUnknown {
			m, width = d.slowMove(row, text[pos:])
		}
		if m&moveMatched != 0 {
			end = pos
		}
		if m&moveDead != 0 {
			d.re.spend(pos - from + 8)
			return end
		}
		row, pos = m&^moveFlags, pos+width
	}
	if d.re.spend(pos - from); d.matchesAtEnd(row) {
		return pos
	}
	return end
}
