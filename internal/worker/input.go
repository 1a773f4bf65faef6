package worker

import (
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/pkg/api"
)

// maxUnreadBytes is how far a client may get ahead of a job that reads its input.
const maxUnreadBytes = 1 << 20

// An input is a job's standard input, of which more may yet come.
type input struct {
	// writing is held by the one write that may wait for room.
	writing sync.Mutex

	mu      sync.Mutex
	changed chan struct{}
	// data starts at the offset start.
	data  []byte
	start int64
	// While keep is above zero, data is all the input so far and at most so long, and the job can be run again.
	keep int
	// pressed says that the client has more than there is room for.
	pressed bool
	ended   bool
	sealed  bool
}

// newInput starts with what came with the job. The isolate keeps as much as could move on with it.
func newInput(job *fleet.Job, keep bool) *input {
	in := &input{data: job.Stdin, ended: !job.StdinOpen, changed: make(chan struct{})}
	if job.Stdin == nil && job.StdinOpen { // An empty input is still a pipe, and not /dev/null.
		in.data = []byte{}
	}
	if keep {
		in.keep = max(1, len(job.Stdin), min(api.MaxStdinBytes, len(job.Stdin)+fleet.MaxJobBytes-job.Size()))
	}
	return in
}

func (in *input) announce() {
	close(in.changed)
	in.changed = make(chan struct{})
}

// await lets go of the lock until something changes, and reports false if the context ends first.
func (in *input) await(ctx context.Context) bool {
	changed := in.changed
	in.mu.Unlock()
	defer in.mu.Lock()
	select {
	case <-changed:
		return true
	case <-ctx.Done():
		return false
	}
}

// unwritten cuts from a write what has come before.
func unwritten(write fleet.Control, written int64) ([]byte, error) {
	if write.Offset < 0 || write.Offset > written {
		return nil, &api.Error{Code: api.CodeInvalidRequest, Message: fmt.Sprintf("the offset is %d, but %d bytes have come so far", write.Offset, written)}
	}
	return write.Data[min(written-write.Offset, int64(len(write.Data))):], nil
}

var errBusy = &api.Error{Code: api.CodeBusy, Message: "an earlier request in the same direction is still waiting"}

// write takes as much as there is room for before the context ends.
func (in *input) write(ctx context.Context, write fleet.Control) (api.Written, error) {
	if !in.writing.TryLock() {
		return api.Written{}, errBusy
	}
	defer in.writing.Unlock()
	in.mu.Lock()
	defer in.mu.Unlock()
	rest, err := unwritten(write, in.start+int64(len(in.data)))
	for err == nil && !in.ended {
		if in.sealed {
			return api.Written{}, fleet.ErrNotRunning
		}
		room := maxUnreadBytes
		if in.keep > 0 {
			room = in.keep
		}
		n := min(len(rest), room-len(in.data))
		in.data, rest = append(in.data, rest[:n]...), rest[n:]
		in.pressed, in.ended = len(rest) > 0, len(rest) == 0 && write.End
		if in.announce(); len(rest) == 0 || !in.await(ctx) {
			break
		}
	}
	return api.Written{Offset: in.start + int64(len(in.data)), Closed: in.ended}, err
}

// seal refuses further writes. It returns what has been kept, and whether more was to come.
func (in *input) seal() (kept []byte, open bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.sealed = true
	in.announce()
	return in.data, !in.ended
}

// whole reports whether another attempt could read the input from its start.
func (in *input) whole() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.keep > 0
}

// reader returns the input of one attempt. Outgrow is called when that wants more than can be kept, and
// may end the context.
func (in *input) reader(ctx context.Context, outgrow func()) io.Reader {
	return &inputReader{input: in, ctx: ctx, outgrow: outgrow}
}

type inputReader struct {
	*input
	ctx     context.Context
	outgrow func()
	offset  int64
}

func (r *inputReader) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.ctx.Err() == nil {
		switch n := copy(p, r.data[r.offset-r.start:]); {
		case n > 0 || len(p) == 0:
			r.offset += int64(n)
			r.dropRead()
			return n, nil
		case r.ended:
			return 0, io.EOF
		case r.pressed && r.keep > 0:
			if r.outgrow(); r.ctx.Err() == nil {
				r.keep = 0
				r.dropRead()
			}
		default:
			r.await(r.ctx)
		}
	}
	return 0, context.Cause(r.ctx)
}

func (r *inputReader) dropRead() {
	if r.keep == 0 {
		r.data, r.start = r.data[r.offset-r.start:], r.offset
		r.announce()
	}
}
