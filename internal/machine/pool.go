package machine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/job"
)

// ErrClosed says that a job did not run because the pool is closed.
var ErrClosed = errors.New("the machine pool is closed")

var errOtherMounts = errors.New("the workspace's mounts have changed, and jobs with the earlier ones still run on its machine: wait for them, or end them with berth kill")

// Options configure a Pool. The zero value is usable.
type Options struct {
	// MaxMachines bounds all machines, warm ones included. The default is 16.
	MaxMachines int
	// Warm is how many started machines are kept ready for a workspace's first job.
	Warm int
	// WarmLimits are those that warm machines are sized for, until jobs keep asking for others.
	WarmLimits job.Limits
	// IdleTimeout is how long a workspace keeps its machine without a job. The default is ten minutes.
	IdleTimeout time.Duration
	// ServiceGrace is how long a job waits for room before it takes a machine on which only services run,
	// and how long for jobs with other mounts to leave its own. The default is ten seconds.
	ServiceGrace time.Duration
	// OnRetire is called once a workspace's last machine is saved and gone, whatever the reason,
	// even if it never started. The workspace's next job waits for it to return.
	OnRetire func(workspace string)
	Logger   *slog.Logger
}

// A Pool lends machines to workspaces. A machine serves one workspace, image and domain, and is then destroyed.
type Pool struct {
	driver  Driver
	options Options
	keepers sync.WaitGroup

	mu      sync.Mutex
	slots   []*slot
	closed  bool
	waiting int           // jobs that wait for room
	changed chan struct{} // closed and replaced when a machine falls idle or is gone
	// warmSize is that of the warm machines, and lastSize that of the last machine to be lent.
	warmSize, lastSize Size
}

var _ job.Runner = (*Pool)(nil)

// NewPool returns a pool, which starts its warm machines in the background and owns the driver.
func NewPool(driver Driver, options Options) *Pool {
	options.MaxMachines = positiveOr(options.MaxMachines, 16)
	options.IdleTimeout = time.Duration(positiveOr(int64(options.IdleTimeout), int64(10*time.Minute)))
	options.ServiceGrace = cmp.Or(options.ServiceGrace, 10*time.Second)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	p := &Pool{driver: driver, options: options, changed: make(chan struct{}), warmSize: driver.Size(withDefaults(options.WarmLimits))}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refill()
	return p
}

// Run runs an attempt on its workspace's machine, waiting for one if the pool is full and busy.
// Along with an error, the Outcome holds what was known by then.
func (p *Pool) Run(ctx context.Context, attempt *job.Attempt) (job.Outcome, error) {
	s, err := p.acquire(ctx, attempt)
	if s == nil {
		return job.Outcome{Stopped: err == nil}, err
	}
	defer p.release(s)
	select {
	case <-s.ready:
	case <-ctx.Done():
		return job.Outcome{Stopped: true}, nil
	}
	if s.err != nil {
		return job.Outcome{}, s.err
	}
	s.guest.system.jobs.Add(1)
	defer s.guest.system.jobEnded()
	outcome, err := s.guest.run(ctx, attempt)
	if outcome.NewMachine {
		outcome.Warnings = append(outcome.Warnings, s.warnings...)
	}
	if service, ok := outcome.Service.(*service); ok {
		p.keepFor(s, service)
	}
	p.spendIfFull(s, outcome)
	return outcome, err
}

// spendIfFull retires a machine whose /tmp would stop every later job.
func (p *Pool) spendIfFull(s *slot, outcome job.Outcome) {
	if outcome.Limit != nil && outcome.Limit.Name == string(guestproto.LimitScratch) {
		p.mu.Lock()
		defer p.mu.Unlock()
		s.spend()
	}
}

// keepFor has a service count as one of a machine's jobs until it is closed.
func (p *Pool) keepFor(s *slot, running *service) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.guest.system.jobs.Add(1)
	s.jobs, s.services = s.jobs+1, append(s.services, running)
	running.held = slices.Insert(running.held, 0, func() {
		s.guest.system.jobEnded()
		p.mu.Lock()
		s.services = slices.DeleteFunc(s.services, func(other *service) bool { return other == running })
		p.mu.Unlock()
		p.spendIfFull(s, running.outcome)
		p.release(s)
	})
}

// Retire has a workspace's machines saved and destroyed as soon as they are idle.
func (p *Pool) Retire(workspace string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.lentTo(workspace) {
		s.spend()
	}
}

// Save saves a workspace's machines now. They go on running.
func (p *Pool) Save(ctx context.Context, workspace string) error {
	p.mu.Lock()
	slots := p.lentTo(workspace)
	p.mu.Unlock()
	var faults []error
	for _, s := range slots {
		saved := make(chan error, 1)
		select {
		case s.saves <- saved:
		case <-s.gone:
			saved <- s.lastSave
		case <-ctx.Done():
		}
		select {
		case err := <-saved:
			faults = append(faults, err)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return errors.Join(faults...)
}

// Discard destroys a workspace's machines at once and unsaved, so their jobs are lost.
func (p *Pool) Discard(ctx context.Context, workspace string) error {
	p.mu.Lock()
	slots := p.lentTo(workspace)
	for _, s := range slots {
		s.discard()
	}
	p.mu.Unlock()
	for _, s := range slots {
		select {
		case <-s.gone:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Close saves and destroys every machine, so running jobs are lost, and closes the driver.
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

// acquire returns the attempt's slot with one more job. It returns neither slot nor error if ctx ends first.
func (p *Pool) acquire(ctx context.Context, attempt *job.Attempt) (*slot, error) {
	borrower, size := borrower{attempt.Workspace, attempt.System.Image, attempt.Domain}, p.driver.Size(withDefaults(attempt.Limits))
	p.mu.Lock()
	defer p.mu.Unlock()
	var evicted *slot
	began := time.Now()
	for ctx.Err() == nil {
		if p.closed {
			return nil, ErrClosed
		}
		s := p.find(func(s *slot) bool { return s.lent && s.borrower == borrower })
		if s == nil {
			if s = p.unused(size); s != nil {
				s.lend(borrower, attempt.System)
			}
		} else if s.system.Version != attempt.System.Version || !s.size.Holds(size) {
			// The job would wait for ever behind a busy machine's servers, so it shares that.
			if s.spent = true; s.jobs == 0 {
				s.retire()
			}
		}
		// A second machine would lack what this one has not saved, and would then save over it.
		if s != nil && s.usable() && s.jobs > 0 && !maps.Equal(s.mounts, attempt.Mounts.Set()) {
			if time.Since(began) >= p.options.ServiceGrace {
				return nil, errOtherMounts
			}
			for _, service := range s.services {
				service.evict()
			}
		} else if s != nil && s.usable() {
			s.jobs, s.mounts = s.jobs+1, attempt.Mounts.Set()
			p.refill()
			return s, nil
		}
		if s == nil && !slices.Contains(p.slots, evicted) {
			evicted = p.evict(time.Since(began) >= p.options.ServiceGrace)
		}
		changed := p.changed
		p.waiting++
		p.mu.Unlock()
		select {
		case <-changed:
		case <-time.After(p.options.ServiceGrace / 4):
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
	s.jobs, s.idleSince = s.jobs-1, time.Now()
	if s.evicting {
		s.spend()
	}
	if s.jobs > 0 {
		return
	}
	if s.spent {
		s.retire()
	}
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

// The methods from here on need p.mu.

func (p *Pool) find(wanted func(*slot) bool) *slot {
	if at := slices.IndexFunc(p.slots, wanted); at >= 0 {
		return p.slots[at]
	}
	return nil
}

func (p *Pool) lentTo(workspace string) (slots []*slot) {
	for _, s := range p.slots {
		if s.lent && s.workspace == workspace {
			slots = append(slots, s)
		}
	}
	return slots
}

// unused returns a warm machine or a new one, or nil if the pool is full.
func (p *Pool) unused(size Size) *slot {
	s := p.find(func(s *slot) bool { return !s.lent && s.size == size && s.usable() })
	if s == nil && len(p.slots) < p.options.MaxMachines {
		s = p.add(size)
	}
	if s == nil {
		return nil
	}
	// One odd job does not cost the others their warm machines, but two in a row set the size.
	if size == p.lastSize && size != p.warmSize {
		for _, other := range p.slots {
			if !other.lent && other != s {
				other.retire()
			}
		}
		p.warmSize = size
	}
	p.lastSize = size
	return s
}

// evict retires and returns the machine that has been idle longest, if any is idle. With force, one on which
// only services run will do.
func (p *Pool) evict(force bool) *slot {
	var oldest *slot
	for _, idle := range []func(*slot) bool{func(s *slot) bool { return s.jobs == 0 }, func(s *slot) bool { return force && s.onlyServes() }} {
		for _, s := range p.slots {
			if idle(s) && s.usable() && (oldest == nil || s.idleSince.Before(oldest.idleSince)) {
				oldest = s
			}
		}
		if oldest != nil {
			oldest.spend()
			break
		}
	}
	return oldest
}

// refill starts warm machines. Only a job or the end of a workspace's machine brings that about,
// so a driver that cannot start any is not tried in a loop.
func (p *Pool) refill() {
	warm := 0
	for _, s := range p.slots {
		if !s.lent && s.life.Err() == nil {
			warm++
		}
	}
	for ; warm < p.options.Warm && len(p.slots)+p.waiting < p.options.MaxMachines && !p.closed; warm++ {
		p.add(p.warmSize)
	}
}

func (p *Pool) add(size Size) *slot {
	s := newSlot(size)
	p.slots = append(p.slots, s)
	p.keepers.Go(func() { p.keep(s) })
	return s
}

func (p *Pool) broadcast() {
	close(p.changed)
	p.changed = make(chan struct{})
}
