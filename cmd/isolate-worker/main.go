// Command isolate-worker runs Berth's jobs in WebAssembly.
package main

import (
	"context"
	"os"

	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/role/isolateworker"
	"github.com/berth/berth/internal/worker"
)

func main() {
	var settings isolateworker.Settings
	os.Exit(daemon.Main(daemon.Program{
		Name: "isolate-worker", Summary: "runs jobs in WebAssembly", Flags: settings.Flags,
		Run: func(ctx context.Context, process daemon.Process) error {
			return worker.Serve(ctx, process.Fleet, settings.Config(process.ID).Reporting(process.Health.Part()), process.Drain)
		},
	}, os.Args[1:]))
}
