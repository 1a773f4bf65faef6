// Command coordinator serves Berth's NATS API: it decides where each job runs, and carries out file calls.
package main

import (
	"context"
	"os"

	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/coordinator"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/pkg/policy"
)

func main() {
	var paths string
	var engine *policy.Engine
	os.Exit(daemon.Main(daemon.Program{
		Name: "coordinator", Summary: "serves Berth's NATS API",
		Flags: func(flags *pflag.FlagSet) {
			flags.StringVar(&paths, "policy", "", "Rego `files`, folders or bundles that extend the built-in policy, with colons between")
		},
		Prepare: func(ctx context.Context) (err error) {
			engine, err = policy.Load(ctx, paths)
			return err
		},
		Run: func(ctx context.Context, process daemon.Process) error {
			service, err := coordinator.Start(ctx, process.Fleet, engine)
			if err != nil {
				return err
			}
			defer service.Close()
			<-ctx.Done()
			return nil
		},
	}, os.Args[1:]))
}
