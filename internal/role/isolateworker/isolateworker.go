// Package isolateworker joins the job loop to the wazero isolate, for its own program and the all-in-one server alike.
package isolateworker

import (
	"context"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/isolate"
	"github.com/berth/berth/internal/isolate/quickjs"
	"github.com/berth/berth/internal/worker"
	"github.com/berth/berth/pkg/api"
)

// Settings configure the worker.
type Settings struct {
	Slots int
	// CodeCache keeps the compiled guest, which takes seconds to make.
	CodeCache string
	// JSEngine is a local copy of the JavaScript engine.
	JSEngine string
}

// Flags declares the settings.
func (s *Settings) Flags(flags *pflag.FlagSet) {
	if cache, err := os.UserCacheDir(); err == nil {
		s.CodeCache = filepath.Join(cache, "berth", "wazero")
	}
	flags.IntVar(&s.Slots, "isolate-slots", 64, "how many isolate jobs run at once")
	flags.StringVar(&s.CodeCache, "code-cache", s.CodeCache, "`folder` for the isolate's compiled code")
	flags.StringVar(&s.JSEngine, "js-engine", "", "take the JavaScript engine from this `file`, the tarball of "+quickjs.Package+" or its quickjs.wasm, and not from npm")
}

// Config returns the worker's configuration.
func (s *Settings) Config(id string) worker.Config {
	return worker.Config{
		Worker: api.Worker{ID: id, Backend: api.BackendIsolate, Slots: s.Slots},
		Start: func(ctx context.Context, w *worker.Worker) (worker.Backend, error) {
			cache := s.CodeCache
			if os.MkdirAll(cache, 0o700) != nil { // Without a cache, each start is only slower.
				cache = ""
			}
			defer debug.FreeOSMemory() // Loading the guest leaves much garbage, which an idle worker would keep.
			return isolate.New(ctx, isolate.Options{CacheDir: cache, JavaScript: quickjs.Source{File: s.JSEngine, Store: w.Fleet().Chunks}})
		},
	}
}
