package image

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// loopsPerTick is how many turns of any loops pass between calls of the host.
const loopsPerTick = 1 << 16

const (
	headerSize  = 8
	dataSection = "berth.data"
)

// The sections of a module.
const (
	sectionCustom    = 0
	sectionImport    = 2
	sectionGlobal    = 6
	sectionExport    = 7
	sectionCode      = 10
	sectionData      = 11
	sectionDataCount = 12
)

// The instructions and types that are written or looked for.
const (
	opLoop      = 0x03
	opIf        = 0x04
	opEnd       = 0x0b
	opCall      = 0x10
	opGlobalGet = 0x23
	opGlobalSet = 0x24
	opI32Const  = 0x41
	opI32Eqz    = 0x45
	opI32Add    = 0x6a
	opI32And    = 0x71
	typeI32     = 0x7f
	typeNone    = 0x40
	kindGlobal  = 3
)

// A reader reads a module. After an error it yields zeros, and is empty.
type reader struct {
	data []byte
	err  *error
}

func (r *reader) fail(err error) {
	if r.data = nil; *r.err == nil {
		*r.err = err
	}
}

func (r *reader) bytes(n uint64) []byte {
	if n > uint64(len(r.data)) {
		r.fail(errors.New("the module is cut short"))
		return nil
	}
	taken := r.data[:n]
	r.data = r.data[n:]
	return taken
}

func (r *reader) byte() byte {
	if b := r.bytes(1); b != nil {
		return b[0]
	}
	return 0
}

// number reads a LEB128 number. The value of a negative one is not meaningful.
func (r *reader) number() (value uint64) {
	for shift := 0; ; shift += 7 {
		b := r.byte()
		if value |= uint64(b&0x7f) << shift; b < 0x80 {
			return value
		}
	}
}

func (r *reader) sized() *reader { return &reader{r.bytes(r.number()), r.err} }

func (r *reader) name() string { return string(r.sized().data) }

func appendSized(out, data []byte) []byte {
	return append(binary.AppendUvarint(out, uint64(len(data))), data...)
}

// Rewrite prepares a module that Go's linker has produced.
func Rewrite(module []byte) (out []byte, err error) {
	r := reader{module, &err}
	out = slices.Clone(r.bytes(headerSize))
	var tick, globals uint64
	for len(r.data) > 0 {
		id, section := r.byte(), r.sized()
		body := section.data
		switch id {
		case sectionCustom, sectionDataCount:
			continue
		case sectionImport:
			tick = findTick(section)
		case sectionGlobal:
			globals = section.number()
			body = slices.Concat(binary.AppendUvarint(nil, globals+1), section.data, []byte{typeI32, 1, opI32Const, 0, opEnd})
		case sectionExport:
			body = append(binary.AppendUvarint(nil, section.number()+globals), section.data...)
			for n := range globals {
				body = binary.AppendUvarint(append(appendSized(body, []byte(GlobalName(int(n)))), kindGlobal), n)
			}
		case sectionCode:
			body = instrument(section, counter(globals, tick))
		case sectionData:
			id, body = sectionCustom, append(appendSized(nil, []byte(dataSection)), body...)
		}
		out = appendSized(append(out, id), body)
	}
	return out, err
}

func findTick(r *reader) uint64 {
	for index := range r.number() {
		module, name, kind := r.name(), r.name(), r.byte()
		if r.number(); kind != 0 {
			break
		}
		if module == "berth" && name == "tick" {
			return index
		}
	}
	r.fail(errors.New("the module does not import berth.tick among functions alone"))
	return 0
}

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
	var body []byte
	for ; count > 0 && *r.err == nil; count-- {
		code := r.sized()
		pending := code.data
		for locals := code.number(); locals > 0 && len(code.data) > 0; locals-- {
			code.number()
			code.byte()
		}
		for body = body[:0]; len(code.data) > 0; {
			if code.instruction() == opLoop {
				body = append(append(body, pending[:len(pending)-len(code.data)]...), counter...)
				pending = code.data
			}
		}
		body = append(body, pending...)
		out = appendSized(out, body)
	}
	return out
}

// instruction passes over one instruction, and returns its opcode. It knows those that Go emits.
func (r *reader) instruction() byte {
	op, operands := r.byte(), uint64(0)
	switch {
	case op <= 0x01, op == 0x05, op == opEnd, op == 0x0f, op == 0x1a, op == 0x1b, op >= opI32Eqz && op <= 0xc4:
	case op <= opIf, op == 0x0c, op == 0x0d, op == opCall, op >= 0x20 && op <= opGlobalSet, op >= 0x3f && op <= 0x42:
		operands = 1 // a block's type, an index or a constant
	case op == 0x11, op >= 0x28 && op <= 0x3e:
		operands = 2 // call_indirect, loads and stores
	case op == 0x0e:
		operands = r.number() + 1 // br_table
	case op == 0x43, op == 0x44:
		r.bytes(4 << (op - 0x43)) // a float
	case op == 0xfc:
		const lastTruncation, memoryCopy, memoryFill = 7, 10, 11
		if sub := r.number(); sub == memoryCopy || sub == memoryFill {
			operands = 1 + memoryFill - sub
		} else if sub > lastTruncation {
			r.fail(fmt.Errorf("unknown instruction 0xfc %d", sub))
		}
	default:
		r.fail(fmt.Errorf("unknown instruction %#x", op))
	}
	for ; operands > 0 && len(r.data) > 0; operands-- {
		r.number()
	}
	return op
}

// LoadData writes a rewritten module's initial data to the memory of its first instance.
func LoadData(module, memory []byte) (err error) {
	r := reader{module, &err}
	for r.bytes(headerSize); len(r.data) > 0; {
		id, section := r.byte(), r.sized()
		if id != sectionCustom || section.name() != dataSection {
			continue
		}
		for count := section.number(); count > 0 && err == nil; count-- {
			mode, op, offset, end, data := section.byte(), section.byte(), section.number(), section.byte(), section.sized().data
			if mode != 0 || op != opI32Const || end != opEnd || offset+uint64(len(data)) > uint64(len(memory)) {
				return errors.New("the guest has a data segment of an unknown kind")
			}
			copy(memory[offset:], data)
		}
		return err
	}
	return errors.Join(err, errors.New("the guest has no data"))
}
