package quickjs

import (
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/berth/berth/internal/isolate/instance"
)

type export int

const (
	initialize export = iota
	malloc
	free
	qjsInit
	qjsRuntime
	qjsContext
	qjsSetStackSize
	qjsTrackRejections
	qjsLoadModules
	qjsNewHostFunction
	qjsCollect
	qjsSetThreshold
	qjsAllocated
	evaluate
	callFunction
	executeJob
	getException
	throw
	freeValue
	setProperty
	getElement
	newError
	newNumber
	newString
	newBytes
	parseJSON
	toFloat
	toCString
	freeCString
	getBytes
	promiseState
	promiseResult
)

var exportNames = [...]string{
	initialize: "_initialize", malloc: "wasm_malloc", free: "wasm_free",
	qjsInit: "qjs_init", qjsRuntime: "qjs_get_runtime_ptr", qjsContext: "qjs_get_context_ptr", qjsSetStackSize: "qjs_set_max_stack_size",
	qjsTrackRejections: "qjs_set_promise_rejection_handler", qjsLoadModules: "qjs_set_module_loader",
	qjsNewHostFunction: "qjs_new_host_function", qjsCollect: "qjs_run_gc", qjsSetThreshold: "qjs_set_gc_threshold",
	qjsAllocated: "qjs_get_allocated_size",
	evaluate:     "JS_Eval", callFunction: "JS_Call", executeJob: "JS_ExecutePendingJob", getException: "JS_GetException", throw: "JS_Throw",
	freeValue: "JS_FreeValue", setProperty: "JS_SetPropertyStr", getElement: "JS_GetPropertyUint32",
	newError: "JS_NewError", newNumber: "JS_NewNumber", newString: "JS_NewStringLen", newBytes: "JS_NewUint8ArrayCopy", parseJSON: "JS_ParseJSON",
	toFloat: "JS_ToFloat64", toCString: "JS_ToCStringLen2", freeCString: "JS_FreeCString", getBytes: "JS_GetUint8Array",
	promiseState: "JS_PromiseState", promiseResult: "JS_PromiseResult",
}

// InstantiateImports gives a runtime the functions that the engine imports.
func InstantiateImports(ctx context.Context, engine wazero.Runtime) error {
	const errnoNotSupported = 52
	answer := func(n uint64) func(*VM, []uint64) { return func(_ *VM, stack []uint64) { stack[0] = n } }
	type function struct {
		name, params, results string
		body                  func(vm *VM, stack []uint64)
	}
	for module, functions := range map[string][]function{
		"env": {
			{"host_call", "iiiii", "i", (*VM).hostCall},
			{"host_module_normalize", "ii", "i", (*VM).resolveModule},
			{"host_module_load", "ii", "i", (*VM).loadModule},
			{"host_promise_rejection", "iii", "", (*VM).trackRejection},
			{"host_get_timezone_offset", "ii", "i", answer(0)},
			{"host_interrupt", "", "i", answer(0)},
		},
		"wasi_snapshot_preview1": {
			{"clock_time_get", "iIi", "i", func(vm *VM, stack []uint64) {
				vm.store64(stack[2], uint64(time.Now().UnixNano()))
				stack[0] = 0
			}},
			{"random_get", "ii", "i", answer(0)}, // It seeds only the C library's stack guard.
			{"fd_close", "i", "i", answer(errnoNotSupported)},
			{"fd_fdstat_get", "ii", "i", answer(errnoNotSupported)},
			{"fd_seek", "iIii", "i", answer(errnoNotSupported)},
			{"fd_write", "iiii", "i", answer(errnoNotSupported)},
		},
	} {
		builder := engine.NewHostModuleBuilder(module)
		for _, f := range functions {
			builder.NewFunctionBuilder().WithGoFunction(api.GoFunc(func(ctx context.Context, stack []uint64) {
				f.body(ctx.Value(vmKey{}).(*VM), stack)
			}), instance.Types(f.params), instance.Types(f.results)).Export(f.name)
		}
		if _, err := builder.Instantiate(ctx); err != nil {
			return err
		}
	}
	return nil
}

// hostCall takes a name, its length, this, and a counted vector of boxes. It returns a box, or 0 after throwing.
func (vm *VM) hostCall(stack []uint64) {
	result, err := vm.host.Call(vm.Memory.Slice(stack[0], stack[1]), Args{vm, vm.Memory.Slice(stack[4], 4*stack[3])})
	v := exception
	if err == nil {
		v = vm.newValue(result)
	} else if !errors.Is(err, errPending) {
		vm.throw(err)
	}
	if stack[0] = 0; v != exception {
		stack[0] = vm.malloc(8)
		vm.store64(stack[0], uint64(v))
	}
}

// resolveModule takes the importer's name and a specifier, and returns a name.
func (vm *VM) resolveModule(stack []uint64) {
	stack[0], _ = vm.handOver(vm.callHook(hookResolve, vm.copyCString(stack[0]), vm.copyCString(stack[1])))
}

// loadModule takes a name and a place for a length, and returns a source.
func (vm *VM) loadModule(stack []uint64) {
	place := stack[1]
	source, length := vm.handOver(vm.callHook(hookLoad, vm.copyCString(stack[0])))
	binary.LittleEndian.PutUint32(vm.Memory.Slice(place, 4), uint32(length))
	stack[0] = source
}

// handOver turns a hook's result into a C string that the engine frees, or 0 if the hook threw.
func (vm *VM) handOver(v value) (pointer uint64, length int) {
	if v == exception {
		return 0, 0
	}
	text, ok := vm.text(v)
	if vm.call(freeValue, vm.context, uint64(v)); !ok {
		return 0, 0
	}
	return vm.cString(string(text)), len(text)
}

// trackRejection takes the boxes of a promise and its reason, and whether it has now been handled.
func (vm *VM) trackRejection(stack []uint64) {
	if vm.callHook(hookRejection, vm.unbox(stack[0]), vm.unbox(stack[1]), boolean(uint32(stack[2]) != 0)) == exception {
		// Only a full stack makes it throw.
		vm.call(freeValue, vm.context, vm.call(getException, vm.context))
	}
}
