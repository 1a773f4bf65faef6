package mux

import (
	"io"
	"net"
	"sync"
)

// A HalfCloser is a connection whose directions end separately.
type HalfCloser interface {
	io.ReadWriteCloser
	CloseWrite() error
}

var spliceBuffers = sync.Pool{New: func() any { return new([maxFrameBytes]byte) }}

// Splice copies both ways until both have ended, and closes the connections. An end of input is
// passed on as one, and a failure as a reset.
func Splice(a, b HalfCloser) {
	var other sync.WaitGroup
	other.Go(func() { relay(a, b) })
	relay(b, a)
	other.Wait()
	_, _ = a.Close(), b.Close()
}

func relay(to, from HalfCloser) {
	buf, _ := spliceBuffers.Get().(*[maxFrameBytes]byte)
	defer spliceBuffers.Put(buf)
	for {
		n, err := from.Read(buf[:])
		if n > 0 {
			// What the other side sent before it went, such as a refusal, is still passed on by the other relay.
			if _, err := to.Write(buf[:n]); err != nil {
				return
			}
		}
		if err == io.EOF { //nolint:errorlint // Read gives it bare.
			_ = to.CloseWrite()
			return
		} else if err != nil {
			reset(to, err)
			return
		}
	}
}

func reset(conn HalfCloser, reason error) {
	switch conn := conn.(type) {
	case *Stream:
		conn.Abort(reason)
	case *net.TCPConn:
		_ = conn.SetLinger(0)
	}
	_ = conn.Close()
}
