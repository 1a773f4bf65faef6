package egress

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/internal/hostrule"
	"github.com/berth/berth/internal/job"
)

// A machine has only so many connections, so one that waits for its next request is closed after this long.
const idlePatience = 30 * time.Second

var quiet = log.New(io.Discard, "", 0)

// Serve speaks HTTP's proxy protocol on a guest's connection until either side or the session ends, and closes it.
func (s *Session) Serve(conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(s.life, func() { _ = conn.Close() })()
	s.serveRequests(conn, func(w http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodConnect {
			s.connect(w, request)
		} else {
			s.forward(w, request)
		}
	})
}

// serveRequests returns when the connection is over.
func (s *Session) serveRequests(conn net.Conn, handle http.HandlerFunc) {
	listener := &oneConn{conn: conn, over: make(chan struct{})}
	end, hijacked := sync.OnceFunc(func() { close(listener.over) }), false
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			defer func() {
				if hijacked {
					end()
				}
			}()
			handle(w, request)
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateHijacked:
				hijacked = true
			case http.StateClosed:
				end()
			}
		},
		BaseContext:       func(net.Listener) context.Context { return s.life },
		ReadHeaderTimeout: idlePatience, IdleTimeout: idlePatience, MaxHeaderBytes: maxHeaderBytes, ErrorLog: quiet,
	}
	_ = server.Serve(listener)
}

// A oneConn is a listener with one connection.
type oneConn struct {
	conn     net.Conn
	accepted bool
	over     chan struct{}
}

func (l *oneConn) Accept() (net.Conn, error) {
	if l.accepted {
		<-l.over
		return nil, net.ErrClosed
	}
	l.accepted = true
	return l.conn, nil
}

func (l *oneConn) Close() error   { return nil }
func (l *oneConn) Addr() net.Addr { return l.conn.LocalAddr() }

func (s *Session) forward(w http.ResponseWriter, request *http.Request) {
	w.Header()["Content-Type"], w.Header()["Date"] = nil, nil // Or the server would make them up.
	_ = http.NewResponseController(w).EnableFullDuplex()
	proxy := httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery }, // It would drop what Go cannot parse.
		Transport: s, FlushInterval: -1, BufferPool: &buffers, ErrorLog: quiet,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { answer(w, err) },
	}
	proxy.ServeHTTP(w, request)
}

func answer(w http.ResponseWriter, err error) {
	status := http.StatusBadGateway
	if _, refused := errors.AsType[*job.Refusal](err); refused {
		status = http.StatusForbidden
	}
	w.Header().Set("Connection", "close")
	http.Error(w, "berth: "+err.Error(), status)
}

// connect tunnels, so that TLS stays between the job and the host. It stands in for the host only to add a secret,
// or to word a refusal, which clients do not show if it answers the CONNECT.
func (s *Session) connect(w http.ResponseWriter, request *http.Request) {
	to, grant, refusal := s.admit(request.URL.Hostname(), request.URL.Port())
	var server net.Conn
	if refusal == nil && len(grant.Credentials) == 0 {
		if server, refusal = s.dial(request.Context(), to, grant); refusal == nil {
			defer server.Close()
		} else if _, refused := errors.AsType[*job.Refusal](refusal); !refused {
			answer(w, refusal)
			return
		}
	}
	host, valid := hostrule.Host(request.URL.Hostname())
	if refusal != nil && (!valid || request.URL.Port() == "22") { // ssh would wait for a greeting.
		answer(w, refusal)
		return
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	guest := resume(conn, buffered.Reader)
	if _, err := io.WriteString(guest, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return
	}
	if server == nil {
		s.standIn(guest, host, request.URL.Port(), refusal)
	} else if guest, err = s.checkHello(guest, to); err == nil {
		splice(guest, server)
	}
}

const tlsHandshake = 0x16

// standIn answers the requests inside a tunnel, with TLS or without, as the guest begins.
func (s *Session) standIn(guest net.Conn, host, port string, refusal error) {
	_ = guest.SetReadDeadline(time.Now().Add(idlePatience))
	reader := bufio.NewReader(guest)
	first, err := reader.Peek(1)
	if err != nil {
		return
	}
	scheme, guest := "http", resume(guest, reader)
	if first[0] == tlsHandshake {
		issue := func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.authority(s.tenant).issue(host) }
		scheme, guest = "https", tls.Server(guest, &tls.Config{GetCertificate: issue, NextProtos: []string{"http/1.1"}})
	}
	s.serveRequests(guest, func(w http.ResponseWriter, request *http.Request) {
		if refusal != nil {
			answer(w, refusal)
			return
		}
		request.URL.Scheme, request.URL.Host = scheme, strings.TrimSuffix(net.JoinHostPort(host, port), ":"+defaultPorts[scheme])
		s.forward(w, request)
	})
}

// checkHello holds a tunnel to HTTPS's port to the name that was allowed, since one address may serve a million others.
func (s *Session) checkHello(guest net.Conn, to *destination) (net.Conn, error) {
	if to.port != 443 || net.ParseIP(to.host) != nil {
		return guest, nil
	}
	_ = guest.SetReadDeadline(time.Now().Add(idlePatience))
	var hello bytes.Buffer
	named := ""
	_ = tls.Server(eavesdropper{guest, &hello}, &tls.Config{GetConfigForClient: func(info *tls.ClientHelloInfo) (*tls.Config, error) {
		named = info.ServerName
		return nil, errors.New("only listening")
	}}).HandshakeContext(s.life)
	if hello.Len() == 0 {
		return nil, io.EOF
	} else if name, _ := hostrule.Host(named); name != to.host {
		return nil, s.veto(to, "its port 443 takes only TLS for that very name, and not for %.100q", named)
	}
	return &rewoundConn{guest, bytes.NewReader(hello.Bytes())}, guest.SetReadDeadline(time.Time{})
}

// An eavesdropper keeps what is read, and lets nothing be said.
type eavesdropper struct {
	net.Conn
	heard *bytes.Buffer
}

func (e eavesdropper) Read(p []byte) (int, error) { return io.TeeReader(e.Conn, e.heard).Read(p) }
func (eavesdropper) Write([]byte) (int, error)    { return 0, io.ErrClosedPipe }
