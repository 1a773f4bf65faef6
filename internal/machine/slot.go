package machine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/mount"
)

// A borrower is a trust domain: the jobs that may share a machine.
type borrower struct{ workspace, image, domain string }

// A slot is the place of one machine, from before its start until it is gone.
type slot struct {
	size Size
	// life ends when the machine is retired, and worth if it is not even to be saved.
	life, worth     context.Context
	retire, discard context.CancelFunc

	taken chan struct{} // closed once lent, borrower and system are set
	ready chan struct{} // closed once err is set, or guest has its root
	guest *guest
	err   error
	// warnings are for the first job.
	warnings []string

	saves    chan chan<- error
	gone     chan struct{} // closed once the machine is destroyed, and lastSave is set
	lastSave error

	// Pool.mu guards the rest.
	lent bool
	borrower
	system job.System
	// mounts are those of all its jobs, since one job can look into another's.
	mounts mount.Set
	jobs   int
	// services count among the jobs. With evicting, they must end as soon as no other job runs.
	services  []*service
	evicting  bool
	spent     bool // it retires as soon as it is idle
	ended     bool
	idleSince time.Time
	idleTimer *time.Timer
}

func newSlot(size Size) *slot {
	s := &slot{size: size, taken: make(chan struct{}), ready: make(chan struct{}), saves: make(chan chan<- error), gone: make(chan struct{})}
	s.worth, s.discard = context.WithCancel(context.Background())
	s.life, s.retire = context.WithCancel(s.worth)
	return s
}

func (s *slot) lend(to borrower, system job.System) {
	s.lent, s.borrower, s.system = true, to, system
	close(s.taken)
}

func (s *slot) spend() {
	if s.spent, s.evicting = true, true; s.jobs == 0 {
		s.retire()
	} else if s.onlyServes() {
		for _, service := range s.services {
			service.evict()
		}
	}
}

func (s *slot) onlyServes() bool { return s.jobs == len(s.services) }

// usable reports whether the machine is running or may yet start. It needs Pool.mu.
func (s *slot) usable() bool {
	return s.life.Err() == nil && (s.guest == nil || s.guest.life.Err() == nil)
}

// keep sees a machine through its life.
func (p *Pool) keep(s *slot) {
	defer s.discard()
	log := p.options.Logger
	guest, err := boot(s.life, p.driver, s.size)
	if err == nil {
		p.mu.Lock()
		s.guest = guest
		p.mu.Unlock()
		context.AfterFunc(s.worth, func() { guest.fail(errors.New("it was discarded")) })
		err = s.prepare()
	}
	// Under the lock, so that a job that has just made this slot still finds it usable.
	p.mu.Lock()
	if s.err = err; err != nil {
		if s.life.Err() != nil && p.closed {
			s.err = ErrClosed
		} else if s.life.Err() == nil {
			log.Warn("a machine did not start", "error", err)
		}
		s.retire()
	}
	close(s.ready)
	p.mu.Unlock()

	if err == nil {
		p.serve(s)
	}
	s.retire()
	if guest != nil {
		if err := guest.destroy(); err != nil {
			log.Error("a machine left something behind", "error", err)
		}
	}
	close(s.gone)
	p.forget(s)
}

// prepare waits for a borrower, and gives the machine that one's root.
func (s *slot) prepare() (err error) {
	select {
	case <-s.taken:
		if s.warnings, err = s.guest.mount(s.system); err != nil && s.guest.life.Err() != nil {
			return s.guest.lost()
		}
		return err
	case <-s.life.Done():
		return s.life.Err()
	case <-s.guest.life.Done():
		return s.guest.lost()
	}
}

// serve saves the machine when it is asked to, and once more when it retires.
func (p *Pool) serve(s *slot) {
	log := p.options.Logger.With("workspace", s.workspace)
	logged := func(warnings []string, err error) error {
		if err != nil && s.worth.Err() == nil {
			log.Warn("a machine was not saved; its last save stands", "error", err)
		}
		for _, warning := range warnings {
			log.Warn("a machine was saved in part", "warning", warning)
		}
		return err
	}
	for s.life.Err() == nil {
		select {
		case saved := <-s.saves:
			saved <- logged(s.guest.save(false))
		case <-s.life.Done():
		case <-s.guest.life.Done():
			if s.worth.Err() == nil {
				s.lastSave = s.guest.lost()
				log.Warn("a machine was lost", "error", s.guest.causeOfDeath())
			}
			return
		}
	}
	if s.worth.Err() == nil {
		s.lastSave = logged(s.guest.saveLast())
	}
}

// forget frees the slot of a machine that is gone.
func (p *Pool) forget(s *slot) {
	p.mu.Lock()
	s.ended = true
	last := s.lent && !slices.ContainsFunc(p.lentTo(s.workspace), func(other *slot) bool { return !other.ended })
	p.mu.Unlock()
	if last && p.options.OnRetire != nil {
		p.options.OnRetire(s.workspace)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if s.idleTimer != nil {
		s.idleTimer.Stop()
	}
	p.slots = slices.DeleteFunc(p.slots, func(other *slot) bool { return other == s })
	p.broadcast()
	if s.lent {
		p.refill()
	}
}
