// Package standalone is the all-in-one server: the fleet's own coordinator and workers in one process,
// with an embedded nats-server and chunks on disk.
package standalone

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth/berth/internal/coordinator"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/publish"
	"github.com/berth/berth/internal/telemetry"
	"github.com/berth/berth/internal/worker"
	"github.com/berth/berth/pkg/chunks"
)

// A Server is a running all-in-one server.
type Server struct {
	// Address is how clients reach it.
	Address     Address
	door        *doorkeeper
	health      *daemon.Health
	coordinator *coordinator.Coordinator
	workers     []*worker.Worker
	// failed ends if a worker or JetStream does. The next command then starts a fresh server.
	failed context.Context
	fail   context.CancelFunc
	// cleanups run in reverse order.
	cleanups []func() error
}

// Start starts a server whose data is in dir. The address holds the token, and the ports to use again if they are free.
func Start(ctx context.Context, dir string, settings *Settings, address Address, log *slog.Logger) (_ *Server, err error) {
	s := &Server{Address: address, health: daemon.NewHealth(ctx)}
	s.failed, s.fail = context.WithCancel(context.Background())
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	if err := errors.Join(settings.Gateway.Check(), settings.Load(ctx)); err != nil {
		return nil, err
	}
	s.Address.Policy, s.Address.Settings = settings.Policy, settings.digests
	serving := s.health.Part()
	stopProbes, err := s.health.Listen(settings.Monitor)
	if err != nil {
		return nil, err
	}
	s.atClose(stopProbes)
	joined, err := s.openFleet(ctx, dir, settings, log)
	if err != nil {
		return nil, err
	}
	listener, err := listen(address.HTTPPort)
	if err != nil {
		return nil, err
	}
	s.atClose(func() { _ = listener.Close() })
	s.Address.HTTPPort = listener.Addr().(*net.TCPAddr).Port
	settings.Shelf = publish.New(joined.Chunks, cmp.Or(settings.Gateway.Origin(), s.Address.HTTPURL()), address.Token)
	s.atClose(settings.Shelf.Sweep(log))
	stopWorkers, err := s.startWorkers(ctx, joined, dir, settings)
	// The workers stop first, so that clients can still be told how their jobs ended.
	defer func() { s.cleanups = append(s.cleanups, stopWorkers) }()
	if err != nil {
		return nil, err
	}
	if s.coordinator, err = coordinator.Start(ctx, joined, &settings.Settings); err != nil {
		return nil, err
	}
	s.atClose(func() { s.coordinator.Close(time.Second) })
	if err := s.serveHTTP(listener, settings, joined.Ledger, log); err != nil {
		return nil, err
	}
	s.health.Joined(joined)
	serving(nil)
	return s, nil
}

func (s *Server) openFleet(ctx context.Context, dir string, settings *Settings, log *slog.Logger) (*fleet.Fleet, error) {
	port := s.Address.NATSPort
	if probe, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port)); err != nil || probe.Close() != nil {
		port = 0
	}
	door := &doorkeeper{operatorToken: s.Address.Token, fleetToken: rand.Text()}
	embedded, conn, err := startNATS(dir, port, door, log, s.fail)
	if err != nil {
		return nil, err
	}
	s.door, s.Address.NATSPort = door, embedded.Addr().(*net.TCPAddr).Port
	s.cleanups = append(s.cleanups, func() error {
		conn.Close()
		embedded.Shutdown()
		embedded.WaitForShutdown()
		return nil
	})
	store, err := chunks.NewDiskStore(filepath.Join(dir, "chunks"))
	if err != nil {
		return nil, err
	}
	options := settings.Fleet
	if options.CacheBytes, options.Logger = settings.CacheMB<<20, log; options.SecretKey == "" {
		if options.SecretKey, err = Home(dir).secretKey(); err != nil {
			return nil, err
		}
	}
	joined, err := fleet.Open(ctx, conn, telemetry.Metered(store), options)
	if err == nil {
		joined.Tenants.Disconnect = door.disconnect
		door.tenants.Store(joined.Tenants)
		s.cleanups = append(s.cleanups, joined.Close)
	}
	return joined, err
}

// startWorkers returns a stop that must be called even after an error.
func (s *Server) startWorkers(ctx context.Context, joined *fleet.Fleet, dir string, settings *Settings) (stop func() error, _ error) {
	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	group, failed := errgroup.WithContext(running)
	context.AfterFunc(failed, s.fail)
	stop = func() error { cancel(); return group.Wait() }
	// The names never change, so a server that was killed takes up its own leases and lanes at once.
	linux, err := settings.Linux.Configs(ctx, "linux", dir, joined.Log)
	if err != nil {
		return stop, err
	}
	// The server is ready without a Linux backend, which many hosts lack.
	for _, config := range append([]worker.Config{settings.Isolate.Config("isolate").Reporting(s.health.Part())}, linux...) {
		w, err := worker.Join(ctx, joined, config)
		if err != nil {
			return stop, err
		}
		s.workers = append(s.workers, w)
		group.Go(func() error { return w.Run(failed, settings.Drain) })
	}
	return stop, nil
}

// Wait returns when the context ends, when a worker or JetStream fails, or when the server has had no work for idleExit, unless that is zero.
func (s *Server) Wait(ctx context.Context, idleExit time.Duration) {
	busy := time.Now()
	for ticks := time.Tick(min(cmp.Or(idleExit, time.Hour)/4+1, time.Second)); ; {
		select {
		case <-ctx.Done():
			return
		case <-s.failed.Done():
			return
		case <-ticks:
		}
		if slices.ContainsFunc(s.workers, (*worker.Worker).Active) {
			busy = time.Now()
		} else if idleExit > 0 && min(time.Since(busy), s.coordinator.Idle()) > idleExit {
			return
		}
	}
}

// Close stops the server.
func (s *Server) Close() (err error) {
	for _, cleanup := range slices.Backward(s.cleanups) {
		err = errors.Join(err, cleanup())
	}
	s.cleanups = nil
	return err
}

func (s *Server) atClose(stop func()) {
	s.cleanups = append(s.cleanups, func() error { stop(); return nil })
}
