package jetstreamfs

import (
	"context"
	"errors"
)

const (
	// Every commit rewrites the head, so its pending updates are folded into packs while they are few.
	foldAtBytes   = 16 << 10
	foldAtUpdates = 64
	// Should folding fall this far behind, commits wait for it. With one more update, a head fits a NATS message.
	maxPendingBytes = 256 << 10
)

func (s *Store) foldSoon(key headKey, slot *slot, current *state) {
	due := current.pendingBytes() >= foldAtBytes || len(current.pending) >= foldAtUpdates
	if !due || current.Stage == deleted || !slot.folding.CompareAndSwap(false, true) {
		return
	}
	s.spawn(func() {
		defer slot.folding.Store(false)
		if err := s.fold(s.background, key, current); err != nil && s.background.Err() == nil {
			s.log.Warn("folding a head failed; the next commit tries again", "workspace", current.Name, "error", err)
		}
	})
}

// fold stores a state in packs, and drops from the head the updates that led to it.
func (s *Store) fold(ctx context.Context, key headKey, from *state) error {
	src := s.source(key.tenant, from.header)
	root, err := src.newSaver().link(ctx, from.top.children)
	if err != nil {
		return err
	}
	if err := s.flush(ctx, src); err != nil {
		return err
	}
	_, err = s.swap(ctx, key, func(current *state) (head, error) {
		h, ok := current.rebased(from, root)
		if !ok || current.Stage == deleted || current.Fence > from.Epoch {
			return head{}, errKeep // Another process got there first.
		}
		return h, nil
	})
	return err
}

// rebased returns the head with a new root in the place of an earlier state, if it still rests on that state.
func (h head) rebased(earlier *state, root *link) (head, bool) {
	if !h.extends(earlier.head) {
		return head{}, false
	}
	h.root, h.pending = root, h.pending[len(earlier.pending):]
	return h, true
}

func (s *Store) flush(ctx context.Context, src *source) error {
	err := s.fault("flush packs")
	if err == nil {
		err = src.writer.Flush(ctx)
	}
	if err != nil {
		return storageError{err}
	}
	return nil
}

var errHeadFull = errors.New("the head must be folded first")

// amend is swap for changes that add an update to a workspace that must still be the one that was opened.
func (w *Workspace) amend(ctx context.Context, change func(*state) (head, error)) (*state, error) {
	for {
		var full *state
		next, err := w.store.swap(ctx, w.key, func(current *state) (head, error) {
			if err := w.continuedBy(current); err != nil {
				return head{}, err
			} else if current.pendingBytes() > maxPendingBytes {
				full = current
				return head{}, errHeadFull
			}
			return change(current)
		})
		if !errors.Is(err, errHeadFull) {
			return next, err
		}
		if err := w.store.fold(ctx, w.key, full); err != nil {
			return nil, err
		}
	}
}
