package quickjs

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"unicode/utf8"
	"unsafe"

	"golang.org/x/text/encoding/unicode"
)

// A value is a JSValue: a tag in the high half, and a number or a pointer in the low half.
type value uint64

const (
	tagInt    = 0
	tagBool   = 1
	tagObject = math.MaxUint32

	undefined value = 3 << 32
	exception value = 6 << 32
)

func (v value) tag() uint32 { return uint32(v >> 32) }

func boolean(b bool) value {
	if b {
		return tagBool<<32 | 1
	}
	return tagBool << 32
}

// Text is bytes that the script gets as a string, decoded as UTF-8.
type Text []byte

// An Error is thrown as an Error with a code.
type Error struct{ Code, Message string }

func (e *Error) Error() string { return e.Message }

// A Code is thrown as a bare string, from which the runtime script makes its own error.
type Code string

func (c Code) Error() string { return string(c) }

// errPending says that the engine holds an exception, which is to be thrown on.
var errPending = errors.New("an exception is pending")

func (vm *VM) load32(at uint64) uint64 {
	return uint64(binary.LittleEndian.Uint32(vm.Memory.Slice(at, 4)))
}
func (vm *VM) load64(at uint64) uint64 { return binary.LittleEndian.Uint64(vm.Memory.Slice(at, 8)) }
func (vm *VM) store64(at, n uint64)    { binary.LittleEndian.PutUint64(vm.Memory.Slice(at, 8), n) }

func (vm *VM) malloc(size int) uint64 {
	pointer := vm.pointer(malloc, uint64(min(size, math.MaxInt32)))
	if pointer == 0 {
		vm.Abort(errors.New("out of memory"))
	}
	return pointer
}

// unbox takes the value out of a box that the engine has given away.
func (vm *VM) unbox(box uint64) value {
	defer vm.call(free, box)
	return value(vm.load64(box))
}

func (vm *VM) cString(text string) uint64 {
	pointer := vm.malloc(len(text) + 1)
	room := vm.Memory.Slice(pointer, uint64(len(text)+1))
	room[copy(room, text)] = 0
	return pointer
}

func (vm *VM) copyCString(pointer uint64) value {
	length := bytes.IndexByte(vm.Memory.Bytes[uint32(pointer):], 0)
	return value(vm.call(newString, vm.context, pointer, uint64(max(length, 0))))
}

// lend puts data and a zero byte in the engine's memory while use runs, which must not reach the host.
func (vm *VM) lend(data []byte, use func(pointer uint64) uint64) value {
	pointer := vm.scratch
	if len(data) >= scratchBytes {
		pointer = vm.malloc(len(data) + 1)
	}
	room := vm.Memory.Slice(pointer, uint64(len(data)+1))
	room[copy(room, data)] = 0
	result := value(use(pointer))
	if pointer != vm.scratch {
		vm.call(free, pointer)
	}
	return result
}

func (vm *VM) newText(text []byte) value {
	if !utf8.Valid(text) {
		return vm.newRepairedText(text)
	}
	return vm.lend(text, func(pointer uint64) uint64 { return vm.call(newString, vm.context, pointer, uint64(len(text))) })
}

// newRepairedText replaces what the Encoding Standard says to. That can triple the text, so it is done in the job's memory.
func (vm *VM) newRepairedText(text []byte) value {
	pointer := vm.malloc(3 * len(text))
	length, _, _ := unicode.UTF8.NewDecoder().Transform(vm.Memory.Slice(pointer, uint64(3*len(text))), text, true)
	result := value(vm.call(newString, vm.context, pointer, uint64(length)))
	vm.call(free, pointer)
	return result
}

func (vm *VM) newValue(from any) value {
	switch from := from.(type) {
	case nil:
		return undefined
	case value:
		return from
	case bool:
		return boolean(from)
	case int:
		if from == int(int32(from)) {
			return value(uint32(from))
		}
		return vm.newValue(float64(from))
	case float64:
		return value(vm.call(newNumber, vm.context, math.Float64bits(from)))
	case string:
		return vm.newText([]byte(from))
	case Text:
		return vm.newText(from)
	case []byte:
		array := value(vm.call(newBytes, vm.context, 0, uint64(len(from))))
		if array != exception {
			copy(vm.bytes(array), from)
		}
		return array
	}
	encoded, err := json.Marshal(from)
	if err != nil {
		vm.Abort(err)
	}
	return vm.lend(encoded, func(pointer uint64) uint64 {
		return vm.call(parseJSON, vm.context, pointer, uint64(len(encoded)), pointer+uint64(len(encoded))) // It has an empty name.
	})
}

func (vm *VM) throw(err error) {
	if code, ok := errors.AsType[Code](err); ok {
		vm.call(throw, vm.context, uint64(vm.newValue(string(code))))
		return
	}
	thrown := vm.call(newError, vm.context)
	set := func(name, text string) {
		key := vm.cString(name)
		vm.call(setProperty, vm.context, thrown, key, uint64(vm.newValue(text)))
		vm.call(free, key)
	}
	if value(thrown) == exception {
		return
	}
	set("message", err.Error())
	if coded, ok := errors.AsType[*Error](err); ok {
		set("code", coded.Code)
	}
	vm.call(throw, vm.context, thrown)
}

// bytes returns the content of a Uint8Array, in place. One that is detached has none.
func (vm *VM) bytes(array value) []byte {
	pointer := vm.pointer(getBytes, vm.context, vm.scratch, uint64(array))
	if pointer == 0 {
		vm.call(freeValue, vm.context, vm.call(getException, vm.context))
		return nil
	}
	return vm.Memory.Slice(pointer, vm.load32(vm.scratch))
}

// text converts a value to a string, and returns a copy of it with U+FFFD for each lone surrogate.
func (vm *VM) text(v value) (_ []byte, ok bool) {
	pointer := vm.pointer(toCString, vm.context, vm.scratch, uint64(v), 0)
	if pointer == 0 {
		return nil, false
	}
	data := bytes.Clone(vm.Memory.Slice(pointer, vm.load32(vm.scratch)))
	if !utf8.Valid(data) {
		for i := range max(0, len(data)-2) {
			if data[i] == 0xed && data[i+1] >= 0xa0 {
				copy(data[i:], "\ufffd")
			}
		}
	}
	vm.call(freeCString, vm.context, pointer)
	return data, true
}

// Args are the arguments of a call of the host. The runtime script has checked their types.
type Args struct {
	vm    *VM
	boxes []byte
}

func (a Args) at(i int) value {
	if 4*i >= len(a.boxes) {
		return undefined
	}
	return value(a.vm.load64(uint64(binary.LittleEndian.Uint32(a.boxes[4*i:]))))
}

// Has reports whether an argument is other than undefined.
func (a Args) Has(i int) bool { return a.at(i) != undefined }

// Bool reports whether an argument is true.
func (a Args) Bool(i int) bool { return a.at(i) == boolean(true) }

// Float returns a number.
func (a Args) Float(i int) float64 {
	v, vm := a.at(i), a.vm
	if v.tag() == tagInt {
		return float64(int32(v))
	}
	vm.call(toFloat, vm.context, vm.scratch, uint64(v))
	return math.Float64frombits(vm.load64(vm.scratch))
}

// Int returns a whole number.
func (a Args) Int(i int) int64 { return int64(a.Float(i)) }

// String returns a string.
func (a Args) String(i int) string {
	text := a.text(i)
	return unsafe.String(unsafe.SliceData(text), len(text)) // Nothing else holds it, and it may be as large as the heap.
}

func (a Args) text(i int) []byte {
	text, ok := a.vm.text(a.at(i))
	if !ok {
		a.vm.must(exception)
	}
	return text
}

// Bytes returns a string as UTF-8, or the content of a Uint8Array, which may be changed but not kept.
func (a Args) Bytes(i int) []byte {
	if v := a.at(i); v.tag() == tagObject {
		return a.vm.bytes(v)
	}
	return a.text(i)
}

// PromiseState returns 0 if a promise is pending, 1 if it is fulfilled, and 2 if it is rejected.
func (a Args) PromiseState(i int) int {
	return int(int32(a.vm.call(promiseState, a.vm.context, uint64(a.at(i)))))
}

// PromiseResult returns what a promise has settled with, for the Host to return.
func (a Args) PromiseResult(i int) any {
	return value(a.vm.call(promiseResult, a.vm.context, uint64(a.at(i))))
}
