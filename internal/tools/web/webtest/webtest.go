// Package webtest serves one handler as every host of a pretended internet, on loopback.
package webtest

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
)

// An Internet is a proxy that answers for every host itself. Over HTTPS it offers HTTP/2, with a certificate for *.example.com.
type Internet struct {
	// Env sends a real program there.
	Env []string
	// Transport sends the isolate's there.
	Transport *http.Transport
}

// New starts an Internet, which ends with the test.
func New(t testing.TB, handler http.Handler) *Internet {
	secure := httptest.NewUnstartedServer(handler)
	secure.EnableHTTP2, secure.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	secure.StartTLS()
	t.Cleanup(secure.Close)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			tunnel(w, r, secure.Listener.Addr())
		} else {
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	transport := &http.Transport{
		Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: proxy.Listener.Addr().String()}), DisableCompression: true,
		TLSClientConfig: &tls.Config{RootCAs: secure.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs},
	}
	t.Cleanup(transport.CloseIdleConnections)
	return &Internet{Env: []string{"http_proxy=" + proxy.URL, "https_proxy=" + proxy.URL, "all_proxy=" + proxy.URL}, Transport: transport}
}

func tunnel(w http.ResponseWriter, r *http.Request, to net.Addr) {
	server, err := new(net.Dialer).DialContext(r.Context(), "tcp", to.String())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(client, server)
		_ = client.Close()
	}()
	_, _ = io.Copy(server, client)
}
