// Package fleet is the state that coordinators and workers share through JetStream and the chunk store:
// the job queue, each job's record and output, the roster of workers, leases, policies and the decision log.
package fleet

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/berth/berth/internal/egress"
	"github.com/berth/berth/internal/mount"
	"github.com/berth/berth/internal/tenancy"
	"github.com/berth/berth/pkg/chunks"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// Subjects below this prefix stay within the fleet's own NATS account.
const internalPrefix = "berth.internal."

// Options configure Open.
type Options struct {
	// Replicas applies to the streams that Open creates.
	Replicas   int
	CacheBytes int64
	Logger     *slog.Logger
	// SecretKey holds the keys that encrypt secrets. UpstreamProxy is the URL through which egress goes, if any.
	SecretKey, UpstreamProxy string
	// Mountable, if set, is where mounts come from. OwnBucket is that of the chunks, which is never mounted.
	Mountable mount.Buckets
	OwnBucket string
}

// A Fleet is one process's handle on each shared part.
type Fleet struct {
	Conn      *nats.Conn
	Log       *slog.Logger
	Chunks    chunks.Store
	Store     *jetstreamfs.Store
	Tenants   *tenancy.Registry
	Storage   *Storage
	Egress    *egress.Proxy
	Mounts    *mount.Service
	Queue     *Queue
	Ledger    *Ledger
	Outputs   *Outputs
	Roster    *Roster
	Leases    *Leases
	Policies  *Policies
	Decisions *Decisions
}

// Open opens every part, and creates the streams that are missing, so that processes may start in any order.
func Open(ctx context.Context, conn *nats.Conn, store chunks.Store, opts Options) (_ *Fleet, err error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	keys, err := tenancy.ParseKeys(opts.SecretKey)
	if err != nil {
		return nil, err
	}
	f := &Fleet{Conn: conn, Log: opts.Logger, Chunks: store}
	if opts.Mountable != nil {
		f.Mounts = mount.NewService(opts.Mountable, opts.OwnBucket)
	}
	if f.Egress, err = egress.New(opts.UpstreamProxy); err != nil {
		return nil, err
	}
	if f.Policies, err = openPolicies(ctx, js, opts.Replicas, chunks.Origin(store)); err != nil {
		return nil, err
	}
	if f.Queue, err = openQueue(ctx, js, opts.Replicas); err != nil {
		return nil, err
	}
	if f.Outputs, err = openOutputs(ctx, js, opts.Replicas); err != nil {
		return nil, err
	}
	if f.Roster, err = openRoster(ctx, js, opts.Replicas); err != nil {
		return nil, err
	}
	if f.Leases, err = openLeases(ctx, js, opts.Replicas, f.Roster); err != nil {
		return nil, err
	}
	if f.Decisions, err = openDecisions(ctx, js, opts.Replicas); err != nil {
		return nil, err
	}
	if f.Ledger, err = openLedger(ctx, js, opts.Replicas); err != nil {
		return nil, err
	}
	f.Store, err = jetstreamfs.Open(ctx, js, store, jetstreamfs.Options{Replicas: opts.Replicas, CacheBytes: opts.CacheBytes, Logger: opts.Logger})
	if err != nil {
		return nil, err
	}
	if f.Tenants, err = tenancy.Open(ctx, js, opts.Replicas, keys); err != nil {
		return nil, errors.Join(err, f.Store.Close())
	}
	f.Ledger.store, f.Storage = f.Store, &Storage{store: f.Store, tenants: f.Tenants}
	return f, nil
}

// Close closes the store. The connection stays its owner's.
func (f *Fleet) Close() error {
	f.Tenants.Close()
	return f.Store.Close()
}

// LogErrors returns a connection's error handler. It passes over the notices that a busy job's watcher drops, since it polls too.
func LogErrors(log *slog.Logger) nats.ErrHandler {
	return func(_ *nats.Conn, subscription *nats.Subscription, err error) {
		if subscription == nil || !strings.HasPrefix(subscription.Subject, noticePrefix) {
			log.Warn("NATS reported an error", "error", err)
		}
	}
}
