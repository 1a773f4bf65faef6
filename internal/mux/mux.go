// Package mux carries byte streams, opened from either end, over one ordered carrier of messages.
//
// The peer may be hostile. It can make this end hold at most Window bytes for each of at most
// MaxStreams streams each way, and Receive, which never blocks, reports one that tries for more.
package mux

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
)

const (
	// MaxStreams is how many streams each end may have opened at once.
	MaxStreams = 128
	// Window is how much of a stream may be on its way or unread.
	Window = 384 << 10

	maxFrameBytes = 96 << 10
	// frameCost is what a frame takes of the window besides its bytes, so that tiny ones are bounded too.
	frameCost    = 1 << 10
	maxNoteBytes = 1 << 10
)

// A frame is a kind, a stream's number in eight bytes, and a body.
const (
	frameOpen   = iota + 1 // the body says what the stream is for
	frameData              // bytes
	frameCredit            // how much more may be sent, in four bytes
	frameEnd               // no more bytes follow
	frameClose             // the sender neither reads nor writes any more; a body gives the reason

	headerBytes = 9
)

// A Session is one end of the carrier.
type Session struct {
	send   func(frame []byte) error
	accept func(stream *Stream, purpose []byte)
	// places holds a token for each stream that this end opened and that either end still has.
	places chan struct{}
	ended  chan struct{}

	mu       sync.Mutex
	streams  map[uint64]*Stream
	lastID   uint64
	accepted int
	err      error
}

// New returns a session. Exactly one of the two ends is the first. Send must not keep the frame.
// Accept runs on a goroutine of its own for each stream that the peer opens, which it must close.
func New(first bool, send func(frame []byte) error, accept func(stream *Stream, purpose []byte)) *Session {
	s := &Session{send: send, accept: accept, places: make(chan struct{}, MaxStreams), ended: make(chan struct{}), streams: map[uint64]*Stream{}}
	if first {
		s.lastID = 1
	}
	return s
}

// Open opens a stream. At the limit, it waits for one to be closed.
func (s *Session) Open(ctx context.Context, purpose []byte) (*Stream, error) {
	select {
	case s.places <- struct{}{}:
	case <-s.ended:
		return nil, s.err
	case <-ctx.Done():
		return nil, fmt.Errorf("all %d connections are in use: %w", MaxStreams, context.Cause(ctx))
	}
	s.mu.Lock()
	if s.err != nil {
		s.mu.Unlock()
		return nil, s.err
	}
	s.lastID += 2
	stream := newStream(s, s.lastID, true)
	s.streams[stream.id] = stream
	s.mu.Unlock()
	return stream, stream.emit(frameOpen, purpose)
}

// Receive takes the peer's next frame, and keeps it. An error says that the peer broke the protocol.
func (s *Session) Receive(frame []byte) error {
	if len(frame) < headerBytes {
		return errors.New("a short frame")
	}
	kind, id, body := frame[0], binary.BigEndian.Uint64(frame[1:]), frame[headerBytes:]
	if len(body) > maxFrameBytes || (kind != frameData && len(body) > maxNoteBytes) {
		return errors.New("too long a frame")
	}
	if kind == frameOpen {
		return s.opened(id, body)
	}
	s.mu.Lock()
	stream := s.streams[id]
	s.mu.Unlock()
	if stream == nil { // This end has closed it.
		return nil
	}
	return stream.receive(kind, body)
}

func (s *Session) opened(id uint64, purpose []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.err != nil:
		return nil
	case id%2 == s.lastID%2 || s.streams[id] != nil:
		return errors.New("a stream with a number that is not free")
	case s.accepted == MaxStreams:
		return errors.New("too many streams")
	}
	stream := newStream(s, id, false)
	s.streams[id] = stream
	s.accepted++
	go s.accept(stream, purpose)
	return nil
}

// forget frees a stream's place. The end that accepted it does so before it says that it has closed,
// and the end that opened it only after hearing that, so an honest peer never finds the limit passed.
func (s *Session) forget(stream *Stream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.streams[stream.id] != stream {
		return
	}
	if delete(s.streams, stream.id); stream.ours {
		<-s.places
	} else {
		s.accepted--
	}
}

// Close fails every stream with err, which says why the carrier is gone.
func (s *Session) Close(err error) {
	s.mu.Lock()
	streams := s.streams
	if s.streams = nil; s.err == nil {
		s.err = err
		close(s.ended)
	}
	s.mu.Unlock()
	for _, stream := range streams {
		stream.fail(err)
	}
}
