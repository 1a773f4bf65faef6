package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/berth/berth/pkg/api"
)

const (
	// A connection says something this often, well within the minute after which it is given up.
	pingEvery = 15 * time.Second
	// Close waits this long for what was written to be taken.
	lingerFor = 5 * time.Second
)

// A Conn is a TCP connection to a port of a workspace's machine.
type Conn struct {
	client *Client
	id     api.Connection
	port   uint16
	// The caller reads and writes pipes, which give it deadlines. A goroutine serves the other end of each.
	in, out net.Conn
	// open ends with the connection, and gives the reason.
	open  context.Context
	fail  context.CancelCauseFunc
	sent  chan struct{}
	close func() error
}

var _ net.Conn = (*Conn)(nil)

// Dial connects to a port on which one of a workspace's jobs or services listens, on its machine's loopback.
// The context bounds only the dialling. If nothing listens, the error has the code api.CodeNoListener.
func (c *Client) Dial(ctx context.Context, workspace string, port uint16) (*Conn, error) {
	id, err := call[api.Connection](ctx, c, api.SubjectPortDial, api.DialRequest{Workspace: workspace, Port: port})
	if err != nil {
		return nil, err
	}
	conn := &Conn{client: c, id: id, port: port, sent: make(chan struct{})}
	conn.open, conn.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	conn.close = sync.OnceValue(conn.hangUp)
	var received, written net.Conn
	conn.in, received = net.Pipe()
	conn.out, written = net.Pipe()
	go conn.receive(received)
	go conn.send(written)
	return conn, nil
}

func (c *Conn) receive(pipe net.Conn) {
	defer pipe.Close()
	for request := (api.PortRequest{Connection: c.id}); ; {
		var received api.Received
		data, err := c.client.insist(c.open, api.SubjectPortRead, request, nil, &received)
		if err != nil {
			c.fail(err)
			return
		}
		if request.Offset += int64(len(data)); len(data) > 0 {
			_, err = pipe.Write(data)
		}
		if err != nil || received.End {
			return
		}
	}
}

// send goes on after the end of what is written, to keep the connection alive.
func (c *Conn) send(pipe net.Conn) {
	finish := sync.OnceFunc(func() {
		_ = pipe.Close()
		close(c.sent)
	})
	defer finish()
	buf := make([]byte, maxWriteBytes/2)
	for offset, closed := int64(0), false; c.open.Err() == nil; {
		n, end := 0, closed
		if !closed {
			_ = pipe.SetReadDeadline(time.Now().Add(pingEvery))
			var err error
			n, err = pipe.Read(buf)
			end = errors.Is(err, io.EOF)
		} else if finish(); !sleep(c.open, pingEvery) {
			return
		}
		var err error
		if closed, err = c.client.deliver(c.open, api.SubjectPortWrite, offset, buf[:n], end, func(offset int64) any {
			return api.PortRequest{Connection: c.id, Offset: offset, End: end}
		}); err != nil {
			c.fail(err)
		} else if !closed {
			offset += int64(n)
		}
	}
}

func sleep(ctx context.Context, d time.Duration) (whole bool) {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// explain replaces the error of a pipe whose other end was closed.
func (c *Conn) explain(err, otherwise error) error {
	if !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrClosedPipe) {
		return err
	} else if c.open.Err() != nil {
		return context.Cause(c.open)
	}
	return otherwise
}

func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.in.Read(p)
	return n, c.explain(err, io.EOF)
}

func (c *Conn) Write(p []byte) (int, error) {
	n, err := c.out.Write(p)
	return n, c.explain(err, syscall.EPIPE)
}

// CloseWrite gives the other side the end of its input. The connection can still be read.
func (c *Conn) CloseWrite() error { return c.out.Close() }

// Close ends the connection, once what was written has been taken or five seconds have passed.
func (c *Conn) Close() error { return c.close() }

func (c *Conn) hangUp() error {
	_ = c.out.Close()
	select {
	case <-c.sent:
	case <-time.After(lingerFor):
	}
	c.fail(net.ErrClosed)
	_ = c.in.Close()
	ctx, cancel := context.WithTimeout(context.Background(), lingerFor)
	defer cancel()
	_, _ = call[struct{}](ctx, c.client, api.SubjectPortClose, api.PortRequest{Connection: c.id}) // Failing that, it idles out.
	return nil
}

// SetDeadline implements net.Conn.
func (c *Conn) SetDeadline(at time.Time) error {
	return errors.Join(c.SetReadDeadline(at), c.SetWriteDeadline(at))
}

// SetReadDeadline implements net.Conn.
func (c *Conn) SetReadDeadline(at time.Time) error {
	_ = c.in.SetReadDeadline(at) // A pipe refuses one only when no call on it would wait.
	return nil
}

// SetWriteDeadline implements net.Conn.
func (c *Conn) SetWriteDeadline(at time.Time) error {
	_ = c.out.SetWriteDeadline(at)
	return nil
}

// LocalAddr implements net.Conn.
func (c *Conn) LocalAddr() net.Addr { return &net.UnixAddr{Net: "berth", Name: c.id.ID} }

// RemoteAddr implements net.Conn.
func (c *Conn) RemoteAddr() net.Addr {
	return &net.UnixAddr{Net: "berth", Name: fmt.Sprint(c.id.Workspace, ":", c.port)}
}
