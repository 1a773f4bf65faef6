//go:build linux

package computerd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/mux"
)

var loopbacks = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}

func (d *daemon) serveStreams() error {
	d.streams = mux.New(false, func(frame []byte) error { return d.conn.Publish(guestproto.SubjectStreams, frame) }, d.connectToPort)
	frames, err := d.conn.Subscribe(guestproto.SubjectStreams, func(message *nats.Msg) {
		if err := d.streams.Receive(message.Data); err != nil {
			d.end(err)
		}
	})
	if err != nil {
		return err
	}
	return frames.SetPendingLimits(-1, -1) // The worker keeps to the windows.
}

// connectToPort joins a stream to whatever listens on a port of the machine's loopback.
func (d *daemon) connectToPort(stream *mux.Stream, note []byte) {
	var purpose guestproto.Purpose
	if err := guestproto.Decode(note, &purpose); err != nil {
		stream.Abort(err)
		return
	}
	if _, isProxy := d.proxyPorts.Load(purpose.Port); isProxy { // Forwarding must not lend a job's hosts and secrets.
		stream.Abort(errors.New("that is a job's proxy"))
		return
	}
	dialer := net.Dialer{Timeout: 2 * time.Second, KeepAlive: -1}
	for _, address := range loopbacks { // A server that asked for "localhost" may have got either.
		if conn, err := dialer.DialTCP(context.Background(), "tcp", netip.AddrPort{}, netip.AddrPortFrom(address, purpose.Port)); err == nil {
			_, _ = stream.Write([]byte{0}) // If the worker has gone, Splice finds out too.
			stream.Splice(conn)
			return
		}
	}
	stream.Abort(errors.New("nothing listens there"))
}

// A proxy is the address at which a job reaches its worker's. A job with no way out has a nil one.
type proxy struct {
	listener *net.TCPListener
	stop     func()
}

func (t *task) openProxy() (*proxy, error) {
	if !t.Proxy {
		return nil, nil
	}
	listener, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(loopbacks[0], 0)))
	if err != nil {
		return nil, fmt.Errorf("listen for the job's proxy: %w", err)
	}
	port := netip.MustParseAddrPort(listener.Addr().String()).Port()
	t.daemon.proxyPorts.Store(port, nil)
	ctx, cancel := context.WithCancel(context.Background())
	stop := func() {
		cancel()
		t.daemon.proxyPorts.Delete(port)
	}
	go func() {
		for ctx.Err() == nil {
			conn, err := listener.AcceptTCP()
			if err != nil { // It is closed, or descriptors are short.
				time.Sleep(10 * time.Millisecond)
				continue
			}
			// At the limit of streams, further connections wait in the kernel.
			if stream, err := t.daemon.streams.Open(ctx, guestproto.Encode(guestproto.Purpose{Job: t.id})); err == nil {
				go stream.Splice(conn)
			} else {
				_ = conn.Close()
			}
		}
	}()
	return &proxy{listener, stop}, nil
}

func (p *proxy) close() {
	if p != nil {
		p.stop()
		_ = p.listener.Close()
	}
}
