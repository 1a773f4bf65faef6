package regex

import "unicode/utf8"

const (
	maxInsts     = 1 << 18
	bytesPerInst = 96 // with the DFAs' scratch space
	// takesInOrder marks a repetition that decides on its first copy first, as Perl's does.
	takesInOrder = 1
)

type opcode uint8

const (
	opMatch opcode = iota
	opChar
	opSplit // prefers next to alt
	opSave
	opAssert
	opBackref
	opLook // runs alt, which ends in its own opMatch
	opBack
)

type inst struct {
	op        opcode
	negated   bool
	fold      folding
	next, alt int32
	n         int32 // the slot, assertion, group or width; for opSplit, its number
	set       *charset
}

// A program is a nondeterministic automaton over characters.
type program struct {
	insts  []inst
	start  int32
	splits int
	visits int
	atEnd  []assertion
}

func compile(tree *node) *program {
	p := &program{}
	p.start = p.node(tree, p.emit(inst{op: opMatch}))
	return p
}

func (p *program) emit(in inst) int32 {
	p.insts = append(p.insts, in)
	return int32(len(p.insts) - 1)
}

func (p *program) split(first, second int32, reversed bool) int32 {
	if reversed {
		first, second = second, first
	}
	p.splits++
	return p.emit(inst{op: opSplit, next: first, alt: second, n: int32(p.splits - 1)})
}

// node emits n, followed by the code at next, and returns its entry.
func (p *program) node(n *node, next int32) int32 {
	if p.visits++; len(p.insts) > maxInsts || p.visits > 4*maxInsts {
		panic(tooLarge())
	}
	switch n.kind {
	case nodeSequence:
		for i := len(n.subs) - 1; i >= 0; i-- {
			next = p.node(n.subs[i], next)
		}
	case nodeChoice:
		entry := p.node(n.subs[len(n.subs)-1], next)
		for i := len(n.subs) - 2; i >= 0; i-- {
			entry = p.split(p.node(n.subs[i], next), entry, false)
		}
		return entry
	case nodeChar:
		return p.emit(inst{op: opChar, set: n.set, next: next})
	case nodeRepeat:
		return p.repeat(n, next)
	case nodeGroup:
		end := p.emit(inst{op: opSave, n: int32(2*n.n + 1), next: next})
		return p.emit(inst{op: opSave, n: int32(2 * n.n), next: p.node(n.subs[0], end)})
	case nodeAssert:
		return p.emit(inst{op: opAssert, n: int32(n.n), next: next})
	case nodeBackref:
		return p.emit(inst{op: opBackref, n: int32(n.n), fold: n.fold, next: next})
	case nodeLook:
		body := p.node(n.subs[0], p.emit(inst{op: opMatch}))
		return p.emit(inst{op: opLook, negated: n.negated, alt: body, next: next})
	case nodeBack:
		return p.emit(inst{op: opBack, n: int32(n.n), next: next})
	case nodeKeep:
		return p.emit(inst{op: opSave, n: 0, next: next})
	}
	return next
}

func (p *program) repeat(n *node, next int32) int32 {
	body, entry := n.subs[0], next
	switch {
	case n.max == unbounded:
		entry = p.split(next, next, false)
		again := p.node(body, entry)
		if n.lazy {
			p.insts[entry].alt = again
		} else {
			p.insts[entry].next = again
		}
	case n.n == takesInOrder:
		for range n.max - n.min {
			entry = p.split(p.node(body, entry), next, n.lazy)
		}
	default:
		// glibc settles on the number of copies first, and prefers the most.
		for range n.max - n.min {
			next = p.node(body, next)
			entry = p.split(next, entry, false)
		}
	}
	for range n.min {
		entry = p.node(body, entry)
	}
	return entry
}

// A side is what assertions can tell about the character on one side of a position.
type side uint8

const (
	sideEdge side = iota
	sideNewline
	sideWord
	sideStrayLetter // glibc takes an invalid byte for its Latin-1 character here, but grep -w does not
	sideNoCharacter // rg -w wants a character that is no letter, which an invalid byte is not
	sideOther
	sides
)

func (re *Regexp) sideOf(r rune) side {
	switch {
	case r == '\n':
		return sideNewline
	case re.isWord(r):
		return sideWord
	case r >= strayByte && re.opts.Syntax == Rust:
		return sideNoCharacter
	case r >= strayByte && !re.opts.Bytes && !re.prefersFirst() && isAlpha(r-strayByte):
		return sideStrayLetter
	}
	return sideOther
}

var asciiSides = func() (table [utf8.RuneSelf]side) {
	re := Regexp{isWord: IsWord}
	for r := range table {
		table[r] = re.sideOf(rune(r))
	}
	return table
}()

func (re *Regexp) sideBefore(text []byte, pos int) side {
	if pos == 0 {
		return sideEdge
	}
	if b := text[pos-1]; b < utf8.RuneSelf {
		return asciiSides[b]
	}
	r, _ := re.decodeLast(text[:pos])
	return re.sideOf(r)
}

func (re *Regexp) sideAfter(text []byte, pos int) side {
	if pos == len(text) {
		return sideEdge
	}
	r, _ := re.decode(text[pos:])
	return re.sideOf(r)
}

type assertion uint8

const (
	atTextStart assertion = iota
	atTextEnd
	atLineStart
	atLineEnd
	atWordEdge
	notAtWordEdge
	atWordStart
	atWordEnd
	afterNonWord
	beforeNonWord
)

func (a assertion) holds(before, after side) bool {
	wordBefore := before == sideWord || before == sideStrayLetter
	wordAfter := after == sideWord || after == sideStrayLetter
	switch a {
	case atTextStart:
		return before == sideEdge
	case atTextEnd:
		return after == sideEdge
	case atLineStart:
		return before <= sideNewline
	case atLineEnd:
		return after <= sideNewline
	case atWordEdge:
		return wordBefore != wordAfter
	case notAtWordEdge:
		return wordBefore == wordAfter
	case atWordStart:
		return !wordBefore && wordAfter
	case atWordEnd:
		return wordBefore && !wordAfter
	case afterNonWord:
		return before != sideWord && before != sideNoCharacter
	case beforeNonWord:
	}
	return after != sideWord && after != sideNoCharacter
}
