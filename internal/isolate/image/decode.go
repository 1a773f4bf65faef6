package image

import (
	"errors"
	"fmt"
)

// miscOperands holds how many indexes follow each instruction that begins with opMisc.
var miscOperands = [...]int{8: 2, 9: 1, 10: 2, 11: 1, 12: 2, 13: 1, 14: 2, 15: 1, 16: 1, 17: 1}

// bulkOperations are those of them whose last operand is a length: init, copy and fill, of memories and tables.
var bulkOperations = []uint64{8, 10, 11, 12, 14, 17}

func isValueType(b byte) bool { return b >= 0x7b && b <= typeI32 || b == 0x70 || b == 0x6f }

func (r *reader) valueType() byte {
	b := r.byte()
	if !isValueType(b) {
		r.fail(fmt.Errorf("unknown type %#x", b))
	}
	return b
}

// instruction passes over an instruction of WebAssembly 2.0, and returns its opcode with its first
// index or its second opcode. It refuses every encoding on whose length wazero might disagree, since
// a loop could hide in the difference.
func (r *reader) instruction() (op byte, operand uint64) {
	switch op = r.byte(); {
	case op <= 0x01, op == 0x05, op == opEnd, op == 0x0f, op == opDrop, op == 0x1b, op >= opI32Eqz && op <= 0xc4, op == 0xd1:
	case op <= opIf:
		if len(r.data) > 0 && r.data[0] > typeNone && r.data[0] < 0x80 {
			r.valueType()
		} else if r.number() >= 1<<13 { // Any longer number might be a negative one.
			r.fail(errors.New("a block has an unknown type"))
		}
	case op == opBr, op == opBrIf, op == opCall, op >= opLocalGet && op <= 0x26, op >= 0x3f && op <= 0x42:
		operand = r.number()
	case op == opCallIndirect, op >= 0x28 && op <= 0x3e:
		r.numbers(2)
	case op == opBrTable:
		r.numbers(int(r.count()) + 1)
	case op == 0x43, op == 0x44:
		r.bytes(4 << (op - 0x43))
	case op == 0x1c: // select, with a list of one type
		if r.byte() != 1 {
			r.fail(errors.New("a select has several types"))
		}
		r.valueType()
	case op == 0xd0: // ref.null
		r.valueType()
	case op == 0xd2:
		r.fail(errors.New("ref.func is not supported in code")) // wazero allocates at each one, and never frees.
	case op == opMisc:
		if operand = uint64(r.byte()); operand >= uint64(len(miscOperands)) {
			r.fail(fmt.Errorf("unknown instruction 0xfc %d", operand))
		} else {
			r.numbers(miscOperands[operand])
		}
	case op == opVector:
		r.vectorInstruction()
	default:
		r.fail(fmt.Errorf("instruction %#x is not of WebAssembly 2.0", op))
	}
	return op, operand
}

func (r *reader) numbers(n int) {
	for range n {
		r.number()
	}
}

func (r *reader) vectorInstruction() {
	switch op := r.byte(); {
	case op <= 11, op == 92, op == 93: // loads and stores
		r.numbers(2)
	case op <= 13: // a constant, or a shuffle
		r.bytes(16)
	case op >= 21 && op <= 34: // a lane
		r.byte()
	case op >= 84 && op <= 91: // the load or store of a lane
		r.numbers(2)
		r.byte()
	case op >= 0x80 && r.byte() != 1:
		r.fail(errors.New("a vector instruction is not of WebAssembly 2.0"))
	}
}
