package machine

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/mux"
)

func (g *guest) serveStreams() {
	g.streams = mux.New(true, func(frame []byte) error {
		g.channel.publish(guestproto.SubjectStreams, "", frame)
		return nil
	}, g.serveProxy)
	context.AfterFunc(g.life, func() { g.streams.Close(job.ErrLost) })
}

func (g *guest) receiveFrame(frame []byte) error {
	if err := g.streams.Receive(frame); err != nil {
		return violation(err.Error())
	}
	return nil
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
