package fleet_test

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/berth/berth/internal/coordinator"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/natsconfig"
	"github.com/berth/berth/internal/tenancy"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/worker"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/chunks"
	"github.com/berth/berth/pkg/client"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// These tests have real coordinators and workers on a real nats-server with a fleet's accounts.
// Only the backend is the test's, so that it says when each command ends.

const (
	isolate   = api.BackendIsolate
	container = api.BackendContainer
	patience  = time.Minute
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(err error) { must(0, err) }

// together gives each test a rig, and runs them all at once, since they mostly wait for claims to lapse.
func together(t *testing.T, tests map[string]func(*rig)) {
	t.Parallel()
	var all sync.WaitGroup
	for name, test := range tests {
		all.Go(func() { t.Run(name, func(t *testing.T) { test(newRig(t)) }) })
	}
	all.Wait()
}

type rig struct {
	*testing.T
	ctx      context.Context
	dir      string
	server   atomic.Pointer[server.Server]
	chunks   chunks.Store
	runs     chan *run
	operator *client.Client
	// shared is the test's own handle on the fleet's state.
	shared *process
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, ctx: t.Context(), dir: t.TempDir(), chunks: testenv.ChunkStore(t), runs: make(chan *run, 1000)}
	r.startNATS()
	t.Cleanup(r.stopNATS)
	r.shared, r.operator = r.process(), client.New(r.connect(&line{rig: r}, tenancy.OperatorAccount, "operator"))
	return r
}

func (r *rig) startNATS() {
	options := &server.Options{}
	check(options.ProcessConfigString(natsconfig.Accounts(natsconfig.Users{}, []string{"acme", "zenith"})))
	options.DontListen, options.NoSigs, options.WriteDeadline, options.CustomClientAuthentication = true, true, patience, r
	options.JetStream, options.StoreDir, options.JetStreamMaxStore = true, r.dir, 1<<50
	next := must(server.NewServer(options))
	next.Start()
	r.server.Store(next)
}

func (r *rig) stopNATS() {
	r.server.Load().Shutdown()
	r.server.Load().WaitForShutdown()
}

// Check lets a client into the account that its password names.
func (r *rig) Check(c server.ClientAuthentication) bool {
	account, err := r.server.Load().LookupAccount(c.GetOpts().Password)
	if err == nil {
		c.RegisterUser(&server.User{Username: c.GetOpts().Username, Account: account})
	}
	return err == nil
}

// A line is a process's way to NATS. While it is frozen nothing passes, as if the process were paused.
type line struct {
	rig         *rig
	frozen, cut atomic.Bool
}

type lineConn struct {
	net.Conn
	*line
}

func (l *line) InProcessConn() (net.Conn, error) {
	if l.cut.Load() || !l.rig.server.Load().Running() {
		return nil, nats.ErrNoServers
	}
	conn, err := l.rig.server.Load().InProcessConn()
	return lineConn{conn, l}, err
}

func (l *line) passes() bool {
	for l.frozen.Load() && !l.cut.Load() && l.rig.ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	return !l.cut.Load()
}

func (c lineConn) Read(p []byte) (int, error) {
	if n, err := c.Conn.Read(p); c.passes() {
		return n, err
	}
	return 0, net.ErrClosed
}

func (c lineConn) Write(p []byte) (int, error) {
	if !c.passes() {
		return 0, net.ErrClosed
	}
	return c.Conn.Write(p)
}

func (r *rig) connect(l *line, account, user string) *nats.Conn {
	conn := must(nats.Connect("", nats.InProcessServer(l), nats.UserInfo(user, account), nats.Timeout(patience),
		nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})))
	r.Cleanup(conn.Close)
	return conn
}

// tenant returns the connection of a token.
func (r *rig) tenant(name string) *nats.Conn {
	text := must(r.shared.Tenants.CreateToken(r.ctx, must(r.shared.Tenants.Configure(r.ctx, api.ConfigureTenantRequest{Name: name})).Name, api.CreateTokenRequest{Name: "agent"})).Token
	return r.connect(&line{rig: r}, tenancy.Account(name), must(r.shared.Tenants.Authenticate(r.ctx, text)).User())
}

type process struct {
	*fleet.Fleet
	*line
	// terminate is SIGTERM, and returns once the process has drained.
	terminate func()
}

func (r *rig) process() *process {
	p := &process{line: &line{rig: r}}
	conn, log := r.connect(p.line, tenancy.FleetAccount, "fleet"), slog.New(slog.NewTextHandler(r.Output(), nil))
	p.Fleet = must(fleet.Open(r.ctx, conn, r.chunks, fleet.Options{Replicas: 1, Logger: log}))
	r.Cleanup(func() { _ = p.Close() }) // One that was killed cannot back its heads up.
	return p
}

func (p *process) kill() {
	p.cut.Store(true)
	p.Conn.Close()
}

// A test that ends with jobs or requests in hand does not wait for them.
func (r *rig) drain() time.Duration {
	if r.ctx.Err() != nil {
		return 0
	}
	return patience
}

func (r *rig) coordinator(id string, change ...func(*coordinator.Settings)) *process {
	p, settings := r.process(), &coordinator.Settings{ID: id, QueueLimit: fleet.MaxQueuedJobs}
	for _, change := range change {
		change(settings)
	}
	check(settings.Load(r.ctx))
	service := must(coordinator.Start(r.ctx, p.Fleet, settings))
	p.terminate = sync.OnceFunc(func() { service.Close(r.drain()) })
	r.Cleanup(p.terminate)
	return p
}

func (r *rig) worker(id, kind string, slots int) *process {
	return r.workerOf(api.Worker{ID: id, Backend: kind, Slots: slots})
}

func (r *rig) workerOf(entry api.Worker) *process {
	p := r.process()
	w := must(worker.Join(r.ctx, p.Fleet, worker.Config{Worker: entry, Start: func(_ context.Context, w *worker.Worker) (worker.Backend, error) {
		return &backend{rig: r, worker: w}, nil
	}}))
	running, stop := context.WithCancel(context.Background())
	var ran sync.WaitGroup
	ran.Go(func() { check(w.Run(running, patience)) })
	p.terminate = func() { stop(); ran.Wait() }
	r.Cleanup(func() { w.Abort(); p.terminate() })
	return p
}

// A backend hands each run to the test, but for the commands "quick" and "unbootable".
type backend struct {
	rig    *rig
	worker *worker.Worker
	// machines holds the workspaces that have one.
	machines sync.Map
}

// A run is a command that a worker has begun.
type run struct {
	*job.Attempt
	ctx    context.Context
	worker string
	done   chan struct{}
	// deaf keeps it going when it is told to stop, as a paused process would.
	deaf atomic.Bool
}

func (b *backend) Run(ctx context.Context, attempt *job.Attempt) (job.Outcome, error) {
	if attempt.Command == "unbootable" {
		return job.Outcome{}, errors.New("the machine did not start")
	} else if b.machines.Store(attempt.Workspace, nil); attempt.Command == "quick" {
		return job.Outcome{}, nil
	}
	this := &run{Attempt: attempt, ctx: ctx, worker: b.worker.ID, done: make(chan struct{})}
	b.rig.runs <- this
	select {
	case <-this.done:
	case <-ctx.Done():
		if !this.deaf.Load() {
			return job.Outcome{Stopped: true}, nil
		}
		select {
		case <-this.done:
		case <-b.rig.ctx.Done():
		}
	}
	return job.Outcome{}, nil
}

func (*backend) Close() error                          { return nil }
func (*backend) Save(context.Context, string) error    { return nil }
func (*backend) Discard(context.Context, string) error { return nil }

func (b *backend) Holds(workspace string) bool {
	_, held := b.machines.Load(workspace)
	return held
}

func (b *backend) Retire(workspace string) {
	b.machines.Delete(workspace)
	b.worker.MachineRetired(workspace)
}

// end ends the command, which has written files with its worker's name in them.
func (r *run) end(files ...string) {
	for _, name := range files {
		content := must(r.Edit.WriteContent(context.Background(), strings.NewReader(r.worker), jetstreamfs.Content{}))
		check(r.Edit.Put(context.Background(), name, jetstreamfs.Entry{Kind: jetstreamfs.File, Perm: 0o644, Content: content}))
	}
	close(r.done)
}

func (r *rig) nextRun() *run {
	r.Helper()
	select {
	case next := <-r.runs:
		return next
	case <-time.After(patience):
		r.Fatal("no command was run")
		return nil
	}
}

func (r *rig) noRun() {
	r.Helper()
	if len(r.runs) > 0 {
		next := <-r.runs
		r.Fatalf("%s ran %q", next.worker, next.Command)
	}
}

func (r *rig) await(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatal("gave up waiting until", what)
		}
	}
}

func detached(backend, command string) api.ExecRequest {
	return api.ExecRequest{Backend: backend, Command: api.Text(command), Detach: true}
}

func (r *rig) submit(as *client.Client, request api.ExecRequest) string {
	r.Helper()
	result, err := as.Exec(r.ctx, request)
	if err != nil || (result.Status != api.StatusRunning && result.Status != api.StatusExited) {
		r.Fatalf("%q gave %+v, %v", request.Command, result, err)
	}
	return result.Job
}

// expect reads the ledger, since a client that waits has its coordinator look after the job.
func (r *rig) expect(job, status, reason string) (ending *fleet.Ending) {
	r.Helper()
	r.await("the job has ended", func() bool {
		state, _ := r.shared.Ledger.State(r.ctx, fleet.JobRef{Tenant: tenancy.Default, ID: job})
		ending = state.Ending
		return ending != nil
	})
	if ending.Status != status || !strings.Contains(ending.Reason, reason) {
		r.Errorf("the job ended as %s (%s), want %s (%s)", ending.Status, ending.Reason, status, reason)
	}
	return ending
}

func (r *rig) expectFile(name, want string) {
	r.Helper()
	data, err := r.operator.Workspace("default").ReadFile(r.ctx, name)
	if got := string(data) + refusal(err).Code; got != want {
		r.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func (r *rig) awaitEmptyQueue() {
	r.Helper()
	r.await("the queue is empty", func() bool {
		lines, err := r.shared.Queue.Lines(r.ctx, "")
		return err == nil && len(lines) == 0
	})
}

func refusal(err error) api.Error {
	if found, ok := errors.AsType[*api.Error](err); ok {
		return *found
	}
	check(err)
	return api.Error{}
}

func errorOf[T any](_ T, err error) error { return err }
