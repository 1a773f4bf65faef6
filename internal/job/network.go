package job

import (
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"

	"github.com/berth/berth/pkg/api"
)

// A Network is one job's use of the worker's egress proxy. Policy, secrets and the checks on addresses lie behind it.
type Network struct {
	// Transport serves the isolate. It follows no redirect, and gives a *Refusal for what may not be reached.
	Transport http.RoundTripper
	// Serve speaks HTTP's proxy protocol on a guest's connection until either side or the job ends, and closes it.
	Serve func(net.Conn)
	// Roots is the PEM certificate that a guest must trust beside its image's. It is the same for all of a worker's jobs of one tenant.
	Roots []byte
	// Report adds to a result the hosts that were reached, and the refusals, since the last report.
	Report func(*api.Result)
	// Close ends the connections.
	Close func()
}

// A Refusal says which host a job may not reach, and how to allow it.
type Refusal struct{ Reason string }

func (r *Refusal) Error() string { return r.Reason }

// Response returns the refusal as a Linux job gets it.
func (r *Refusal) Response(request *http.Request) *http.Response {
	body := "berth: " + r.Reason + "\n"
	return &http.Response{
		Status: "403 Forbidden", StatusCode: http.StatusForbidden, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Request: request,
		Header:        http.Header{"Content-Type": {"text/plain; charset=utf-8"}, "Content-Length": {strconv.Itoa(len(body))}},
		ContentLength: int64(len(body)), Body: io.NopCloser(strings.NewReader(body)),
	}
}
