//go:build wasip1

// Command guest is the shell as a WebAssembly module. It is built with -buildmode=c-shared, so that
// the host can start the runtime once, take a snapshot, and call run for each job.
package main

import (
	"runtime"
	"runtime/debug"
	"unsafe"

	"github.com/berth/berth/internal/shell"
	"github.com/berth/berth/internal/shell/sys"
)

//go:wasmimport berth call
//go:noescape
func call(op int32, a, b int64, in unsafe.Pointer, inLen uint32, out unsafe.Pointer, outLen uint32) int64

// tick is called by the counter that is injected into every loop. It is imported here so that the
// injection need not renumber the functions.
//
//go:wasmimport berth tick
func tick()

func host(op sys.Op, a, b int64, in string, out []byte) int64 {
	return call(int32(op), a, b, unsafe.Pointer(unsafe.StringData(in)), uint32(len(in)), unsafe.Pointer(unsafe.SliceData(out)), uint32(len(out)))
}

// run runs the host's job. The collector works harder as the heap nears memory, in MiB.
//
//go:wasmexport run
func run(memory uint32) {
	tick()
	sys.GrowStack()
	if limit := int64(memory) << 20 * 3 / 4; limit != memoryLimit {
		memoryLimit = limit
		debug.SetMemoryLimit(limit)
	}
	shell.Run(host)
}

var memoryLimit int64

// spare is heap that is claimed and freed before the snapshot, so that small jobs need not grow the memory.
var spare []byte

// settle readies the heap for the snapshot.
//
//go:wasmexport settle
func settle() {
	spare = make([]byte, 4<<20)
	spare = nil
	runtime.GC()
	sys.GrowStack() // the collector has just shrunk it
}

func main() {}
