package tenancy

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"regexp"

	"github.com/berth/berth/internal/bucket"
	"github.com/berth/berth/pkg/api"
)

// The operator is whoever holds the fleet's own credentials, or those of its account. It works in the default tenant.
const (
	Default  = "default"
	Operator = "operator"
)

const tenantPrefix = "tenant."

// A tenant's name is part of tokens, subjects and NATS's configuration.
var validTenant = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,39}$`)

// CheckTenant refuses what cannot be a tenant's name.
func CheckTenant(name string) error {
	if !validTenant.MatchString(name) {
		return refuse(api.CodeInvalidName, "invalid tenant name %.60q: use up to 40 small letters, digits and dashes", name)
	}
	return nil
}

// Tenant returns a tenant's quotas. One that has no record has none.
func (r *Registry) Tenant(ctx context.Context, name string) (api.Tenant, error) {
	tenant, err := recall[api.Tenant](ctx, r, tenantPrefix+name)
	if tenant == nil {
		return api.Tenant{Name: name}, err
	}
	return *tenant, nil
}

// Configure changes a tenant's quotas, and creates it if need be.
func (r *Registry) Configure(ctx context.Context, request api.ConfigureTenantRequest) (api.Tenant, error) {
	if err := CheckTenant(request.Name); err != nil {
		return api.Tenant{}, err
	}
	defer r.generation.Add(1)
	for {
		old, sequence, err := read[api.Tenant](ctx, r, tenantPrefix+request.Name)
		if err != nil {
			return api.Tenant{}, err
		}
		tenant := api.Tenant{Name: request.Name}
		if old != nil {
			tenant = *old
		}
		for quota, value := range map[*int64]*int64{&tenant.StorageBytes: request.StorageBytes, &tenant.Jobs: request.Jobs, &tenant.RequestsPerSecond: request.RequestsPerSecond} {
			if value != nil && *value < 0 {
				return api.Tenant{}, refuse(api.CodeInvalidRequest, "a quota cannot be negative")
			} else if value != nil {
				*quota = *value
			}
		}
		if old != nil && tenant == *old {
			return tenant, nil
		}
		value, _ := json.Marshal(tenant)
		if _, err := r.records.Swap(ctx, tenantPrefix+tenant.Name, value, sequence); !errors.Is(err, bucket.ErrChanged) {
			return tenant, err
		}
	}
}

// Tenants yields those whose names sort after the given one. The default tenant is always there.
func (r *Registry) Tenants(ctx context.Context, after string) iter.Seq2[api.Tenant, error] {
	return func(yield func(api.Tenant, error) bool) {
		if _, err := r.Configure(ctx, api.ConfigureTenantRequest{Name: Default}); err != nil {
			yield(api.Tenant{}, err)
			return
		}
		list[api.Tenant](ctx, r, tenantPrefix, after)(yield)
	}
}
