package isolate

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	wasmsys "github.com/tetratelabs/wazero/sys"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/isolate/image"
	"github.com/berth/berth/internal/isolate/instance"
	"github.com/berth/berth/internal/isolate/kernel"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/shell/sys"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// maxLastWords bounds what is kept of the message of a guest that crashes.
const maxLastWords = 4096

// warmUp takes the guest through its usual paths, so that jobs find their lazy state made.
const warmUp = `f() { echo "$1" ${2:-x} $((1 + 1)); }; v=$(f a | { read -r a; printf '%s\n' "$a"; } | :) 2>&1; [[ $v ]] || :
cd . && cat /dev/null | cat - 2> /dev/null | cat | wc -l; : $(cat <<< "$v" | wc -c) * {1..40}`

// A guest is an instance of the shell. The rewriter admits no instruction that changes a table, so
// memory and globals are all its state.
type guest struct {
	*instance.Instance
	// module is there until the snapshot is taken.
	module *[]byte
	entry  api.Function
	// ctx carries the guest to the host's functions.
	ctx       context.Context
	kernel    *kernel.Kernel
	lastWords []byte
}

type guestKey struct{}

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
	g := ctx.Value(guestKey{}).(*guest)
	input, output := g.Memory.Slice(stack[3], stack[4]), g.Memory.Slice(stack[5], stack[6])
	if !g.kernel.Over() {
		stack[0] = uint64(g.kernel.Call(sys.Op(stack[0]), int64(stack[1]), int64(stack[2]), input, output))
	}
	if g.kernel.Over() {
		panic(errStopped)
	}
}

// hostTick stops a busy guest. Being a call into Go, it also lets the host's collector stop the world.
func hostTick(ctx context.Context, _ []uint64) {
	if g := ctx.Value(guestKey{}).(*guest); g.kernel != nil && g.kernel.Over() {
		panic(errStopped)
	}
}

// Write receives the standard error of the guest's runtime.
func (g *guest) Write(p []byte) (int, error) {
	g.lastWords = append(g.lastWords, p[:min(len(p), maxLastWords-len(g.lastWords))]...)
	return len(p), nil
}

func newGuest(in *instance.Instance, module *[]byte) (*guest, wazero.ModuleConfig) {
	g := &guest{Instance: in, module: module}
	g.ctx = context.WithValue(context.Background(), guestKey{}, g)
	return g, wazero.NewModuleConfig().WithStderr(g).WithSysWalltime().WithSysNanotime().WithRandSource(rand.Reader)
}

// Boot starts the guest's runtime and warms it up.
func (g *guest) Boot(ctx context.Context) error {
	if err := image.LoadData(*g.module, g.Memory.Bytes); err != nil {
		return err
	}
	*g.module = nil
	if _, err := g.Module.ExportedFunction("_initialize").Call(g.ctx); err != nil {
		return err
	}
	if err := g.Rehearse(ctx); err != nil {
		return err
	}
	if _, err := g.Module.ExportedFunction("settle").Call(g.ctx); err != nil {
		return err
	}
	return g.Rehearse(ctx) // again, to refill the allocator's caches that collecting has emptied
}

// Rehearse runs the warm-up.
func (g *guest) Rehearse(ctx context.Context) error {
	k := kernel.New(ctx, &job.Attempt{
		Command: warmUp, Cwd: job.Root, Env: job.BaseEnv(), Edit: jetstreamfs.NewScratch(nil),
		Stdout: io.Discard, Stderr: io.Discard,
	}, defaultMemory)
	g.run(k, defaultMemory)
	_, err := k.Finish()
	return errors.Join(err, ctx.Err())
}

// run runs the kernel's job, and tells it if the guest crashed.
func (g *guest) run(k *kernel.Kernel, allowance int64) {
	if g.entry == nil {
		g.entry = g.Module.ExportedFunction("run")
	}
	room, exhausted := allowance, false
	g.Memory.Allow = func(more int64) bool {
		if exhausted = more > room; !exhausted {
			room -= more
		}
		return !exhausted
	}
	g.kernel, g.lastWords = k, nil
	_, err := g.entry.Call(g.ctx, uint64(allowance>>20))
	g.kernel, g.Memory.Allow = nil, nil
	g.Crashed = err != nil && !errors.Is(err, errStopped)
	switch {
	case err == nil || k.Over():
	case exhausted || strings.Contains(string(g.lastWords), "out of memory"):
		k.Abandon(abandon.BytesLimit("memory", allowance))
	case strings.Contains(err.Error()+string(g.lastWords), "stack overflow"):
		k.Abandon(&abandon.LimitError{Name: "nesting", Value: "the guest's stack"})
	default:
		fault := abandon.Decline(abandon.Fault, "a command on which the isolate failed")
		fault.Stack = append(g.lastWords, err.Error()...)
		k.Abandon(fault)
	}
}
