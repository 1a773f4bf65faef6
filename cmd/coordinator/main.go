// Command coordinator serves Berth's NATS API: it decides where each job runs, and carries out file calls.
package main

import (
	"context"
	"os"

	"github.com/berth/berth/internal/callout"
	"github.com/berth/berth/internal/coordinator"
	"github.com/berth/berth/internal/daemon"
)

func main() {
	var settings coordinator.Settings
	os.Exit(daemon.Main(daemon.Program{
		Name: "coordinator", Summary: "serves Berth's NATS API",
		Flags: settings.Flags, Prepare: settings.Load,
		Run: func(ctx context.Context, process daemon.Process) error {
			if key := os.Getenv("BERTH_AUTH_KEY"); key != "" {
				stop, err := callout.Start(process.Conn.Opts, key, process.Tenants, process.Log)
				if err != nil {
					return err
				}
				defer stop()
			}
			service, err := coordinator.Start(ctx, process.Fleet, &settings)
			if err != nil {
				return err
			}
			defer service.Close()
			<-ctx.Done()
			return nil
		},
	}, os.Args[1:]))
}
