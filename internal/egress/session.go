package egress

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/hostrule"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/pkg/api"
)

const (
	// Each host costs a logged decision, and a line of the job's result.
	maxHosts    = 256
	maxWarnings = 8
	// A long job asks again this often, so that a secret that was replaced or deleted stops being sent.
	grantLifetime = time.Minute
)

// A Session is one job's use of the proxy.
type Session struct {
	*Proxy
	tenant string
	judge  Judge
	// life ends with the session, and its connections with that.
	life      context.Context
	end       context.CancelFunc
	transport func() *http.Transport

	mu           sync.Mutex
	destinations map[string]*destination
	warnings     []string
	overflow     sync.Once
}

// A destination is a host and port that the job has asked for.
type destination struct {
	host            string
	port            int
	reached, vetoed atomic.Bool
	sent, received  atomic.Int64

	mu      sync.Mutex
	grant   Grant
	granted time.Time
}

func (d *destination) address() string { return net.JoinHostPort(d.host, strconv.Itoa(d.port)) }

// Open starts a job's session. One that is never used costs next to nothing.
func (p *Proxy) Open(ctx context.Context, tenant string, judge Judge) *Session {
	s := &Session{Proxy: p, tenant: tenant, judge: judge}
	s.life, s.end = context.WithCancel(ctx)
	s.transport = sync.OnceValue(s.newTransport)
	return s
}

// Close ends the session's connections.
func (s *Session) Close() { s.end() }

// Report adds to a result the hosts that were reached since the last report. It adds the first refusals too,
// since many programs do not show what a proxy tells them.
func (s *Session) Report(result *api.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for address, d := range s.destinations {
		use := api.HostUse{Host: address, SentBytes: d.sent.Swap(0), ReceivedBytes: d.received.Swap(0)}
		if i := slices.IndexFunc(result.Hosts, func(known api.HostUse) bool { return known.Host == address }); i >= 0 {
			result.Hosts[i].SentBytes += use.SentBytes
			result.Hosts[i].ReceivedBytes += use.ReceivedBytes
		} else if (d.reached.Swap(false) || use.SentBytes+use.ReceivedBytes > 0) && len(result.Hosts) < 2*maxHosts {
			result.Hosts = append(result.Hosts, use)
		}
	}
	slices.SortFunc(result.Hosts, func(a, b api.HostUse) int { return cmp.Compare(a.Host, b.Host) })
	result.Warnings, s.warnings = append(result.Warnings, s.warnings...), nil
}

func (s *Session) refuse(host, format string, args ...any) *job.Refusal {
	refusal := &job.Refusal{Reason: fmt.Sprintf("the host %.300s is closed: %.600s", host, fmt.Sprintf(format, args...))}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.warnings) < maxWarnings && !slices.Contains(s.warnings, refusal.Reason) {
		s.warnings = append(s.warnings, refusal.Reason)
	}
	return refusal
}

// veto refuses a destination that policy allowed, and has the first such refusal logged.
func (s *Session) veto(d *destination, format string, args ...any) *job.Refusal {
	if !d.vetoed.Swap(true) {
		_, _ = s.judge(s.life, d.host, d.port, fmt.Sprintf(format, args...)) // It is refused whether or not that can be logged.
	}
	return s.refuse(d.host, format, args...)
}

// admit returns a destination with its grant, or a *job.Refusal.
func (s *Session) admit(host, port string) (*destination, Grant, error) {
	name, valid := hostrule.Host(host)
	number, err := strconv.ParseUint(port, 10, 16)
	if !valid || err != nil || number == 0 {
		return nil, Grant{}, s.refuse(strconv.Quote(net.JoinHostPort(host, port)), "that is no name or address with a port")
	}
	d := s.destination(name, int(number))
	if d == nil {
		full := fmt.Sprintf("the job is at its limit of %d hosts", maxHosts)
		s.overflow.Do(func() { _, _ = s.judge(s.life, name, int(number), full) })
		return nil, Grant{}, s.refuse(name, "%s", full)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.granted.IsZero() || (d.grant.Refusal == "" && time.Since(d.granted) > grantLifetime) {
		grant, err := s.judge(s.life, d.host, d.port, "")
		if err != nil {
			return nil, Grant{}, s.refuse(name, "%v", err)
		}
		d.grant, d.granted = grant, time.Now()
	}
	if d.grant.Refusal != "" {
		return nil, Grant{}, s.refuse(name, "%s", d.grant.Refusal)
	}
	return d, d.grant, nil
}

func (s *Session) destination(host string, port int) *destination {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := &destination{host: host, port: port}
	if known := s.destinations[d.address()]; known != nil || len(s.destinations) >= maxHosts {
		return known
	} else if s.destinations == nil {
		s.destinations = map[string]*destination{}
	}
	s.destinations[d.address()] = d
	return d
}
