package machine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/job"
)

// ErrClosed says that a job did not run because the pool is closed.
var ErrClosed = errors.New("the machine pool is closed")

// Options configure a Pool. The zero value is usable.
type Options struct {
	// MaxMachines bounds all machines, warm ones included. The default is 16.
	MaxMachines int
	// Warm is how many started machines are kept ready for a workspace's first job.
	Warm int
	// IdleTimeout is how long a workspace keeps its machine without a job. The default is ten minutes.
	IdleTimeout time.Duration
	// OnRetire is called once a workspace's machine is gone, whatever the reason, even if it
	// never started. The workspace's next job waits for it to return.
	OnRetire func(workspace string)
	Logger   *slog.Logger
}

// A Pool lends machines to workspaces. A machine serves one workspace and is then destroyed.
type Pool struct {
	driver  Driver
	options Options
	keepers sync.WaitGroup

	mu      sync.Mutex
	slots   []*slot
	closed  bool
	waiting int           // jobs that wait for room
	changed chan struct{} // closed and replaced when a machine falls idle or is gone
}

var _ job.Runner = (*Pool)(nil)

// A slot is the place of one machine, from before its start until it is gone.
type slot struct {
	// life ends when the machine is retired.
	life   context.Context
	retire context.CancelFunc

	booted chan struct{} // closed once guest or err is set
	guest  *guest
	err    error

	// Pool.mu guards the rest.
	lent      bool
	workspace string
	jobs      int
	spent     bool // it retires as soon as it is idle
	idleSince time.Time
	idleTimer *time.Timer
}

// NewPool returns a pool, which starts its warm machines in the background and owns the driver.
func NewPool(driver Driver, options Options) *Pool {
	options.MaxMachines = positiveOr(options.MaxMachines, 16)
	options.IdleTimeout = time.Duration(positiveOr(int64(options.IdleTimeout), int64(10*time.Minute)))
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	p := &Pool{driver: driver, options: options, changed: make(chan struct{})}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refill()
	return p
}

// Run runs an attempt on its workspace's machine, waiting for one if the pool is full and busy.
// Along with an error, the Outcome holds what was known by then.
func (p *Pool) Run(ctx context.Context, attempt *job.Attempt) (job.Outcome, error) {
	s, err := p.acquire(ctx, attempt.Workspace)
	if s == nil {
		return job.Outcome{Stopped: err == nil}, err
	}
	defer p.release(s)
	select {
	case <-s.booted:
	case <-ctx.Done():
		return job.Outcome{Stopped: true}, nil
	}
	if s.err != nil {
		return job.Outcome{}, s.err
	}
	outcome, err := s.guest.run(ctx, attempt)
	if outcome.Limit != nil && outcome.Limit.Name == string(guestproto.LimitScratch) {
		p.Retire(attempt.Workspace) // What fills its /tmp would stop every later job.
	}
	return outcome, err
}

// Retire has a workspace's machine, if it has one, destroyed as soon as it is idle.
func (p *Pool) Retire(workspace string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.lentTo(workspace); s != nil {
		if s.spent = true; s.jobs == 0 {
			s.retire()
		}
	}
}

// Close destroys every machine, so running jobs are lost, and closes the driver.
func (p *Pool) Close() error {
	p.mu.Lock()
	p.closed = true
	for _, s := range p.slots {
		s.retire()
	}
	p.broadcast()
	p.mu.Unlock()
	p.keepers.Wait()
	return p.driver.Close()
}

// acquire returns the workspace's slot with one more job. It returns neither slot nor error if
// ctx ends first.
func (p *Pool) acquire(ctx context.Context, workspace string) (*slot, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var evicted *slot
	for ctx.Err() == nil {
		if p.closed {
			return nil, ErrClosed
		}
		s := p.lentTo(workspace)
		if s == nil {
			s = p.unused()
		}
		if s != nil && s.usable() {
			s.lent, s.workspace = true, workspace
			s.jobs++
			p.refill()
			return s, nil
		}
		if s == nil && !slices.Contains(p.slots, evicted) {
			evicted = p.evict()
		}
		changed := p.changed
		p.waiting++
		p.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		p.mu.Lock()
		p.waiting--
	}
	return nil, nil
}

func (p *Pool) release(s *slot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.jobs--; s.jobs > 0 {
		return
	}
	if s.spent {
		s.retire()
	}
	s.idleSince = time.Now()
	if s.idleTimer == nil {
		s.idleTimer = time.AfterFunc(p.options.IdleTimeout, func() { p.retireIfIdle(s) })
	} else {
		s.idleTimer.Reset(p.options.IdleTimeout)
	}
	p.broadcast()
}

func (p *Pool) retireIfIdle(s *slot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.jobs == 0 && time.Since(s.idleSince) >= p.options.IdleTimeout {
		s.retire()
	}
}

// usable reports whether the machine is running or may yet start.
func (s *slot) usable() bool {
	select {
	case <-s.booted:
		return s.err == nil && s.guest.life.Err() == nil && s.life.Err() == nil
	default:
		return s.life.Err() == nil
	}
}

// The methods from here to keep need p.mu.

func (p *Pool) lentTo(workspace string) *slot {
	for _, s := range p.slots {
		if s.lent && s.workspace == workspace {
			return s
		}
	}
	return nil
}

// unused returns a warm machine or a new one, or nil if the pool is full.
func (p *Pool) unused() *slot {
	for _, s := range p.slots {
		if !s.lent && s.usable() {
			return s
		}
	}
	if len(p.slots) < p.options.MaxMachines {
		return p.add()
	}
	return nil
}

// evict retires and returns the machine that has been idle longest, if any is idle.
func (p *Pool) evict() *slot {
	var oldest *slot
	for _, s := range p.slots {
		if s.jobs == 0 && s.usable() && (oldest == nil || s.idleSince.Before(oldest.idleSince)) {
			oldest = s
		}
	}
	if oldest != nil {
		oldest.retire()
	}
	return oldest
}

// refill starts warm machines. Only a job or the end of a workspace's machine brings that about,
// so a driver that cannot start any is not tried in a loop.
func (p *Pool) refill() {
	warm := 0
	for _, s := range p.slots {
		if !s.lent {
			warm++
		}
	}
	for ; warm < p.options.Warm && len(p.slots)+p.waiting < p.options.MaxMachines && !p.closed; warm++ {
		p.add()
	}
}

func (p *Pool) add() *slot {
	s := &slot{booted: make(chan struct{})}
	s.life, s.retire = context.WithCancel(context.Background())
	p.slots = append(p.slots, s)
	p.keepers.Go(func() { p.keep(s) })
	return s
}

func (p *Pool) broadcast() {
	close(p.changed)
	p.changed = make(chan struct{})
}

// keep sees a machine through its life.
func (p *Pool) keep(s *slot) {
	log := p.options.Logger
	guest, err := boot(s.life, p.driver, p.driver.Size(defaultLimits))
	if err != nil && s.life.Err() != nil {
		err = ErrClosed
	}
	// Under the lock, so that a job that has just made this slot still finds it usable.
	p.mu.Lock()
	s.guest, s.err = guest, err
	close(s.booted)
	p.mu.Unlock()

	if err == nil {
		select {
		case <-s.life.Done():
		case <-guest.life.Done():
			log.Warn("a machine was lost", "error", guest.causeOfDeath())
		}
		if err := guest.destroy(); err != nil {
			log.Error("a machine left something behind", "error", err)
		}
	} else if !errors.Is(err, ErrClosed) {
		log.Warn("a machine did not start", "error", err)
	}
	s.retire()

	p.mu.Lock()
	lent, workspace := s.lent, s.workspace
	p.mu.Unlock()
	if lent && p.options.OnRetire != nil {
		p.options.OnRetire(workspace)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if s.idleTimer != nil {
		s.idleTimer.Stop()
	}
	p.slots = slices.DeleteFunc(p.slots, func(other *slot) bool { return other == s })
	p.broadcast()
	if lent {
		p.refill()
	}
}
