// Command coordinator serves Berth's NATS and HTTP APIs: it decides where each job runs, and carries out file calls.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/callout"
	"github.com/berth/berth/internal/coordinator"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/publish"
)

func main() {
	var settings coordinator.Settings
	var web gateway.Settings
	os.Exit(daemon.Main(daemon.Program{
		Name: "coordinator", Summary: "serves Berth's NATS and HTTP APIs",
		Flags: func(flags *pflag.FlagSet) { settings.Flags(flags); web.Flags(flags) },
		Prepare: func(ctx context.Context) error {
			return errors.Join(web.Check(), settings.Load(ctx), callout.CheckKey(os.Getenv("BERTH_AUTH_KEY")))
		},
		Run: func(ctx context.Context, process daemon.Process) error {
			if key := os.Getenv("BERTH_AUTH_KEY"); key != "" {
				var stop func()
				if err := process.AwaitUnless(ctx, callout.ErrWrongKey, func() (err error) {
					stop, err = callout.Start(process.Conn.Opts, key, process.Tenants, process.Log)
					return err
				}); err != nil {
					return err
				}
				defer stop()
			}
			// Links are signed with the key of the auth callout, which coordinators share and workers lack.
			key := cmp.Or(os.Getenv("BERTH_AUTH_KEY"), rand.Text())
			settings.Shelf = publish.New(process.Chunks, web.Origin(), key)
			defer settings.Shelf.Sweep(process.Log)()
			settings.ID = process.ID
			var service *coordinator.Coordinator
			if err := process.Await(ctx, func() (err error) {
				service, err = coordinator.Start(ctx, process.Fleet, &settings)
				return err
			}); err != nil {
				return err
			}
			// The gateway drains first, since its requests may need this coordinator.
			drained := sync.OnceValue(func() time.Time { return time.Now().Add(process.Drain) })
			context.AfterFunc(ctx, func() { drained() })
			defer func() { service.Close(max(time.Until(drained()), time.Second)) }()
			if web.Address != "" {
				return serveHTTP(ctx, process, web, key, settings.Shelf)
			}
			process.Health.Part()(nil)
			<-ctx.Done()
			return nil
		},
	}, os.Args[1:]))
}

// serveHTTP serves until the context ends.
func serveHTTP(ctx context.Context, process daemon.Process, settings gateway.Settings, key string, shelf *publish.Shelf) error {
	connect, err := gateway.Beside(process.Conn)
	if err != nil {
		return err
	}
	others := process.Health.Probes()
	others[publish.Pattern] = shelf
	api := gateway.New(gateway.Config{Settings: settings, Connect: connect, Key: key, Spend: process.Ledger.Spend, Others: others, Drain: process.Drain, Log: process.Log})
	defer api.Close()
	address, stop, err := api.Listen()
	if err != nil {
		return err
	}
	defer stop()
	process.Log.Info("serving the HTTP API", "address", address.String())
	process.Health.Part()(nil)
	<-ctx.Done()
	return nil
}
