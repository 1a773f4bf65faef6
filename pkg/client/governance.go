package client

import (
	"bytes"
	"compress/gzip"
	"context"
	"iter"

	"github.com/berth/berth/pkg/api"
)

// ConfigureTenant sets a tenant's quotas, and creates it if need be. It is for the operator.
func (c *Client) ConfigureTenant(ctx context.Context, request api.ConfigureTenantRequest) (api.Tenant, error) {
	return call[api.Tenant](ctx, c, api.SubjectTenantConfigure, request)
}

// Tenants yields them in order of name. It is for the operator.
func (c *Client) Tenants(ctx context.Context) iter.Seq2[api.Tenant, error] {
	return pages(api.ListTenantsRequest{}, func(request *api.ListTenantsRequest) ([]api.Tenant, bool, error) {
		page, err := call[api.Tenants](ctx, c, api.SubjectTenantList, request)
		request.Cursor = page.Cursor
		return page.Tenants, page.Cursor != "", err
	})
}

// CreateToken returns a new token, with its text, which cannot be had again.
func (c *Client) CreateToken(ctx context.Context, request api.CreateTokenRequest) (api.Token, error) {
	return call[api.Token](ctx, c, api.SubjectTokenCreate, request)
}

// Tokens yields the live tokens of a tenant. The empty name is the caller's own.
func (c *Client) Tokens(ctx context.Context, tenant string) iter.Seq2[api.Token, error] {
	return pages(api.ListTokensRequest{Tenant: tenant}, func(request *api.ListTokensRequest) ([]api.Token, bool, error) {
		page, err := call[api.Tokens](ctx, c, api.SubjectTokenList, request)
		request.Cursor = page.Cursor
		return page.Tokens, page.Cursor != "", err
	})
}

// RevokeToken ends a token, on connections that are open too. Jobs that it has submitted go on.
func (c *Client) RevokeToken(ctx context.Context, request api.RevokeTokenRequest) error {
	_, err := call[struct{}](ctx, c, api.SubjectTokenRevoke, request)
	return err
}

// SetSecret stores a secret.
func (c *Client) SetSecret(ctx context.Context, request api.SetSecretRequest) (api.Secret, error) {
	return call[api.Secret](ctx, c, api.SubjectSecretSet, request)
}

// Secrets lists the tenant's secrets, without their values.
func (c *Client) Secrets(ctx context.Context) ([]api.Secret, error) {
	reply, err := call[api.Secrets](ctx, c, api.SubjectSecretList, struct{}{})
	return reply.Secrets, err
}

// DeleteSecret removes a secret.
func (c *Client) DeleteSecret(ctx context.Context, name string) error {
	_, err := call[struct{}](ctx, c, api.SubjectSecretDelete, api.DeleteSecretRequest{Name: name})
	return err
}

// Explain returns what policy would decide about a job, and runs nothing.
func (c *Client) Explain(ctx context.Context, request api.ExecRequest) (api.Explanation, error) {
	return call[api.Explanation](ctx, c, api.SubjectExplain, request)
}

// PushPolicy gives every coordinator a policy, as policy.Engine.Archive gives it. It is for the operator.
func (c *Client) PushPolicy(ctx context.Context, archive []byte) (status api.PolicyStatus, err error) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if _, err = packer.Write(archive); err == nil {
		err = packer.Close()
	}
	if err == nil {
		_, err = c.send(ctx, request{subject: api.SubjectPolicyPush, body: struct{}{}, attached: packed.Bytes()}, &status)
	}
	return status, err
}

// ResetPolicy has every coordinator go back to its own files.
func (c *Client) ResetPolicy(ctx context.Context) (api.PolicyStatus, error) {
	return call[api.PolicyStatus](ctx, c, api.SubjectPolicyReset, struct{}{})
}
