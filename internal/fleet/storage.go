package fleet

import (
	"context"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/berth/berth/internal/tenancy"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// Storage holds tenants to their quotas. Each process counts for itself, and adds what it has let by since.
type Storage struct {
	store   *jetstreamfs.Store
	tenants *tenancy.Registry
	tallies sync.Map
}

const (
	// A count is believed for freshFor, and earns a rest of restPerCount times what it took.
	freshFor     = time.Second
	restPerCount = 10
	// maxRestOwed is how much rest may be put off for the counts that come before refusals.
	maxRestOwed = time.Minute
)

type tally struct {
	sync.Mutex
	bytes int64
	// expires is when the last count is too old, and rested when all counts so far will have had their rest.
	expires, rested time.Time
}

// due reports whether to count again. That is done before a refusal, so that what was just deleted
// makes room, but a tenant that is refused without end cannot keep the process counting.
func (t *tally) due(now time.Time, refusing bool) bool {
	return now.After(t.expires) || refusing && t.rested.Sub(now) < maxRestOwed
}

func (t *tally) record(bytes int64, began, ended time.Time) {
	rest := restPerCount * ended.Sub(began)
	t.bytes, t.expires = bytes, ended.Add(max(freshFor, rest))
	if t.rested.Before(began) {
		t.rested = began
	}
	t.rested = t.rested.Add(rest)
}

// Growth returns how many bytes of files an Edit adds.
func Growth(edit *jetstreamfs.Edit) int64 {
	return edit.Tree().Root().Usage().Bytes - edit.Base().Root().Usage().Bytes
}

// Quota returns a tenant's, or zero.
func (s *Storage) Quota(ctx context.Context, tenant string) (int64, error) {
	record, err := s.tenants.Tenant(ctx, tenant)
	return record.StorageBytes, err
}

// Veto says why a tenant may not store so many more bytes, or returns the empty string.
func (s *Storage) Veto(ctx context.Context, tenant string, growth int64) (string, error) {
	if growth <= 0 {
		return "", nil
	}
	quota, err := s.Quota(ctx, tenant)
	if quota == 0 {
		return "", err
	}
	entry, _ := s.tallies.LoadOrStore(tenant, &tally{})
	t := entry.(*tally)
	t.Lock()
	defer t.Unlock()
	if t.due(time.Now(), t.bytes+growth > quota) {
		if err := s.count(ctx, tenant, t); err != nil {
			return "", err
		}
	}
	if t.bytes+growth > quota {
		return fmt.Sprintf("over quota: the tenant's files would take %d bytes, and its quota is %d", t.bytes+growth, quota), nil
	}
	t.bytes += growth
	return "", nil
}

func (s *Storage) count(ctx context.Context, tenant string, t *tally) error {
	began, sum := time.Now(), int64(0)
	for _, heads := range []iter.Seq2[jetstreamfs.Info, error]{s.store.List(ctx, jetstreamfs.Key{Tenant: tenant}), s.store.List(ctx, jetstreamfs.Key{Tenant: tenant, Image: true})} {
		for info, err := range heads {
			if err != nil {
				return err
			}
			sum += info.Usage.Bytes + info.MachineBytes
		}
	}
	t.record(sum, began, time.Now())
	return nil
}
