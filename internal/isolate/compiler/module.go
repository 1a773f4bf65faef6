package compiler

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/berth/berth/internal/isolate/image"
	"github.com/berth/berth/internal/isolate/instance"
)

const (
	// MaxModuleBytes bounds a WebAssembly module.
	MaxModuleBytes = 64 << 20
	// maxCost bounds what a compiled module holds in the worker.
	maxCost = 256 << 20

	meteredFile = "metered.wasm"
)

// A module is compiled into a folder: its metered form, and wazero's cache of the machine code for that.
type module struct {
	Binary []byte
	Dir    string
}

// Compiled is a module that image.Meter has rewritten, in a runtime of its own. Nothing need close
// either: the collector frees the machine code.
type Compiled struct {
	Runtime wazero.Runtime
	Module  wazero.CompiledModule
	// Cost is the memory that it holds.
	Cost int64
}

// Compile compiles a module in a helper. The worker then only repeats the decoding, which the helper has
// survived, and maps the machine code. A fault in the module is a *Refusal.
func (p *Pool) Compile(ctx context.Context, binary []byte) (*Compiled, error) {
	done, err := takeTurn(ctx, p.moduleTurns)
	if err != nil {
		return nil, err
	}
	defer done()
	dir, err := os.MkdirTemp("", "berth-module")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	answer, err := p.ask(ctx, request{Module: &module{binary, dir}})
	if err != nil {
		return nil, err
	}
	metered, err := os.ReadFile(filepath.Join(dir, meteredFile))
	if err != nil {
		return nil, err
	}
	compiled, err := load(metered, dir)
	if err != nil {
		return nil, err
	}
	compiled.Cost = answer.Cost
	return compiled, nil
}

func load(metered []byte, dir string) (*Compiled, error) {
	cache, err := wazero.NewCompilationCacheWithDir(dir)
	if err != nil {
		return nil, err
	}
	ctx := experimental.WithCompilationWorkers(context.Background(), min(runtime.GOMAXPROCS(0), 4))
	config := wazero.NewRuntimeConfig().WithDebugInfoEnabled(false).WithMemoryLimitPages(instance.MaxMemory / instance.PageSize)
	compiled := &Compiled{Runtime: wazero.NewRuntimeWithConfig(ctx, config.WithCompilationCache(cache))}
	compiled.Module, err = compiled.Runtime.CompileModule(ctx, metered)
	return compiled, err
}

func precompile(m module) (cost int64, err error) {
	defer debug.FreeOSMemory()
	metered, err := image.Meter(m.Binary)
	if err != nil {
		return 0, err
	}
	if err := os.WriteFile(filepath.Join(m.Dir, meteredFile), metered, 0o600); err != nil {
		return 0, err
	}
	heap := func() int64 {
		runtime.GC()
		return measure("/gc/heap/live:bytes")
	}
	before := heap()
	compiled, err := load(metered, m.Dir)
	if err != nil {
		return 0, err
	}
	defer compiled.Runtime.Close(context.Background())
	cost = max(0, heap()-before)
	runtime.KeepAlive(metered)
	err = filepath.Walk(m.Dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Name() != meteredFile {
			cost += info.Size()
		}
		return err
	})
	if cost > maxCost {
		return 0, fmt.Errorf("it takes more than %d MiB once compiled", maxCost>>20)
	}
	return cost, err
}
