package coordinator

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

const (
	// Most requests in hand only wait for a job, which costs a goroutine. One tenant's tokens cannot take them all.
	maxRequests       = 20_000
	maxTenantRequests = 5_000
	// A request over a quota waits this long for its turn, so that a client which sends one at a time is slowed and never refused.
	quotaPatience = 2 * time.Second
)

// gates holds a gate for each tenant that has been heard from.
type gates struct{ sync.Map }

type gate struct {
	requests atomic.Int64
	rate     *rate.Limiter
	// submitting is held from counting a tenant's jobs until the next is queued.
	submitting chan struct{}
}

func (g *gates) of(tenant string) *gate {
	found, ok := g.Load(tenant)
	if !ok {
		found, _ = g.LoadOrStore(tenant, &gate{rate: rate.NewLimiter(rate.Inf, 0), submitting: make(chan struct{}, 1)})
	}
	return found.(*gate)
}

// These carry on what an earlier request began, and refusing one would break that off.
var continuations = []string{"berth.v1.fs.upload.", api.SubjectJobRead, api.SubjectJobInput, api.SubjectJobResize, api.SubjectPortRead, api.SubjectPortWrite, api.SubjectPortClose}

func (c *Coordinator) enter(this *call) (leave func(), err error) {
	gate := c.gates.of(this.caller.Tenant)
	if leave = func() { gate.requests.Add(-1) }; gate.requests.Add(1) > maxTenantRequests {
		err = refuse(api.CodeBusy, "the tenant is at its limit of %d requests in hand: try again shortly", maxTenantRequests)
	} else {
		err = c.pace(this, gate.rate)
	}
	if err != nil {
		leave()
	}
	return leave, err
}

func (c *Coordinator) pace(this *call, limiter *rate.Limiter) error {
	tenant, err := c.fleet.Tenants.Tenant(this.ctx, this.caller.Tenant)
	if tenant.RequestsPerSecond == 0 {
		return err
	}
	for _, prefix := range continuations {
		if strings.HasPrefix(this.subject, prefix) {
			return nil
		}
	}
	if limiter.Limit() != rate.Limit(tenant.RequestsPerSecond) {
		limiter.SetBurst(int(tenant.RequestsPerSecond))
		limiter.SetLimit(rate.Limit(tenant.RequestsPerSecond))
	}
	turn := limiter.Reserve()
	delay := turn.Delay()
	if delay > quotaPatience {
		turn.Cancel()
		return busy(delay, "the tenant is over its quota of %d requests a second", tenant.RequestsPerSecond)
	}
	time.Sleep(delay)
	return nil
}

// withinJobQuota calls submit once the tenant has room for one more job.
func (c *Coordinator) withinJobQuota(this *call, submit func() error) error {
	tenant, err := c.fleet.Tenants.Tenant(this.ctx, this.caller.Tenant)
	if err != nil {
		return err
	} else if tenant.Jobs == 0 {
		return submit()
	}
	full, gate := refuse(api.CodeBusy, "the tenant is at its quota of %d jobs at once: try again when one has ended", tenant.Jobs), c.gates.of(tenant.Name)
	expired := time.After(quotaPatience)
	select {
	case gate.submitting <- struct{}{}:
		defer func() { <-gate.submitting }()
	case <-expired:
		return full
	}
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		if count, err := c.fleet.Queue.Count(this.ctx, tenant.Name); err != nil {
			return err
		} else if int64(count) < tenant.Jobs {
			return submit()
		}
		select {
		case <-time.After(pause):
		case <-expired:
			return full
		}
	}
}

// overQuota logs a question that the storage quota vetoed, and returns its error.
func (c *Coordinator) overQuota(this *call, workspace jetstreamfs.Info, q fleet.Question) error {
	_, err := c.decide(this, workspace, q)
	if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Code == api.CodeDenied && this.veto(workspace.Name, q.Input) == "" {
		return refuse(api.CodeQuota, "%s", q.Veto)
	}
	return err
}
