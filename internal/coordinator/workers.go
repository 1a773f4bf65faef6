package coordinator

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/pkg/api"
)

const (
	// A job waits this long for the roster to be read again, and then goes by the last reading.
	rosterPatience = 2 * time.Second
	recheckEvery   = 100 * time.Millisecond
)

// workers keeps the roster at hand. A worker that joins or leaves says so; one that dies is missed at the next sweep.
type workers struct {
	roster *fleet.Roster
	latest atomic.Pointer[reading]
	// changed is when a worker last announced itself or left, and reading is held while jobs wait to see that.
	changed atomic.Pointer[time.Time]
	reading sync.Mutex
	// left holds the IDs of those that have said that they are gone, until the roster is settled.
	left sync.Map

	rechecking sync.Mutex
	// recheckedAt is when the last recheck began, and recheckEnded when it was over.
	recheckedAt, recheckEnded time.Time
}

type reading struct {
	members roster
	began   time.Time
}

func (w *workers) notice(left string) {
	w.left.Store(left, nil)
	w.changed.Store(new(time.Now()))
}

// read reads the roster afresh. Unless that is settled, the workers that were there before are still taken to be.
func (w *workers) read(ctx context.Context) (present roster, settled bool, err error) {
	began := time.Now()
	if present, err = w.roster.Members(ctx); err != nil {
		return nil, false, err
	}
	if settled = w.roster.Settled(); settled {
		w.left.Clear()
	}
	for {
		last, next := w.latest.Load(), &reading{slices.Clone(present), began}
		if last != nil && last.began.After(began) {
			return present, settled, nil
		} else if last != nil && !settled {
			for _, member := range last.members {
				_, left := w.left.Load(member.ID)
				if _, found := present.find(member.ID); !found && !left {
					next.members = append(next.members, member)
				}
			}
		}
		if w.latest.CompareAndSwap(last, next) {
			return present, settled, nil
		}
	}
}

// list returns the workers to decide by.
func (w *workers) list(ctx context.Context) roster {
	if w.changed.Load() != nil {
		w.reading.Lock()
		if changed := w.changed.Load(); changed != nil {
			if w.latest.Load().began.Before(*changed) {
				ctx, cancel := context.WithTimeout(ctx, rosterPatience)
				_, _, _ = w.read(ctx) // The sweep tries again.
				cancel()
			}
			w.changed.CompareAndSwap(changed, nil)
		}
		w.reading.Unlock()
	}
	return w.latest.Load().members
}

// recheck is list for a job that found no worker. Such jobs share a reading, are paced, and hold up no others.
func (w *workers) recheck(ctx context.Context) roster {
	asked := time.Now()
	w.rechecking.Lock()
	defer w.rechecking.Unlock()
	if w.recheckedAt.Before(asked) {
		time.Sleep(recheckEvery - time.Since(w.recheckEnded))
		w.recheckedAt = time.Now()
		ctx, cancel := context.WithTimeout(ctx, rosterPatience)
		defer cancel()
		_, _, _ = w.read(ctx) // Failing that, the last reading holds.
		w.recheckEnded = time.Now()
	}
	return w.latest.Load().members
}

type roster []fleet.Member

// backends lists those on which some worker would take a job that needs a version of the protocol.
func (r roster) backends(protocol int) []string {
	backends := []string{}
	for _, member := range r {
		if member.Problem == "" && !member.Draining && member.Protocol >= protocol && !slices.Contains(backends, member.Backend) {
			backends = append(backends, member.Backend)
		}
	}
	slices.Sort(backends)
	return backends
}

func (r roster) offers(backend string, protocol int) bool {
	return slices.ContainsFunc(r.backends(protocol), func(offered string) bool { return backend == offered || backend == api.BackendAuto })
}

func (r roster) find(worker string) (member fleet.Member, found bool) {
	if i := slices.IndexFunc(r, func(member fleet.Member) bool { return member.ID == worker }); i >= 0 {
		return r[i], true
	}
	return member, false
}

func (r roster) has(worker string) bool {
	member, found := r.find(worker)
	return found && member.Problem == ""
}

// serves reports whether some worker pulls from a lane, or has jobs of it in hand.
func (r roster) serves(lane fleet.Lane) bool {
	return slices.ContainsFunc(r, func(member fleet.Member) bool {
		return member.Problem == "" && (member.ID == lane.Owner() || member.Backend == lane.Backend())
	})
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
