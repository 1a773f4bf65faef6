package image

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
)

// loopsPerTick is how many turns of any loops pass between calls of the host.
const loopsPerTick = 1 << 16

// counter returns the instructions that count a turn in a global, and now and then call tick.
func counter(global, tick uint64) []byte {
	index := binary.AppendUvarint(nil, global)
	return slices.Concat(
		[]byte{opGlobalGet}, index, []byte{opI32Const, 1, opI32Add, opGlobalSet}, index,
		[]byte{opGlobalGet}, index, []byte{opI32Const}, binary.AppendUvarint(nil, loopsPerTick-1), []byte{opI32And, opI32Eqz},
		[]byte{opIf, typeNone, opCall}, binary.AppendUvarint(nil, tick), []byte{opEnd},
	)
}

func instrument(r *reader, counter []byte) []byte {
	count := r.number()
	out := binary.AppendUvarint(nil, count)
	for ; count > 0 && *r.err == nil; count-- {
		out = appendSized(out, rewriteFunction(r.sized(), counter))
	}
	return out
}

// A label is an enclosing block, loop or if.
type label struct {
	loop bool
	// start is the offset in the output at which its body begins.
	start int
	// repeats says that something branches to it. ended says that it no longer encloses.
	repeats, ended bool
	// targets is, for Go's dispatch loop, where each value of its program counter leads.
	targets []*label
}

// rewriteFunction puts the counter at the head of every loop that can turn.
//
// Go compiles each jump to "set the program counter, and branch to a loop that dispatches on it".
// A forward jump becomes a direct branch here, which spares the dispatch and most of the counting.
func rewriteFunction(code *reader, counter []byte) []byte {
	whole := code.data
	for locals := code.number(); locals > 0 && len(code.data) > 0; locals-- {
		code.number()
		code.byte()
	}
	out := slices.Clone(whole[:len(whole)-len(code.data)])
	labels := []*label{{}}
	at := func(depth uint64) *label { return labels[max(0, len(labels)-1-int(depth))] }
	var loops []*label
	var previous, beforeThat []byte
	for len(code.data) > 0 && len(labels) > 0 {
		text := code.data
		op, operand := code.instruction()
		if changesInstance(op, operand) {
			code.fail(fmt.Errorf("instruction %#x %d changes what a snapshot does not restore", op, operand))
		}
		text = text[:len(text)-len(code.data)]
		operands := reader{text[min(1, len(text)):], code.err}
		switch op {
		case opBlock, opLoop, opIf:
			if labels = append(labels, &label{loop: op == opLoop, start: len(out) + len(text)}); op == opLoop {
				loops = append(loops, at(0))
			}
		case opEnd:
			at(0).ended, labels = true, labels[:len(labels)-1]
		case opBrTable:
			var targets []*label
			for n := operands.number() + 1; n > 0 && len(operands.data) > 0; n-- {
				targets = append(targets, at(operands.number()))
				targets[len(targets)-1].repeats = true
			}
			if len(loops) == 1 && isDispatch(out[loops[0].start:]) {
				loops[0].targets = targets
			}
		case opBr, opBrIf:
			target := at(operands.number())
			if direct := target.forward(beforeThat, previous); direct != nil && op == opBr {
				target, text = direct, binary.AppendUvarint([]byte{opBr}, uint64(len(labels)-1-slices.Index(labels, direct)))
			}
			target.repeats = true
		}
		out, beforeThat, previous = append(out, text...), previous, text
	}
	for _, loop := range slices.Backward(loops) {
		if loop.repeats {
			out = slices.Insert(out, loop.start, counter...)
		}
	}
	return out
}

// changesInstance reports whether an instruction may change a table or a segment. Go emits none that does.
func changesInstance(op byte, operand uint64) bool {
	const tableSet, lastTruncation, memoryCopy, memoryFill = 0x26, 7, 10, 11
	return op == tableSet || op == opMisc && operand > lastTruncation && operand != memoryCopy && operand != memoryFill
}

// isDispatch reports whether the start of a loop only opens blocks and loads the program counter.
func isDispatch(code []byte) bool {
	for bytes.HasPrefix(code, []byte{opBlock, typeNone}) {
		code = code[2:]
	}
	return bytes.Equal(code, []byte{opLocalGet, 0})
}

// forward returns the open block at whose end a jump through this dispatch loop would arrive, given
// the two instructions before the jump, or nil.
func (l *label) forward(constant, store []byte) *label {
	if len(constant) < 2 || constant[0] != opI32Const || !bytes.Equal(store, []byte{opLocalSet, 0}) {
		return nil
	}
	const signBit = 0x40
	counter, _ := binary.Uvarint(constant[1:])
	if constant[len(constant)-1]&signBit != 0 || counter >= uint64(len(l.targets)) || l.targets[counter].ended || l.targets[counter].loop {
		return nil
	}
	return l.targets[counter]
}
