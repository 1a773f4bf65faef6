package machine

import (
	"context"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// A standInDriver's guests are goroutines that do with each job what the test says.
type standInDriver struct {
	handle   func(*standInJob)
	bootTime time.Duration
	// refuse, if it holds an error, fails Start.
	refuse             atomic.Pointer[error]
	started, destroyed atomic.Int64
}

func (*standInDriver) Check(context.Context) error { return nil }
func (*standInDriver) Close() error                { return nil }

func (*standInDriver) Size(job.Limits) Size { return Size{} }

func (d *standInDriver) Start(context.Context, Size) (Machine, error) {
	if err := d.refuse.Load(); err != nil {
		return nil, *err
	}
	ours, theirs := net.Pipe()
	m := &standIn{Conn: ours, theirs: theirs, driver: d, number: d.started.Add(1)}
	go m.serve()
	return m, nil
}

type standIn struct {
	net.Conn
	theirs net.Conn
	driver *standInDriver
	number int64
}

func (m *standIn) InProcessConn() (net.Conn, error) { return m.theirs, nil }

func (m *standIn) Kill() string {
	_ = m.theirs.Close()
	return ""
}

func (m *standIn) Destroy() error {
	m.driver.destroyed.Add(1)
	return m.Close()
}

func (m *standIn) serve() {
	time.Sleep(m.driver.bootTime)
	conn, err := nats.Connect("", nats.InProcessServer(m), nats.NoReconnect(), nats.Timeout(time.Minute), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if err != nil {
		return
	}
	stops := map[uint64]chan struct{}{}
	_, _ = conn.Subscribe(guestproto.SubjectOrders, func(message *nats.Msg) {
		var order guestproto.Order
		_ = guestproto.Decode(message.Data, &order)
		if order.Start != nil {
			stops[order.Job] = make(chan struct{})
			go m.driver.handle(&standInJob{Start: order.Start, machine: m, conn: conn, id: order.Job, stopped: stops[order.Job]})
		} else if order.Stop {
			close(stops[order.Job])
		}
	})
	_ = conn.Publish(guestproto.SubjectHello, guestproto.Encode(guestproto.Hello{Version: guestproto.Version}))
	for conn.Publish(guestproto.SubjectPulse, nil) == nil {
		time.Sleep(guestproto.PulseInterval)
	}
}

type standInJob struct {
	*guestproto.Start
	machine *standIn
	conn    *nats.Conn
	id      uint64
	stopped chan struct{}
}

func (j *standInJob) report(reports ...guestproto.Report) {
	for _, report := range reports {
		if report.Job == 0 {
			report.Job = j.id
		}
		_ = j.conn.Publish(guestproto.SubjectReports, guestproto.Encode(report))
	}
}

// end ends the job with changes.
func (j *standInJob) end(changes ...guestproto.Change) {
	j.report(guestproto.Report{Exit: &guestproto.Exit{}})
	if len(changes) > 0 {
		j.report(guestproto.Report{Changes: changes})
	}
	j.report(guestproto.Report{Done: &guestproto.Done{}})
}

// ask asks about the job's view, unless the query names another.
func (j *standInJob) ask(query guestproto.Query) (answer guestproto.Answer) {
	if query.View == 0 {
		query.View = j.View.ID
	}
	if reply, err := j.conn.Request(guestproto.SubjectQueries, guestproto.Encode(query), time.Minute); err == nil {
		_ = guestproto.Decode(reply.Data, &answer)
	}
	return answer
}

func standInPool(t *testing.T, options Options, handle func(*standInJob)) (*Pool, *standInDriver) {
	driver := &standInDriver{handle: handle}
	pool := NewPool(driver, options)
	t.Cleanup(func() {
		if err := pool.Close(); err != nil || driver.started.Load() != driver.destroyed.Load() {
			t.Errorf("closing gave %v, with %d of %d machines destroyed", err, driver.destroyed.Load(), driver.started.Load())
		}
	})
	return pool, driver
}

func newAttempt(workspace, command string, edit *jetstreamfs.Edit) *job.Attempt {
	return &job.Attempt{
		Workspace: workspace, Command: command, Cwd: job.Root, Edit: edit.Tree().Edit(),
		Stdout: io.Discard, Stderr: io.Discard,
	}
}

// fixture returns a tree with the file d/f and the link l to d. The file that held "removed" is
// gone from it, but its chunk is still in the store.
func fixture(t testing.TB) *jetstreamfs.Edit {
	edit, ctx := testenv.Edit(t), t.Context()
	file := func(text string) jetstreamfs.Entry {
		content, err := edit.WriteContent(ctx, strings.NewReader(text), jetstreamfs.Content{})
		must(t, err)
		return jetstreamfs.Entry{Kind: jetstreamfs.File, Perm: 0o644, Content: content}
	}
	must(t, edit.Put(ctx, "d", jetstreamfs.Entry{Kind: jetstreamfs.Dir, Perm: 0o755}))
	must(t, edit.Put(ctx, "d/f", file("content")))
	must(t, edit.Put(ctx, "l", jetstreamfs.Entry{Kind: jetstreamfs.Symlink, Target: "d"}))
	must(t, edit.Put(ctx, "secret", file(removed)))
	must(t, edit.Remove(ctx, "secret"))
	return edit
}

var removed = strings.Repeat("removed", 20_000)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A journal collects what concurrent callbacks say.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) add(line string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, line)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return strings.Join(j.lines, " ")
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}
