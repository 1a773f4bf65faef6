package mux

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// An AbortError is the peer's reason for closing a stream. It is the peer's own text.
type AbortError string

func (e AbortError) Error() string { return string(e) }

// A Stream is a connection whose directions end separately, as those of TCP do.
type Stream struct {
	session *Session
	id      uint64
	ours    bool
	// writing keeps each Write whole, and CloseWrite behind them.
	writing sync.Mutex
	// over is closed, by end, once either side has closed the stream or the session has failed.
	over chan struct{}
	end  func()

	mu      sync.Mutex
	changed sync.Cond
	unread  [][]byte
	// credit is what this end may still send, and room what the peer may. Freed is room that it has not heard of.
	credit, room, freed int
	// readErr follows the unread bytes.
	readErr, writeErr           error
	closed, peerClosed          bool
	readDeadline, writeDeadline deadline
}

var _ net.Conn = (*Stream)(nil)

func newStream(session *Session, id uint64, ours bool) *Stream {
	s := &Stream{session: session, id: id, ours: ours, credit: Window, room: Window, over: make(chan struct{})}
	s.changed.L, s.end = &s.mu, sync.OnceFunc(func() { close(s.over) })
	return s
}

var frames = sync.Pool{New: func() any { return new([headerBytes + maxFrameBytes]byte) }}

func (s *Stream) emit(kind byte, body []byte) error {
	buf, _ := frames.Get().(*[headerBytes + maxFrameBytes]byte)
	defer frames.Put(buf)
	return s.session.send(append(binary.BigEndian.AppendUint64(append(buf[:0], kind), s.id), body...))
}

func (s *Stream) receive(kind byte, body []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.changed.Broadcast()
	switch {
	case kind == frameData && len(body) > 0:
		if s.room -= frameCost + len(body); s.room < 0 {
			return errors.New("more bytes than a stream's window allows")
		} else if s.readErr == nil {
			s.unread = append(s.unread, body)
		}
	case kind == frameCredit && len(body) == 4:
		if s.credit += int(binary.BigEndian.Uint32(body)); s.credit > Window {
			return errors.New("credit for bytes that were not sent")
		}
	case kind == frameEnd:
		s.readErr = cmp.Or(s.readErr, io.EOF)
	case kind == frameClose:
		reason := io.EOF
		if len(body) > 0 {
			reason = AbortError(body)
		}
		s.readErr, s.writeErr = cmp.Or(s.readErr, reason), cmp.Or[error](s.writeErr, syscall.EPIPE)
		s.end()
		if s.peerClosed = true; s.closed {
			s.session.forget(s)
		}
	default:
		return errors.New("a malformed frame")
	}
	return nil
}

func (s *Stream) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readErr, s.writeErr = cmp.Or(s.readErr, err), cmp.Or(s.writeErr, err)
	s.end()
	s.changed.Broadcast()
}

func (s *Stream) Read(p []byte) (int, error) {
	s.mu.Lock()
	n, err := s.take(p)
	credit := 0
	if s.freed >= Window/4 && s.readErr == nil {
		credit, s.room, s.freed = s.freed, s.room+s.freed, 0
	}
	s.mu.Unlock()
	if credit > 0 {
		_ = s.emit(frameCredit, binary.BigEndian.AppendUint32(nil, uint32(credit))) // A carrier that fails closes the session.
	}
	return n, err
}

func (s *Stream) take(p []byte) (n int, err error) {
	for ; len(s.unread) == 0 || s.readDeadline.passed; s.changed.Wait() {
		if s.readDeadline.passed {
			return 0, os.ErrDeadlineExceeded
		} else if s.readErr != nil {
			return 0, s.readErr
		}
	}
	for n < len(p) && len(s.unread) > 0 {
		copied := copy(p[n:], s.unread[0])
		if n, s.unread[0] = n+copied, s.unread[0][copied:]; len(s.unread[0]) == 0 {
			s.unread[0], s.unread, s.freed = nil, s.unread[1:], s.freed+frameCost
		}
	}
	s.freed += n
	return n, nil
}

func (s *Stream) Write(p []byte) (written int, err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	for written < len(p) {
		n, err := s.reserve(min(len(p)-written, maxFrameBytes))
		if err == nil {
			err = s.emit(frameData, p[written:written+n])
		}
		if err != nil {
			return written, err
		}
		written += n
	}
	return written, nil
}

// reserve waits for credit, and returns how many bytes it took that for.
func (s *Stream) reserve(wanted int) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; ; s.changed.Wait() {
		switch {
		case s.writeErr != nil:
			return 0, s.writeErr
		case s.writeDeadline.passed:
			return 0, os.ErrDeadlineExceeded
		case s.credit > frameCost:
			n := min(wanted, s.credit-frameCost)
			s.credit -= frameCost + n
			return n, nil
		}
	}
}

// CloseWrite gives the peer the end of its input. The other direction stays open.
func (s *Stream) CloseWrite() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	err := s.writeErr
	s.writeErr = cmp.Or[error](err, syscall.EPIPE)
	s.mu.Unlock()
	if err != nil {
		return nil // The peer knows already.
	}
	return s.emit(frameEnd, nil)
}

// Close ends both directions. The peer can still read what was written.
func (s *Stream) Close() error { return s.close("") }

// Abort is Close, but the peer's input ends with an AbortError, so that it cannot pass for whole.
func (s *Stream) Abort(reason error) { _ = s.close(reason.Error()) }

func (s *Stream) close(reason string) error {
	s.mu.Lock()
	closed := s.closed
	s.closed, s.unread, s.readErr, s.writeErr = true, nil, net.ErrClosed, net.ErrClosed
	s.end()
	s.readDeadline.set(s, time.Time{})
	s.writeDeadline.set(s, time.Time{})
	if s.peerClosed || !s.ours {
		s.session.forget(s)
	}
	s.changed.Broadcast()
	s.mu.Unlock()
	if closed {
		return nil
	}
	return s.emit(frameClose, []byte(reason[:min(len(reason), maxNoteBytes)]))
}

// A deadline is guarded by its stream's lock.
type deadline struct {
	timer  *time.Timer
	passed bool
}

func (d *deadline) set(s *Stream, at time.Time) {
	if d.timer != nil {
		d.timer.Stop()
	}
	if d.timer, d.passed = nil, !at.IsZero() && time.Until(at) <= 0; d.passed {
		s.changed.Broadcast()
	} else if !at.IsZero() {
		var timer *time.Timer
		timer = time.AfterFunc(time.Until(at), func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			d.passed = d.passed || d.timer == timer
			s.changed.Broadcast()
		})
		d.timer = timer
	}
}

func (s *Stream) setDeadlines(at time.Time, deadlines ...*deadline) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range deadlines {
		d.set(s, at)
	}
	return nil
}

// SetDeadline implements net.Conn.
func (s *Stream) SetDeadline(at time.Time) error {
	return s.setDeadlines(at, &s.readDeadline, &s.writeDeadline)
}

// SetReadDeadline implements net.Conn.
func (s *Stream) SetReadDeadline(at time.Time) error { return s.setDeadlines(at, &s.readDeadline) }

// SetWriteDeadline implements net.Conn.
func (s *Stream) SetWriteDeadline(at time.Time) error { return s.setDeadlines(at, &s.writeDeadline) }

// LocalAddr implements net.Conn.
func (s *Stream) LocalAddr() net.Addr { return &net.UnixAddr{Name: "local", Net: "mux"} }

// RemoteAddr implements net.Conn.
func (s *Stream) RemoteAddr() net.Addr { return &net.UnixAddr{Name: "peer", Net: "mux"} }
