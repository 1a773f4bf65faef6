package coordinator

import (
	"context"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/policy"
)

const (
	// A reply that waits for news comes empty after this long, so that its client can tell a quiet job from a dead coordinator.
	longPoll  = 10 * time.Second
	pollEvery = time.Second
	// A result holds this much of each stream.
	resultOutputBytes = 256 << 10
)

var errNoJob = errors.New("no such job")

// A waiter follows one job on behalf of one request. It ends a job whose worker cannot.
type waiter struct {
	*Coordinator
	ctx    context.Context
	watch  *fleet.Watch
	ticket fleet.Ticket
	ending *fleet.Ending
}

// find loads a job that an earlier request submitted.
func (w *waiter) find(job fleet.JobRef) error {
	ticket, err := w.fleet.Ledger.Ticket(w.ctx, job)
	if err != nil {
		return err
	}
	state, err := w.fleet.Ledger.State(w.ctx, job)
	switch w.ending = state.Ending; {
	case err != nil:
		return err
	case state.Started != nil:
		w.ticket = state.Started.Ticket
	case ticket != nil:
		w.ticket = *ticket
	case state.Ending != nil:
		w.ticket = fleet.Ticket{ID: job.ID, Workspace: state.Ending.Workspace, Caller: policy.Caller{Tenant: job.Tenant, Name: state.Ending.Caller}}
	default:
		return errNoJob
	}
	return nil
}

// next waits for the job to end, for new output, or for the time to poll.
func (w *waiter) next() error { return w.nextWithin(pollEvery) }

func (w *waiter) nextWithin(patience time.Duration) error {
	var heard bool
	if w.ending, heard = w.watch.Next(w.ctx, patience); !heard && w.ctx.Err() == nil {
		if err := w.poll(); err != nil && time.Now().After(w.ticket.Deadline()) {
			return err
		}
	}
	return w.ctx.Err()
}

func (w *waiter) poll() error {
	ctx, cancel := context.WithTimeout(w.ctx, longPoll)
	defer cancel()
	state, err := w.fleet.Ledger.State(ctx, w.ticket.Ref())
	if w.ending = state.Ending; err != nil || w.ending != nil {
		return err
	} else if state.Started != nil {
		w.ticket = state.Started.Ticket
	}
	w.ending, err = w.enforce(ctx, w.ticket, state)
	return err
}

// reply waits for as long as the request asked.
func (w *waiter) reply(request api.ExecRequest) (api.Result, error) {
	ctx, cancel := context.WithTimeout(w.Coordinator.ctx, time.Until(w.ticket.Deadline())+w.settings.RequestTimeout)
	defer cancel()
	if w.ending == nil { // The wait has the job's deadline, and not the request's.
		w.ctx = ctx
	}
	accepted := false
	accept := func() (err error) {
		if !accepted {
			err = w.fleet.Ledger.Accept(w.ctx, w.ticket)
		}
		accepted = err == nil
		return err
	}
	for waited := false; w.ending == nil && !request.Detach && !request.StdinOpen && (!waited || !request.Stream); waited = true {
		if time.Since(w.ticket.Submitted) >= pollEvery {
			_ = accept() // Others can then find it in a list, and kill it. This caller needs none of that.
		}
		if err := w.next(); err != nil {
			return api.Result{}, refuse(api.CodeUnavailable, "the coordinator stopped waiting for job %s, which may still run: %v", w.ticket.ID, err)
		}
	}
	if w.ending == nil {
		if err := accept(); err != nil {
			return api.Result{}, fmt.Errorf("job %s is queued, but cannot be followed: %w", w.ticket.ID, err)
		}
	} else if w.ending.Short() {
		return w.ending.Result, nil
	} else if !request.Stream {
		return w.withStoredOutput(), nil
	}
	return w.ticket.Result(api.StatusRunning, ""), nil
}

// withStoredOutput returns the result with as much output as fits.
func (w *waiter) withStoredOutput() api.Result {
	var streams [2][]byte
	stored, taken := w.ending.Stored, len(w.ending.Value)/2 // A module's value takes its room from both streams.
	room := resultOutputBytes - taken
	if stored == [2]int64{} {
		return w.ending.Result
	}
	for part, err := range w.fleet.Outputs.Read(w.ctx, w.ticket.Ref(), 0) {
		for _, piece := range part.Output {
			stream := &streams[0]
			if piece.Stderr {
				stream = &streams[1]
			}
			*stream = append(*stream, piece.Data[:min(len(piece.Data), room-len(*stream))]...)
		}
		if err != nil || (int64(len(streams[0])) >= min(stored[0], int64(room)) && int64(len(streams[1])) >= min(stored[1], int64(room))) {
			break // Output that cannot be read counts as cut: the caller must still hear how the job ended.
		}
	}
	result := w.ending.Result
	for i := range streams {
		if utf8.Valid(streams[i]) || int64(len(streams[i])) < stored[i] {
			streams[i] = fit(streams[i], maxStreamJSON-taken)
		}
	}
	result.SetOutput(streams[0], streams[1])
	result.StdoutTruncated = result.StdoutTruncated || int64(len(streams[0])) < stored[0]
	result.StderrTruncated = result.StderrTruncated || int64(len(streams[1])) < stored[1]
	return result
}

// Two streams and the changes must fit one message, however JSON spells them.
const maxStreamJSON = 344 << 10

// fit cuts text to what a result holds, and between characters. Bytes that are not text fit already, as base64.
func fit(stream []byte, room int) []byte {
	size := 0
	for i := 0; i < len(stream); {
		r, n := utf8.DecodeRune(stream[i:])
		if r == utf8.RuneError && n == 1 {
			if utf8.FullRune(stream[i:]) {
				return stream
			}
			return stream[:i]
		}
		switch size += n; {
		case r == '\n' || r == '\t' || r == '"' || r == '\\':
			size++
		case r < ' ' || r == '\u2028' || r == '\u2029':
			size += 5
		}
		if size > room {
			return stream[:i]
		}
		i += n
	}
	return stream
}

// follow checks a request about a job, and returns a waiter whose watch the caller closes.
func (c *Coordinator) follow(this *call, id, action, operation string) (*waiter, error) {
	unknown := refuse(api.CodeNoJob, "no such job %.80q: a job's record is kept for four days", id)
	if !fleet.ValidJobID(id) {
		return nil, unknown
	}
	ref := fleet.JobRef{Tenant: this.caller.Tenant, ID: id}
	watch, err := c.fleet.Ledger.Watch(ref)
	if err != nil {
		return nil, err
	}
	w := &waiter{Coordinator: c, ctx: this.ctx, watch: watch}
	if err = w.find(ref); errors.Is(err, errNoJob) {
		err = unknown
	} else if err == nil {
		err = c.allowJob(this, w.ticket, action, operation)
	}
	if err != nil {
		watch.Close()
		return nil, err
	}
	return w, nil
}
