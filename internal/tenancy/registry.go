// Package tenancy keeps who may use a fleet: its tenants with their quotas, their tokens, and their secrets.
package tenancy

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/berth/berth/internal/bucket"
	"github.com/berth/berth/internal/lru"
	"github.com/berth/berth/pkg/api"
)

const (
	// A process that misses the notice of a change, such as a revocation, sees it this much later.
	freshFor      = time.Second
	cachedRecords = 20_000
)

// A Registry is one process's handle on the records.
type Registry struct {
	records *bucket.Bucket
	keys    Keys
	cache   *lru.Cache[string, cached]
	// generation counts the changes heard of, each of which voids the cache.
	generation atomic.Uint64
	// Close stops listening for them.
	Close func()
	// Disconnect closes a NATS user's connections. Whoever lets tokens in sets it, before any can be revoked.
	Disconnect func(user string) error
}

type cached struct {
	record     any
	generation uint64
	readAt     time.Time
}

// Open opens the registry, and creates it if need be. Without keys, secrets can be neither stored nor used.
func Open(ctx context.Context, js jetstream.JetStream, replicas int, keys Keys) (*Registry, error) {
	records, err := bucket.Open(ctx, js, bucket.Config{Name: "BERTH_TENANTS", Replicas: replicas})
	if err != nil {
		return nil, err
	}
	r := &Registry{records: records, keys: keys, cache: lru.New[string, cached](cachedRecords)}
	r.Close, err = records.Notify(">", func() { r.generation.Add(1) })
	return r, err
}

func refuse(code, format string, args ...any) error {
	return &api.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// read returns nil for a key without a record.
func read[T any](ctx context.Context, r *Registry, key string) (record *T, sequence uint64, err error) {
	entry, err := r.records.Get(ctx, key)
	if err == nil && entry.Sequence != 0 {
		err = json.Unmarshal(entry.Value, &record)
	}
	return record, entry.Sequence, err
}

// recall is read through the cache. The caller must not change the record.
func recall[T any](ctx context.Context, r *Registry, key string) (*T, error) {
	generation, now := r.generation.Load(), time.Now()
	if known, ok := r.cache.Get(key); ok && known.generation == generation && now.Sub(known.readAt) < freshFor {
		return known.record.(*T), nil
	}
	record, _, err := read[T](ctx, r, key)
	if err == nil {
		r.cache.Put(key, cached{record, generation, now}, 1)
	}
	return record, err
}

// list yields the records whose keys are a prefix and one more token, in the order of that token, after a given one.
func list[T any](ctx context.Context, r *Registry, prefix, after string) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		keys, err := r.records.Keys(ctx, prefix+"*")
		if err != nil {
			yield(none, err)
			return
		}
		for _, key := range slices.Sorted(slices.Values(keys)) {
			if strings.TrimPrefix(key, prefix) <= after {
				continue
			}
			if record, _, err := read[T](ctx, r, key); err != nil {
				yield(none, err)
				return
			} else if record != nil && !yield(*record, nil) {
				return
			}
		}
	}
}

func (r *Registry) put(ctx context.Context, key string, record any) error {
	value, err := json.Marshal(record)
	if err != nil {
		return err
	}
	defer r.generation.Add(1)
	return r.records.Put(ctx, key, value)
}

// hasRoom reports whether a key may be written, with at most so many below its prefix.
func (r *Registry) hasRoom(ctx context.Context, prefix, key string, most int) (bool, error) {
	keys, err := r.records.Keys(ctx, prefix+"*")
	return len(keys) < most || slices.Contains(keys, key), err
}
