package image

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/isolate/instance"
)

// The exports that Meter adds.
const (
	// StopGlobal makes the module trap soon after it is set, from any goroutine.
	StopGlobal = "berth.stop"
	// StartFunction is the module's start function, if it had one, which no longer runs by itself.
	StartFunction = "berth.start"
)

const (
	// A unit of fuel is a turn of a loop or a call, a KiB of the function that they are in, or a KiB copied.
	fuelShift   = 10
	fuelPerTick = 1 << 18
	// maxTableEntries is shared by a module's tables, which live outside its memory.
	maxTableEntries = 1 << 20
)

var sectionOrder = []byte{
	sectionType, sectionImport, sectionFunction, sectionTable, sectionMemory, sectionGlobal, sectionExport, sectionStart,
	sectionElement, sectionDataCount, sectionCode, sectionData,
}

// Meter rewrites any WebAssembly 2.0 module so that it can be stopped, and bounds its tables. It trusts
// nothing in the module, and leaves most of its validation to wazero.
//
// Loops, calls and bulk copies burn fuel. When that runs out, the module grows its memory by nothing, which
// takes it through Go, where the scheduler and the collector get their turn; and then it looks at StopGlobal.
// wazero's own check costs several times more, and misses recursion and copies.
func Meter(module []byte) (out []byte, err error) {
	r := &reader{module, &err}
	if string(r.bytes(headerSize)) != "\x00asm\x01\x00\x00\x00" {
		return nil, errors.New("it is not a core module of version 1")
	}
	sections := splitSections(r)
	read := func(id byte) *reader {
		if sections[id] == nil {
			return &reader{[]byte{0}, &err}
		}
		return &reader{sections[id], &err}
	}
	// extend adds entries to a section, and returns how many it had.
	extend := func(id byte, entries ...[]byte) uint64 {
		section := read(id)
		count := section.count()
		sections[id] = slices.Concat(binary.AppendUvarint(nil, count+uint64(len(entries))), section.data, slices.Concat(entries...))
		return count
	}
	if err == nil && read(sectionMemory).count() != 1 {
		return nil, errors.New("it has no memory of its own")
	}
	counter := []byte{typeI32, 1, opI32Const, 0, opEnd}
	m := meter{globals: extend(sectionGlobal, counter, counter, counter)}
	tickType := extend(sectionType, []byte{typeFunction, 0, 0})
	m.tick = countImports(read(sectionImport)) + extend(sectionFunction, binary.AppendUvarint(nil, tickType))
	extend(sectionExport, export(StopGlobal, kindGlobal, m.globals+globalStop))
	if sections[sectionStart] != nil {
		extend(sectionExport, export(StartFunction, kindFunction, read(sectionStart).number()))
		delete(sections, sectionStart)
	}
	sections[sectionTable] = boundTables(read(sectionTable))
	sections[sectionCode] = m.code(read(sectionCode))
	return joinSections(module[:headerSize], sections), err
}

// ExportGlobals gives the first globals of a trusted module the names by which a snapshot finds them.
func ExportGlobals(module []byte, count int) (out []byte, err error) {
	sections := splitSections(&reader{module[headerSize:], &err})
	exports := &reader{sections[sectionExport], &err}
	body := append(binary.AppendUvarint(nil, exports.count()+uint64(count)), exports.data...)
	for n := range count {
		body = append(body, export(instance.GlobalName(n), kindGlobal, uint64(n))...)
	}
	sections[sectionExport] = body
	return joinSections(module[:headerSize], sections), err
}

// splitSections drops the custom sections.
func splitSections(r *reader) map[byte][]byte {
	sections, last := map[byte][]byte{}, -1
	for len(r.data) > 0 {
		id, body := r.byte(), r.sized().data
		if id == sectionCustom {
			continue
		}
		rank := slices.Index(sectionOrder, id)
		if rank <= last {
			r.fail(fmt.Errorf("section %d is unknown or out of place", id))
		}
		sections[id], last = body, rank
	}
	return sections
}

func joinSections(header []byte, sections map[byte][]byte) []byte {
	out := slices.Clone(header)
	for _, id := range sectionOrder {
		if body, ok := sections[id]; ok {
			out = appendSized(append(out, id), body)
		}
	}
	return out
}

func countImports(r *reader) uint64 {
	count := r.count()
	for range count {
		if module, name, kind := r.name(), r.name(), r.byte(); kind != kindFunction {
			r.fail(fmt.Errorf("it imports %.80q, which is not a function", module+"."+name))
		}
		r.number()
	}
	return count
}

func boundTables(r *reader) []byte {
	count := r.count()
	out := binary.AppendUvarint(nil, count)
	for range count {
		kind, flags, least, most := r.valueType(), r.byte(), r.number(), maxTableEntries/count
		if flags == 1 {
			most = min(most, r.number())
		}
		if flags > 1 || least > most {
			r.fail(fmt.Errorf("its tables are malformed, or have more than %d entries", maxTableEntries))
		}
		out = binary.AppendUvarint(binary.AppendUvarint(append(out, kind, 1), least), most)
	}
	return out
}

// The globals that follow the module's own.
const (
	globalFuel = iota
	globalStop
	globalLength
)

// A meter knows where the additions to a module begin.
type meter struct{ globals, tick uint64 }

func (m meter) global(op byte, ours uint64) []byte {
	return binary.AppendUvarint([]byte{op}, m.globals+ours)
}

func constant(n uint64) []byte {
	code := binary.AppendUvarint([]byte{opI32Const}, n)
	if last := &code[len(code)-1]; *last&0x40 != 0 { // It would read as negative.
		*last |= 0x80
		code = append(code, 0)
	}
	return code
}

// burn returns the instructions that take what cost computes from the fuel.
func (m meter) burn(cost []byte) []byte {
	fuel := m.global(opGlobalGet, globalFuel)
	return slices.Concat(fuel, cost, []byte{opI32Sub}, m.global(opGlobalSet, globalFuel),
		fuel, constant(0), []byte{opI32Less, opIf, typeNone}, binary.AppendUvarint([]byte{opCall}, m.tick), []byte{opEnd})
}

func (m meter) code(r *reader) []byte {
	length := m.global(opGlobalGet, globalLength)
	burnLength := slices.Concat(m.global(opGlobalSet, globalLength), length, m.burn(slices.Concat(length, constant(fuelShift), []byte{opI32ShiftRight})))
	count := r.count()
	out := binary.AppendUvarint(nil, count+1)
	for range count {
		out = appendSized(out, m.function(r.sized(), burnLength))
	}
	return appendSized(out, slices.Concat([]byte{0}, constant(fuelPerTick), m.global(opGlobalSet, globalFuel),
		constant(0), []byte{opMemoryGrow, 0, opDrop}, m.global(opGlobalGet, globalStop), []byte{opIf, typeNone, opUnreachable, opEnd, opEnd}))
}

func (m meter) function(code *reader, burnLength []byte) []byte {
	whole := code.data
	for range code.count() {
		code.number()
		code.valueType()
	}
	locals := whole[:len(whole)-len(code.data)]
	burn := m.burn(constant(1 + uint64(len(whole))>>fuelShift))
	// A short function that calls nothing is paid for by its caller.
	paid := len(whole) < 128
	var body []byte
	for len(code.data) > 0 {
		text := code.data
		op, operand := code.instruction()
		switch {
		case (op == opGlobalGet || op == opGlobalSet) && operand >= m.globals:
			code.fail(fmt.Errorf("it has no global %d", operand))
		case op == opCall || op == opCallIndirect:
			paid = false
		case op == opMisc && slices.Contains(bulkOperations, operand):
			body = append(body, burnLength...)
		}
		if body = append(body, text[:len(text)-len(code.data)]...); op == opLoop {
			body = append(body, burn...)
		}
	}
	if paid {
		burn = nil
	}
	return slices.Concat(locals, burn, body)
}
