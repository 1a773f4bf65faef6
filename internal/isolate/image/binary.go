package image

import (
	"encoding/binary"
	"errors"
)

const headerSize = 8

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

// count reads the length of a vector, each of whose entries takes at least a byte.
func (r *reader) count() uint64 {
	n := r.number()
	if n > uint64(len(r.data)) {
		r.fail(errCutShort)
		return 0
	}
	return n
}

func export(name string, kind byte, index uint64) []byte {
	return binary.AppendUvarint(append(appendSized(nil, []byte(name)), kind), index)
}
