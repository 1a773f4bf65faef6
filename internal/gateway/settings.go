package gateway

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/spf13/pflag"
)

// A certificate's files are read again this often, so that renewing it takes no restart.
const reloadEvery = time.Minute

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
