// Package kernel answers the guest's calls for one attempt: it owns the files, the pipes and the
// host-side utilities. It trusts nothing that the guest sends.
package kernel

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/budget"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/shell/sys"
	"github.com/berth/berth/internal/tools"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/view"
)

// errOver ends the utilities that outlive the guest.
var errOver = errors.New("the attempt is over")

// A Kernel serves one attempt. Call is for one goroutine at a time.
type Kernel struct {
	attempt *job.Attempt
	budget  *budget.Budget
	view    *view.View
	// giveBack is set if the view is borrowed.
	giveBack func()
	// RunModule, if set, runs the WebAssembly program at a path as a utility.
	RunModule func(p *proc.Proc, path, tenant string, endJob func(error)) int
	// outer is the caller's context. ctx also ends when the attempt is abandoned.
	outer, ctx context.Context
	cancel     context.CancelCauseFunc
	running    sync.WaitGroup
	dirCharges atomic.Int64
	// news wakes the guest from OpWait.
	news chan struct{}

	// reply and outcome belong to the guest's goroutine.
	reply   []byte
	outcome *job.Outcome

	// mu guards the tables. It is never held across a call to the view or to a pipe.
	mu        sync.Mutex
	nextID    int64
	handles   map[int64]*description
	dirs      map[int64]*view.FS
	processes map[int64]*process
	requests  []*sys.Command
	answers   map[int64]chan int
}

// New returns the kernel of an attempt. Finish must be called.
func New(ctx context.Context, a *job.Attempt, memory int64) *Kernel {
	k := newKernel(ctx, a, budget.New(memory))
	k.mount(view.New(k.ctx, a.Edit, view.Options{Budget: k.budget, Abandon: k.Abandon, Mounts: a.Mounts}))
	return k
}

// Within returns the kernel of one command of a longer job. Finish leaves the changes in that job's view.
func Within(ctx context.Context, a *job.Attempt, files *view.View, memory *budget.Budget) *Kernel {
	k := newKernel(ctx, a, memory)
	k.giveBack = files.Redirect(k.Abandon)
	k.mount(files)
	return k
}

func newKernel(ctx context.Context, a *job.Attempt, memory *budget.Budget) *Kernel {
	k := &Kernel{
		attempt: a, budget: memory, outer: ctx, news: make(chan struct{}, 1), nextID: sys.Stderr,
		processes: map[int64]*process{}, answers: map[int64]chan int{},
	}
	k.ctx, k.cancel = context.WithCancelCause(ctx)
	return k
}

func (k *Kernel) mount(files *view.View) {
	k.view = files
	a := k.attempt
	root := k.view.FS(job.Root)
	root.Descriptor = k.refuseDescriptor
	k.dirs = map[int64]*view.FS{0: root}
	k.handles = map[int64]*description{
		sys.Stdin:  k.feed(a.Stdin),
		sys.Stdout: describe(&description{sink: a.Stdout}),
		sys.Stderr: describe(&description{sink: a.Stderr}),
	}
}

// Abandon ends the attempt with an error, unless it has already ended.
func (k *Kernel) Abandon(err error) { k.cancel(err) }

func (k *Kernel) decline(cause abandon.Cause, what string) {
	k.Abandon(abandon.Decline(cause, "%s", what))
}

// Over reports whether the guest must be stopped.
func (k *Kernel) Over() bool { return k.ctx.Err() != nil }

// Finish ends the utilities, moves the job's changes into its Edit, and says how it ended.
func (k *Kernel) Finish() (job.Outcome, error) {
	k.cancel(errOver)
	k.running.Wait()
	for _, d := range k.handles {
		d.release()
	}
	if k.giveBack != nil {
		k.giveBack()
		k.budget.Release(k.dirCharges.Load())
	}
	cause := context.Cause(k.ctx)
	stopped := k.outer.Err() != nil && errors.Is(cause, context.Cause(k.outer))
	if !stopped && !errors.Is(cause, errOver) {
		return job.Outcome{}, cause
	}
	err := k.view.Err()
	if k.giveBack == nil {
		err = k.view.Flush(context.WithoutCancel(k.outer))
	}
	if err != nil {
		return job.Outcome{}, err
	}
	switch {
	case k.outcome != nil:
		return *k.outcome, nil
	case stopped:
		return job.Outcome{Stopped: true}, nil
	}
	return job.Outcome{}, errors.New("the isolate's guest ended without a status")
}

// Call answers one call of the guest, as sys.Host describes. If Over holds afterwards, the result
// means nothing and the guest must not go on. It keeps neither in nor out.
func (k *Kernel) Call(op sys.Op, a, b int64, in, out []byte) int64 {
	switch op {
	case sys.OpRead:
		return k.read(k.handle(a), out, int(b))
	case sys.OpWrite:
		return k.write(k.handle(a), in)
	case sys.OpClose:
		return k.close(a)
	case sys.OpPipe:
		r, w := k.newPipe(a != 0)
		return k.add(r)<<32 | k.add(w)
	case sys.OpTemporary:
		return k.temporary(in)
	case sys.OpReopen:
		return k.reopen(k.handle(a), int(b))
	case sys.OpWait:
		return k.wait(time.Duration(a))
	case sys.OpServes:
		if tools.Has(string(in)) {
			return 1
		}
		return 0
	case sys.OpSpawn:
		return k.spawnUtility(sys.UnpackCommand(string(in)), a)
	case sys.OpSpawnModule:
		rest := sys.Unpacker(in)
		module := rest.Text()
		return k.spawnModule(module, sys.UnpackCommand(string(rest)), a)
	case sys.OpReap:
		return k.reap(a)
	case sys.OpAnswer:
		return k.answer(a, int(b))
	case sys.OpMindLent:
		if k.attempt.CanEscalate && k.attempt.Net != nil {
			k.decline(abandon.Syntax, shorten(string(in)))
		}
		return 0
	case sys.OpOverread:
		k.handle(a).setOverread(b != 0)
		return 0
	case sys.OpHomeHas:
		if _, settings := job.SplitHome(k.attempt.GitConfig); slices.Contains(settings, string(in)) {
			return 1
		}
		return 0
	case sys.OpRandom:
		return int64(rand.Uint32())
	case sys.OpExit, sys.OpDecline, sys.OpLimit:
		k.end(op, int(a), sys.Unpacker(in))
		return 0
	case sys.OpOpen:
		return k.open(sys.Unpacker(in), int(a), uint32(b))
	}
	if op != sys.OpFetch {
		var err error
		if k.reply, err = k.ask(op, a, sys.Unpacker(in)); err != nil {
			return k.errno(err)
		}
	}
	if len(k.reply) <= len(out) {
		copy(out, k.reply)
	}
	return int64(len(k.reply))
}

func (k *Kernel) ask(op sys.Op, a int64, in sys.Unpacker) ([]byte, error) {
	switch op {
	case sys.OpJob:
		at := k.attempt
		return sys.Job{Command: at.Command, Cwd: at.Cwd, KeepShell: at.KeepShell, Env: at.Env}.Pack(), nil
	case sys.OpFstat:
		return k.handle(a).stat()
	case sys.OpRequest:
		return k.nextRequest()
	}
	fs, path := k.dir(in.Int()), in.Text()
	switch op {
	case sys.OpStat:
		return stat(fs, path, a != 0)
	case sys.OpReadDir:
		return readDir(fs, path)
	case sys.OpChdir:
		return k.chdir(fs, path)
	case sys.OpRealPath:
		resolved, err := fs.RealPath(path)
		return []byte(resolved), err
	}
	return nil, sys.EINVAL
}

func (k *Kernel) end(op sys.Op, status int, in sys.Unpacker) {
	switch op {
	case sys.OpDecline:
		k.Abandon(&abandon.Declined{Cause: abandon.Cause(in.Text()), Reason: shorten(in.Text())})
	case sys.OpLimit:
		k.Abandon(&abandon.LimitError{Name: in.Text(), Value: in.Text()})
	default:
		k.outcome = &job.Outcome{ExitCode: status & 0xff}
		if cwd := in.Text(); cwd != "" {
			k.outcome.Shell = &job.ShellState{Cwd: cwd, Env: in.List()}
		}
	}
}

// shorten bounds a reason, which may quote the script.
func shorten(reason string) string {
	const keep = 150
	if len(reason) <= 2*keep {
		return reason
	}
	return strings.ToValidUTF8(reason[:keep]+"…"+reason[len(reason)-keep:], "")
}

func (k *Kernel) notify() {
	select {
	case k.news <- struct{}{}:
	default:
	}
}

func (k *Kernel) wait(patience time.Duration) int64 {
	var alarm <-chan time.Time
	if patience > 0 {
		alarm = time.After(patience)
	}
	if patience != 0 {
		select {
		case <-k.news:
		case <-alarm:
		case <-k.ctx.Done():
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	return int64(len(k.requests))
}
