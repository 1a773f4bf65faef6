package egress

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"sync"
)

// A meteredConn counts a destination's bytes, and ends with its session.
type meteredConn struct {
	net.Conn
	to      *destination
	life    context.Context
	release func() bool
}

func (s *Session) meter(conn net.Conn, to *destination) net.Conn {
	to.reached.Store(true)
	return &meteredConn{conn, to, s.life, context.AfterFunc(s.life, func() { _ = conn.Close() })}
}

func (c *meteredConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.to.received.Add(int64(n))
	return n, err
}

func (c *meteredConn) Write(p []byte) (int, error) {
	if c.life.Err() != nil { // The closing follows in the background.
		return 0, net.ErrClosed
	}
	n, err := c.Conn.Write(p)
	c.to.sent.Add(int64(n))
	return n, err
}

func (c *meteredConn) Close() error {
	c.release()
	return c.Conn.Close()
}

func (c *meteredConn) CloseWrite() error { return closeWrite(c.Conn) }

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}

// A rewoundConn gives bytes that were read ahead before any more.
type rewoundConn struct {
	net.Conn
	ahead *bytes.Reader
}

func (c *rewoundConn) Read(p []byte) (int, error) {
	if c.ahead.Len() > 0 {
		return c.ahead.Read(p)
	}
	return c.Conn.Read(p)
}

func (c *rewoundConn) CloseWrite() error { return closeWrite(c.Conn) }

// resume returns the rest of a connection that a reader has begun.
func resume(conn net.Conn, reader *bufio.Reader) net.Conn {
	ahead, _ := reader.Peek(reader.Buffered())
	return &rewoundConn{conn, bytes.NewReader(bytes.Clone(ahead))}
}

// Large reads make few, full messages on a guest's channel.
const bufferBytes = 256 << 10

type bufferPool struct{ pool sync.Pool }

var buffers bufferPool

func (b *bufferPool) Get() []byte {
	if buffer, ok := b.pool.Get().(*[bufferBytes]byte); ok {
		return buffer[:]
	}
	return make([]byte, bufferBytes)
}

func (b *bufferPool) Put(buffer []byte) { b.pool.Put((*[bufferBytes]byte)(buffer)) }

// splice copies both ways until both have ended, or one has failed.
func splice(a, b net.Conn) {
	pour := func(to, from net.Conn) {
		buffer := buffers.Get()
		defer buffers.Put(buffer)
		if _, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, buffer); err != nil || closeWrite(to) != nil {
			_, _ = a.Close(), b.Close()
		}
	}
	var back sync.WaitGroup
	back.Go(func() { pour(a, b) })
	pour(b, a)
	back.Wait()
}
