package coordinator

import (
	"cmp"
	"encoding/json"
	"iter"

	"github.com/berth/berth/internal/coordinator/files"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/tenancy"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
	"github.com/berth/berth/pkg/policy"
)

// allowIn asks about administering a tenant, which is the caller's own unless the operator names another, and returns it.
func (c *Coordinator) allowIn(this *call, tenant, operation, target string) (string, error) {
	tenant = cmp.Or(tenant, this.caller.Tenant)
	if err := tenancy.CheckTenant(tenant); err != nil {
		return "", err
	}
	q := fleet.Question{Input: policy.Input{Action: policy.ActionAdmin, Operation: operation, Target: target}}
	if tenant != this.caller.Tenant {
		if q.Target = tenant + "/" + target; !this.operator {
			q.Veto = "only the fleet's operator may name another tenant"
		}
	}
	_, err := c.decide(this, jetstreamfs.Info{}, q)
	return tenant, err
}

// page returns as many items as fit a reply, and the cursor of the last if more follow.
func page[T any](items iter.Seq2[T, error], cursor func(T) string) (_ []T, next string, _ error) {
	const maxItems = 2000 // Each is a read of its own.
	taken, room := []T{}, files.PageBytes
	for item, err := range items {
		if err != nil {
			return nil, "", err
		}
		encoded, _ := json.Marshal(item)
		if room -= len(encoded) + 1; room < 0 || len(taken) == maxItems {
			return taken, cursor(taken[len(taken)-1]), nil
		}
		taken = append(taken, item)
	}
	return taken, "", nil
}

func (c *Coordinator) configureTenant(this *call, request api.ConfigureTenantRequest) (api.Tenant, error) {
	if err := tenancy.CheckTenant(request.Name); err != nil {
		return api.Tenant{}, err
	}
	input := policy.Input{Action: policy.ActionAdmin, Operation: "tenant.configure", Target: request.Name, Settings: map[string]int64{}}
	for name, value := range map[string]*int64{"storage_bytes": request.StorageBytes, "jobs": request.Jobs, "requests_per_second": request.RequestsPerSecond} {
		if value != nil {
			input.Settings[name] = *value
		}
	}
	if err := c.allowByName(this, "", input); err != nil {
		return api.Tenant{}, err
	}
	return c.fleet.Tenants.Configure(this.ctx, request)
}

func (c *Coordinator) listTenants(this *call, request api.ListTenantsRequest) (reply api.Tenants, err error) {
	if err = c.allowAdmin(this, "", "tenant.list"); err == nil {
		reply.Tenants, reply.Cursor, err = page(c.fleet.Tenants.Tenants(this.ctx, request.Cursor), func(t api.Tenant) string { return t.Name })
	}
	return reply, err
}

func (c *Coordinator) createToken(this *call, request api.CreateTokenRequest) (api.Token, error) {
	if err := tenancy.CheckToken(request); err != nil {
		return api.Token{}, err
	}
	tenant, err := c.allowIn(this, request.Tenant, "token.create", request.Name)
	if err != nil {
		return api.Token{}, err
	}
	return c.fleet.Tenants.CreateToken(this.ctx, tenant, request)
}

func (c *Coordinator) listTokens(this *call, request api.ListTokensRequest) (reply api.Tokens, _ error) {
	tenant, err := c.allowIn(this, request.Tenant, "token.list", "")
	if err == nil {
		reply.Tokens, reply.Cursor, err = page(c.fleet.Tenants.Tokens(this.ctx, tenant, request.Cursor), func(t api.Token) string { return t.ID })
	}
	return reply, err
}

func (c *Coordinator) revokeToken(this *call, request api.RevokeTokenRequest) (none struct{}, _ error) {
	id := tenancy.TokenID(request.ID)
	tenant, err := c.allowIn(this, request.Tenant, "token.revoke", id)
	if err != nil {
		return none, err
	}
	return none, c.fleet.Tenants.Revoke(this.ctx, tenant, id)
}

func (c *Coordinator) allowSecret(this *call, operation, name string) error {
	err := tenancy.CheckSecretName(name)
	if err == nil {
		_, err = c.allowIn(this, "", operation, name)
	}
	return err
}

func (c *Coordinator) setSecret(this *call, request api.SetSecretRequest) (api.Secret, error) {
	if err := c.allowSecret(this, "secret.set", request.Name); err != nil {
		return api.Secret{}, err
	}
	return c.fleet.Tenants.SetSecret(this.ctx, this.caller.Tenant, request)
}

func (c *Coordinator) listSecrets(this *call, _ struct{}) (api.Secrets, error) {
	if err := c.allowAdmin(this, "", "secret.list"); err != nil {
		return api.Secrets{}, err
	}
	reply := api.Secrets{Secrets: []api.Secret{}}
	for secret, err := range c.fleet.Tenants.Secrets(this.ctx, this.caller.Tenant) {
		if err != nil {
			return api.Secrets{}, err
		}
		reply.Secrets = append(reply.Secrets, secret.Secret)
	}
	return reply, nil
}

func (c *Coordinator) deleteSecret(this *call, request api.DeleteSecretRequest) (none struct{}, _ error) {
	if err := c.allowSecret(this, "secret.delete", request.Name); err != nil {
		return none, err
	}
	return none, c.fleet.Tenants.DeleteSecret(this.ctx, this.caller.Tenant, request.Name)
}
