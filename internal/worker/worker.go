// Package worker is the one job loop, which every backend shares: claim, heartbeat, run, stream,
// commit, record, acknowledge.
package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/telemetry"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// Config describes a worker.
type Config struct {
	// Worker is its entry in the roster. One with a Problem takes no jobs, and needs no Start.
	api.Worker
	// CurrentAccelerator, if set, gives the Accelerator of a driver that chooses one as it goes.
	CurrentAccelerator func() string
	// Start returns the backend. It may take a while, and jobs queue for the worker meanwhile.
	Start func(ctx context.Context, w *Worker) (Backend, error)
}

// A Backend runs jobs until it is closed.
type Backend interface {
	job.Runner
	Close() error
}

// A Worker takes one backend's jobs from the queue and sees each to its end.
type Worker struct {
	Config
	fleet  *fleet.Fleet
	log    *slog.Logger
	runner job.Runner
	slots  chan struct{}
	reruns turns
	// leasing keeps the taking of a workspace's lease apart from its release.
	leasing turns
	acks    lateAck

	// These go in the roster.
	incarnation                  string
	joined                       time.Time
	draining                     atomic.Bool
	endedJobs, endedMicroseconds atomic.Int64

	// running ends when the drain is over, and stops the jobs that are left.
	running context.Context
	abort   context.CancelCauseFunc
	// serving ends sooner, and stops the services while they can still commit.
	serving     context.Context
	stopServing context.CancelCauseFunc
	services    serviceTable
	serviceJobs sync.WaitGroup

	kills   *nats.Subscription
	service micro.Service

	mu     sync.Mutex
	claims map[fleet.JobRef]*claim
	// machines holds the leases, by workspace ID.
	machines map[string]heldMachine
	jobs     sync.WaitGroup
}

var errShutdown = errors.New("the worker was stopped")

// Join enters a worker in the roster, once JetStream answers. Jobs may queue for it from then on, and it takes them once Run is called.
func Join(ctx context.Context, f *fleet.Fleet, config Config) (_ *Worker, err error) {
	if err := jetstreamfs.CheckName("worker", config.ID); err != nil {
		return nil, err
	} else if config.Slots < 1 {
		return nil, fmt.Errorf("a worker needs at least one slot, not %d", config.Slots)
	}
	w := &Worker{
		Config: config, fleet: f, log: f.Log.With("worker", config.ID), slots: make(chan struct{}, config.Slots),
		incarnation: rand.Text(), joined: time.Now(), claims: map[fleet.JobRef]*claim{}, machines: map[string]heldMachine{},
	}
	w.running, w.abort = context.WithCancelCause(context.WithoutCancel(ctx))
	w.serving, w.stopServing = context.WithCancelCause(w.running)
	if w.kills, err = f.Ledger.OnKill(w.kill); err != nil {
		return nil, err
	} else if w.service, err = w.advertise(); err != nil {
		return nil, err
	}
	if err := f.Await(ctx, func() error { return f.Roster.Renew(ctx, w.describe(), true) }); err != nil {
		return nil, fmt.Errorf("join the roster: %w", err)
	}
	return w, nil
}

// Serve is Join and then Run.
func Serve(ctx context.Context, f *fleet.Fleet, config Config, drain time.Duration) error {
	w, err := Join(ctx, f, config)
	if err != nil {
		return err
	}
	return w.Run(ctx, drain)
}

// hasMachines reports whether jobs may have outside effects, and belong to a workspace's machine.
func (w *Worker) hasMachines() bool { return w.Backend != api.BackendIsolate }

// Run takes jobs until the context ends. Then it gives those in hand the drain to end, and leaves the roster.
func (w *Worker) Run(ctx context.Context, drain time.Duration) error {
	beating, stopBeating := context.WithCancel(context.WithoutCancel(ctx))
	var heart sync.WaitGroup
	heart.Go(func() { w.beat(beating, ctx.Done()) })
	err := w.work(ctx, drain)
	w.Abort()
	w.acks.flush()
	stopBeating()
	heart.Wait()
	_, _ = w.kills.Unsubscribe(), w.service.Stop()
	if err := w.fleet.Roster.Leave(context.WithoutCancel(ctx), w.ID); err != nil {
		w.log.Warn("leaving the roster failed; the entry will expire", "error", err)
	}
	return err
}

// Abort stops the jobs in hand, as the end of the drain does.
func (w *Worker) Abort() { w.abort(errShutdown) }

func (w *Worker) work(ctx context.Context, drain time.Duration) error {
	if w.Problem != "" {
		<-ctx.Done()
		return nil
	}
	backend, err := w.Start(ctx, w)
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return fmt.Errorf("start the %s backend: %w", w.Backend, err)
	}
	w.runner = backend
	defer telemetry.OfferSlots(w.Backend, w.Slots)()
	defer w.takeMachineOrders(backend)()
	lanes := []fleet.Lane{fleet.SharedLane(w.Backend)}
	if w.hasMachines() {
		lanes = append(lanes, fleet.OwnLane(w.ID))
	}
	in, err := w.openIntake(ctx, (*intake).takeJobs, lanes...)
	if err == nil {
		<-ctx.Done()
	}
	in.close()
	w.drain(drain)
	return errors.Join(err, backend.Close())
}

// hold reports false for a job that the worker has in hand already.
func (w *Worker) hold(c *claim) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, duplicate := w.claims[c.job.Ref()]
	if !duplicate {
		w.claims[c.job.Ref()] = c
	}
	return !duplicate
}

func (w *Worker) drop(c *claim) {
	c.stop(nil)
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.claims, c.job.Ref())
}

func (w *Worker) kill(ref fleet.JobRef) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if c := w.claims[ref]; c != nil {
		c.stop(errKilled)
	}
}

// Fleet returns the worker's handle on what the fleet shares.
func (w *Worker) Fleet() *fleet.Fleet { return w.fleet }

// Active reports whether the worker has a job in hand.
func (w *Worker) Active() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.claims) > 0
}

// sleep reports whether the whole time passed.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
