// Command isolate-worker runs Berth's jobs in WebAssembly.
package main

import (
	"context"
	"os"

	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/role/isolateworker"
	"github.com/berth/berth/internal/worker"
)

func main() {
	var settings isolateworker.Settings
	labels := worker.Labels{}
	os.Exit(daemon.Main(daemon.Program{
		Name: "isolate-worker", Summary: "runs jobs in WebAssembly",
		Flags: func(flags *pflag.FlagSet) { settings.Flags(flags); labels.Flags(flags) },
		Run: func(ctx context.Context, process daemon.Process) error {
			config := settings.Config(process.ID).Reporting(process.Health.Part())
			config.Labels = labels
			return worker.Serve(ctx, process.Fleet, config, process.Drain)
		},
	}, os.Args[1:]))
}
