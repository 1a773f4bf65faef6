package daemon

import (
	"context"
	"errors"
	"io/fs"
	"sync"
	"time"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/pkg/chunks"
)

const (
	probeTimeout = 2 * time.Second
	// /readyz needs no token, so its callers cannot have NATS and S3 asked more often than this.
	probeFreshness = time.Second
)

var errStarting = errors.New("starting")

// Health knows whether a process is ready for work. Its reasons name no address and no path, since anyone may ask.
type Health struct {
	running context.Context

	mu    sync.Mutex
	fleet *fleet.Fleet
	parts []error

	probing  sync.Mutex
	probedAt time.Time
	probed   error
}

// NewHealth returns that of a process which drains once a context ends.
func NewHealth(running context.Context) *Health { return &Health{running: running} }

// Joined says that the process has reached NATS and the chunk store.
func (h *Health) Joined(f *fleet.Fleet) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.fleet = f
}

// Part adds something that is starting, and that the process is not ready without. It reports nil once it works, or else why it does not.
func (h *Health) Part() (report func(error)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	at := len(h.parts)
	h.parts = append(h.parts, errStarting)
	return func(err error) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.parts[at] = err
	}
}

// Check says why the process is not ready.
func (h *Health) Check() error {
	h.mu.Lock()
	joined, parts, err := h.fleet, len(h.parts), errors.Join(h.parts...)
	h.mu.Unlock()
	switch {
	case h.running.Err() != nil:
		return errors.New("draining")
	case joined == nil:
		return errors.New("waiting for NATS and the chunk store")
	case parts == 0:
		return errStarting
	case err != nil:
		return err
	case !joined.Conn.IsConnected():
		return errors.New("not connected to NATS")
	}
	h.probing.Lock()
	defer h.probing.Unlock()
	if time.Since(h.probedAt) > probeFreshness {
		h.probed, h.probedAt = h.probe(joined), time.Now()
	}
	return h.probed
}

// probe reads a key and an object that need not exist. It logs the cause of a failure that is new.
func (h *Health) probe(f *fleet.Fleet) error {
	ctx, cancel := context.WithTimeout(h.running, probeTimeout)
	defer cancel()
	reason := "JetStream does not answer"
	_, err := f.Roster.Member(ctx, "readyz")
	if err == nil {
		reason = "the chunk store does not answer"
		_, err = chunks.Origin(f.Chunks).Get(ctx, "readyz", 0, 1)
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if h.probed == nil && h.running.Err() == nil {
		f.Log.Warn("not ready: "+reason, "error", err)
	}
	return errors.New(reason)
}
