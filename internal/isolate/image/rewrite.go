package image

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/berth/berth/internal/isolate/instance"
)

const (
	headerSize  = 8
	dataSection = "berth.data"
)

// The sections of a module.
const (
	sectionCustom    = 0
	sectionType      = 1
	sectionImport    = 2
	sectionFunction  = 3
	sectionTable     = 4
	sectionMemory    = 5
	sectionGlobal    = 6
	sectionExport    = 7
	sectionStart     = 8
	sectionElement   = 9
	sectionCode      = 10
	sectionData      = 11
	sectionDataCount = 12
)

// The instructions and types that are written or looked for.
const (
	opUnreachable   = 0x00
	opBlock         = 0x02
	opLoop          = 0x03
	opIf            = 0x04
	opEnd           = 0x0b
	opBr            = 0x0c
	opBrIf          = 0x0d
	opBrTable       = 0x0e
	opLocalGet      = 0x20
	opLocalSet      = 0x21
	opCall          = 0x10
	opCallIndirect  = 0x11
	opDrop          = 0x1a
	opGlobalGet     = 0x23
	opGlobalSet     = 0x24
	opMemoryGrow    = 0x40
	opI32Const      = 0x41
	opI32Eqz        = 0x45
	opI32Less       = 0x48
	opI32Add        = 0x6a
	opI32Sub        = 0x6b
	opI32And        = 0x71
	opI32ShiftRight = 0x76
	opMisc          = 0xfc
	opVector        = 0xfd
	typeFunction    = 0x60
	typeI32         = 0x7f
	typeNone        = 0x40
	kindFunction    = 0
	kindGlobal      = 3
)

var errCutShort = errors.New("the module is cut short")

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
		r.fail(errCutShort)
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
				body = append(body, export(instance.GlobalName(int(n)), kindGlobal, n)...)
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
