package api

import (
	"strings"
	"time"
)

// The subjects for tenants, tokens and secrets.
const (
	SubjectTenantConfigure = "berth.v1.tenant.configure" // ConfigureTenantRequest → Tenant
	SubjectTenantList      = "berth.v1.tenant.list"      // ListTenantsRequest → Tenants

	SubjectTokenCreate = "berth.v1.token.create" // CreateTokenRequest → Token
	SubjectTokenList   = "berth.v1.token.list"   // ListTokensRequest → Tokens
	SubjectTokenRevoke = "berth.v1.token.revoke" // RevokeTokenRequest → {}

	SubjectSecretSet    = "berth.v1.secret.set"    // SetSecretRequest → Secret
	SubjectSecretList   = "berth.v1.secret.list"   // {} → Secrets
	SubjectSecretDelete = "berth.v1.secret.delete" // DeleteSecretRequest → {}
)

// A Tenant has its own workspaces, jobs, images, secrets and log. A quota of zero is none.
type Tenant struct {
	Name string `json:"name"`
	// StorageBytes bounds the sum of its workspaces' sizes, and Jobs those that are queued or running.
	StorageBytes int64 `json:"storage_bytes"`
	Jobs         int64 `json:"jobs"`
	// RequestsPerSecond applies at each coordinator.
	RequestsPerSecond int64 `json:"requests_per_second"`
}

// A ConfigureTenantRequest changes the quotas that it names, and creates the tenant if need be.
type ConfigureTenantRequest struct {
	Name              string `json:"name"`
	StorageBytes      *int64 `json:"storage_bytes,omitempty"`
	Jobs              *int64 `json:"jobs,omitempty"`
	RequestsPerSecond *int64 `json:"requests_per_second,omitempty"`
}

// A ListTenantsRequest asks for the page after a cursor.
type ListTenantsRequest struct {
	Cursor string `json:"cursor,omitempty"`
}

// Tenants is a page of tenants. More follow if Cursor is set.
type Tenants struct {
	Tenants []Tenant `json:"tenants"`
	Cursor  string   `json:"cursor,omitempty"`
}

// A CreateTokenRequest creates a token. Only the operator may name a tenant other than its own, which is created if need be.
type CreateTokenRequest struct {
	Tenant string `json:"tenant,omitempty"`
	// Name is the caller that policy, the log and the history see.
	Name string `json:"name"`
	// Any of the rest makes the token a limited one. Workspaces are names, in which * stands for anything.
	Workspaces []string `json:"workspaces,omitempty"`
	ReadOnly   bool     `json:"read_only,omitempty"`
	TTLMS      int64    `json:"ttl_ms,omitempty"`
}

// A Token describes one.
type Token struct {
	ID         string    `json:"id"`
	Tenant     string    `json:"tenant"`
	Name       string    `json:"name"`
	Workspaces []string  `json:"workspaces,omitempty"`
	ReadOnly   bool      `json:"read_only,omitempty"`
	Created    time.Time `json:"created"`
	Expires    time.Time `json:"expires,omitzero"`
	// Token is the credential itself. It comes only in answer to its creation, and is not stored.
	Token string `json:"token,omitempty"`
}

// A ListTokensRequest asks for the page after a cursor. Only the operator may name a tenant other than its own.
type ListTokensRequest struct {
	Tenant string `json:"tenant,omitempty"`
	Cursor string `json:"cursor,omitempty"`
}

// Tokens is a page of tokens. More follow if Cursor is set.
type Tokens struct {
	Tokens []Token `json:"tokens"`
	Cursor string  `json:"cursor,omitempty"`
}

// A RevokeTokenRequest names a token by its ID.
type RevokeTokenRequest struct {
	Tenant string `json:"tenant,omitempty"`
	ID     string `json:"id"`
}

// InboxPrefix returns the prefix of the only subjects on which a token's NATS connection may receive replies.
func InboxPrefix(token string) string {
	if parts := strings.Split(token, "_"); len(parts) == 4 && parts[0] == "btl" {
		return "_INBOX_" + parts[2]
	}
	return "_INBOX"
}

// A Secret is sent by the egress proxy to the hosts that it is bound to. Its value is never given back.
type Secret struct {
	Name  string   `json:"name"`
	Hosts []string `json:"hosts"`
	// Workspaces, if any, are those whose jobs may use it. A * stands for anything.
	Workspaces []string `json:"workspaces,omitempty"`
	// It goes as a bearer token, or with User by basic authentication, or as the value of Header.
	User    string    `json:"user,omitempty"`
	Header  string    `json:"header,omitempty"`
	Updated time.Time `json:"updated,omitzero"`
}

// A SetSecretRequest stores a secret, in place of any of its name.
type SetSecretRequest struct {
	Secret
	Value string `json:"value"`
}

// Secrets lists a tenant's.
type Secrets struct {
	Secrets []Secret `json:"secrets"`
}

// A DeleteSecretRequest names a secret.
type DeleteSecretRequest struct {
	Name string `json:"name"`
}
