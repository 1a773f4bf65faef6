//go:build linux

package computerd

import (
	"slices"
	"strings"
)

// bundleVariables are read by OpenSSL and Go, curl, git, requests, pip, npm and cargo.
var bundleVariables = []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NPM_CONFIG_CAFILE", "CARGO_HTTP_CAINFO"}

// lentVariables returns those that hold for this job alone, so that a named shell must not carry them.
// The job's own setting of one stands, in whichever case it is spelled.
func (t *task) lentVariables(proxy *proxy) (lent []string) {
	lend := func(value string, names ...string) {
		for _, pair := range t.Env {
			if name, _, _ := strings.Cut(pair, "="); slices.Contains(names, name) {
				return
			}
		}
		for _, name := range names {
			lent = append(lent, name+"="+value)
		}
	}
	if proxy != nil {
		url := "http://" + proxy.listener.Addr().String()
		lend(url, "http_proxy", "HTTP_PROXY")
		lend(url, "https_proxy", "HTTPS_PROXY")
		lend("localhost,127.0.0.1,::1,0.0.0.0", "no_proxy", "NO_PROXY")
	}
	if len(t.Roots) > 0 {
		for _, name := range bundleVariables {
			lend(bundleFile, name)
		}
		lend(rootsFile, "NODE_EXTRA_CA_CERTS")
	}
	if t.Terminal != nil {
		lend(t.Terminal.Name, "TERM")
	}
	return lent
}
