package worker

import (
	"context"
	"crypto/rand"
	"io"
	"sync"
	"time"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/fleet"
)

const (
	// The isolate's output is held up to this size, so that abandoning the attempt shows nothing.
	maxHeldBytes = 8 << 20
	// Output streams after this delay, which lets a quick job's go in its result with no write of its own.
	streamDelay = 20 * time.Millisecond
	// Somebody may be waiting to see what they typed.
	echoDelay = time.Millisecond
	// Output that cannot be stored for this long is dropped, and the result says so.
	outputPatience = 20 * time.Second
)

// An output collects an attempt's standard output and standard error, in the order written.
type output struct {
	claim *claim
	stop  context.CancelCauseFunc

	mu sync.Mutex
	// parts are not stored yet. Only the last has room.
	parts    []fleet.Part
	lastSize int
	pending  int64
	total    int64
	stored   [2]int64
	cut      [2]bool
	held     bool
	shown    bool
	stays    bool
	// refused says that the command was told to stop, and that what it still writes is thrown away.
	refused bool
	closed  bool
	broken  bool
	timer   *time.Timer
}

func newOutput(c *claim, stop context.CancelCauseFunc) *output {
	return &output{claim: c, stop: stop, held: !c.hasMachines()}
}

type stream struct {
	*output
	stderr bool
}

func (o *output) stream(stderr bool) io.Writer { return stream{o, stderr} }

func index(stderr bool) int {
	if stderr {
		return 1
	}
	return 0
}

// Write never fails, since a job that must stop is told through its context.
func (s stream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	limit, kept := s.claim.job.Limits.OutputBytes, p
	if s.refused || s.closed {
		kept = nil
	} else if int64(len(p)) > limit-s.total {
		kept, s.refused = p[:limit-s.total], true
		s.stop(abandon.BytesLimit("output", limit))
	}
	s.cut[index(s.stderr)] = s.cut[index(s.stderr)] || len(kept) < len(p)
	s.add(kept)
	if s.held && s.pending > maxHeldBytes {
		s.outgrowLocked(abandon.Decline(abandon.Size, "more than %d MiB of output", maxHeldBytes>>20))
	}
	if !s.held && len(s.parts) > 1 {
		s.flush(len(s.parts) - 1)
	}
	s.schedule()
	return len(p), nil
}

func (s stream) add(p []byte) {
	const pieceCost = 64
	s.total += int64(len(p))
	for len(p) > 0 {
		if len(s.parts) == 0 || s.lastSize+pieceCost >= fleet.MaxPartBytes {
			s.parts, s.lastSize = append(s.parts, fleet.Part{}), 0
		}
		part := &s.parts[len(s.parts)-1]
		if len(part.Output) == 0 || part.Output[len(part.Output)-1].Stderr != s.stderr {
			part.Output = append(part.Output, fleet.Piece{Stderr: s.stderr})
			s.lastSize, s.pending = s.lastSize+pieceCost, s.pending+pieceCost
		}
		piece, n := &part.Output[len(part.Output)-1], min(len(p), fleet.MaxPartBytes-s.lastSize)
		piece.Data, p = append(piece.Data, p[:n]...), p[n:]
		s.lastSize, s.pending = s.lastSize+n, s.pending+int64(n)
	}
}

func (o *output) schedule() {
	if o.held || o.closed || o.timer != nil || len(o.parts) == 0 {
		return
	}
	delay := streamDelay
	if o.claim.job.Terminal != nil {
		delay = echoDelay
	}
	o.timer = time.AfterFunc(delay, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.timer = nil; !o.closed {
			o.flush(len(o.parts))
		}
	})
}

// flush stores the first n parts. Writers wait meanwhile, which is what bounds the memory.
func (o *output) flush(n int) {
	for _, part := range o.parts[:n] {
		ok := o.store(part)
		for _, piece := range part.Output {
			if i := index(piece.Stderr); ok {
				o.stored[i] += int64(len(piece.Data))
			} else {
				o.cut[i] = true
			}
		}
		o.shown = true
	}
	o.parts = append(o.parts[:0], o.parts[n:]...)
	o.pending = int64(len(o.parts) * o.lastSize)
}

// store gives up for good after one failure, so that what is stored has no gap.
func (o *output) store(part fleet.Part) bool {
	c, name := o.claim, rand.Text()
	part.Offset = o.stored[0] + o.stored[1]
	if !o.broken && !o.shown && !c.hasMachines() { // A second run would show its output again.
		o.broken = c.markStarted() != nil
	}
	if !o.broken {
		err := c.retry(outputPatience, func(error) bool { return true }, func() error {
			return c.fleet.Outputs.Append(c.running, c.job.Ref(), name, part)
		})
		if o.broken = err != nil; o.broken {
			c.log.Warn("a job's output could not be stored", "job", c.job.ID, "error", err)
		}
	}
	return !o.broken
}

// outgrow ends the holding: by stopping the attempt if it can escalate, and otherwise by streaming.
func (o *output) outgrow(why *abandon.Declined) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.outgrowLocked(why)
	o.schedule()
}

func (o *output) outgrowLocked(why *abandon.Declined) {
	switch {
	case o.closed || o.refused:
	case o.claim.job.CanEscalate && !o.stays:
		o.refused = true
		o.stop(why)
	default:
		o.held = false
	}
}

// stay has outgrowing lead to streaming, even if the job could escalate.
func (o *output) stay() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stays = true
}

// staying reports whether the attempt has done what no other backend could.
func (o *output) staying() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.stays
}

func (o *output) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed = true; o.timer != nil {
		o.timer.Stop()
	}
}

// spoiled reports whether the attempt was told to stop over its output.
func (o *output) spoiled() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.refused
}

// seen reports whether a client may have had some of the output.
func (o *output) seen() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.shown
}

// keepAtMost stores what is pending, unless it is all the output and at most this long.
func (o *output) keepAtMost(bytes int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.shown || o.total > bytes {
		o.flush(len(o.parts))
	}
}

// describe returns an ending with the pending output in it, and the rest accounted for.
func (o *output) describe(ending fleet.Ending) fleet.Ending {
	o.mu.Lock()
	defer o.mu.Unlock()
	var streams [2][]byte
	for _, part := range o.parts {
		for _, piece := range part.Output {
			streams[index(piece.Stderr)] = append(streams[index(piece.Stderr)], piece.Data...)
		}
	}
	ending.SetOutput(streams[0], streams[1])
	ending.Stored, ending.StdoutTruncated, ending.StderrTruncated = o.stored, o.cut[0], o.cut[1]
	return ending
}
