package image

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/berth/berth/internal/isolate/instance"
)

const dataSection = "berth.data"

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
