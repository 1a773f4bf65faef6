package regex

import "slices"

const (
	maxChoices   = 1 << 21
	maxMemoWords = 1 << 21
	// maxBlindSteps bounds a search that cannot remember where it has failed.
	maxBlindSteps = 1 << 22
	bytesPerSpot  = 16
)

// A goal says which way through the program is wanted. Among equals, the first in the order of
// the pattern's preferences wins.
type goal uint8

const (
	endAnywhere goal = iota
	endExactly
	endUnanchored // exactly, with no assertion there
	endFarthest
)

// A spot is an untried alternative, or, with a negative pc, a capture to undo.
type spot struct {
	pc  int32
	pos int
}

// A backtracker tries the ways through a program one by one.
type backtracker struct {
	re          *Regexp
	text        []byte
	slots, best []int
	stack       []spot
	// tried has a bit for each split and position. Back-references make it useless.
	tried         []uint64
	start, limit  int
	steps, billed int
	unanchored    bool
}

// run looks for a match that starts at start and ends by limit, and leaves its slots in best.
func (b *backtracker) run(re *Regexp, text []byte, start, limit int, g goal) bool {
	b.re, b.text, b.start, b.limit, b.steps = re, text, start, limit, 0
	b.unanchored = g == endUnanchored
	b.slots = slices.Grow(b.slots[:0], 2*re.groups+2)[:2*re.groups+2]
	for i := range b.slots {
		b.slots[i] = -1
	}
	b.slots[0] = start
	b.best, b.stack, b.tried = b.best[:0], b.stack[:0], b.tried[:0]
	if !re.backtracks {
		words := int64(re.prog.splits)*int64(limit-start+1)/64 + 1
		if words > maxMemoWords {
			panic(tooLarge())
		}
		b.tried = slices.Grow(b.tried, int(words))[:words]
		clear(b.tried)
	}
	b.search(re.prog.start, start, g, false)
	if size := cap(b.stack)*bytesPerSpot + cap(b.tried)*8; size > b.billed {
		re.charge(size - b.billed)
		b.billed = size
	}
	b.text = nil
	return len(b.best) > 0
}

// search reports whether it met its goal. It recurses only for look-arounds.
func (b *backtracker) search(pc int32, pos int, g goal, looking bool) bool {
	floor := len(b.stack)
	b.push(pc, pos)
	for len(b.stack) > floor {
		top := b.stack[len(b.stack)-1]
		b.stack = b.stack[:len(b.stack)-1]
		if top.pc < 0 {
			b.slots[^top.pc] = top.pos
			continue
		}
		end := b.follow(top.pc, top.pos, looking)
		if end < 0 || (g == endExactly || g == endUnanchored) && end != b.limit {
			continue
		}
		if !looking && (len(b.best) == 0 || end > b.best[1]) {
			b.best = append(b.best[:0], b.slots...)
			b.best[1] = end
		}
		if g == endAnywhere || end == b.limit {
			b.stack = b.stack[:floor]
			return true
		}
	}
	return false
}

func (b *backtracker) push(pc int32, pos int) {
	if len(b.stack) == maxChoices {
		panic(tooLarge())
	}
	b.stack = append(b.stack, spot{pc, pos})
}

// follow takes the preferred way until it fails, which gives -1, or reaches a match's end.
func (b *backtracker) follow(pc int32, pos int, looking bool) int {
	for pos >= 0 && (looking || pos <= b.limit) {
		in := &b.re.prog.insts[pc]
		b.re.spend(8)
		switch in.op {
		case opMatch:
			return pos
		case opChar:
			pos = b.char(in.set, pos)
		case opSplit:
			if !b.firstTry(in, pos) {
				return -1
			}
			b.push(in.alt, pos)
		case opSave:
			b.push(^in.n, b.slots[in.n])
			b.slots[in.n] = pos
		case opAssert:
			if b.unanchored && pos == b.limit || !assertion(in.n).holds(b.re.sideBefore(b.text, pos), b.re.sideAfter(b.text, pos)) {
				return -1
			}
		case opBackref:
			pos = b.again(in, pos)
		case opLook:
			if b.search(in.alt, pos, endAnywhere, true) == in.negated {
				return -1
			}
		case opBack:
			pos = b.back(int(in.n), pos)
		}
		pc = in.next
	}
	return -1
}

func (b *backtracker) firstTry(split *inst, pos int) bool {
	if len(b.tried) == 0 {
		if b.steps++; b.steps > maxBlindSteps {
			panic(tooLarge())
		}
		return true
	}
	bit := uint((pos-b.start)*b.re.prog.splits + int(split.n))
	word, mask := &b.tried[bit/64], uint64(1)<<(bit%64)
	first := *word&mask == 0
	*word |= mask
	return first
}

func (b *backtracker) char(set *charset, pos int) int {
	if pos < len(b.text) {
		if r, width := b.re.decode(b.text[pos:]); set.has(r) {
			return pos + width
		}
	}
	return -1
}

// again matches the text of a group once more.
func (b *backtracker) again(ref *inst, pos int) int {
	from, to := b.slots[2*ref.n], b.slots[2*ref.n+1]
	if to < 0 {
		return -1
	}
	for from < to {
		if pos == len(b.text) {
			return -1
		}
		b.re.spend(8)
		want, wantWidth := b.re.decode(b.text[from:])
		got, gotWidth := b.re.decode(b.text[pos:])
		if want != got && (ref.fold == foldNothing || !slices.Contains(ref.fold.alike(want), got)) {
			return -1
		}
		from, pos = from+wantWidth, pos+gotWidth
	}
	return pos
}

func (b *backtracker) back(chars, pos int) int {
	for range chars {
		if pos == 0 {
			return -1
		}
		_, width := b.re.decodeLast(b.text[:pos])
		pos -= width
	}
	return pos
}
