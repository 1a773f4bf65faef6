package gateway

import (
	"sync"

	"github.com/berth/berth/pkg/api"
)

// A zip's index is at its end, so it waits on the gateway's disk, and the index then takes memory. A tar streams, and has no limit.
const (
	maxZipBytes      = 256 << 20
	maxZips          = 4
	maxZipsPerTenant = 2
)

// zips is the whole process's, as its disk and memory are.
var zips = zipTable{byTenant: map[string]int{}}

// A zipTable counts the zips that are being imported.
type zipTable struct {
	mu       sync.Mutex
	all      int
	byTenant map[string]int
}

func (z *zipTable) enter(tenant string) (leave func(), err error) {
	z.mu.Lock()
	defer z.mu.Unlock()
	if z.all == maxZips || z.byTenant[tenant] == maxZipsPerTenant {
		return nil, refuse(api.CodeBusy, "the gateway imports %d zips at once, and %d for a tenant: try again shortly, or send a tar", maxZips, maxZipsPerTenant)
	}
	z.all++
	z.byTenant[tenant]++
	return func() {
		z.mu.Lock()
		defer z.mu.Unlock()
		z.all--
		if z.byTenant[tenant]--; z.byTenant[tenant] == 0 {
			delete(z.byTenant, tenant)
		}
	}, nil
}
