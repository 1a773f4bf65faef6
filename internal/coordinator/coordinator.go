// Package coordinator is the NATS service that clients talk to. It decides, records and enqueues jobs,
// and serves the file API itself, so that workspaces can be used with no worker running.
package coordinator

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/berth/berth/internal/activity"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/lru"
	"github.com/berth/berth/internal/telemetry"
	"github.com/berth/berth/pkg/api"
)

// A Coordinator keeps nothing that another could not rebuild, but for uploads in progress. Any number may run.
type Coordinator struct {
	fleet    *fleet.Fleet
	settings *Settings
	started  time.Time
	policies policies
	gates    gates

	ctx     context.Context
	stop    context.CancelFunc
	service micro.Service
	// subscriptions end when the drain begins, and the lasting ones when it is over.
	subscriptions, lasting []*nats.Subscription
	draining               atomic.Bool

	// The lock keeps a request from starting once Close waits for the others.
	mu       sync.Mutex
	tasks    sync.WaitGroup
	requests atomic.Int64
	lastUsed atomic.Int64

	workers  workers
	census   *census
	overview atomic.Pointer[overview]
	uploads  uploads
	images   imageCache
	recent   *activity.Reader
	// listings holds one for each workspace whose mounts were lately read.
	listings *lru.Cache[string, listing]
}

// Start starts to serve, with settings that have been loaded.
func Start(ctx context.Context, f *fleet.Fleet, settings *Settings) (_ *Coordinator, err error) {
	c := &Coordinator{
		fleet: f, settings: settings, started: time.Now(), listings: newListings(),
		workers: workers{roster: f.Roster}, census: newCensus(f.Queue, settings.QueueLimit), recent: activity.NewReader(f.Ledger),
	}
	c.ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	c.lastUsed.Store(time.Now().UnixNano())
	defer func() {
		if err != nil {
			c.Close(0)
		}
	}()
	if err := c.startPolicy(ctx); err != nil {
		return nil, err
	} else if err := c.startLog(ctx); err != nil {
		return nil, err
	}
	if err := c.join(ctx); err != nil {
		return nil, fmt.Errorf("join the roster: %w", err)
	}
	if c.service, err = micro.AddService(f.Conn, micro.Config{
		Name: "berth", Version: "1.0.0", Description: settings.ID + ": the API of a computer for AI agents",
		Metadata: map[string]string{"id": settings.ID, "protocol": strconv.Itoa(fleet.Protocol)},
	}); err != nil {
		return nil, err
	}
	if err := c.serveUploads(); err != nil {
		return nil, err
	}
	for subject, handle := range c.endpoints() {
		if err := c.addEndpoint(subject, handle); err != nil {
			return nil, err
		}
	}
	escalations, err := f.Conn.QueueSubscribe(fleet.SubjectEscalate, "coordinators", c.serveEscalation)
	if err != nil {
		return nil, err
	}
	c.subscriptions = append(c.subscriptions, escalations)
	context.AfterFunc(c.ctx, telemetry.SurveyBy(c.survey))
	c.tasks.Go(c.overseeRegularly)
	c.tasks.Go(c.enforceRegularly)
	c.tasks.Go(c.collectRegularly)
	return c, f.Conn.Flush()
}

// join reads what the first request needs to know of the fleet.
func (c *Coordinator) join(ctx context.Context) error {
	arrivals, err := c.fleet.Roster.OnChange(c.workers.notice)
	if err != nil {
		return err
	}
	c.lasting = append(c.lasting, arrivals)
	if err := c.renew(ctx); err != nil {
		return err
	}
	c.tasks.Go(c.beatRegularly)
	if _, _, err = c.workers.read(ctx); err == nil {
		_, err = c.census.count(ctx)
	}
	return err
}

// Idle returns how long it has been since a request was last being served.
func (c *Coordinator) Idle() time.Duration {
	if c.requests.Load() > 0 {
		return 0
	}
	return time.Since(time.Unix(0, c.lastUsed.Load()))
}

// Close stops taking requests, and gives those in hand and the uploads under way the drain to end. The jobs that they wait for go on regardless.
func (c *Coordinator) Close(drain time.Duration) {
	c.draining.Store(true)
	if c.service != nil {
		_ = c.service.Stop()
	}
	for _, subscription := range c.subscriptions {
		_ = subscription.Drain()
	}
	_ = c.fleet.Conn.FlushTimeout(time.Second) // After that, no request is on its way here.
	for deadline := time.Now().Add(drain); time.Now().Before(deadline); {
		if time.Sleep(10 * time.Millisecond); c.requests.Load() == 0 && c.uploads.none() {
			break
		}
	}
	for _, subscription := range c.lasting {
		_ = subscription.Unsubscribe()
	}
	c.mu.Lock()
	c.stop()
	c.mu.Unlock()
	c.tasks.Wait()
	c.uploads.closeAll()
}

// spawn runs a request's work, and reports false if the coordinator is closed.
func (c *Coordinator) spawn(work func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return false
	}
	c.requests.Add(1)
	c.tasks.Go(func() {
		work()
		c.lastUsed.Store(time.Now().UnixNano())
		c.requests.Add(-1)
	})
	return true
}

// every does work at an interval until the coordinator closes. While that keeps failing, it says so once a minute.
func (c *Coordinator) every(interval func() time.Duration, what string, work func() error) {
	var logged time.Time
	for failures := telemetry.TaskFailures(what); ; {
		select {
		case <-c.ctx.Done():
			return
		case <-time.After(interval()):
		}
		if err := work(); err != nil && c.ctx.Err() == nil {
			if failures.Inc(); time.Since(logged) > time.Minute {
				logged = time.Now()
				c.fleet.Log.Warn(what+" failed; it will be tried again", "error", err)
			}
		}
	}
}

// renew keeps the coordinator in the roster. How that goes also says whether a worker's absence from it means anything.
func (c *Coordinator) renew(ctx context.Context) error {
	return c.fleet.Roster.RenewCoordinator(ctx, api.Coordinator{ID: c.settings.ID, Protocol: fleet.Protocol, Started: c.started, Requests: int(c.requests.Load())})
}

func (c *Coordinator) beatRegularly() {
	var began time.Time
	c.every(func() time.Duration { return fleet.HeartbeatEvery - time.Since(began) }, "a heartbeat", func() error {
		began = time.Now()
		ctx, cancel := context.WithTimeout(c.ctx, fleet.HeartbeatEvery)
		defer cancel()
		return c.renew(ctx)
	})
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), time.Second)
	defer cancel()
	_ = c.fleet.Roster.RemoveCoordinator(ctx, c.settings.ID) // Failing that, it expires.
}
