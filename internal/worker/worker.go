// Package worker is the one job loop, which every backend shares: claim, heartbeat, run, stream,
// commit, record, acknowledge.
package worker

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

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
	member fleet.Member
	runner job.Runner
	slots  chan struct{}
	reruns turns

	// running ends when the drain is over, and stops the jobs that are left.
	running context.Context
	abort   context.CancelCauseFunc
	// serving ends sooner, and stops the services while they can still commit.
	serving     context.Context
	stopServing context.CancelCauseFunc
	services    serviceTable
	serviceJobs sync.WaitGroup

	kills *nats.Subscription
	lanes map[fleet.Lane]jetstream.Consumer

	mu     sync.Mutex
	claims map[fleet.JobRef]*claim
	// machines holds the leases, by workspace ID.
	machines map[string]fleet.Machine
	jobs     sync.WaitGroup
}

var errShutdown = errors.New("the worker was stopped")

// Join enters a worker in the roster. Jobs may queue for it from then on, and it takes them once Run is called.
func Join(ctx context.Context, f *fleet.Fleet, config Config) (_ *Worker, err error) {
	if err := jetstreamfs.CheckName("worker", config.ID); err != nil {
		return nil, err
	} else if config.Slots < 1 {
		return nil, fmt.Errorf("a worker needs at least one slot, not %d", config.Slots)
	}
	w := &Worker{
		Config: config, fleet: f, log: f.Log.With("worker", config.ID), slots: make(chan struct{}, config.Slots),
		member: fleet.Member{Worker: config.Worker, Incarnation: rand.Text()},
		claims: map[fleet.JobRef]*claim{}, machines: map[string]fleet.Machine{}, lanes: map[fleet.Lane]jetstream.Consumer{},
	}
	w.running, w.abort = context.WithCancelCause(context.WithoutCancel(ctx))
	w.serving, w.stopServing = context.WithCancelCause(w.running)
	if w.Problem == "" {
		if w.lanes[fleet.SharedLane(w.Backend)] = nil; w.hasMachines() {
			w.lanes[fleet.OwnLane(w.ID)] = nil
		}
	}
	for lane := range w.lanes {
		if w.lanes[lane], err = f.Queue.Consumer(ctx, lane); err != nil {
			return nil, fmt.Errorf("join the queue: %w", err)
		}
	}
	if w.kills, err = f.Ledger.OnKill(w.kill); err != nil {
		return nil, err
	}
	if err := f.Roster.Renew(ctx, w.member, true); err != nil {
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
	heart.Go(func() { w.beat(beating) })
	err := w.work(ctx, drain)
	w.abort(errShutdown)
	stopBeating()
	heart.Wait()
	_ = w.kills.Unsubscribe()
	if err := w.fleet.Roster.Leave(context.WithoutCancel(ctx), w.ID); err != nil {
		w.log.Warn("leaving the roster failed; the entry will expire", "error", err)
	}
	return err
}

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
	var pullers sync.WaitGroup
	for lane, consumer := range w.lanes {
		pullers.Go(func() { w.pull(ctx, lane, consumer) })
	}
	pullers.Wait()
	defer time.AfterFunc(drain, func() { w.abort(errShutdown) }).Stop()
	stopServices := func() { w.stopServing(errors.New("its worker was stopped")) }
	defer time.AfterFunc(drain/2, stopServices).Stop()
	w.jobs.Wait()
	stopServices()
	w.serviceJobs.Wait()
	return backend.Close()
}

func (w *Worker) pull(ctx context.Context, lane fleet.Lane, consumer jetstream.Consumer) {
	const pullFor = 3 * time.Second // A pull that a restarted server has forgotten costs at most this long.
	for ctx.Err() == nil {
		// The slot is not kept during the pull, or an idle lane would starve the other one.
		select {
		case w.slots <- struct{}{}:
			<-w.slots
		case <-ctx.Done():
			return
		}
		pulling, cancel := context.WithTimeout(ctx, pullFor)
		message, err := consumer.Next(jetstream.FetchContext(pulling))
		cancel()
		if err == nil {
			w.take(ctx, message)
		} else if !errors.Is(err, nats.ErrTimeout) && pulling.Err() != context.DeadlineExceeded && ctx.Err() == nil { //nolint:errorlint // Err gives it bare.
			w.log.Warn("taking a job failed; trying again", "error", err)
			sleep(ctx, time.Second)
			if renewed, err := w.fleet.Queue.Consumer(ctx, lane); err == nil {
				consumer = renewed
			}
		}
	}
}

// take claims a job, and starts it as soon as there is a slot.
func (w *Worker) take(ctx context.Context, message jetstream.Msg) {
	c := &claim{Worker: w, message: message, taken: time.Now()}
	if err := json.Unmarshal(message.Data(), &c.job); err != nil || c.job.Protocol > fleet.Protocol {
		w.log.Error("a job is not in a form that this worker knows, and waits for a newer one", "protocol", c.job.Protocol, "error", err)
		_ = message.NakWithDelay(time.Minute)
		return
	}
	c.ctx, c.stop = context.WithCancelCause(w.running)
	if !w.hold(c) {
		c.stop(nil)
		_ = message.NakWithDelay(fleet.ClaimLifetime)
		return
	}
	select {
	case w.slots <- struct{}{}:
		w.jobs.Go(func() {
			err := c.observe(c.handle)
			w.drop(c)
			<-w.slots
			c.acknowledge(err)
		})
	case <-ctx.Done():
		w.drop(c)
		_ = message.Nak()
	}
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

// beat renews the worker's place and its claims, and looks for kills whose notices it missed.
func (w *Worker) beat(ctx context.Context) {
	for sleep(ctx, fleet.HeartbeatEvery) {
		w.mu.Lock()
		claims := make([]*claim, 0, len(w.claims))
		for _, c := range w.claims {
			claims = append(claims, c)
		}
		w.mu.Unlock()
		for _, c := range claims {
			if c.message != nil {
				_ = c.message.InProgress()
			}
		}
		round, cancel := context.WithTimeout(ctx, fleet.HeartbeatEvery)
		if err := w.fleet.Roster.Renew(round, w.member, false); err != nil && ctx.Err() == nil {
			w.log.Warn("a heartbeat failed", "error", err)
		}
		for _, c := range claims {
			if round.Err() == nil && time.Since(c.taken) > fleet.HeartbeatEvery {
				c.checkKilled(round)
			}
		}
		cancel()
	}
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

// MachineRetired ends the lease of a workspace whose machine is gone.
func (w *Worker) MachineRetired(workspaceID string) {
	w.services.forget(workspaceID)
	w.mu.Lock()
	machine, ok := w.machines[workspaceID]
	for _, c := range w.claims {
		ok = ok && c.machine != machine // That job is about to get a new machine here.
	}
	if ok {
		delete(w.machines, workspaceID)
	}
	w.mu.Unlock()
	if ok {
		if err := w.fleet.Leases.Release(w.running, machine, w.ID); err != nil && w.running.Err() == nil {
			w.log.Warn("ending a lease failed; the workspace's jobs keep coming here", "error", err)
		}
	}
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
