package bucket

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A cluster takes up to nine seconds to replace a stream's leader. Meanwhile it refuses some requests, and drops the
// others without a word. So each is sent again, and none has to wait out its timeout after the new leader is there.
const (
	// RequestTimeout bounds a read with its repeats, whatever the caller's deadline.
	RequestTimeout = 12 * time.Second
	readAgainAfter = 500 * time.Millisecond
	// A write gets longer, since in a burst it waits for the fsyncs of all those before it.
	writeTimeout    = 15 * time.Second
	writeAgainAfter = 2 * time.Second
	refusedPause    = 100 * time.Millisecond

	errCodeNoLeader         jetstream.ErrorCode = 10008
	errCodeDuplicatePending jetstream.ErrorCode = 10158
)

// Ask makes a request of JetStream that is safe to repeat, even while an earlier try is under way, and rides out an election.
func Ask[T any](ctx context.Context, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	reply, _, err := repeat(ctx, readAgainAfter, leaderless, request)
	return reply, err
}

func hasCode(err error, code jetstream.ErrorCode) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && refusal.ErrorCode == code
}

func leaderless(err error) bool { return hasCode(err, errCodeNoLeader) }

// repeat returns the first answer that is not a passing refusal, and whether any other try is unanswered.
// A slow try is not given up for the next, since under load that one would be no quicker.
func repeat[T any](ctx context.Context, silence time.Duration, passing func(error) bool, request func(context.Context) (T, error)) (_ T, others bool, _ error) {
	type answer struct {
		reply T
		err   error
	}
	answers, over := make(chan answer), make(chan struct{})
	defer close(over)
	try := func() {
		var a answer
		a.reply, a.err = request(ctx)
		select {
		case answers <- a:
		case <-over:
		}
	}
	again := time.NewTimer(silence)
	defer again.Stop()
	go try()
	var refusal error
	for open := 1; ; {
		select {
		case a := <-answers:
			if open--; a.err == nil || !passing(a.err) || ctx.Err() != nil {
				return a.reply, open > 0, explain(a.err, refusal)
			}
			refusal = a.err
			again.Reset(refusedPause)
		case <-again.C:
			open++
			go try()
			again.Reset(silence)
		}
	}
}

// explain adds to a timeout what the cluster last said.
func explain(err, refusal error) error {
	if refusal != nil && errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w: %w", refusal, err)
	}
	return err
}
