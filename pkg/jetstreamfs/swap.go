package jetstreamfs

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/bucket"
)

// A slot is this process's memory of one head. Losing it costs time only.
type slot struct {
	// turn lets one local writer at a time try the swap, since the others would lose it.
	turn    chan struct{}
	latest  atomic.Pointer[sighting]
	folding atomic.Bool
}

type sighting struct {
	*state
	at time.Time
}

// For this long after a head was seen, asking whether it was written since is enough. Removing a key is
// no write, but that happens only a collection's grace after the workspace was deleted.
const trustSighting = time.Second

// A swap whose outcome is unclear is looked into for this long.
const unclearPatience = 15 * time.Second

func (s *Store) slot(key headKey) *slot {
	s.slotsMu.Lock()
	defer s.slotsMu.Unlock()
	found, ok := s.slots.Get(key)
	if !ok {
		found = &slot{turn: make(chan struct{}, 1)}
		s.slots.Put(key, found, 1024)
	}
	return found
}

func (s *Store) remember(key headKey, in *slot, seen *state, at time.Time) {
	if old := in.latest.Load(); old == nil || old.sequence <= seen.sequence || at.Sub(old.at) > trustSighting {
		in.latest.Store(&sighting{seen, at})
		const updateCost = 8 << 10 // The nodes that an update copies.
		s.slots.Put(key, in, int64(1024+2*seen.pendingBytes()+updateCost*len(seen.pending)))
	}
}

// read returns a key's present state. If the key has no value, the state has no ID.
func (s *Store) read(ctx context.Context, key headKey) (*state, error) {
	if err := s.fault("read head"); err != nil {
		return nil, storageError{err}
	}
	slot, asked := s.slot(key), time.Now()
	var earlier *state
	var after uint64
	if seen := slot.latest.Load(); seen != nil {
		if earlier = seen.state; asked.Sub(seen.at) < trustSighting {
			after = seen.sequence
		}
	}
	entry, err := s.heads[key.shard].GetAfter(ctx, key.key, after)
	switch {
	case err != nil:
		return nil, storageError{fmt.Errorf("read the workspace's head: %w", err)}
	case entry.Sequence == 0 && after != 0:
		return earlier, nil
	case entry.Sequence == 0:
		slot.latest.Store(nil)
		return &state{}, nil
	}
	h, err := decodeHead(entry.Value)
	if err != nil {
		return nil, err
	}
	current := &state{head: h}
	if h.Stage != deleted {
		// A workspace whose packs are damaged can still be listed, checked and deleted.
		if built, err := s.source(key.tenant, h.header).materialize(ctx, h, earlier); err == nil {
			current = built
		} else {
			current.damage = err
		}
	}
	if current.sequence = entry.Sequence; current.damage == nil {
		s.remember(key, slot, current, asked)
	}
	return current, nil
}

// errKeep is how a change says that the head is as it should be.
var errKeep = errors.New("nothing to change")

// errUntraceable is how a change says, once, that what would tell its earlier try from another's is gone.
var errUntraceable = errors.New("the revision that it would have made has left the history")

// swap replaces a head with what change makes of it, and returns the state that then holds.
//
// Change is called again after a lost race, and after a swap whose outcome is unclear. So it must
// recognise its own work and return errKeep.
func (s *Store) swap(ctx context.Context, key headKey, change func(*state) (head, error)) (*state, error) {
	slot := s.slot(key)
	select {
	case slot.turn <- struct{}{}:
		defer func() { <-slot.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var current *state
	if seen := slot.latest.Load(); seen != nil && time.Since(seen.at) < trustSighting {
		current = seen.state
	}
	var unclearSince time.Time
	for attempt := 0; ; attempt++ {
		// A remembered head is only a guess, which a successful swap proves and anything else must check.
		guessed := current != nil
		next, err := s.trySwap(ctx, key, slot, current, change)
		current = nil
		switch unclear, isUnclear := errors.AsType[unclearError](err); {
		case err == nil:
			return next, nil
		case isUnclear && unclearSince.IsZero():
			unclearSince = time.Now()
		case errors.Is(err, bucket.ErrChanged):
			time.Sleep(rand.N(time.Duration(min(attempt, 20)*100+1) * time.Microsecond))
		case errors.Is(err, errUntraceable):
			if !unclearSince.IsZero() {
				return nil, storageError{fmt.Errorf("%w: %w", ErrUnconfirmed, err)}
			}
		case guessed && !errors.Is(err, ErrStorage):
		case errors.Is(err, errKeep):
			return next, nil
		case unclearSince.IsZero() || (!isUnclear && !errors.Is(err, ErrStorage)):
			return nil, err
		case ctx.Err() != nil || time.Since(unclearSince) > unclearPatience:
			if isUnclear {
				err = unclear.cause
			}
			return nil, storageError{fmt.Errorf("%w: %w", ErrUnconfirmed, err)}
		default:
			time.Sleep(100 * time.Millisecond)
		}
	}
}

type unclearError struct{ cause error }

func (e unclearError) Error() string { return e.cause.Error() }

func (s *Store) trySwap(ctx context.Context, key headKey, slot *slot, current *state, change func(*state) (head, error)) (_ *state, err error) {
	if current == nil {
		if current, err = s.read(ctx, key); err != nil {
			return nil, err
		}
	}
	h, err := change(current)
	if err != nil {
		return current, err
	}
	h.Serial++
	next := &state{head: h}
	if h.Stage != deleted { // No head is stored whose updates do not apply.
		if next, err = s.source(key.tenant, h.header).materialize(ctx, h, current); err != nil {
			return nil, err
		}
	}
	value, err := h.encode()
	if err != nil {
		return nil, err
	}
	if err := s.fault("swap head"); err != nil {
		return nil, storageError{err}
	}
	sent := time.Now()
	next.sequence, err = s.heads[key.shard].Swap(ctx, key.key, value, current.sequence)
	if err == nil {
		err = s.fault("hear of swap")
	}
	if errors.Is(err, bucket.ErrChanged) {
		return nil, err
	} else if err != nil {
		s.backups.add(key)
		return nil, unclearError{err}
	}
	s.remember(key, slot, next, sent)
	s.backups.add(key)
	s.foldSoon(key, slot, next)
	return next, nil
}
