// Package quickjs gets the JavaScript engine, QuickJS-ng as the npm package quickjs-wasi builds it, and
// drives it through its C interface. The engine's memory is hostile: a bad pointer ends only the job.
package quickjs

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/tetratelabs/wazero/api"

	"github.com/berth/berth/internal/isolate/image"
	"github.com/berth/berth/internal/isolate/instance"
)

const (
	// stackLimit allows some 5,000 calls. Each also takes 7 KB of wazero's own stack, which ends at 50 MB.
	stackLimit  = 1280 << 10
	stackMargin = 256 << 10
	// spareHeap is claimed before the snapshot, so that a small job neither grows the memory nor collects.
	spareHeap    = 2 << 20
	scratchBytes = 32 << 10
	// maxNesting bounds calls of the engine from within its calls of the host, which take Go's stack.
	maxNesting = 32
)

// Prepare rewrites the engine so that it can be stopped, and restored from a snapshot.
func Prepare(engine []byte) ([]byte, error) {
	metered, err := image.Meter(engine)
	if err != nil {
		return nil, err
	}
	return image.ExportGlobals(metered, 1) // The stack pointer is its only one.
}

// A Host answers what a script asks for.
type Host interface {
	// Call runs a function of the script's host object. The result is nil, a bool, an int, a float64, a
	// string, a Text, a []byte, or anything that encodes as JSON. An error is thrown.
	Call(name []byte, args Args) (any, error)
}

// A Layout says where things are in the memory of all the instances of one snapshot.
type Layout struct {
	runtime, context, scratch, stackTop, randomState uint64
	hooks                                            [hookCount]value
}

// The functions that the runtime script returns, in order.
const (
	hookMain = iota
	hookResolve
	hookLoad
	hookRejection
	hookPreload
	hookCount
)

// A VM is an instance of the engine. Only Stop is safe for concurrent use.
type VM struct {
	*instance.Instance
	*Layout
	host Host
	// ctx carries the VM to the host's functions.
	ctx context.Context
	// idle holds wazero's handles on each export. One serves a single call, and calls nest.
	idle    [len(exportNames)][]api.Function
	nesting int
	// failure is why the VM is unwinding.
	failure error
}

type vmKey struct{}

// NewVM wraps an instance. The layout is filled in by Boot, and shared with that VM's copies.
func NewVM(in *instance.Instance, layout *Layout) *VM {
	vm := &VM{Instance: in, Layout: layout}
	vm.ctx = context.WithValue(context.Background(), vmKey{}, vm)
	return vm
}

// call calls an export. If that traps or is aborted, it unwinds to guard.
func (vm *VM) call(f export, args ...uint64) uint64 {
	if vm.nesting++; vm.nesting > maxNesting {
		vm.Abort(errors.New("stack overflow in calls of the host"))
	}
	var function api.Function
	if n := len(vm.idle[f]); n > 0 {
		function, vm.idle[f] = vm.idle[f][n-1], vm.idle[f][:n-1]
	} else {
		function = vm.Module.ExportedFunction(exportNames[f])
	}
	var stack [5]uint64
	copy(stack[:], args)
	if err := function.CallWithStack(vm.ctx, stack[:]); err != nil {
		vm.Abort(err)
	}
	vm.nesting--
	vm.idle[f] = append(vm.idle[f], function)
	return stack[0]
}

// pointer calls an export whose result has 32 bits.
func (vm *VM) pointer(f export, args ...uint64) uint64 { return uint64(uint32(vm.call(f, args...))) }

var errAborted = errors.New("the script was aborted")

// Abort ends the script, which cannot catch it, and makes Run return the error. It is for the Host, and does not return.
func (vm *VM) Abort(err error) {
	if vm.failure == nil {
		vm.failure = err
	}
	panic(errAborted)
}

func (vm *VM) guard(host Host, work func()) (err error) {
	vm.host, vm.failure, vm.nesting = host, nil, 0
	defer func() {
		if fault := recover(); fault != nil && vm.failure == nil {
			vm.failure = fmt.Errorf("%v", fault)
		}
		if vm.failure != nil || vm.wentDeep() { // Each handle keeps the native stack that it has grown.
			clear(vm.idle[:])
		}
		vm.host, err = nil, vm.failure
	}()
	work()
	return nil
}

// wentDeep reports whether the script has written its stack some hundred calls down.
func (vm *VM) wentDeep() bool {
	var untouched [2048]byte
	return !bytes.Equal(vm.Memory.Slice(vm.stackTop-(32<<10), uint64(len(untouched))), untouched[:])
}

// Boot starts the engine and evaluates the runtime script, which finds the host's functions in the global
// "host" and leaves its hooks in the global "hooks". It then readies the heap for a snapshot.
func (vm *VM) Boot(host Host, functions []string, name, script string) error {
	return vm.guard(host, func() {
		vm.call(initialize)
		stack := vm.malloc(stackLimit + stackMargin)
		vm.stackTop = (stack + stackLimit + stackMargin) &^ 15
		vm.Module.ExportedGlobal("__stack_pointer").(api.MutableGlobal).Set(vm.stackTop)
		vm.scratch = vm.malloc(scratchBytes)
		if vm.pointer(qjsInit) != 0 {
			vm.Abort(errors.New("the engine did not start"))
		}
		vm.runtime, vm.context = vm.pointer(qjsRuntime), vm.pointer(qjsContext)
		vm.call(qjsSetStackSize, stackLimit)
		vm.call(qjsTrackRejections, 1)
		vm.call(qjsLoadModules, 1)
		object := vm.must(vm.eval("boot", "globalThis.host = {}"))
		for _, function := range functions {
			boxed := vm.pointer(qjsNewHostFunction, vm.cString(function), uint64(len(function)), 0)
			vm.call(setProperty, vm.context, uint64(object), vm.cString(function), uint64(vm.unbox(boxed)))
		}
		vm.must(vm.eval(name, script))
		hooks := vm.must(vm.eval("boot", "try { hooks } finally { delete globalThis.hooks; delete globalThis.host }"))
		for i := range vm.hooks {
			vm.hooks[i] = vm.must(value(vm.call(getElement, vm.context, uint64(hooks), uint64(i))))
		}
		vm.must(vm.callHook(hookPreload))
		vm.findRandomState()
		vm.call(qjsCollect)
		vm.call(qjsSetThreshold, vm.pointer(qjsAllocated)+spareHeap/2)
		vm.call(free, vm.malloc(spareHeap))
		clear(vm.Memory.Slice(stack, vm.stackTop-stack))
	})
}

// findRandomState finds the word of the context that Math.random advances, so that each job can seed it.
// The engine has no call for that.
func (vm *VM) findRandomState() {
	const searched = 1024
	before := string(vm.Memory.Slice(vm.context, searched))
	vm.must(vm.eval("boot", "Math.random()"))
	for offset := uint64(0); offset+8 <= searched; offset += 4 {
		state := binary.LittleEndian.Uint64([]byte(before[offset : offset+8]))
		state ^= state >> 12 // one step of xorshift64*
		state ^= state << 25
		state ^= state >> 27
		if state != 0 && state == vm.load64(vm.context+offset) {
			vm.randomState = vm.context + offset
			return
		}
	}
	vm.Abort(errors.New("the state of Math.random was not found"))
}

// Run seeds Math.random and calls the runtime's main function. The error is what was given to Abort,
// or else says how the engine failed.
func (vm *VM) Run(host Host) error {
	return vm.guard(host, func() {
		vm.store64(vm.randomState, rand.Uint64()|1)
		vm.must(vm.callHook(hookMain))
	})
}

// Stop makes a running script trap.
func (vm *VM) Stop() { vm.Module.ExportedGlobal(image.StopGlobal).(api.MutableGlobal).Set(1) }

// Drain runs the script's microtasks until there are none, or one throws. It is for the Host, which
// returns the error to throw that again.
func (vm *VM) Drain() error {
	for {
		switch status := int32(vm.call(executeJob, vm.runtime, vm.scratch)); {
		case status < 0:
			return errPending
		case status == 0:
			return nil
		}
	}
}

// Evaluate runs a classic script. It is for the Host, which returns the results as they are.
func (vm *VM) Evaluate(name, source string) (any, error) {
	result := vm.eval(name, source)
	if result == exception {
		return nil, errPending
	}
	return result, nil
}

func (vm *VM) eval(name, source string) value {
	text, file := vm.cString(source), vm.cString(name)
	result := value(vm.call(evaluate, vm.context, text, uint64(len(source)), file, 0))
	vm.call(free, text)
	vm.call(free, file)
	return result
}

// callHook calls a hook, and frees the arguments.
func (vm *VM) callHook(hook int, args ...value) value {
	vector := vm.malloc(8*len(args) + 8)
	for i, arg := range args {
		vm.store64(vector+8*uint64(i), uint64(arg))
	}
	result := value(vm.call(callFunction, vm.context, uint64(vm.hooks[hook]), uint64(undefined), uint64(len(args)), vector))
	for _, arg := range args {
		vm.call(freeValue, vm.context, uint64(arg))
	}
	vm.call(free, vector)
	return result
}

// must aborts on an exception that the runtime script has let through.
func (vm *VM) must(v value) value {
	if v == exception {
		text, _ := vm.text(value(vm.call(getException, vm.context)))
		vm.Abort(fmt.Errorf("uncaught %.300s", text))
	}
	return v
}
