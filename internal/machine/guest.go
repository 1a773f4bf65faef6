package machine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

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
	// maxPendingBytes bounds the messages that await a handler.
	maxPendingBytes = 128 << 20
)

// A violation is something that a guest must not do.
type violation string

func (v violation) Error() string { return "the guest broke the protocol: " + string(v) }

func violationf(format string, args ...any) error { return violation(fmt.Sprintf(format, args...)) }

var errChannelClosed = errors.New("its channel closed")

// A guest is the worker's end of one machine. Each has a NATS server of its own, with no
// listener, so no subject or reply address leads anywhere else.
type guest struct {
	machine Machine
	server  *server.Server
	conn    *nats.Conn
	streams *mux.Session
	// life ends when the machine dies or is given up, with the reason.
	life context.Context
	fail context.CancelCauseFunc
	// helpers are the goroutines that use the machine or the server.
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
	if err := g.connect(sync.OnceFunc(func() { close(ready) })); err != nil {
		g.fail(err)
	}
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

// connect starts the server, subscribes, and only then joins the guest to it.
func (g *guest) connect(ready func()) error {
	var err error
	g.server, err = server.NewServer(&server.Options{
		DontListen: true, NoSigs: true, NoLog: true, NoSystemAccount: true, NoHeaderSupport: true,
		MaxPayload: guestproto.MaxMessage, MaxPending: maxPendingBytes, MaxSubs: 8, NoSublistCache: true,
		PingInterval: guestproto.Never, DisableShortFirstPing: true, WriteDeadline: time.Minute,
	})
	if err != nil {
		return err
	}
	g.server.Start()
	g.conn, err = nats.Connect("", nats.InProcessServer(g.server), nats.NoReconnect(), nats.NoEcho(), nats.Timeout(bootTimeout), nats.PingInterval(guestproto.Never),
		nats.ClosedHandler(func(*nats.Conn) { g.fail(errors.New("the connection to its server closed")) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { g.fail(violationf("%v", err)) }))
	if err != nil {
		return err
	}
	queries := make(chan *nats.Msg, guestproto.MaxQueries)
	_, err = g.conn.ChanSubscribe(guestproto.SubjectQueries, queries)
	for range guestproto.MaxQueries {
		g.helpers.Go(func() { g.answerAll(queries) })
	}
	err = errors.Join(err,
		g.serveStreams(),
		subscribe(g, guestproto.SubjectReports, g.route),
		subscribe(g, guestproto.SubjectHello, func(hello *guestproto.Hello) error {
			if hello.Version != guestproto.Version {
				return fmt.Errorf("its computerd speaks version %d of the protocol, and this worker %d", hello.Version, guestproto.Version)
			}
			ready()
			return nil
		}),
		g.conn.Flush())
	if err != nil {
		return err
	}
	return g.bridge()
}

func subscribe[T any](g *guest, subject string, handle func(*T) error) error {
	subscription, err := g.conn.Subscribe(subject, func(message *nats.Msg) {
		var decoded T
		if err := guestproto.Decode(message.Data, &decoded); err != nil {
			g.fail(violationf("a malformed message: %v", err))
		} else if err := handle(&decoded); err != nil {
			g.fail(err)
		}
	})
	if err != nil {
		return err
	}
	return subscription.SetPendingLimits(maxJobs*guestproto.Window*4, maxPendingBytes)
}

// bridge joins the machine's channel to the server.
func (g *guest) bridge() error {
	pipe, err := g.server.InProcessConn()
	if err != nil {
		return err
	}
	context.AfterFunc(g.life, func() { _ = pipe.Close() })
	relay := func(to io.Writer, from io.Reader, each func()) {
		defer g.fail(errChannelClosed)
		for buf := make([]byte, 128<<10); ; each() {
			n, err := from.Read(buf)
			if err != nil {
				return
			}
			if _, err := to.Write(buf[:n]); err != nil {
				return
			}
		}
	}
	g.helpers.Go(func() { relay(pipe, g.machine, func() { g.silence.Store(0) }) })
	g.helpers.Go(func() { relay(g.machine, pipe, func() {}) })
	return nil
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
	if err := g.conn.Publish(guestproto.SubjectOrders, guestproto.Encode(order)); err != nil {
		g.fail(err)
	}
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
	if g.conn != nil {
		g.conn.Close()
	}
	if g.server != nil {
		g.server.Shutdown()
	}
	g.helpers.Wait()
	return g.machine.Destroy()
}
