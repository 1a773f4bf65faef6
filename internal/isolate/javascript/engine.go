// Package javascript runs a job that is an ES module. The engine is package quickjs's. What a script sees of
// Node and the web is written in TypeScript, in runtime/, on top of the few functions of the host that are here.
package javascript

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/berth/berth/internal/budget"
	"github.com/berth/berth/internal/isolate/compiler"
	"github.com/berth/berth/internal/isolate/instance"
	"github.com/berth/berth/internal/isolate/quickjs"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/lru"
	"github.com/berth/berth/internal/view"
	"github.com/berth/berth/pkg/jetstreamfs"
)

const (
	// retryAfter is how long jobs are given the last failure to load the engine, before one tries again.
	retryAfter = 5 * time.Second
	// transpiledBytes bounds the cache of what esbuild has made.
	transpiledBytes = 32 << 20
)

// Options configure an Engine.
type Options struct {
	Source quickjs.Source
	// CacheDir keeps the engine's machine code.
	CacheDir string
	// Ready is how many instances wait for a job.
	Ready    int
	Compiler *compiler.Pool
	// Shell runs a command on a view that outlives it.
	Shell func(ctx context.Context, a *job.Attempt, files *view.View, memory *budget.Budget) (job.Outcome, error)
}

// An Engine runs JavaScript jobs. It costs nothing until the first. It is safe for concurrent use.
type Engine struct {
	opts       Options
	transpiled *lru.Cache[[32]byte, compiler.Transpiled]
	// lifetime ends at Close.
	lifetime context.Context
	stop     context.CancelFunc

	mu     sync.Mutex
	latest *loading
}

// A loading is one try at getting and starting the engine. Its other fields are set when done is closed.
type loading struct {
	done    chan struct{}
	ended   time.Time
	err     error
	runtime wazero.Runtime
	cache   wazero.CompilationCache
	guests  *instance.Pool[*guest]
}

// New returns an Engine that is not yet loaded.
func New(opts Options) *Engine {
	e := &Engine{opts: opts, transpiled: lru.New[[32]byte, compiler.Transpiled](transpiledBytes)}
	e.lifetime, e.stop = context.WithCancel(context.Background())
	return e
}

// Close frees everything. No job may be running.
func (e *Engine) Close() error {
	if e.stop(); e.latest == nil {
		return nil
	}
	<-e.latest.done
	return e.latest.close()
}

func (l *loading) close() error {
	var errs []error
	if l.guests != nil {
		errs = append(errs, l.guests.Close())
	}
	if l.runtime != nil {
		errs = append(errs, l.runtime.Close(context.Background()))
	}
	if l.cache != nil {
		errs = append(errs, l.cache.Close(context.Background()))
	}
	l.guests, l.runtime, l.cache = nil, nil, nil
	return errors.Join(errs...)
}

func (l *loading) failedLongAgo() bool {
	select {
	case <-l.done:
		return l.err != nil && time.Since(l.ended) > retryAfter
	default:
		return false
	}
}

// loaded starts the loading if need be. That goes on though the job which began it ends.
func (e *Engine) loaded() *loading {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.latest == nil || e.latest.failedLongAgo() {
		l := &loading{done: make(chan struct{})}
		e.latest = l
		go func() {
			if l.err = e.load(e.lifetime, l); l.err != nil {
				_ = l.close()
			}
			l.ended = time.Now()
			close(l.done)
			debug.FreeOSMemory() // Compiling leaves much garbage, which an idle worker would keep.
		}()
	}
	return e.latest
}

func (e *Engine) load(ctx context.Context, l *loading) error {
	module, err := e.opts.Source.Get(ctx)
	if err != nil {
		return err
	}
	if module, err = quickjs.Prepare(module); err != nil {
		return err
	}
	config := wazero.NewRuntimeConfig().WithDebugInfoEnabled(false).WithMemoryLimitPages(instance.MaxMemory / instance.PageSize)
	if e.opts.CacheDir != "" {
		if l.cache, err = instance.OpenCache(e.opts.CacheDir, "quickjs", module); err != nil {
			return err
		}
		config = config.WithCompilationCache(l.cache)
	}
	l.runtime = wazero.NewRuntimeWithConfig(ctx, config)
	if err := quickjs.InstantiateImports(ctx, l.runtime); err != nil {
		return err
	}
	compiled, err := l.runtime.CompileModule(experimental.WithCompilationWorkers(ctx, runtime.GOMAXPROCS(0)), module)
	if err != nil {
		return err
	}
	layout := new(quickjs.Layout)
	l.guests, err = instance.NewPool(ctx, instance.Config[*guest]{
		Engine: l.runtime, Compiled: compiled, Ready: e.opts.Ready,
		New: func(in *instance.Instance) (*guest, wazero.ModuleConfig) {
			return &guest{quickjs.NewVM(in, layout), e}, wazero.NewModuleConfig()
		},
	})
	if err != nil {
		return fmt.Errorf("starting the JavaScript engine: %w", err)
	}
	return nil
}

// Run is job.Runner's. Memory caps the script's heap, and apart from that, what the job holds on the host's side.
func (e *Engine) Run(ctx context.Context, a *job.Attempt, memory int64) (job.Outcome, error) {
	l := e.loaded()
	select {
	case <-l.done:
	case <-ctx.Done():
		return job.Outcome{Stopped: true}, nil
	}
	if l.err != nil {
		return job.Outcome{}, l.err
	}
	g, err := l.guests.Take()
	if err != nil {
		return job.Outcome{}, fmt.Errorf("starting an isolate: %w", err)
	}
	defer l.guests.Discard(g)
	return g.run(ctx, a, memory)
}

type guest struct {
	*quickjs.VM
	engine *Engine
}

// Boot evaluates the runtime, which also loads the built-in modules.
func (g *guest) Boot(ctx context.Context) error {
	script, err := bundleRuntime()
	if err != nil {
		return err
	}
	s := g.newSession(ctx, rehearsal(), rehearsalMemory)
	defer s.cancel(nil)
	return g.VM.Boot(s, slices.Sorted(maps.Keys(functions)), runtimeName, script)
}

const rehearsalMemory = 16 << 20

// rehearsal writes nothing, so that the same serves as the host while the engine boots.
func rehearsal() *job.Attempt {
	return &job.Attempt{
		Command: `import fs, { readFileSync } from "node:fs"; import { readFile } from "node:fs/promises"; import path from "node:path";
			export default async (input) => { console.log(path.join("a", process.env.TZ), input); await readFile("/dev/null", "utf8");
			return JSON.parse(readFileSync("/dev/null", "utf8") + '{"a": [1, "b", {"c": true}]}') }`,
		Input: []byte(`{"a": 1}`), Cwd: job.Root, Env: job.BaseEnv(), Edit: jetstreamfs.NewScratch(nil), Stdout: io.Discard, Stderr: io.Discard,
	}
}

// Rehearse runs a small module.
func (g *guest) Rehearse(ctx context.Context) error {
	outcome, err := g.run(ctx, rehearsal(), rehearsalMemory)
	if err == nil && outcome.Value == nil {
		err = fmt.Errorf("the warm-up ended with %d", outcome.ExitCode)
	}
	return err
}
