// Package egress is a worker's one way out, for jobs on every backend. The isolate calls it as an http.RoundTripper,
// and a Linux guest as an HTTP proxy. It asks about each host, checks each address as it is dialled, and adds secrets,
// which the job never holds.
package egress

import (
	"context"
	"crypto/x509"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"strings"

	"github.com/berth/berth/internal/lru"
)

// A Proxy holds what a worker's jobs share.
type Proxy struct {
	upstream    *url.URL
	authorities *lru.Cache[string, *authority]
	seed        [32]byte

	// Tests replace these, so that no name is looked up and their servers are trusted.
	lookup func(ctx context.Context, host string) ([]netip.Addr, error)
	roots  *x509.CertPool
}

// New returns a proxy. If upstream is not empty, it is the URL of another, through which all traffic goes.
func New(upstream string) (p *Proxy, err error) {
	p = &Proxy{authorities: lru.New[string, *authority](1000), seed: newSeed()}
	p.lookup = func(ctx context.Context, host string) ([]netip.Addr, error) {
		return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	}
	if upstream == "" {
		return p, nil
	} else if !strings.Contains(upstream, "://") {
		upstream = "http://" + upstream
	}
	if p.upstream, err = url.Parse(upstream); err != nil || p.upstream.Hostname() == "" || (p.upstream.Scheme != "http" && p.upstream.Scheme != "https") {
		return nil, errors.New("the upstream proxy is not an http:// or https:// URL") // It may hold a password.
	}
	return p, nil
}

// A Grant is policy's answer about one host and port.
type Grant struct {
	// Refusal, if set, says why the host may not be reached.
	Refusal string
	// Networks are the closed addresses that may be dialled all the same.
	Networks    []netip.Prefix
	Credentials []Credential
}

// A Credential is a header that the proxy sets.
type Credential struct {
	Header, Value string
	// Spellings are blanked out of responses, in case a server echoes them.
	Spellings []string
	// Cleartext lets it go without TLS.
	Cleartext bool
}

// A Judge decides about a host for one job, and logs that. After an error nothing is reached.
// With a veto, the proxy has refused by itself, and only the logging is left.
type Judge func(ctx context.Context, host string, port int, veto string) (Grant, error)
