package mcp

import (
	"context"
	"crypto/subtle"
	"io"
	"net"
	"net/http"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/net/netutil"
)

// Path is where Streamable HTTP is served.
const Path = "/mcp"

const (
	maxMessageBytes = 16 << 20
	maxSessions     = 1000
	sessionIdle     = 24 * time.Hour
	// From this version on, the protocol has no sessions.
	firstStatelessVersion = "2026-07-28"
)

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }

// ServeStdio serves one client, until its input ends.
func (s *Server) ServeStdio(in io.ReadCloser, out io.Writer) error {
	if err := s.sdk.Run(s.ctx, &sdk.IOTransport{Reader: in, Writer: unclosed{out}, MaxLineLength: maxMessageBytes}); s.ctx.Err() == nil {
		return err
	}
	return nil
}

// ServeStreamable serves the bearers of a token, who all act with the server's own identity.
func (s *Server) ServeStreamable(listener net.Listener, token string) error {
	server := &http.Server{Handler: s.handler(token), ReadHeaderTimeout: 30 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(netutil.LimitListener(listener, 4*maxSessions)) }()
	select {
	case err := <-failed:
		return err
	case <-s.ctx.Done():
	}
	for session := range s.sdk.Sessions() { // This waits for their commands to be killed.
		_ = session.Close()
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = server.Shutdown(ctx)
	return server.Close()
}

func (s *Server) handler(token string) http.Handler {
	server := func(*http.Request) *sdk.Server { return s.sdk }
	// The token keeps out a page that rebinds its name, and checking the host too would refuse every proxy.
	options := sdk.StreamableHTTPOptions{MaxRequestBodyBytes: maxMessageBytes, DisableLocalhostProtection: true, SessionTimeout: sessionIdle}
	withSessions := sdk.NewStreamableHTTPHandler(server, new(options))
	options.Stateless, options.PropagateRequestCancellation = true, true
	stateless, origins := sdk.NewStreamableHTTPHandler(server, &options), http.NewCrossOriginProtection()
	return origins.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != Path:
			http.Error(w, "MCP is at "+Path, http.StatusNotFound)
		case subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1:
			w.Header().Set("WWW-Authenticate", `Bearer realm="berth mcp"`)
			http.Error(w, "send BERTH_MCP_TOKEN, or the token that berth mcp printed, as a bearer token", http.StatusUnauthorized)
		case r.Header.Get("Mcp-Protocol-Version") >= firstStatelessVersion:
			stateless.ServeHTTP(w, r)
		case r.Header.Get("Mcp-Session-Id") == "" && s.sessions() >= maxSessions:
			http.Error(w, "there are too many sessions: end some, with DELETE", http.StatusTooManyRequests)
		default:
			withSessions.ServeHTTP(w, r)
		}
	}))
}

func (s *Server) sessions() (count int) {
	for range s.sdk.Sessions() {
		count++
	}
	return count
}
