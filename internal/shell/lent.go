package shell

import (
	"slices"
	"strings"
)

// lentNames are the variables by which a Linux job finds its proxy. The isolate needs none and has none,
// so a job that looks for them moves to Linux if it can.
var lentNames = strings.Fields(`http_proxy HTTP_PROXY https_proxy HTTPS_PROXY no_proxy NO_PROXY
	SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO REQUESTS_CA_BUNDLE PIP_CERT CARGO_HTTP_CAINFO NODE_EXTRA_CA_CERTS`)

// mindLent is for a variable that is wanted, and not set here.
func (p *process) mindLent(name string) {
	if slices.Contains(lentNames, name) {
		p.machine.MindLent("$" + name)
	}
}
