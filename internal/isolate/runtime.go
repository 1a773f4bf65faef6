// Package isolate runs jobs in WebAssembly. Each gets the guest, which holds the shell, in a fresh state:
// its memory is mapped copy-on-write from a snapshot of one that has already started. A JavaScript
// job gets that engine in the same way, and the shell runs WebAssembly programs as its utilities.
package isolate

//go:generate go run ./generate -file guest.wasm.zst

import (
	"cmp"
	"context"
	_ "embed" // for the guest
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/berth/berth/internal/budget"
	"github.com/berth/berth/internal/isolate/compiler"
	"github.com/berth/berth/internal/isolate/image"
	"github.com/berth/berth/internal/isolate/instance"
	"github.com/berth/berth/internal/isolate/javascript"
	"github.com/berth/berth/internal/isolate/kernel"
	"github.com/berth/berth/internal/isolate/quickjs"
	"github.com/berth/berth/internal/isolate/wasi"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/view"
)

//go:embed guest.wasm.zst
var embeddedGuest []byte

const (
	defaultMemory = 256 << 20
	// maxAllowance leaves room for a snapshot.
	maxAllowance = instance.MaxMemory - 64<<20
)

// ErrClosed is returned by Run after Close.
var ErrClosed = errors.New("the isolate is closed")

// Options configure a Runtime.
type Options struct {
	// CacheDir keeps the compiled guest, which otherwise takes seconds to make at every start.
	CacheDir string
	// Ready is how many instances wait for a job. The default is two for each processor.
	Ready int
	// Guest replaces the embedded guest with one from image.Build.
	Guest []byte
	// JavaScript says where that engine is found, when a job first needs it.
	JavaScript quickjs.Source
}

// A Runtime is the isolate backend. It is safe for concurrent use.
type Runtime struct {
	engine   wazero.Runtime
	cache    wazero.CompilationCache
	guests   *instance.Pool[*guest]
	compiler *compiler.Pool
	scripts  *javascript.Engine
	programs *wasi.Runner

	// lifetime ends at Close.
	lifetime context.Context
	stop     context.CancelFunc
	// inUse is held for reading by each Run.
	inUse sync.RWMutex
}

var _ job.Runner = (*Runtime)(nil)

// New compiles the guest, or loads it from the cache, and takes its snapshot.
func New(ctx context.Context, opts Options) (*Runtime, error) {
	opts.Ready = cmp.Or(opts.Ready, 2*runtime.GOMAXPROCS(0))
	r := &Runtime{compiler: compiler.NewPool()}
	r.programs = wasi.NewRunner(r.compiler)
	r.scripts = javascript.New(javascript.Options{
		Source: opts.JavaScript, CacheDir: opts.CacheDir, Ready: opts.Ready, Compiler: r.compiler,
		Shell: func(ctx context.Context, a *job.Attempt, files *view.View, memory *budget.Budget) (job.Outcome, error) {
			return r.runShell(kernel.Within(ctx, a, files, memory), allowance(a))
		},
	})
	r.lifetime, r.stop = context.WithCancel(context.Background())
	if err := r.load(ctx, opts); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the isolate: %w", err), r.Close())
	}
	return r, nil
}

func (r *Runtime) load(ctx context.Context, opts Options) (err error) {
	module := opts.Guest
	if module == nil {
		if module, err = image.Decompress(embeddedGuest); err != nil {
			return err
		}
	}
	config := wazero.NewRuntimeConfig().WithDebugInfoEnabled(false).WithMemoryLimitPages(instance.MaxMemory / instance.PageSize)
	if opts.CacheDir != "" {
		if r.cache, err = instance.OpenCache(opts.CacheDir, "guest", module); err != nil {
			return err
		}
		config = config.WithCompilationCache(r.cache)
	}
	r.engine = wazero.NewRuntimeWithConfig(ctx, config)
	// Go's runtime needs WASI for its clock and its last words. No file or socket is mounted there.
	if _, err := wasi_snapshot_preview1.Instantiate(ctx, r.engine); err != nil {
		return err
	}
	if err := instantiateHost(ctx, r.engine); err != nil {
		return err
	}
	compiled, err := r.engine.CompileModule(experimental.WithCompilationWorkers(ctx, runtime.GOMAXPROCS(0)), module)
	if err != nil {
		return err
	}
	r.guests, err = instance.NewPool(ctx, instance.Config[*guest]{
		Engine: r.engine, Compiled: compiled, Ready: opts.Ready,
		New: func(in *instance.Instance) (*guest, wazero.ModuleConfig) { return newGuest(in, &module) },
	})
	return err
}

// Run implements job.Runner. Limits.MemoryBytes caps what the guest grows by, and apart from that,
// what the job holds on the host's side.
func (r *Runtime) Run(ctx context.Context, a *job.Attempt) (job.Outcome, error) {
	r.inUse.RLock()
	defer r.inUse.RUnlock()
	if r.lifetime.Err() != nil {
		return job.Outcome{}, ErrClosed
	}
	if a.Language != "js" {
		return r.runShell(kernel.New(ctx, a, allowance(a)), allowance(a))
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(r.lifetime, func() { cancel(ErrClosed) })()
	outcome, err := r.scripts.Run(ctx, a, allowance(a))
	if outcome.Stopped && errors.Is(context.Cause(ctx), ErrClosed) {
		return job.Outcome{}, ErrClosed
	}
	return outcome, err
}

func allowance(a *job.Attempt) int64 {
	return min(cmp.Or(a.Limits.MemoryBytes, defaultMemory), maxAllowance)
}

func (r *Runtime) runShell(k *kernel.Kernel, memory int64) (job.Outcome, error) {
	g, err := r.guests.Take()
	if err != nil {
		k.Abandon(fmt.Errorf("starting an isolate: %w", err))
		return k.Finish()
	}
	defer r.guests.Discard(g)
	k.RunModule = r.programs.Run
	defer context.AfterFunc(r.lifetime, func() { k.Abandon(ErrClosed) })()
	g.run(k, memory)
	return k.Finish()
}

// Close ends the running jobs with ErrClosed, waits for them, and frees everything.
func (r *Runtime) Close() error {
	r.stop()
	r.inUse.Lock()
	defer r.inUse.Unlock()
	errs := []error{r.scripts.Close()}
	r.compiler.Close()
	if r.guests != nil {
		errs = append(errs, r.guests.Close())
	}
	if r.engine != nil {
		errs = append(errs, r.engine.Close(context.Background())) // and with it every instance
	}
	if r.cache != nil {
		errs = append(errs, r.cache.Close(context.Background()))
	}
	r.engine, r.cache, r.guests = nil, nil, nil
	return errors.Join(errs...)
}
