package egress

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"
)

const maxHeaderBytes = 256 << 10

// A route goes with a request to the dialler.
type route struct {
	to    *destination
	grant Grant
	// relayed says that the request goes to the upstream proxy as it is. Many refuse to tunnel to port 80.
	relayed bool
}

type routeKey struct{}

// newTransport returns a session's own, so that no connection that was checked for one job serves another.
func (s *Session) newTransport() *http.Transport {
	transport := &http.Transport{
		Proxy: func(request *http.Request) (*url.URL, error) {
			if request.Context().Value(routeKey{}).(route).relayed { // dialUpstream does any TLS, and the host keeps each destination's connections apart.
				return &url.URL{Scheme: "http", User: s.upstream.User, Host: request.URL.Host}, nil
			}
			return nil, nil
		},
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			r := ctx.Value(routeKey{}).(route)
			if !r.relayed {
				return s.dial(ctx, r.to, r.grant)
			}
			ctx, cancel := context.WithTimeout(ctx, dialPatience)
			defer cancel()
			if _, err := s.resolve(ctx, r.to, r.grant); err != nil {
				return nil, err
			}
			return s.dialUpstream(ctx, r.to)
		},
		TLSClientConfig: &tls.Config{RootCAs: s.roots}, TLSHandshakeTimeout: dialPatience, DisableCompression: true,
		MaxResponseHeaderBytes: maxHeaderBytes, MaxIdleConns: 64, MaxIdleConnsPerHost: 32, MaxConnsPerHost: 128, IdleConnTimeout: idlePatience,
		ExpectContinueTimeout: time.Second,
	}
	context.AfterFunc(s.life, transport.CloseIdleConnections)
	return transport
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// RoundTrip makes one request, and follows no redirect: the next host is another request, and so another decision.
func (s *Session) RoundTrip(request *http.Request) (*http.Response, error) {
	out, spellings, err := s.prepare(request)
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	response, err := s.transport().RoundTrip(out)
	if err != nil {
		return nil, conceal(err, spellings)
	}
	response.Request = request // Ours holds the secrets.
	if err := blankResponse(response, spellings); err != nil {
		_ = response.Body.Close()
		return nil, err
	}
	return response, nil
}

// prepare returns the request that goes out, and the secrets that it carries.
func (s *Session) prepare(request *http.Request) (out *http.Request, spellings []string, _ error) {
	scheme := request.URL.Scheme
	if defaultPorts[scheme] == "" || request.Method == http.MethodConnect || request.URL.Opaque != "" {
		return nil, nil, fmt.Errorf("only requests for http and https URLs can be made, not %.20q for %.20q", request.Method, scheme)
	}
	to, grant, err := s.admit(request.URL.Hostname(), cmp.Or(request.URL.Port(), defaultPorts[scheme]))
	if err != nil {
		return nil, nil, err
	}
	out = request.Clone(context.WithValue(request.Context(), routeKey{}, route{to, grant, s.upstream != nil && scheme == "http"}))
	// The Host header is the URL's, or a server that hosts many names could be made to pass the request, and its secret, to another.
	out.Host, out.URL.Host = request.URL.Host, to.address()
	if out.Header == nil {
		out.Header = http.Header{}
	}
	if out.Header["User-Agent"] == nil {
		out.Header.Set("User-Agent", "")
	}
	for _, credential := range grant.Credentials {
		if scheme == "https" || credential.Cleartext {
			out.Header.Set(credential.Header, credential.Value)
			spellings = append(spellings, credential.Spellings...)
		}
	}
	if spellings != nil {
		if slices.Contains([]string{http.MethodTrace, "TRACK"}, request.Method) {
			return nil, nil, s.veto(to, "%s would echo its secret", request.Method)
		}
		out.Header.Set("Accept-Encoding", "identity") // A secret could not be found in a compressed response.
	}
	return out, spellings, nil
}
