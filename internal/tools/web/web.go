// Package web makes the isolate's HTTP requests, all of which are safe to repeat. Whatever fails
// declines the job, since only the real program can word its failures.
package web

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/tools/proc"
)

// A Client is one utility's use of the job's network.
type Client struct {
	proc *proc.Proc
	// Ctx bounds the requests. It starts as the process's.
	Ctx context.Context
}

// libcurlVariables are read by libcurl or OpenSSL, under both curl and git.
var libcurlVariables = regexp.MustCompile(`^((?i:(https?|all|no)_proxy)|CURL_\w+|SSL_CERT_\w+|SSLKEYLOGFILE|OPENSSL_\w+|GIT_SSL_CAINFO|XDG_CONFIG_HOME)=`)

// New returns a client, or declines if on Linux the program would not simply use the job's proxy.
func New(p *proc.Proc) *Client {
	if p.Transport == nil {
		p.Decline("with the network")
	}
	for _, variable := range p.Env {
		if m := libcurlVariables.FindStringSubmatch(variable); m != nil {
			p.Decline("with $%s", m[1])
		}
	}
	if p.Getenv("HOME") != "/root" {
		p.Decline("with another $HOME")
	}
	return &Client{proc: p, Ctx: p.Ctx}
}

var (
	// plainURL is what libcurl and Go both send as it is written.
	plainURL = regexp.MustCompile(`^https?://([\w.-]+)(:[1-9]\d{0,4})?([/?#][!-\[\]-~]*)?$`)
	// A name with a last label like this is an address to libcurl, in one of many notations.
	numericHost = regexp.MustCompile(`(^|\.)\d\w*$`)
	dotSegment  = regexp.MustCompile(`(?i)/(\.|%2e){1,2}(/|$)`)
)

// ParseURL reads a URL, or declines it. A loopback host means the workspace's Linux machine.
func (c *Client) ParseURL(text string) *url.URL {
	m := plainURL.FindStringSubmatch(text)
	u, err := url.Parse(text)
	if m == nil || err != nil { // It is not quoted, since it may hold a password.
		c.proc.Decline("with an address other than a plain HTTP URL")
		return nil
	}
	host := strings.ToLower(m[1])
	address, err := netip.ParseAddr(host)
	if address.IsLoopback() || address.IsUnspecified() || err != nil && numericHost.MatchString(host) ||
		!strings.Contains(host, ".") || strings.HasSuffix(host, ".localhost") || strings.HasSuffix(host, ".") {
		c.proc.Decline("to %s", host)
	}
	target, _, _ := strings.Cut(m[3], "#")
	if !strings.HasPrefix(target, "/") {
		target = "/" + target
	}
	if path, _, _ := strings.Cut(target, "?"); u.RequestURI() != target || dotSegment.MatchString(path) ||
		u.Scheme+m[2] == "http:80" || u.Scheme+m[2] == "https:443" {
		c.proc.Decline("with a URL that it might rewrite")
	}
	return u
}

// Do sends a request, and follows no redirect. Reading the body never fails. The caller closes it.
func (c *Client) Do(method string, u *url.URL, header http.Header, body io.Reader) *http.Response {
	request, err := http.NewRequestWithContext(c.Ctx, method, u.String(), body)
	c.must(u, err)
	request.Header = header
	response, err := c.proc.Transport.RoundTrip(request)
	c.must(u, err)
	response.Body = steadyBody{response.Body, func(err error) { c.must(u, err) }}
	return response
}

// Redirection returns where a response to a request for from sends its client, or nil.
func (c *Client) Redirection(from *url.URL, response *http.Response) *url.URL {
	location := response.Header.Get("Location")
	if response.StatusCode/100 != 3 || location == "" {
		return nil
	}
	to, err := url.Parse(location)
	if err != nil || to.String() != location || to.Path == "" && to.Host == "" || to.Fragment != "" || from.Fragment != "" ||
		strings.Contains(to.Path, "//") || strings.Contains(from.Path, "//") {
		c.proc.Decline("with an unusual redirect")
	}
	return c.ParseURL(from.ResolveReference(to).String())
}

func (c *Client) must(u *url.URL, err error) {
	if err == nil {
		return
	}
	c.proc.Check()
	if refusal, ok := errors.AsType[*job.Refusal](err); ok {
		c.proc.Abandon(&abandon.Declined{Cause: abandon.Flag, Reason: c.proc.Name() + ": " + refusal.Reason})
	}
	// The error itself could quote the URL, and a reason is logged.
	c.proc.Decline("after a failed request to %s", u.Hostname())
}

type steadyBody struct {
	io.ReadCloser
	fail func(error)
}

func (b steadyBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != io.EOF { //nolint:errorlint // A wrapped EOF is a broken connection.
		b.fail(err)
	}
	return n, err
}
