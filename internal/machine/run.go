package machine

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/mount"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

const (
	// stopPatience is how long a guest may take to end a job's processes.
	stopPatience = 30 * time.Second
	// harvestPatience is how long it may take to send changes, plus the time that progress earns.
	harvestPatience = 2 * time.Minute
	timePerChange   = 10 * time.Millisecond
	timePerChunk    = 250 * time.Millisecond
)

// A run is one attempt on a guest.
type run struct {
	ctx     context.Context
	guest   *guest
	id      uint64
	attempt *job.Attempt
	limits  job.Limits
	mounts  *mount.Tree
	// tree is what the run's view shows, and syncedIn counts the content that the guest was sent for it.
	tree     atomic.Pointer[jetstreamfs.Tree]
	syncedIn atomic.Int64

	reports      chan *guestproto.Report
	stdinCredits chan struct{} // holds a token for each block that the guest has yet to take
	feed         func()        // starts feedStdin, once
	// stopping is closed by stop, and ended when the run is over.
	stopping, ended chan struct{}
	stop            func()
	fault           atomic.Pointer[error]

	// The rest belongs to the goroutine that follows the reports.
	stdout, stderr io.Writer
	outcome        job.Outcome
	syncedOut      int64
	// serving says that the shell has ended, and the run goes on as a service.
	serving  bool
	exited   bool
	output   int64
	overflow *abandon.LimitError
	changes  applier
	// patience is how much longer the worker waits for the guest, once it is timed. Time that
	// the worker itself spends does not count.
	patience time.Duration
	timed    bool
}

// run runs one attempt, as a job.Runner does.
func (g *guest) run(ctx context.Context, attempt *job.Attempt) (job.Outcome, error) {
	limits := withDefaults(attempt.Limits)
	start, err := startOrder(attempt, limits)
	if err != nil {
		return job.Outcome{}, err
	}
	select {
	case g.places <- struct{}{}:
	case <-ctx.Done():
		return job.Outcome{Stopped: true}, nil
	}
	held := cleanup{func() { <-g.places }}
	defer func() { held.run() }()
	if ctx.Err() != nil {
		return job.Outcome{Stopped: true}, nil
	}
	r := g.newRun(ctx, attempt, limits)
	held = append(held, func() { g.endRun(r) }, g.views.assign(ctx, r, func(view guestproto.View) {
		start.View, start.Now = view, time.Now().UnixNano()
		g.order(guestproto.Order{Job: r.id, Start: start})
	}))
	spare := context.AfterFunc(ctx, r.stop)
	if attempt.OnStart != nil {
		attempt.OnStart(r)
	}

	done, err := r.follow()
	spared := spare()
	if err == nil && done.Stays && (!start.MayStay || !r.exited) {
		err = violation("processes that stay without leave")
	}
	if err != nil {
		return r.result(), g.blame(err)
	}
	err = g.blame(r.finish(done))
	outcome := r.result()
	if done.Stays {
		s := newService(r)
		if s.held, held = held, nil; err == nil && spared && outcome.Limit == nil {
			outcome.Service = s
		} else {
			s.Close()
		}
	} else if err == nil {
		g.views.offer(r)
	}
	return outcome, err
}

// A cleanup frees what is held, the last thing first.
type cleanup []func()

func (c cleanup) run() {
	for _, free := range slices.Backward(c) {
		free()
	}
}

// blame destroys a guest for a violation, and words any error of one that has died.
func (g *guest) blame(err error) error {
	if errors.As(err, new(violation)) {
		g.fail(err)
	}
	if err != nil && g.life.Err() != nil {
		return g.lost()
	}
	return err
}

func (r *run) result() job.Outcome {
	r.outcome.Usage.SyncedInBytes, r.outcome.Usage.SyncedOutBytes = r.syncedIn.Load(), r.syncedOut
	return r.outcome
}

func (r *run) newApplier(edit *jetstreamfs.Edit) applier {
	return applier{ctx: r.guest.life, edit: edit, paths: guestproto.MaxChanges, bytes: r.limits.ScratchBytes}
}

func (g *guest) newRun(ctx context.Context, attempt *job.Attempt, limits job.Limits) *run {
	r := &run{
		ctx: ctx, guest: g, attempt: attempt, limits: limits, mounts: attempt.Mounts, stdout: attempt.Stdout, stderr: attempt.Stderr,
		reports:      make(chan *guestproto.Report, guestproto.Window+2), // and Exit, and Done
		stdinCredits: make(chan struct{}, guestproto.Window),
		stopping:     make(chan struct{}), ended: make(chan struct{}),
	}
	r.changes = r.newApplier(attempt.Edit)
	r.tree.Store(new(attempt.Edit.Base()))
	r.feed = sync.OnceFunc(func() {
		if attempt.Stdin != nil {
			go r.feedStdin()
		}
	})
	r.stop = sync.OnceFunc(func() {
		close(r.stopping)
		g.order(guestproto.Order{Job: r.id, Stop: true})
	})
	g.mu.Lock()
	defer g.mu.Unlock()
	g.lastJob++
	r.id, g.runs[g.lastJob] = g.lastJob, r
	r.outcome.NewMachine = r.id == 1
	return r
}

func (g *guest) endRun(r *run) {
	close(r.ended)
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.runs, r.id)
}

// Signal implements job.Process.
func (r *run) Signal(number int) { r.guest.order(guestproto.Order{Job: r.id, Signal: number}) }

// Resize implements job.Process.
func (r *run) Resize(size api.Terminal) {
	r.guest.order(guestproto.Order{Job: r.id, Resize: wireTerminal(size)})
}

// spoil stops the job and makes it fail with err, which is not the guest's doing.
func (r *run) spoil(err error) {
	r.fault.CompareAndSwap(nil, &err)
	r.stop()
}
