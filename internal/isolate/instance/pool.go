package instance

import (
	"context"
	"errors"
	"sync"
	"time"
)

// Under load, as many instances come back as there are jobs at once. They are kept until the pool has been idle a while.
const (
	maxSpent   = 64
	spentStays = 5 * time.Second
)

// A Pool hands out instances in the state of its snapshot. It is safe for concurrent use.
type Pool[G Guest] struct {
	config   Config[G]
	snapshot *snapshot

	ready chan G
	// spent holds instances whose job is over, to be renewed off the job's path.
	spent        chan G
	wanted, done chan struct{}
	replenishing sync.WaitGroup
}

// NewPool boots one instance and takes its snapshot.
func NewPool[G Guest](ctx context.Context, config Config[G]) (*Pool[G], error) {
	p := &Pool[G]{
		config: config, ready: make(chan G, config.Ready), spent: make(chan G, max(config.Ready, maxSpent)),
		wanted: make(chan struct{}, 1), done: make(chan struct{}),
	}
	first, err := config.instantiate()
	if err != nil {
		return nil, err
	}
	defer first.base().close()
	if err := first.Boot(ctx); err != nil {
		return nil, err
	}
	if p.snapshot, err = takeSnapshot(first.base()); err != nil {
		return nil, err
	}
	if err := p.findHotPages(ctx); err != nil {
		return nil, errors.Join(err, p.snapshot.close())
	}
	p.replenishing.Go(p.replenish)
	return p, nil
}

// Close frees the snapshot. No instance may be in use. Closing the engine frees those that wait.
func (p *Pool[G]) Close() error {
	close(p.done)
	p.replenishing.Wait()
	return p.snapshot.close()
}

// findHotPages rehearses on a copy of the snapshot, to see which pages a small job writes.
func (p *Pool[G]) findHotPages(ctx context.Context) error {
	guest, err := p.fromSnapshot()
	if err != nil {
		return err
	}
	defer guest.base().close()
	if err := guest.Rehearse(ctx); err != nil {
		return err
	}
	p.snapshot.markHot(guest.base())
	return nil
}

func (p *Pool[G]) fromSnapshot() (G, error) {
	guest, err := p.config.instantiate()
	if err != nil {
		return guest, err
	}
	if err = p.snapshot.adopt(guest.base()); err != nil {
		guest.base().close()
	}
	return guest, err
}

// replenish keeps the pool full until it is closed.
func (p *Pool[G]) replenish() {
	for {
		for len(p.ready) < cap(p.ready) {
			guest, err := p.produce()
			if err != nil {
				break // the next job makes its own, and reports the error
			}
			p.ready <- guest
		}
		var idle <-chan time.Time
		if len(p.spent) > p.config.Ready {
			idle = time.After(spentStays)
		}
		select {
		case <-idle:
			p.shed()
		case <-p.wanted:
		case <-p.done:
			return
		}
	}
}

// shed frees the spent instances that a burst of jobs left.
func (p *Pool[G]) shed() {
	for len(p.spent) > p.config.Ready {
		select {
		case guest := <-p.spent:
			guest.base().close()
		default:
		}
	}
}

// produce returns an instance in the snapshot's state. Renewing a spent one is ten times cheaper
// than making one, for which wazero fills a table of every function.
func (p *Pool[G]) produce() (G, error) {
	for {
		select {
		case guest := <-p.spent:
			if p.snapshot.renew(guest.base()) {
				return guest, nil
			}
			guest.base().close()
		default:
			return p.fromSnapshot()
		}
	}
}

// Take returns an instance, which must be given to Discard.
func (p *Pool[G]) Take() (G, error) {
	select {
	case guest := <-p.ready:
		return guest, nil
	default:
		return p.produce()
	}
}

// Discard takes back an instance. One that has grown is freed at once, since memory cannot shrink.
func (p *Pool[G]) Discard(guest G) {
	in, kept := guest.base(), false
	if in.Memory.Allow = nil; p.snapshot.fits(in) {
		select {
		case p.spent <- guest:
			kept = true
		default:
		}
	}
	if !kept {
		in.close()
	}
	select {
	case p.wanted <- struct{}{}:
	default:
	}
}
