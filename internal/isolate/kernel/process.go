package kernel

import (
	"context"
	"io"
	"path"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/shell/sys"
	"github.com/berth/berth/internal/tools"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/view"
)

// A process is a running host-side utility.
type process struct {
	k     *Kernel
	id    int64
	ctx   context.Context
	files map[int]*description
	proc  *proc.Proc
	dir   sys.Dir
	// status is -1 while it runs.
	status atomic.Int32
}

// killed reports whether the process is to end, and makes sure that its context says so too.
func (p *process) killed() bool {
	if deadline, ok := p.ctx.Deadline(); ok && !time.Now().Before(deadline) {
		<-p.ctx.Done()
	}
	return p.ctx.Err() != nil
}

func (k *Kernel) spawnUtility(c *sys.Command, deadline int64) int64 {
	if len(c.Args) == 0 || !tools.Has(path.Base(c.Args[0])) {
		return -int64(sys.ENOENT)
	}
	return k.spawn(tools.Lookup(path.Base(c.Args[0])), c, deadline)
}

func (k *Kernel) spawnModule(module string, c *sys.Command, deadline int64) int64 {
	if len(c.Args) == 0 || k.RunModule == nil {
		k.decline(abandon.Program, module)
		return -int64(sys.ENOENT)
	}
	if k.attempt.Stay != nil {
		k.attempt.Stay()
	}
	return k.spawn(func(p *proc.Proc) int {
		p.FS = p.FS.WithEROFS()
		return k.RunModule(p, module, k.attempt.Tenant, k.Abandon)
	}, c, deadline)
}

func (k *Kernel) spawn(utility proc.Func, c *sys.Command, deadline int64) int64 {
	p := &process{k: k, ctx: k.ctx, dir: c.Dir, files: make(map[int]*description, len(c.Handles))}
	p.status.Store(-1)
	cancel := func() {}
	if deadline != 0 {
		p.ctx, cancel = context.WithDeadline(k.ctx, time.Unix(0, deadline))
	}
	for fd, handle := range c.Handles {
		p.files[fd] = k.handle(handle).hold()
	}
	fs := *k.dir(c.Dir.ID)
	fs.Umask, fs.Descriptor, fs.DeclineEROFS = uint32(c.Umask), p.stream, true
	p.proc = &proc.Proc{Ctx: p.ctx, Args: c.Args, Env: c.Env, FS: &fs, Budget: k.budget, GitConfig: k.attempt.GitConfig, Spawn: p.spawn}
	if k.attempt.Net != nil {
		p.proc.Transport = k.attempt.Net.Transport
	}
	p.proc.Stdin, _ = p.stream(0).(io.Reader)
	p.proc.Stdout, _ = p.stream(1).(io.Writer)
	p.proc.Stderr, _ = p.stream(2).(io.Writer)
	k.mu.Lock()
	p.id = k.newID()
	k.processes[p.id] = p
	k.mu.Unlock()
	k.running.Go(func() {
		defer cancel()
		sys.GrowStack()
		p.run(utility)
	})
	return p.id
}

func (p *process) run(utility proc.Func) {
	status, err := proc.Run(utility, p.proc)
	if err != nil && !p.killed() {
		p.k.Abandon(err)
	}
	for _, d := range p.files {
		d.release()
	}
	p.status.Store(int32(status & 0xff))
	p.k.notify()
}

// stream returns a descriptor in the form that utilities and the view expect, or nil.
func (p *process) stream(fd int) any {
	switch d := p.files[fd]; {
	case d == nil:
		return nil
	case d.file != nil:
		return d.file
	case d.writes:
		return pipeWriter{d, p}
	case d.pipe != nil:
		return pipeReader{d, p}
	case d.sink != nil:
		return sinkWriter{d, p.k}
	default:
		return struct{ io.Reader }{d.source}
	}
}

// A sinkWriter is the job's output as a utility has it. Its failure is the attempt's.
type sinkWriter struct {
	*description
	k *Kernel
}

func (w sinkWriter) Write(p []byte) (int, error) {
	n, err := w.sink.Write(p)
	if err != nil {
		w.k.Abandon(err)
	}
	return n, err
}

func (k *Kernel) reap(id int64) int64 {
	k.mu.Lock()
	defer k.mu.Unlock()
	p := k.processes[id]
	if p == nil {
		return -int64(sys.EINVAL)
	}
	status := p.status.Load()
	if status < 0 {
		return -int64(sys.EAGAIN)
	}
	delete(k.processes, id)
	return int64(status)
}

// adopt returns a reference to what is behind a stream that a utility gives its child.
func adopt(stream any, writes bool) *description {
	switch stream := proc.Unwrap(stream).(type) {
	case pipeReader:
		return stream.hold()
	case pipeWriter:
		return stream.hold()
	case sinkWriter:
		return stream.hold()
	case *view.File:
		if inner := stream.Stream(); inner != nil {
			return adopt(inner, writes)
		}
		return describe(&description{file: stream, borrowed: true})
	}
	d := &description{}
	if writes {
		d.sink, _ = stream.(io.Writer)
	} else {
		d.source, _ = stream.(io.Reader)
	}
	return describe(d)
}

// spawn has the guest run a program, since only it knows them all.
func (p *process) spawn(child proc.Child) int {
	k := p.k
	c := &sys.Command{Parent: p.id, Dir: p.dir, Umask: int64(p.proc.FS.Umask), Args: child.Args, Env: child.Env, Handles: map[int]int64{}}
	if child.Env == nil {
		c.Env = p.proc.Env
	}
	if child.FS != nil {
		c.Dir, c.Umask = k.addDir(child.FS), int64(child.FS.Umask)
	}
	for fd, stream := range []any{child.Stdin, child.Stdout, child.Stderr} {
		if stream != nil {
			c.Handles[fd] = k.add(adopt(stream, fd > 0))
		}
	}
	for fd, d := range p.files {
		if _, replaced := c.Handles[fd]; !replaced {
			c.Handles[fd] = k.add(d.hold())
		}
	}
	answer := make(chan int, 1)
	k.mu.Lock()
	c.ID = k.newID()
	k.requests, k.answers[c.ID] = append(k.requests, c), answer
	k.mu.Unlock()
	k.notify()
	status := proc.StatusKilled
	select {
	case status = <-answer:
	case <-k.ctx.Done():
	}
	if p.killed() {
		p.proc.Exit(proc.StatusKilled)
	}
	return status
}

func (k *Kernel) nextRequest() ([]byte, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.requests) == 0 {
		return nil, sys.EAGAIN
	}
	c := k.requests[0]
	k.requests = k.requests[1:]
	return c.Pack(), nil
}

func (k *Kernel) answer(id int64, status int) int64 {
	k.mu.Lock()
	defer k.mu.Unlock()
	if answer := k.answers[id]; answer != nil {
		answer <- status
		delete(k.answers, id)
	}
	return 0
}
