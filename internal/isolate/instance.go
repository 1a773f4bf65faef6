package isolate

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	wasmsys "github.com/tetratelabs/wazero/sys"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/isolate/image"
	"github.com/berth/berth/internal/isolate/kernel"
	"github.com/berth/berth/internal/shell/sys"
)

// maxLastWords bounds what is kept of the message of a guest that crashes.
const maxLastWords = 4096

// An instance is one guest. It runs one job at a time, and keeps nothing from one to the next.
type instance struct {
	module api.Module
	memory *memory
	entry  api.Function
	// ctx carries the instance to the host's functions.
	ctx       context.Context
	kernel    *kernel.Kernel
	lastWords []byte
	crashed   bool
	globals   []api.MutableGlobal
}

type instanceKey struct{}

// errStopped unwinds a guest whose attempt is over.
var errStopped = wasmsys.NewExitError(wasmsys.ExitCodeContextCanceled)

func instantiateHost(ctx context.Context, engine wazero.Runtime) error {
	const i32, i64 = api.ValueTypeI32, api.ValueTypeI64
	_, err := engine.NewHostModuleBuilder("berth").
		NewFunctionBuilder().WithGoFunction(api.GoFunc(hostCall), []api.ValueType{i32, i64, i64, i32, i32, i32, i32}, []api.ValueType{i64}).Export("call").
		NewFunctionBuilder().WithGoFunction(api.GoFunc(hostTick), nil, nil).Export("tick").
		Instantiate(ctx)
	return err
}

func hostCall(ctx context.Context, stack []uint64) {
	in := ctx.Value(instanceKey{}).(*instance)
	input, output := in.memory.slice(stack[3], stack[4]), in.memory.slice(stack[5], stack[6])
	if !in.kernel.Over() {
		stack[0] = uint64(in.kernel.Call(sys.Op(stack[0]), int64(stack[1]), int64(stack[2]), input, output))
	}
	if in.kernel.Over() {
		panic(errStopped)
	}
}

// hostTick stops a busy guest. Being a call into Go, it also lets the host's collector stop the world.
func hostTick(ctx context.Context, _ []uint64) {
	if in := ctx.Value(instanceKey{}).(*instance); in.kernel != nil && in.kernel.Over() {
		panic(errStopped)
	}
}

// Write receives the standard error of the guest's runtime.
func (in *instance) Write(p []byte) (int, error) {
	in.lastWords = append(in.lastWords, p[:min(len(p), maxLastWords-len(in.lastWords))]...)
	return len(p), nil
}

func (r *Runtime) instantiate(m *memory) (*instance, error) {
	in := &instance{memory: m}
	in.ctx = context.WithValue(context.Background(), instanceKey{}, in)
	config := wazero.NewModuleConfig().WithName("").WithStartFunctions().WithStderr(in).
		WithSysWalltime().WithSysNanotime().WithRandSource(rand.Reader)
	allocator := experimental.MemoryAllocatorFunc(func(_, _ uint64) experimental.LinearMemory { return m })
	var err error
	if in.module, err = r.engine.InstantiateModule(experimental.WithMemoryAllocator(in.ctx, allocator), r.compiled, config); err != nil {
		m.Free()
		return nil, err
	}
	in.entry = in.module.ExportedFunction("run")
	for n := 0; ; n++ {
		global, ok := in.module.ExportedGlobal(image.GlobalName(n)).(api.MutableGlobal)
		if !ok {
			return in, nil
		}
		in.globals = append(in.globals, global)
	}
}

// run runs the kernel's job, and tells it if the guest crashed.
func (in *instance) run(k *kernel.Kernel, allowance int64) {
	in.kernel, in.memory.limit = k, len(in.memory.current)+int(allowance)
	_, err := in.entry.Call(in.ctx, uint64(allowance>>20))
	in.kernel = nil
	in.crashed = err != nil && !errors.Is(err, errStopped)
	switch {
	case err == nil || k.Over():
	case in.memory.exhausted || strings.Contains(string(in.lastWords), "out of memory"):
		k.Abandon(abandon.BytesLimit("memory", allowance))
	case strings.Contains(err.Error()+string(in.lastWords), "stack overflow"):
		k.Abandon(&abandon.LimitError{Name: "nesting", Value: "the guest's stack"})
	default:
		fault := abandon.Decline(abandon.Fault, "a command on which the isolate failed")
		fault.Stack = append(in.lastWords, err.Error()...)
		k.Abandon(fault)
	}
}

func (in *instance) close() { _ = in.module.Close(in.ctx) }
