// Package machinetest is the conformance suite that every machine driver must pass.
package machinetest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/machine"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// A scenario gets a workspace of its own, and so a new machine.
type scenario struct {
	name string
	run  func(*testing.T, *Workspace)
}

// Run runs the whole suite on a driver, which it closes.
func Run(t *testing.T, driver machine.Driver) {
	run(t, driver, everything())
}

func everything() []scenario {
	return slices.Concat(commands, shells, files, revisions, reuse, mounts, isolation, realWork, mishaps, limits, abuse, faults)
}

// RunLimits runs only the part about limits and killing, for a driver's other ways to do those.
func RunLimits(t *testing.T, driver machine.Driver) { run(t, driver, limits) }

func run(t *testing.T, driver machine.Driver, scenarios []scenario) {
	pool := NewPool(t, driver)
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) { s.run(t, pool.Workspace(t)) })
	}
}

// A Pool is a machine.Pool under test.
type Pool struct {
	*machine.Pool
	driver     *watchedDriver
	workspaces atomic.Int64
	// guest is nil unless the machines are virtual.
	guest *guestDefaults
}

// NewPool returns a pool that is closed with the test. It skips the test if the host lacks
// what the driver needs.
func NewPool(t testing.TB, driver machine.Driver) *Pool {
	t.Helper()
	if err := driver.Check(t.Context()); err != nil {
		testenv.Missing(t, "the driver cannot run here: %v", err)
	}
	watched := &watchedDriver{Driver: driver}
	pool := &Pool{Pool: machine.NewPool(watched, machine.Options{}), driver: watched}
	t.Cleanup(func() {
		if err := pool.Close(); err != nil {
			t.Errorf("close the pool: %v", err)
		}
	})
	return pool
}

// watchedDriver lets a test kill the last machine, and count what machines send.
type watchedDriver struct {
	machine.Driver
	last     atomic.Pointer[watchedMachine]
	received atomic.Int64
	sent     atomic.Int64
	// readsToLive is handed to the next machine that starts.
	readsToLive atomic.Int64
}

type watchedMachine struct {
	machine.Machine
	driver *watchedDriver
	// readsToLive, if it is positive, counts down to the read at which the machine is killed.
	readsToLive atomic.Int64
}

func (d *watchedDriver) Start(ctx context.Context, size machine.Size) (machine.Machine, error) {
	m, err := d.Driver.Start(ctx, size)
	if err != nil {
		return nil, err
	}
	watched := &watchedMachine{Machine: m, driver: d}
	watched.readsToLive.Store(d.readsToLive.Swap(0))
	d.last.Store(watched)
	return watched, nil
}

func (m *watchedMachine) Read(p []byte) (int, error) {
	n, err := m.Machine.Read(p)
	if n > 0 && m.readsToLive.Add(-1) == 0 {
		m.Kill()
		return 0, io.EOF
	}
	m.driver.received.Add(int64(n))
	return n, err
}

func (m *watchedMachine) Write(p []byte) (int, error) {
	m.driver.sent.Add(int64(len(p)))
	return m.Machine.Write(p)
}

// A Workspace is a line of revisions, of which each job sees the last.
type Workspace struct {
	t    testing.TB
	pool *Pool
	name string
	// Head holds the last revision as its present state.
	Head *jetstreamfs.Edit
	// stays has it keep its machine when it is told to move on.
	stays bool
}

// Workspace returns a new, empty workspace.
func (p *Pool) Workspace(t testing.TB) *Workspace {
	name := fmt.Sprint("workspace-", p.workspaces.Add(1))
	t.Cleanup(func() { p.Retire(name) })
	return &Workspace{t: t, pool: p, name: name, Head: testenv.Edit(t)}
}

// A Result is all that a job gave.
type Result struct {
	job.Outcome
	Err            error
	Stdout, Stderr string
	Edit           *jetstreamfs.Edit
}

// An Option changes an attempt.
type Option func(*job.Attempt)

// A Job is one that is running.
type Job struct {
	t      testing.TB
	stdout *buffer
	ended  atomic.Bool
	// Stop ends its context.
	Stop context.CancelFunc
	// Wait returns its result.
	Wait func() Result
}

// Start starts a job on the last revision. Nothing is committed.
func (w *Workspace) Start(command string, options ...Option) *Job {
	stdout, stderr := &buffer{}, &buffer{}
	attempt := &job.Attempt{
		Workspace: w.name, Command: command, Cwd: job.Root, Env: job.BaseEnv(), Edit: w.Head.Tree().Edit(),
		Stdout: stdout, Stderr: stderr,
	}
	for _, option := range options {
		option(attempt)
	}
	w.pool.guest.fill(attempt)
	ctx, stop := context.WithTimeout(w.t.Context(), patience)
	done := make(chan Result, 1)
	j := &Job{t: w.t, stdout: stdout, Stop: stop, Wait: sync.OnceValue(func() Result { return <-done })}
	go func() {
		defer stop()
		defer j.ended.Store(true)
		outcome, err := w.pool.Run(ctx, attempt)
		done <- Result{outcome, err, stdout.String(), stderr.String(), attempt.Edit}
	}()
	return j
}

// patience is only reached when a test fails, so it allows for an emulated machine on a busy host.
const patience = 8 * time.Minute

// Await returns once the job has printed text.
func (j *Job) Await(text string) {
	j.t.Helper()
	printed := func() bool { return strings.Contains(j.stdout.String(), text) }
	for !j.ended.Load() && !printed() { // The job's own patience bounds this.
		time.Sleep(2 * time.Millisecond)
	}
	if !printed() {
		j.t.Fatalf("the job ended without printing %q: %+v", text, j.Wait())
	}
}

// Eventually fails the test unless a condition comes true.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience / 4); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

// Try runs a job, and commits it unless the backend failed.
func (w *Workspace) Try(command string, options ...Option) Result {
	r := w.Start(command, options...).Wait()
	if r.Err == nil {
		w.Head = r.Edit
	}
	return r
}

// Run runs and commits a job that must succeed and print nothing on stderr.
func (w *Workspace) Run(command string, options ...Option) Result {
	w.t.Helper()
	r := w.Try(command, options...)
	if r.Err != nil || r.ExitCode != 0 || r.Stopped || r.Limit != nil || r.Stderr != "" {
		w.t.Fatalf("%.300s\nerror %v, exit code %d, stopped %v, limit %v\nstdout: %s\nstderr: %s", command, r.Err, r.ExitCode, r.Stopped, r.Limit, r.Stdout, r.Stderr)
	}
	return r
}

// Expect is Run for a job that must print stdout.
func (w *Workspace) Expect(command, stdout string, options ...Option) Result {
	w.t.Helper()
	r := w.Run(command, options...)
	if r.Stdout != stdout {
		w.t.Errorf("%.300s\n got %q\nwant %q", command, r.Stdout, stdout)
	}
	return r
}

// need skips the test unless the machine has the programs.
func (w *Workspace) need(programs ...string) {
	w.t.Helper()
	for _, program := range programs {
		if inSmallImage := w.pool.guest != nil || os.Getenv("BERTH_TEST_IN_LAB") != ""; inSmallImage && !slices.Contains(GuestPrograms(), program) {
			w.t.Skipf("the small image has no %s", program)
		}
		if r := w.Try("command -v " + program); r.Err == nil && r.ExitCode != 0 {
			testenv.Missing(w.t, "the machine has no %s", program)
		}
	}
}

// moveOn makes the workspace's next job run on a new machine, which has only what was committed.
func (w *Workspace) moveOn() {
	if !w.stays {
		w.pool.Retire(w.name)
	}
}

// edit commits a change from outside, as the isolate would. Content of "/" makes a directory,
// "->x" a link, and "" removes the path.
func (w *Workspace) edit(pathsAndContents ...string) {
	w.t.Helper()
	ctx, edit := w.t.Context(), w.Head.Tree().Edit()
	for pair := range slices.Chunk(pathsAndContents, 2) {
		path, content := pair[0], pair[1]
		// A fixed time shows that no cache depends on a new one.
		entry := jetstreamfs.Entry{Kind: jetstreamfs.File, Perm: 0o644, ModTime: 1_600_000_000_123_456_789}
		var err error
		if target, isLink := strings.CutPrefix(content, "->"); isLink {
			entry.Kind, entry.Target = jetstreamfs.Symlink, target
		} else if content == "/" {
			entry.Kind, entry.Perm = jetstreamfs.Dir, 0o755
		} else {
			entry.Content, err = edit.WriteContent(ctx, strings.NewReader(content), jetstreamfs.Content{})
		}
		if content == "" {
			err = edit.Remove(ctx, path)
		} else if err == nil {
			err = edit.Put(ctx, path, entry)
		}
		if err != nil {
			w.t.Fatalf("edit %s: %v", path, err)
		}
	}
	w.Head = edit
}

// changed lists the files and links that a job changed, and the directories that came or went.
func (w *Workspace) changed(r Result) string {
	w.t.Helper()
	var paths []string
	for change, err := range jetstreamfs.Diff(w.t.Context(), r.Edit.Base(), r.Edit.Tree(), jetstreamfs.Scope{}) {
		if err != nil {
			w.t.Fatal(err)
		}
		if change.Old.Kind != jetstreamfs.Dir || change.New.Kind != jetstreamfs.Dir {
			paths = append(paths, change.Path)
		}
	}
	return strings.Join(paths, " ")
}

func stdin(r io.Reader) Option  { return func(a *job.Attempt) { a.Stdin = r } }
func limit(l job.Limits) Option { return func(a *job.Attempt) { a.Limits = l } }
func keepShell(a *job.Attempt)  { a.KeepShell = true }
func env(pairs ...string) Option {
	return func(a *job.Attempt) { a.Env = append(a.Env, pairs...) }
}

// gate returns an input on which a job's read waits, and the function that lets it go on.
func gate(t *testing.T) (Option, func()) {
	reader, writer := io.Pipe()
	t.Cleanup(func() { _ = writer.Close() })
	return stdin(reader), func() { _, _ = io.WriteString(writer, "\n") }
}

type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}
