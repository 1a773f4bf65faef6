package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/job"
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

	stdinBlock = 64 << 10
)

// A run is one attempt on a guest.
type run struct {
	ctx     context.Context
	guest   *guest
	id      uint64
	attempt *job.Attempt
	limits  job.Limits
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
		start.View = view
		g.order(guestproto.Order{Job: r.id, Start: start})
	}))
	spare := context.AfterFunc(ctx, r.stop)
	if attempt.OnStart != nil {
		attempt.OnStart(r)
	}

	done, err := r.follow()
	spared := spare()
	if err == nil && done.Stays && !(start.MayStay && r.exited) {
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
		ctx: ctx, guest: g, attempt: attempt, limits: limits, stdout: attempt.Stdout, stderr: attempt.Stderr,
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

// feedStdin may outlast the run, in a Read that nothing can interrupt.
func (r *run) feedStdin() {
	// Most inputs are short, and never need a large buffer.
	for buf := make([]byte, 512); ; {
		n, err := r.attempt.Stdin.Read(buf)
		if n > 0 {
			select {
			case r.stdinCredits <- struct{}{}:
				r.guest.order(guestproto.Order{Job: r.id, Stdin: buf[:n]})
			case <-r.ended:
				return
			}
		}
		select {
		case <-r.ended:
			return
		default:
		}
		switch {
		case errors.Is(err, io.EOF):
			r.guest.order(guestproto.Order{Job: r.id, EndStdin: true})
			return
		case err != nil: // An input that was cut must not pass for a whole one.
			r.streamFailed("read the job's input", err)
			return
		case n == len(buf) && n < stdinBlock:
			buf = make([]byte, stdinBlock)
		}
	}
}

// streamFailed spoils the job, unless its context has ended, which may well be the cause.
func (r *run) streamFailed(doing string, err error) {
	if r.ctx.Err() == nil {
		r.spoil(fmt.Errorf("%s: %w", doing, err))
	}
}

// tookStdin reads no input before the job has started, so that one which cannot leaves it for another try.
func (r *run) tookStdin() {
	select {
	case <-r.stdinCredits:
	default:
		r.feed()
	}
}

// follow handles reports until a Done.
func (r *run) follow() (*guestproto.Done, error) {
	for {
		report, err := r.next()
		if err == nil && report.Done != nil {
			return report.Done, nil
		} else if err == nil {
			err = r.handle(report)
		}
		if err != nil {
			return nil, err
		}
	}
}

// handle takes output, changes or an Exit.
func (r *run) handle(report *guestproto.Report) error {
	if report.Exit != nil {
		return r.exit(report.Exit)
	}
	err := r.take(report)
	if err == nil {
		r.guest.order(guestproto.Order{Job: r.id, Ack: true})
	}
	return err
}

func (r *run) next() (*guestproto.Report, error) {
	stopping := r.stopping
	var expired <-chan time.Time
	if r.timed {
		stopping, expired = nil, time.After(r.patience)
		defer func(began time.Time) { r.patience -= time.Since(began) }(time.Now())
	}
	select {
	case report := <-r.reports:
		return report, nil
	case <-stopping:
		r.timed, r.patience = true, stopPatience
		return r.next()
	case <-expired:
		return nil, violation("it took too long to end a job")
	case <-r.guest.life.Done():
		return nil, job.ErrLost
	}
}

// take handles output or changes.
func (r *run) take(report *guestproto.Report) error {
	hasOutput, hasChanges := len(report.Stdout)+len(report.Stderr) > 0, len(report.Changes) > 0
	takesChanges := r.changes.edit != nil && (r.exited || r.serving)
	if hasOutput == hasChanges || (hasOutput && r.exited) || (hasChanges && !takesChanges) {
		return violation("a report out of order")
	}
	r.write(r.stdout, report.Stdout)
	r.write(r.stderr, report.Stderr)
	for _, change := range report.Changes {
		for _, chunk := range change.Chunks {
			r.syncedOut += int64(len(chunk.Data))
		}
		if r.fault.Load() != nil {
			break
		}
		if err := r.changes.apply(change); errors.As(err, new(violation)) {
			return err
		} else if err != nil {
			r.spoil(err)
		}
		r.patience += timePerChange + timePerChunk*time.Duration(len(change.Chunks))
	}
	return nil
}

// write passes output on, up to the job's limit.
func (r *run) write(to io.Writer, data []byte) {
	if len(data) == 0 || r.overflow != nil || r.fault.Load() != nil {
		return
	}
	if room := r.limits.OutputBytes - r.output; int64(len(data)) > room {
		data, r.overflow = data[:room], abandon.BytesLimit("output", r.limits.OutputBytes)
	}
	r.output += int64(len(data))
	if _, err := to.Write(data); err != nil && !errors.As(err, &r.overflow) {
		r.streamFailed("write the job's output", err)
	}
	if r.overflow != nil {
		r.stop()
	}
}

func (r *run) exit(exit *guestproto.Exit) error {
	if r.exited {
		return violation("a job ended twice")
	}
	if err := checkExit(exit); err != nil {
		return err
	}
	r.exited, r.timed, r.patience = true, true, harvestPatience
	// A job that its output stopped has the exit code of the signal that ended it.
	r.outcome.ExitCode, r.outcome.Stopped = exit.Code, exit.Stopped && r.overflow == nil && r.ctx.Err() != nil
	r.outcome.Stopped = r.outcome.Stopped || (r.serving && exit.Stopped)
	r.outcome.Exited = !r.outcome.Stopped && !(r.serving && exit.NoCode)
	r.outcome.Usage.CPUMS, r.outcome.Usage.PeakMemoryBytes = float64(exit.Usage.CPU.Microseconds())/1000, exit.Usage.PeakBytes
	if exit.Shell != nil && r.attempt.KeepShell {
		r.outcome.Shell = &job.ShellState{Cwd: exit.Shell.Cwd, Env: exit.Shell.Env}
	}
	if exit.GitConfigChanged {
		r.outcome.GitConfig = append([]byte{}, exit.GitConfig...)
	}
	return nil
}

func (r *run) finish(done *guestproto.Done) error {
	limit, err := limitError(done.Limit, r.limits)
	if err != nil {
		return err
	}
	if len(done.Warnings) > guestproto.MaxWarnings || done.Outgrown && limit == nil {
		return violation("a malformed end of a job")
	}
	for _, warning := range done.Warnings[:min(len(done.Warnings), guestproto.MaxWarnings-len(r.outcome.Warnings))] {
		r.outcome.Warnings = append(r.outcome.Warnings, printable(warning))
	}
	r.outcome.Limit = cmp.Or(limit, r.overflow)
	switch fault := r.fault.Load(); {
	case fault != nil:
		return *fault
	case done.Outgrown:
		return limit
	case done.NoCwd && !r.exited:
		return fmt.Errorf("%w: %s", job.ErrNoCwd, printable(done.Failure))
	case done.Failure != "":
		return fmt.Errorf("the machine failed the job: %s", printable(done.Failure))
	case (!r.exited && !r.serving) || r.changes.file != nil:
		return violation("a job's reports end too soon")
	}
	return nil
}
