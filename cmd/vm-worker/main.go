// Command vm-worker runs Berth's jobs on Linux machines.
package main

import (
	"context"
	"os"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/berth/berth/internal/computerd"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/role/vmworker"
	"github.com/berth/berth/internal/worker"
)

func main() {
	if len(os.Args) > 1 && os.Args[1] == "computerd" {
		os.Exit(computerd.Main(os.Args[2:]))
	}
	var settings vmworker.Settings
	labels := worker.Labels{}
	os.Exit(daemon.Main(daemon.Program{
		Name: "vm-worker", Summary: "runs jobs on Linux machines",
		Flags: func(flags *pflag.FlagSet) { settings.Flags(flags); labels.Flags(flags) },
		Run: func(ctx context.Context, process daemon.Process) error {
			configs, err := settings.Configs(ctx, process.ID, process.StateDir, process.Log)
			if err != nil {
				return err
			}
			for i, config := range configs {
				configs[i] = config.Reporting(process.Health.Part())
			}
			workers, ctx := errgroup.WithContext(ctx)
			for _, config := range configs {
				if config.Problem != "" { // It stays, so that status and the jobs that need it can say why.
					process.Log.Error("this host cannot run Linux jobs", "backend", config.Backend, "problem", config.Problem)
				}
				config.Labels = labels
				workers.Go(func() error { return worker.Serve(ctx, process.Fleet, config, process.Drain) })
			}
			return workers.Wait()
		},
	}, os.Args[1:]))
}
