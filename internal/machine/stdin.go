package machine

import (
	"errors"
	"fmt"
	"io"

	"github.com/berth/berth/internal/guestproto"
)

const stdinBlock = 64 << 10

// feedStdin may outlast the run, in a Read that nothing can interrupt.
func (r *run) feedStdin() {
	// Most inputs are short, and never need a large buffer.
	for buf := make([]byte, 512); ; {
		n, err := r.attempt.Stdin.Read(buf)
		if n > 0 {
			select {
			case r.stdinCredits <- struct{}{}:
				r.guest.order(guestproto.Order{Job: r.id, Stdin: buf[:n]})
			case <-r.ended:
				return
			}
		}
		select {
		case <-r.ended:
			return
		default:
		}
		switch {
		case errors.Is(err, io.EOF):
			r.guest.order(guestproto.Order{Job: r.id, EndStdin: true})
			return
		case err != nil: // An input that was cut must not pass for a whole one.
			r.streamFailed("read the job's input", err)
			return
		case n == len(buf) && n < stdinBlock:
			buf = make([]byte, stdinBlock)
		}
	}
}

// streamFailed spoils the job, unless its context has ended, which may well be the cause.
func (r *run) streamFailed(doing string, err error) {
	if r.ctx.Err() == nil {
		r.spoil(fmt.Errorf("%s: %w", doing, err))
	}
}

// tookStdin reads no input before the job has started, so that one which cannot leaves it for another try.
func (r *run) tookStdin() {
	select {
	case <-r.stdinCredits:
	default:
		r.feed()
	}
}
