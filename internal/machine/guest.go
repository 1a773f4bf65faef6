package machine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/mux"
)

const (
	bootTimeout = 2 * time.Minute
	// A guest that is silent for this many pulses is lost. Counting ticks, not time, spares the
	// machines of a worker that was itself suspended.
	missedPulses = 5
	// maxJobs is how many jobs one machine runs at once.
	maxJobs = 64
)

// A violation is something that a guest must not do.
type violation string

func (v violation) Error() string { return "the guest broke the protocol: " + string(v) }

func violationf(format string, args ...any) error { return violation(fmt.Sprintf(format, args...)) }

// A guest is the worker's end of one machine.
type guest struct {
	machine Machine
	channel *channel
	streams *mux.Session
	// life ends when the machine dies or is given up, with the reason.
	life context.Context
	fail context.CancelCauseFunc
	// helpers are the goroutines that use the machine.
	helpers sync.WaitGroup
	silence atomic.Int32 // ticks since the guest last sent anything

	places chan struct{} // holds a token for each running job
	views  viewTable
	system system

	mu      sync.Mutex
	runs    map[uint64]*run
	lastJob uint64
}

// boot starts a machine and waits for its computerd.
func boot(ctx context.Context, driver Driver, size Size) (*guest, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, bootTimeout, fmt.Errorf("it was not ready within %v", bootTimeout))
	defer cancel()
	machine, err := driver.Start(ctx, size)
	if err != nil {
		return nil, err
	}
	g := &guest{machine: machine, places: make(chan struct{}, maxJobs), runs: map[uint64]*run{}}
	g.life, g.fail = context.WithCancelCause(context.Background())
	ready := make(chan struct{})
	g.connect(sync.OnceFunc(func() { close(ready) }))
	select {
	case <-ready:
		g.helpers.Go(g.watchPulse)
		return g, nil
	case <-ctx.Done():
		g.fail(context.Cause(ctx))
	case <-g.life.Done():
	}
	return nil, errors.Join(fmt.Errorf("the machine did not start: %w", g.causeOfDeath()), g.destroy())
}

// connect serves the machine's channel, and calls ready when its computerd is.
func (g *guest) connect(ready func()) {
	g.channel = newChannel(heardStream{g.machine, &g.silence}, g.fail)
	g.serveStreams()
	queries := make(chan message, guestproto.MaxQueries)
	for range guestproto.MaxQueries {
		g.helpers.Go(func() { g.answerAll(queries) })
	}
	handle := func(m message) error {
		switch m.subject {
		case guestproto.SubjectPulse:
			return nil
		case guestproto.SubjectReports:
			return decodeFor(g.route, m)
		case guestproto.SubjectStreams:
			return g.receiveFrame(m.data)
		case guestproto.SubjectHello:
			return decodeFor(func(hello *guestproto.Hello) error { return greet(hello, ready) }, m)
		case guestproto.SubjectQueries:
			select {
			case queries <- m:
				return nil
			default:
				return violation("more queries than the window allows")
			}
		}
		return violationf("the unknown subject %.40q", m.subject)
	}
	g.helpers.Go(func() { g.fail(g.channel.receive(handle)) })
	g.helpers.Go(func() { g.fail(g.channel.send(g.life)) })
}

func greet(hello *guestproto.Hello, ready func()) error {
	if hello.Version != guestproto.Version {
		return fmt.Errorf("its computerd speaks version %d of the protocol, and this worker %d", hello.Version, guestproto.Version)
	}
	ready()
	return nil
}

func decodeFor[T any](handle func(*T) error, m message) error {
	var decoded T
	if err := guestproto.Decode(m.data, &decoded); err != nil {
		return violationf("a malformed message: %v", err)
	}
	return handle(&decoded)
}

// A heardStream ends a guest's silence with any bytes, since a slow one's pulse may wait behind a long message.
type heardStream struct {
	io.ReadWriter
	silence *atomic.Int32
}

func (s heardStream) Read(p []byte) (int, error) {
	defer s.silence.Store(0)
	return s.ReadWriter.Read(p)
}

func (g *guest) watchPulse() {
	for tick := time.Tick(guestproto.PulseInterval); ; {
		select {
		case <-tick:
			if g.silence.Add(1) > missedPulses {
				g.fail(errors.New("it stopped answering"))
			}
		case <-g.life.Done():
			return
		}
	}
}

func (g *guest) order(order guestproto.Order) {
	g.channel.publish(guestproto.SubjectOrders, "", guestproto.Encode(order))
}

// find returns a job that is running, or nil.
func (g *guest) find(job uint64) *run {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.runs[job]
}

// route hands a report to its job. It never waits, so one slow reader holds up no other job.
func (g *guest) route(report *guestproto.Report) error {
	r := g.find(report.Job)
	chunks := 0
	for _, change := range report.Changes {
		chunks += len(change.Chunks)
	}
	switch {
	case max(chunks, len(report.Changes)) > guestproto.MaxBatch:
		return violation("too large a batch of changes")
	case report.TookStdin: // It may come after the job's end.
		if r != nil {
			r.tookStdin()
		}
		return nil
	case r == nil:
		return violation("a report on a job that is not running")
	}
	select {
	case r.reports <- report:
		return nil
	default:
		return violation("more reports than the window allows")
	}
}

// causeOfDeath kills the machine, whose life has ended, and says why it did.
func (g *guest) causeOfDeath() error {
	cause := context.Cause(g.life)
	if words := g.machine.Kill(); words != "" && !errors.As(cause, new(violation)) {
		return fmt.Errorf("%w: %s", cause, printable(words))
	}
	return cause
}

// lost is the error of a job whose machine died.
func (g *guest) lost() error { return fmt.Errorf("%w: %w", job.ErrLost, g.causeOfDeath()) }

func (g *guest) destroy() error {
	g.fail(errors.New("the worker shut it down"))
	g.machine.Kill()
	g.helpers.Wait()
	return g.machine.Destroy()
}
