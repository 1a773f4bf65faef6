package egress

import (
	"bufio"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/pkg/api"
)

const secret = "s3cret-t0ken-value"

// A world is a session whose names all lead to servers on loopback. The test certificate is good for *.example.com.
type world struct {
	*Session
	t             *testing.T
	plain, secure *httptest.Server
	// guest goes through Serve, as a Linux job does, and isolate through RoundTrip.
	guest, isolate *http.Client
	served, asked  atomic.Int64
}

func (w *world) site(out http.ResponseWriter, r *http.Request) {
	w.served.Add(1)
	switch echo := r.Header.Get("Authorization"); r.URL.Path {
	case "/redirect":
		http.Redirect(out, r, r.URL.Query().Get("to"), http.StatusFound)
	case "/echo":
		out.Header().Set("Echo", echo)
		fmt.Fprint(out, echo)
	case "/gzip":
		out.Header().Set("Content-Encoding", "gzip")
		packer := gzip.NewWriter(out)
		fmt.Fprint(packer, echo)
		_ = packer.Close()
	default:
		host, _, _ := net.SplitHostPort(r.Host)
		fmt.Fprint(out, host, " ", echo == "Bearer "+secret)
	}
}

func newWorld(t *testing.T, upstream string) *world {
	w, proxy := &world{t: t}, must(New(upstream))
	w.plain, w.secure = httptest.NewServer(http.HandlerFunc(w.site)), httptest.NewTLSServer(http.HandlerFunc(w.site))
	t.Cleanup(w.plain.Close)
	t.Cleanup(w.secure.Close)
	proxy.roots = x509.NewCertPool()
	proxy.roots.AddCert(w.secure.Certificate())
	proxy.lookup = func(_ context.Context, host string) ([]netip.Addr, error) {
		if strings.HasPrefix(host, "remote") {
			return nil, errors.New("no such host")
		}
		return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
	}
	w.Session = proxy.Open(t.Context(), "t", func(_ context.Context, host string, _ int, _ string) (Grant, error) {
		w.asked.Add(1)
		grant := Grant{Networks: prefixes("127.0.0.1/32")}
		switch name, _, _ := strings.Cut(host, "."); name {
		case "secret", "cleartext":
			grant.Credentials = []Credential{{"Authorization", "Bearer " + secret, []string{secret}, name == "cleartext"}}
		case "inward":
			grant.Networks = nil
		case "unlisted":
			grant.Refusal = "add --net"
		case "unlogged":
			return grant, errors.New("the log is down")
		}
		return grant, nil
	})
	t.Cleanup(w.Close)
	trusted := proxy.roots.Clone()
	trusted.AppendCertsFromPEM(proxy.Roots("t"))
	w.isolate = &http.Client{Transport: w.Session}
	w.guest = &http.Client{Transport: &http.Transport{
		Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy"}), TLSClientConfig: &tls.Config{RootCAs: trusted}, DisableCompression: true,
		DialContext: func(context.Context, string, string) (net.Conn, error) { return w.connection(), nil },
	}}
	return w
}

func (w *world) connection() net.Conn {
	ours, theirs := net.Pipe()
	go w.Serve(theirs)
	w.t.Cleanup(func() { _ = ours.Close() })
	return ours
}

func at(server *httptest.Server, name, path string) string {
	return strings.Replace(server.URL, "127.0.0.1", name+".example.com", 1) + path
}

// expect checks what a job on either backend would see of a request.
func (w *world) expect(method, address, want string) {
	w.t.Helper()
	for backend, client := range map[string]*http.Client{"Linux": w.guest, "the isolate": w.isolate} {
		request := must(http.NewRequest(method, address, nil))
		request.Header.Set("Authorization", "the job's own")
		response, err := client.Do(request)
		got := fmt.Sprint(err)
		if err == nil {
			got = response.Header.Get("Echo") + string(must(io.ReadAll(response.Body)))
			_ = response.Body.Close()
		}
		if !strings.Contains(got, want) || strings.Contains(got, secret) {
			w.t.Errorf("%s %s gave %s %q, want %q", method, address, backend, got, want)
		}
	}
}

func TestAllowedHostsAreReachedAndCounted(t *testing.T) {
	w := newWorld(t, "")
	w.expect("GET", at(w.plain, "open", "/"), "open.example.com false")
	w.expect("POST", at(w.secure, "open", "/"), "open.example.com false")
	var result api.Result
	if w.Report(&result); len(result.Hosts) != 2 || result.Hosts[0].SentBytes == 0 || result.Hosts[1].ReceivedBytes == 0 || w.asked.Load() != 2 {
		t.Errorf("after %d decisions, the job reached %+v", w.asked.Load(), result.Hosts)
	}
	w.Close()
	if response, err := w.guest.Get(at(w.secure, "open", "/")); err == nil {
		t.Error("a connection outlived its job", response.Body.Close())
	}
}

func TestClosedHostsAreNeverDialled(t *testing.T) {
	w := newWorld(t, "")
	for _, server := range []*httptest.Server{w.plain, w.secure} {
		w.expect("GET", at(server, "unlisted", "/"), "the host unlisted.example.com is closed: add --net")
		w.expect("GET", at(server, "inward", "/"), "it has a loopback address")
		w.expect("GET", at(server, "unlogged", "/"), "the log is down")
	}
	var result api.Result
	if w.Report(&result); w.served.Load() != 0 || len(result.Hosts) != 0 || len(result.Warnings) != 3 {
		t.Errorf("%d requests were served, and the result is %+v", w.served.Load(), result)
	}
	w.expect("GET", at(w.plain, "open", "/redirect?to="+at(w.secure, "inward", "/")), "it has a loopback address")
	for i := range maxHosts {
		_, _, _ = w.admit(fmt.Sprint("unlisted.h", i), "80")
	}
	w.expect("GET", at(w.plain, "one-more", "/"), "limit of 256 hosts")
}

func TestASecretGoesOnlyToItsHostAndNeverComesBack(t *testing.T) {
	w := newWorld(t, "")
	stars := "Bearer " + strings.Repeat("*", len(secret))
	w.expect("GET", at(w.secure, "secret", "/"), "secret.example.com true")
	w.expect("GET", at(w.plain, "secret", "/"), "secret.example.com false")
	w.expect("GET", at(w.plain, "cleartext", "/"), "cleartext.example.com true")
	w.expect("GET", at(w.secure, "secret", "/redirect?to="+at(w.secure, "open", "/")), "open.example.com false")
	w.expect("GET", at(w.secure, "secret", "/echo"), stars+stars)
	w.expect("GET", at(w.secure, "secret", "/gzip"), stars)
	w.expect("TRACE", at(w.secure, "secret", "/"), "would echo its secret")

	request := must(http.NewRequest("GET", at(w.secure, "secret", "/"), nil))
	request.Host = "other.example.com:443"
	response := must(w.guest.Do(request))
	defer response.Body.Close()
	if body := string(must(io.ReadAll(response.Body))); body != "secret.example.com true" {
		t.Errorf("with another Host header, the server said %q", body)
	}

	w = newWorld(t, "")
	w.roots = x509.NewCertPool()
	if w.expect("GET", at(w.secure, "secret", "/"), "certificate"); w.served.Load() != 0 {
		t.Error("the secret went to a server that the worker does not trust")
	}
}

func TestBlankingFindsASecretHoweverItIsCut(t *testing.T) {
	text := "s3" + secret + " s3cret " + secret + secret + "s3cr"
	response := &http.Response{Body: io.NopCloser(iotest.OneByteReader(strings.NewReader(text)))}
	if err := blankResponse(response, []string{secret, "s3cret"}); err != nil {
		t.Fatal(err)
	}
	if got, want := string(must(io.ReadAll(response.Body))), strings.ReplaceAll(text, secret, strings.Repeat("*", len(secret))); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestATunnelIsHeldToItsName(t *testing.T) {
	w := newWorld(t, "")
	for name, allowed := range map[string]bool{"open.example.com": true, "other.example.com": false, "": false} {
		ours, theirs := net.Pipe()
		go func() { _ = tls.Client(ours, &tls.Config{ServerName: name, InsecureSkipVerify: true}).Handshake() }()
		passed, err := w.checkHello(theirs, &destination{host: "open.example.com", port: 443})
		if _, refused := errors.AsType[*job.Refusal](err); refused == allowed {
			t.Errorf("a hello for %q gave %v", name, err)
		} else if allowed && must(bufio.NewReader(passed).ReadByte()) != tlsHandshake {
			t.Error("the hello was not passed on")
		}
		_ = ours.Close()
	}
}

func TestAnUpstreamProxyCarriesEverything(t *testing.T) {
	var w *world
	upstream := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic dTpw" {
			out.WriteHeader(http.StatusProxyAuthRequired)
		} else if r.Method != http.MethodConnect {
			fmt.Fprint(out, "relayed ", r.URL.Hostname())
		} else {
			server := must(net.Dial("tcp", w.secure.Listener.Addr().String()))
			conn, _, _ := http.NewResponseController(out).Hijack()
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
			splice(conn, server)
		}
	}))
	defer upstream.Close()
	w = newWorld(t, strings.Replace(upstream.URL, "//", "//u:p@", 1))
	w.expect("GET", at(w.plain, "remote", "/"), "relayed remote.example.com")
	w.expect("GET", at(w.secure, "remote", "/"), "remote.example.com false")
	w.expect("GET", at(w.secure, "secret", "/"), "secret.example.com true")
	w.expect("GET", at(w.plain, "inward", "/"), "it has a loopback address")
	w.expect("GET", "http://remote/", "cannot resolve remote")
}

func TestATenantsAuthorityIsItsOwnAndLasts(t *testing.T) {
	proxy := must(New(""))
	first := string(proxy.Roots("a"))
	if proxy.authorities.Remove("a"); string(proxy.Roots("a")) != first || string(proxy.Roots("b")) == first || string(must(New("")).Roots("a")) == first {
		t.Error("an authority changed, or is shared")
	}
}
