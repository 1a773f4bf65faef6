package jetstreamfs

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	// Most Workspaces are closed within milliseconds and never pay for a pin. Garbage collection's grace covers them.
	pinAfter    = time.Second
	pinRenewal  = 20 * time.Second
	pinLifetime = 2 * time.Minute
)

// A pin tells garbage collection that a Workspace opened in some epoch is still in use.
type pin struct {
	timer  *time.Timer
	cancel context.CancelFunc
}

func (s *Store) newPin(tenant string, h header) *pin {
	ctx, cancel := context.WithCancel(s.background)
	return &pin{cancel: cancel, timer: time.AfterFunc(pinAfter, func() {
		s.spawn(func() { s.holdPin(ctx, fmt.Sprintf("%s.%s.%d.%s", token(tenant), h.Family, h.Epoch, newID())) })
	})}
}

func (p *pin) release() {
	p.timer.Stop()
	p.cancel()
}

func (s *Store) holdPin(ctx context.Context, key string) {
	for ctx.Err() == nil {
		next := pinRenewal
		if s.pins.Put(context.WithoutCancel(ctx), key, nil) != nil {
			next = pinAfter / 2
		}
		select {
		case <-time.After(next):
		case <-ctx.Done():
		}
	}
	_ = s.pins.Remove(context.WithoutCancel(ctx), key, 0) // Failing that, it expires.
}

// oldestPins returns the oldest pinned epoch of each of a tenant's families that has a pin.
func (s *Store) oldestPins(ctx context.Context, tenant string) (map[string]uint32, error) {
	oldest := map[string]uint32{}
	for entry, err := range s.pins.Scan(ctx, token(tenant)+".*.*.*") {
		if err != nil {
			return nil, storageError{err}
		}
		parts := strings.Split(entry.Key, ".")
		epoch, _ := strconv.ParseUint(parts[2], 10, 32)
		if known, ok := oldest[parts[1]]; !ok || uint32(epoch) < known {
			oldest[parts[1]] = uint32(epoch)
		}
	}
	return oldest, nil
}
