package mux

import (
	"io"
	"net"
	"sync"
)

var spliceBuffers = sync.Pool{New: func() any { return new([maxFrameBytes]byte) }}

// Splice joins the stream to a TCP connection until both directions have ended, and closes both.
// An end of input is passed on as one, and a failure as a reset.
func (s *Stream) Splice(conn *net.TCPConn) {
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		if err := relay(s, conn); err != nil {
			s.Abort(err)
		}
		_ = s.CloseWrite()
	}()
	if relay(conn, s) != nil {
		_ = conn.SetLinger(0)
	} else {
		_ = conn.CloseWrite()
	}
	select {
	case <-sent:
	case <-s.over:
	}
	_, _ = conn.Close(), s.Close()
}

// relay returns only a failure to read. Whoever fails a write may still have last words, for the other direction to pass on.
func relay(to io.Writer, from io.Reader) error {
	var readErr, writeErr error
	buf, _ := spliceBuffers.Get().(*[maxFrameBytes]byte)
	defer spliceBuffers.Put(buf)
	for readErr == nil && writeErr == nil {
		var n int
		if n, readErr = from.Read(buf[:]); n > 0 {
			_, writeErr = to.Write(buf[:n])
		}
	}
	if readErr == io.EOF { //nolint:errorlint // Read gives it bare.
		return nil
	}
	return readErr
}
