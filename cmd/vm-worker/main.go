// Command vm-worker runs Berth's jobs on Linux machines.
package main

import (
	"context"
	"os"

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
	os.Exit(daemon.Main(daemon.Program{
		Name: "vm-worker", Summary: "runs jobs on Linux machines", Flags: settings.Flags,
		Run: func(ctx context.Context, process daemon.Process) error {
			config, err := settings.Config(ctx, process.ID, process.StateDir, process.Log)
			if err != nil {
				return err
			} else if config.Problem != "" { // It stays, so that status and the jobs that need it can say why.
				process.Log.Error("this host cannot run Linux jobs", "problem", config.Problem)
			}
			return worker.Serve(ctx, process.Fleet, config, process.Drain)
		},
	}, os.Args[1:]))
}
