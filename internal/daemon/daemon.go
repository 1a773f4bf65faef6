// Package daemon is what the fleet's programs share: their settings, their connections, and their way to stop.
package daemon

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/natsenv"
	"github.com/berth/berth/internal/telemetry"
	"github.com/berth/berth/internal/version"
	"github.com/berth/berth/pkg/chunks/s3"
	"github.com/berth/berth/pkg/jetstreamfs"
)

const maxReplicas = 5

// A Program is one of the fleet's.
type Program struct {
	Name, Summary string
	// Flags declares the program's own settings.
	Flags func(*pflag.FlagSet)
	// Prepare, if set, checks them before anything is connected to.
	Prepare func(context.Context) error
	// Run serves until the context ends.
	Run func(context.Context, Process) error
}

// A Process is a running program's share of the fleet.
type Process struct {
	*fleet.Fleet
	ID string
	// StateDir is the process's own. Nothing in it needs to last.
	StateDir string
	Drain    time.Duration
	// Health is not ready until Run has added a part to it.
	Health *Health
}

type settings struct {
	storage
	telemetry                               telemetry.Settings
	options                                 fleet.Options
	natsURL, context, id, stateDir, monitor string
	replicas                                int
	cacheMB                                 int64
	drain                                   time.Duration
}

// Main runs a program and returns its exit status.
func Main(program Program, args []string) int {
	var s settings
	flags := pflag.NewFlagSet(program.Name, pflag.ContinueOnError)
	flags.SortFlags = false
	flags.Usage = func() {
		fmt.Fprintf(os.Stderr, "%s: %s\n\nEach flag can also be set as a variable: --cache-mb as BERTH_CACHE_MB.\n"+
			"Credentials come from the NATS_* and AWS_* variables. --version names the build.\n\n%s", program.Name, program.Summary, flags.FlagUsages())
	}
	program.Flags(flags)
	flags.StringVar(&s.natsURL, "nats-url", "", "`URLs` of NATS (default: NATS_URL)")
	flags.StringVar(&s.context, "context", "", "`name` of a context of the nats command")
	flags.IntVar(&s.replicas, "replicas", 1, "replicas of the JetStream streams that this process creates")
	s.flags(flags)
	flags.Int64Var(&s.cacheMB, "cache-mb", 256, "how much of the workspaces is cached in memory, in MiB")
	flags.StringVar(&s.id, "id", "", "`name` that no other running process has (default: a random one)")
	flags.StringVar(&s.stateDir, "state-dir", "", "`folder` of this process's own, for caches and scratch space (default: a temporary one)")
	flags.StringVar(&s.monitor, "monitor", "", "`address` at which to serve /healthz, /readyz and /metrics")
	s.telemetry.Flags(flags)
	flags.DurationVar(&s.drain, "drain", 30*time.Second, "how long the jobs and requests in hand get to end after SIGTERM")
	if slices.Equal(args, []string{"--version"}) { // It is no flag, or BERTH_VERSION would set it.
		fmt.Println(version.Line(program.Name))
		return 0
	}
	err := flags.Parse(args)
	if errors.Is(err, pflag.ErrHelp) {
		return 0
	} else if err == nil && flags.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	if err == nil {
		s.options, err = FleetOptions()
		err = errors.Join(err, FromEnvironment(flags), s.check(), s.telemetry.Check())
	}
	if err == nil && (s.replicas < 1 || s.replicas > maxReplicas) {
		err = fmt.Errorf("JetStream keeps 1 to %d replicas, and not %d", maxReplicas, s.replicas)
	}
	if err == nil && s.id != "" {
		err = jetstreamfs.CheckName("process", s.id)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", program.Name, err)
		return 2
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal cuts the drain short.
	if err := s.run(ctx, program); err != nil && !errors.Is(err, context.Canceled) {
		fmt.Fprintf(os.Stderr, "%s: %v\n", program.Name, err)
		return 1
	}
	return 0
}

func (s *settings) run(ctx context.Context, program Program) (err error) {
	process := Process{ID: s.id, StateDir: s.stateDir, Drain: s.drain, Health: NewHealth(ctx)}
	if process.ID == "" {
		process.ID = program.Name + "-" + strings.ToLower(rand.Text()[:8])
	}
	log, stopTelemetry := s.telemetry.Start(program.Name, process.ID)
	defer stopTelemetry()
	if program.Prepare != nil {
		if err := program.Prepare(ctx); err != nil {
			return err
		}
	}
	stopProbes, err := process.Health.Listen(s.monitor)
	if err != nil {
		return err
	}
	defer stopProbes()
	if process.StateDir == "" {
		// Not /tmp, which is often in memory.
		if process.StateDir, err = os.MkdirTemp(cmp.Or(os.Getenv("TMPDIR"), "/var/tmp"), "berth-"); err != nil {
			return err
		}
		defer os.RemoveAll(process.StateDir)
	}
	conn, err := natsenv.Connect(s.natsURL, s.context, nats.Name("berth "+process.ID), nats.MaxReconnects(-1), nats.ReconnectWait(500*time.Millisecond),
		nats.PingInterval(time.Second), nats.MaxPingsOutstanding(3), // A server that falls silent is left before the claims lapse.
		nats.RetryOnFailedConnect(true), nats.ErrorHandler(fleet.LogErrors(log)))
	if err != nil {
		return err
	}
	defer conn.Close()
	if process.Fleet, err = s.join(ctx, conn, process.StateDir, log); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, process.Close()) }()
	process.Health.Joined(process.Fleet)
	log.Info("started", "id", process.ID)
	// NATS is given up only when it refuses the credentials, and then the process is of no use.
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	closed := conn.StatusChanged(nats.CLOSED)
	go func() {
		select {
		case <-closed:
			giveUp()
		case <-ctx.Done():
		}
	}()
	if err = program.Run(ctx, process); conn.IsClosed() {
		return fmt.Errorf("NATS closed the connection for good: %w", cmp.Or(conn.LastError(), nats.ErrConnectionClosed))
	}
	return err
}

func (s *settings) join(ctx context.Context, conn *nats.Conn, stateDir string, log *slog.Logger) (joined *fleet.Fleet, err error) {
	attempt := func() (*fleet.Fleet, error) {
		if !conn.IsConnected() {
			return nil, fmt.Errorf("not connected to NATS: %w", cmp.Or(conn.LastError(), nats.ErrNoServers))
		}
		store, err := s.open(ctx, stateDir)
		if err != nil {
			return nil, err
		}
		s.options.Replicas, s.options.CacheBytes, s.options.Logger = s.replicas, s.cacheMB<<20, log
		if s.dir == "" {
			s.options.OwnBucket, _, _ = strings.Cut(s.bucket, "/")
		}
		return fleet.Open(ctx, conn, store, s.options)
	}
	err = await(ctx, conn, log, s3.ErrMisconfigured, func() (err error) {
		joined, err = attempt()
		return err
	})
	return joined, err
}

// AwaitUnless is Await for a step that can also fail in a way which no waiting mends.
func (p Process) AwaitUnless(ctx context.Context, hopeless error, step func() error) error {
	return await(ctx, p.Conn, p.Log, hopeless, step)
}

func await(ctx context.Context, conn *nats.Conn, log *slog.Logger, hopeless error, step func() error) error {
	var last error
	err := fleet.Await(ctx, conn, log, func() error {
		if last = step(); errors.Is(last, hopeless) {
			return nil
		}
		return last
	})
	return cmp.Or(err, last)
}
