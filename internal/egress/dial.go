package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	dialPatience = 30 * time.Second
	// An address that is not the last gets this long, so that a dead IPv6 route costs little.
	addressPatience = 2 * time.Second
)

// resolve returns those of a destination's addresses that may be dialled, and a *job.Refusal if there are none.
// With an upstream proxy, which will look the name up again, one closed address closes the host.
func (s *Session) resolve(ctx context.Context, d *destination, grant Grant) (open []netip.Addr, err error) {
	literal, notLiteral := netip.ParseAddr(d.host)
	addresses := []netip.Addr{literal}
	if notLiteral != nil {
		addresses, err = s.lookup(ctx, d.host)
	}
	// Where only the upstream proxy can resolve public names, it gets them. One without a dot is local to it.
	if err != nil && s.upstream != nil && strings.Contains(d.host, ".") && !strings.HasSuffix(d.host, ".localhost") {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot resolve %s", d.host) // The error names the worker's resolver.
	}
	own := ownAddresses()
	for i, address := range addresses {
		if class := closedClass(address, own, grant.Networks); class == "" {
			open = append(open, address.Unmap())
		} else if s.upstream != nil || (i == len(addresses)-1 && open == nil) {
			return nil, s.veto(d, "it has %s address, which only the operator can open, with the rule private_networks", class)
		}
	}
	slices.SortStableFunc(open, func(a, b netip.Addr) int { return cmp.Compare(a.BitLen(), b.BitLen()) })
	return open, nil
}

// dial connects to the very addresses that it checked, so a name that changes its answer gains nothing.
func (s *Session) dial(ctx context.Context, d *destination, grant Grant) (conn net.Conn, err error) {
	ctx, cancel := context.WithTimeout(ctx, dialPatience)
	defer cancel()
	addresses, err := s.resolve(ctx, d, grant)
	if err != nil {
		return nil, err
	} else if s.upstream != nil {
		return s.tunnel(ctx, d)
	}
	err = errors.New("it has no address")
	for i, address := range addresses {
		var dialer net.Dialer
		if i < len(addresses)-1 {
			dialer.Timeout = addressPatience
		}
		if conn, err = dialer.DialContext(ctx, "tcp", netip.AddrPortFrom(address, uint16(d.port)).String()); err == nil {
			return s.meter(conn, d), nil
		}
	}
	return nil, fmt.Errorf("cannot connect to %s: %w", d.address(), err)
}

// dialUpstream connects to the upstream proxy, whose address is the operator's choice and so is not checked.
func (s *Session) dialUpstream(ctx context.Context, d *destination) (conn net.Conn, err error) {
	if s.upstream.Scheme == "https" {
		dialer := tls.Dialer{Config: &tls.Config{RootCAs: s.roots}}
		conn, err = dialer.DialContext(ctx, "tcp", net.JoinHostPort(s.upstream.Hostname(), cmp.Or(s.upstream.Port(), "443")))
	} else {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(s.upstream.Hostname(), cmp.Or(s.upstream.Port(), "80")))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot connect to the upstream proxy: %w", err)
	}
	return s.meter(conn, d), nil
}

func (s *Session) tunnel(ctx context.Context, d *destination) (net.Conn, error) {
	conn, err := s.dialUpstream(ctx, d)
	if err != nil {
		return nil, err
	}
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: d.address()}, Host: d.address(), Header: http.Header{}}
	if user := s.upstream.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	reader := bufio.NewReader(io.LimitReader(conn, maxHeaderBytes))
	var response *http.Response
	if err = request.Write(conn); err == nil {
		response, err = http.ReadResponse(reader, request) //nolint:bodyclose // Its body is the tunnel.
	}
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("it answered %.100q", response.Status)
	}
	if !stop() || err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("the upstream proxy did not connect to %s: %w", d.address(), cmp.Or(ctx.Err(), err))
	}
	return resume(conn, reader), nil
}
