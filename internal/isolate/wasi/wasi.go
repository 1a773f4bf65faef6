// Package wasi runs a workspace's WebAssembly program as a utility of the shell. Its system is WASI
// preview 1 over the job's file view. wazero's own is not used: that resolves paths by itself, and
// lets a program make its tables as large as it likes.
package wasi

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/isolate/compiler"
	"github.com/berth/berth/internal/isolate/image"
	"github.com/berth/berth/internal/isolate/instance"
	"github.com/berth/berth/internal/lru"
	"github.com/berth/berth/internal/tools/proc"
)

const (
	// cacheBytes bounds the compiled modules that are kept.
	cacheBytes = 512 << 20
	// leastCost is charged for any running program, whose tables lie outside its memory.
	leastCost = 16 << 20

	statusCannotRun = 126
	statusAborted   = 128 + 6
)

// A Runner keeps each tenant's compiled modules by their hash. It is safe for concurrent use.
type Runner struct {
	compiler *compiler.Pool
	cache    *lru.Cache[moduleKey, *compiler.Compiled]

	mu sync.Mutex
	// turns holds a channel for each job and tenant that is compiling, which is closed when that ends.
	turns map[any]chan struct{}
}

type moduleKey struct {
	tenant string
	// stored says that the hash is the workspace's, which for a large file is not that of its bytes.
	stored bool
	hash   [sha256.Size]byte
}

// NewRunner returns a Runner with an empty cache.
func NewRunner(pool *compiler.Pool) *Runner {
	return &Runner{compiler: pool, cache: lru.New[moduleKey, *compiler.Compiled](cacheBytes), turns: map[any]chan struct{}{}}
}

// Run runs a tenant's program as the utility p. From any goroutine, endJob abandons the whole attempt.
func (r *Runner) Run(p *proc.Proc, path, tenant string, endJob func(error)) int {
	compiled, err := r.find(p, path, tenant)
	if p.Check(); errors.As(err, new(*compiler.Refusal)) {
		p.Fatalf(statusCannotRun, "cannot run this WebAssembly module: %s", err.Error())
	} else if err != nil {
		p.Abandon(err)
	}
	s := &system{proc: p, endJob: endJob}
	defer s.close()
	s.mustCharge(max(compiled.Cost, leastCost))
	return s.run(compiled)
}

var errTooLarge = &compiler.Refusal{Reason: fmt.Sprintf("it is larger than %d MiB", compiler.MaxModuleBytes>>20)}

func (r *Runner) find(p *proc.Proc, path, tenant string) (*compiler.Compiled, error) {
	file, err := p.FS.Open(path)
	if err != nil {
		return nil, &compiler.Refusal{Reason: proc.Strerror(err)}
	}
	defer file.Close()
	info := file.Stat()
	if info.Size > compiler.MaxModuleBytes {
		return nil, errTooLarge
	}
	// The workspace knows the hash of what it has stored, so a module that is kept is not even read.
	key := moduleKey{tenant, true, info.Hash}
	if compiled, ok := r.cache.Get(key); ok {
		return compiled, nil
	}
	// Another process may change the file meanwhile. Only the stored bytes may go under the stored hash.
	content, err := p.FS.OpenStored(info)
	if key.stored = err == nil; !key.stored {
		content = file
	}
	p.Charge(info.Size)
	defer p.Release(info.Size)
	binary := make([]byte, info.Size)
	if n, err := content.ReadAt(binary, 0); n < len(binary) {
		return nil, &compiler.Refusal{Reason: proc.Strerror(err)}
	}
	if !key.stored {
		key.hash = sha256.Sum256(binary)
	}
	return r.compile(p, key, binary)
}

// compile takes turns, so that no job keeps its tenant from the compiler, and no tenant the others.
func (r *Runner) compile(p *proc.Proc, key moduleKey, binary []byte) (*compiler.Compiled, error) {
	for _, holder := range []any{p.Budget, key.tenant} {
		if compiled, ok := r.cache.Get(key); ok {
			return compiled, nil
		}
		defer r.takeTurn(p, holder)()
	}
	if compiled, ok := r.cache.Get(key); ok {
		return compiled, nil
	}
	compiled, err := r.compiler.Compile(p.Ctx, binary)
	if err == nil {
		err = link(compiled)
	}
	if err != nil {
		return nil, err
	}
	const runtimeCost = 256 << 10
	r.cache.Put(key, compiled, runtimeCost+compiled.Cost)
	return compiled, nil
}

func (r *Runner) takeTurn(p *proc.Proc, holder any) (done func()) {
	ours := make(chan struct{})
	for {
		r.mu.Lock()
		theirs := r.turns[holder]
		if theirs == nil {
			r.turns[holder] = ours
		}
		if r.mu.Unlock(); theirs == nil {
			break
		}
		select {
		case <-theirs:
		case <-p.Ctx.Done():
			p.Check()
		}
	}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.turns, holder)
		close(ours)
	}
}

const moduleName = "wasi_snapshot_preview1"

type systemKey struct{}

// link checks that a module is a command, and gives its runtime the calls that it imports.
func link(compiled *compiler.Compiled) error {
	start := compiled.Module.ExportedFunctions()["_start"]
	if start == nil || len(start.ParamTypes()) > 0 {
		return &compiler.Refusal{Reason: "it exports no _start, so it is not a WASI command"}
	}
	builder := compiled.Runtime.NewHostModuleBuilder(moduleName)
	for _, imported := range compiled.Module.ImportedFunctions() {
		module, name, _ := imported.Import()
		call, ok := calls[name]
		if !ok || module != moduleName {
			return &compiler.Refusal{Reason: fmt.Sprintf("it imports %.80q, which is not of WASI preview 1", module+"."+name)}
		}
		results := "i"
		if name == "proc_exit" {
			results = ""
		}
		builder.NewFunctionBuilder().WithGoFunction(api.GoFunc(func(ctx context.Context, stack []uint64) {
			ctx.Value(systemKey{}).(*system).dispatch(call, stack)
		}), instance.Types(call.params), instance.Types(results)).Export(name)
	}
	_, err := builder.Instantiate(context.Background())
	return err
}

// errUnwound ends a program whose process has ended within a call.
var errUnwound = errors.New("the process has ended")

func (s *system) run(compiled *compiler.Compiled) int {
	p := s.proc
	var err error
	if s.memory, err = instance.NewMemory(); err != nil {
		p.Abandon(err)
	}
	defer s.memory.Free()
	s.memory.Allow = func(more int64) bool { return s.charge(more) }
	module, err := s.instantiate(compiled)
	if s.exhausted != nil {
		p.Abandon(s.exhausted)
	} else if err != nil {
		p.Fatalf(statusCannotRun, "cannot run this WebAssembly module: %s", firstLine(err))
	}
	defer module.Close(context.Background())
	stop := module.ExportedGlobal(image.StopGlobal).(api.MutableGlobal)
	defer context.AfterFunc(p.Ctx, func() { stop.Set(1) })()
	s.openInitial()
	ctx := context.WithValue(context.Background(), systemKey{}, s)
	for _, name := range []string{image.StartFunction, "_start"} {
		if function := module.ExportedFunction(name); function != nil && err == nil {
			unwatch := s.watchStack(function)
			_, err = function.Call(ctx)
			unwatch()
		}
	}
	// A program that fails once it has been refused memory has failed of that.
	if s.exhausted != nil && (s.status != 0 || err != nil && !s.exited) {
		p.Abandon(s.exhausted)
	} else if s.resume != nil {
		s.resume()
	}
	if p.Check(); err != nil && !s.exited {
		p.Fatalf(statusAborted, "%s", firstLine(err))
	}
	return s.status
}

func (s *system) instantiate(compiled *compiler.Compiled) (_ api.Module, err error) {
	defer func() {
		if cause := recover(); cause != nil { // wazero panics when it is refused the first memory.
			err = fmt.Errorf("%v", cause)
		}
	}()
	config := wazero.NewModuleConfig().WithName("").WithStartFunctions()
	return compiled.Runtime.InstantiateModule(s.memory.Serve(context.Background()), compiled.Module, config)
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return fmt.Sprintf("%.300s", line)
}

// charge takes memory from the job until the program ends.
func (s *system) charge(n int64) bool {
	if err := s.proc.Budget.Charge(n); err != nil {
		s.exhausted, _ = errors.AsType[*abandon.LimitError](err)
		return false
	}
	s.charged += n
	return true
}

func (s *system) mustCharge(n int64) {
	if !s.charge(n) {
		s.proc.Abandon(s.exhausted)
	}
}
