package machine

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/nats-io/nats.go"

	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/mux"
)

func (g *guest) serveStreams() error {
	g.streams = mux.New(true, func(frame []byte) error { return g.conn.Publish(guestproto.SubjectStreams, frame) }, g.serveProxy)
	context.AfterFunc(g.life, func() { g.streams.Close(job.ErrLost) })
	frames, err := g.conn.Subscribe(guestproto.SubjectStreams, func(message *nats.Msg) {
		if err := g.streams.Receive(message.Data); err != nil {
			g.fail(violation(err.Error()))
		}
	})
	if err != nil {
		return err
	}
	return frames.SetPendingLimits(mux.MaxPendingFrames, maxPendingBytes)
}

// serveProxy gives a connection to the proxy of the job that the guest names, if that is one of its own.
func (g *guest) serveProxy(stream *mux.Stream, note []byte) {
	defer stream.Close()
	var purpose guestproto.Purpose
	if err := guestproto.Decode(note, &purpose); err != nil {
		g.fail(violationf("a stream with a malformed purpose: %v", err))
	} else if r := g.find(purpose.Job); r != nil && r.attempt.Net != nil {
		r.attempt.Net.Serve(stream)
	}
}

// Dial implements job.Process.
func (r *run) Dial(ctx context.Context, port uint16) (job.Conn, error) {
	stream, err := r.guest.streams.Open(ctx, guestproto.Encode(guestproto.Purpose{Port: port}))
	if err != nil {
		return nil, err
	}
	spare := context.AfterFunc(ctx, func() { _ = stream.Close() })
	_, err = io.ReadFull(stream, make([]byte, 1))
	switch {
	case !spare():
		err = fmt.Errorf("the machine did not connect in time: %w", context.Cause(ctx))
	case err == nil:
		return stream, nil
	case errors.As(err, new(mux.AbortError)):
		err = job.ErrNoListener
	}
	_ = stream.Close()
	return nil, err
}
