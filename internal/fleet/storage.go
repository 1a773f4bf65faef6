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

type tally struct {
	sync.Mutex
	bytes   int64
	counted time.Time
	// took is how long counting takes. Counting is given at most a tenth of the time.
	took time.Duration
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
	// Before a refusal it counts again if that is cheap, so that what was just deleted makes room.
	const cheap, freshFor = 100 * time.Millisecond, time.Second
	if time.Since(t.counted) > max(freshFor, 10*t.took) || (t.bytes+growth > quota && t.took < cheap) {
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
	t.bytes, t.counted, t.took = sum, time.Now(), time.Since(began)
	return nil
}
