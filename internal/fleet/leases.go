package fleet

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/berth/berth/internal/bucket"
)

// Leases say which worker holds each workspace's machine. A lease lasts as long as its holder is in
// the roster, so one heartbeat renews all of a worker's.
type Leases struct {
	holders *bucket.Bucket
	roster  *Roster
}

func openLeases(ctx context.Context, js jetstream.JetStream, replicas int, roster *Roster) (*Leases, error) {
	holders, err := bucket.Open(ctx, js, bucket.Config{Name: "BERTH_LEASES", Replicas: replicas})
	return &Leases{holders, roster}, err
}

// A Machine names the machine of a workspace, by the workspace's ID, on one backend.
type Machine struct{ Tenant, Workspace, Backend string }

func (m Machine) key() string { return token(m.Tenant) + "." + m.Workspace + "." + m.Backend }

// Holder returns the worker that last took the lease, which may be gone, or the empty string.
func (l *Leases) Holder(ctx context.Context, machine Machine) (string, error) {
	entry, err := l.holders.Get(ctx, machine.key())
	return string(entry.Value), err
}

// Acquire gives a worker the lease, unless a live worker has it. It returns the holder.
func (l *Leases) Acquire(ctx context.Context, machine Machine, worker string) (string, error) {
	for {
		entry, err := l.holders.Get(ctx, machine.key())
		holder := string(entry.Value)
		if err != nil || holder == worker {
			return holder, err
		}
		if holder != "" {
			if alive, err := l.roster.alive(ctx, holder, func(member Member) bool { return member.Problem == "" }); err != nil || alive {
				return holder, err
			}
		}
		if _, err := l.holders.Swap(ctx, machine.key(), []byte(worker), entry.Sequence); !errors.Is(err, bucket.ErrChanged) {
			return worker, err
		}
	}
}

// Release ends a worker's lease, if it still has it.
func (l *Leases) Release(ctx context.Context, machine Machine, worker string) error {
	entry, err := l.holders.Get(ctx, machine.key())
	if err != nil || string(entry.Value) != worker {
		return err
	}
	return l.holders.Remove(ctx, machine.key(), entry.Sequence)
}
