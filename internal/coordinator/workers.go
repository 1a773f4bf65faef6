package coordinator

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/berth/berth/internal/fleet"
)

// workers caches the roster. A worker that joins or leaves says so; one that dies is missed this much later.
type workers struct {
	roster *fleet.Roster

	mu     sync.Mutex
	cached roster
	readAt time.Time
}

const rosterFreshness = time.Second

func (w *workers) forget() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.readAt = time.Time{}
}

func (w *workers) list(ctx context.Context) (roster, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.readAt) > rosterFreshness {
		members, err := w.roster.Members(ctx)
		if err != nil {
			return nil, err
		}
		w.cached, w.readAt = members, time.Now()
	}
	return w.cached, nil
}

type roster []fleet.Member

func (r roster) backends() []string {
	backends := []string{}
	for _, member := range r {
		if member.Problem == "" && !slices.Contains(backends, member.Backend) {
			backends = append(backends, member.Backend)
		}
	}
	slices.Sort(backends)
	return backends
}

func (r roster) has(worker string) bool {
	return slices.ContainsFunc(r, func(member fleet.Member) bool { return member.ID == worker && member.Problem == "" })
}

// problem returns why some worker takes no jobs.
func (r roster) problem() string {
	for _, member := range r {
		if member.Problem != "" {
			return member.Problem
		}
	}
	return ""
}

func (c *Coordinator) reclaimRegularly() {
	c.every(func() time.Duration { return fleet.HeartbeatEvery }, "reclaiming the jobs of dead workers", func() error {
		roster, err := c.workers.list(c.ctx)
		if err != nil {
			return err
		}
		return c.fleet.Queue.Reclaim(c.ctx, roster.has)
	})
}
