package gateway

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"
)

const (
	maxConnections = 10_000
	// Requests in hand get this long to end when the server stops. The jobs that they wait for go on regardless.
	stopPatience = time.Second
)

// Listen serves at the settings' address, by TLS if they have a certificate, until stop is called.
func (g *Gateway) Listen() (_ net.Addr, stop func(), _ error) {
	listener, err := net.Listen("tcp", g.config.Address)
	if err != nil {
		return nil, nil, fmt.Errorf("serve the HTTP API: %w", err)
	}
	var secure *tls.Config
	if g.config.Certificate != "" {
		secure = &tls.Config{GetCertificate: g.config.certificates(), NextProtos: []string{"h2", "http/1.1"}}
	} else if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		g.config.Log.Warn("the gateway takes tokens without TLS: give --gateway-cert, or put it behind a proxy that has TLS")
	}
	return listener.Addr(), g.Serve(listener, secure), nil
}

// Serve serves on a listener, by TLS unless secure is nil, until stop is called.
func (g *Gateway) Serve(listener net.Listener, secure *tls.Config) (stop func()) {
	serving, end := context.WithCancel(context.Background())
	server := &http.Server{
		Handler: g, ReadHeaderTimeout: g.config.Patience, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return serving },
		ErrorLog:    slog.NewLogLogger(g.config.Log.Handler(), slog.LevelDebug),
	}
	if listener = netutil.LimitListener(listener, maxConnections); secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	go func() { _ = server.Serve(listener) }()
	return func() {
		ctx, cancel := context.WithTimeout(serving, max(g.config.Drain, stopPatience))
		defer cancel()
		_ = server.Shutdown(ctx)
		_ = server.Close()
		end()
	}
}
