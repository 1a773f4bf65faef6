package kernel

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/berth/berth/internal/shell/sys"
	"github.com/berth/berth/internal/view"
)

const (
	// pipeCapacity and pipeAtomic are Linux's: what a pipe holds, and the largest write that is never split.
	pipeCapacity = sys.PipeCapacity
	pipeAtomic   = 4 << 10
)

// A pipe joins the guest's tasks and the host's utilities. Utilities block on it. The guest gets
// EAGAIN, and news when it may try again.
type pipe struct {
	k *Kernel
	// start, if set, is called at the first read.
	start func()
	// overread is as for view.File.SetOverread.
	overread atomic.Bool

	mu sync.Mutex
	// data is the unread end of buffer, which is charged to the job.
	buffer, data           []byte
	unbounded              bool
	readerGone, writerGone bool
	// changed is closed, and guestWaits answered, when the pipe changes.
	changed    chan struct{}
	guestWaits bool
}

func (k *Kernel) newPipe(unbounded bool) (r, w *description) {
	p := &pipe{k: k, unbounded: unbounded}
	return describe(&description{pipe: p}), describe(&description{pipe: p, writes: true})
}

// feed returns a pipe that fills from the job's standard input, once something reads it.
// Without input it returns /dev/null.
func (k *Kernel) feed(input io.Reader) *description {
	if input == nil {
		null, err := k.dirs[0].Open("/dev/null")
		if err != nil {
			k.Abandon(err)
		}
		return describe(&description{file: null})
	}
	r, w := k.newPipe(false)
	r.pipe.start = func() {
		go func() {
			defer w.release()
			_, err := io.Copy(pipeWriter{w, &process{ctx: k.ctx}}, input)
			if err != nil && !errors.Is(err, syscall.EPIPE) {
				k.Abandon(err)
			}
		}()
	}
	return r
}

func (p *pipe) signal() {
	if p.changed != nil {
		close(p.changed)
		p.changed = nil
	}
	if p.guestWaits {
		p.guestWaits = false
		p.k.notify()
	}
}

// await waits for a change on behalf of a utility, or notes that the guest does if waiter is nil.
func (p *pipe) await(waiter *process) error {
	if waiter == nil {
		p.guestWaits = true
		return syscall.EAGAIN
	}
	if p.changed == nil {
		p.changed = make(chan struct{})
	}
	changed := p.changed
	p.mu.Unlock()
	defer p.mu.Lock()
	select {
	case <-changed:
		return nil
	case <-waiter.ctx.Done():
		return waiter.ctx.Err()
	}
}

func (p *pipe) read(out []byte, delimiter int, waiter *process) (int, error) {
	if p.overread.Load() {
		p.k.Abandon(view.ErrOverread)
		return 0, syscall.EIO
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.start != nil {
		p.start()
		p.start = nil
	}
	for len(p.data) == 0 {
		if p.writerGone {
			return 0, io.EOF
		}
		if err := p.await(waiter); err != nil {
			return 0, err
		}
	}
	n := copy(out, p.data[:through(p.data[:min(len(out), len(p.data))], delimiter)])
	p.data = p.data[n:]
	// Waking the writer for every line would cost more than the line.
	if p.room() >= pipeAtomic {
		p.signal()
	}
	return n, nil
}

func (p *pipe) room() int { return pipeCapacity - len(p.data) }

// write takes as much as fits.
func (p *pipe) write(in []byte, waiter *process) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for !p.readerGone && !p.unbounded && p.room() < min(len(in), pipeAtomic) {
		if err := p.await(waiter); err != nil {
			return 0, err
		}
	}
	if p.readerGone {
		return 0, syscall.EPIPE
	}
	if !p.unbounded {
		in = in[:min(len(in), p.room())]
	}
	if err := p.reserve(len(in)); err != nil {
		p.k.Abandon(err)
		return 0, err
	}
	p.data = append(p.data, in...)
	p.signal()
	return len(in), nil
}

// reserve makes room for n more bytes after data.
func (p *pipe) reserve(n int) error {
	need := len(p.data) + n
	if need <= cap(p.data) {
		return nil
	}
	if need > len(p.buffer)/2 && (p.unbounded || len(p.buffer) < 2*pipeCapacity) || need > len(p.buffer) {
		if err := p.k.budget.Charge(int64(2*need - len(p.buffer))); err != nil {
			return err
		}
		p.buffer = make([]byte, 2*need)
	}
	p.data = p.buffer[:copy(p.buffer, p.data)]
	return nil
}

func (p *pipe) close(writer bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if writer {
		p.writerGone = true
	} else {
		p.k.budget.Release(int64(len(p.buffer)))
		p.readerGone, p.buffer, p.data = true, nil, nil
	}
	p.signal()
}

// A pipeReader is the reading end as a utility has it.
type pipeReader struct {
	*description
	owner *process
}

func (r pipeReader) Read(p []byte) (int, error) {
	n, err := r.pipe.read(p, -1, r.owner)
	if err != nil && r.owner.killed() {
		return 0, r.owner.ctx.Err() // a writer that was killed with us must not look like the end of the input
	}
	return n, err
}

// A pipeWriter is the writing end as a utility has it.
type pipeWriter struct {
	*description
	owner *process
}

func (w pipeWriter) Write(p []byte) (int, error) {
	for written := 0; ; {
		n, err := w.pipe.write(p[written:], w.owner)
		if written += n; written == len(p) || err != nil {
			return written, err
		}
	}
}
