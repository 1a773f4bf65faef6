package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/net/netutil"
)

const (
	maxConnections = 10_000
	// Requests in hand get this long to end when the server stops. The jobs that they wait for go on regardless.
	stopPatience = time.Second
	// A certificate's files are read again this often, so that renewing it takes no restart.
	reloadEvery = time.Minute
)

// Settings are what an operator chooses.
type Settings struct {
	Address, Certificate, CertificateKey string
	PublicURL, PreviewDomain             string
}

// Flags declares the settings.
func (s *Settings) Flags(flags *pflag.FlagSet) {
	flags.StringVar(&s.Address, "gateway", "", "`address` at which to serve the HTTP API and the console")
	flags.StringVar(&s.Certificate, "gateway-cert", "", "`file` of the certificate with which to serve them by TLS")
	flags.StringVar(&s.CertificateKey, "gateway-key", "", "`file` of that certificate's key")
	flags.StringVar(&s.PublicURL, "public-url", "", "`URL` at which users reach the gateway, for the links that it makes")
	flags.StringVar(&s.PreviewDomain, "preview-domain", "localhost", "`domain` whose subdomains lead to the gateway, and serve previews")
}

var validDomain = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$`)

// Check refuses settings that cannot work, and puts the others in their usual form.
func (s *Settings) Check() error {
	s.PublicURL, s.PreviewDomain = strings.TrimSuffix(s.PublicURL, "/"), strings.ToLower(s.PreviewDomain)
	public, err := url.Parse(s.PublicURL)
	switch {
	case s.PublicURL != "" && (err != nil || public.Host == "" || (s.PublicURL != "http://"+public.Host && s.PublicURL != "https://"+public.Host)):
		return errors.New("--public-url must be an origin, such as https://berth.example.com")
	case !validDomain.MatchString(s.PreviewDomain):
		return errors.New("--preview-domain must be a domain, such as berth-previews.example")
	case (s.Certificate == "") != (s.CertificateKey == ""):
		return errors.New("--gateway-cert and --gateway-key go together")
	case s.Certificate != "":
		_, err = s.certificates()(nil)
	}
	return err
}

// Origin returns the gateway's, as far as the settings tell, and otherwise the empty string.
func (s *Settings) Origin() string {
	host, port, _ := net.SplitHostPort(s.Address)
	switch {
	case s.PublicURL != "" || host == "" || port == "0" || net.ParseIP(host).IsUnspecified():
		return s.PublicURL
	case s.Certificate != "":
		return "https://" + s.Address
	}
	return "http://" + s.Address
}

func (s *Settings) certificates() func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	var mu sync.Mutex
	var current *tls.Certificate
	var loaded time.Time
	return func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if current == nil || time.Since(loaded) > reloadEvery {
			loaded = time.Now()
			if pair, err := tls.LoadX509KeyPair(s.Certificate, s.CertificateKey); err == nil {
				current = &pair
			} else if current == nil { // Otherwise a renewal may be half written.
				return nil, fmt.Errorf("load the gateway's certificate: %w", err)
			}
		}
		return current, nil
	}
}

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
