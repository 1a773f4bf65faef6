package tenancy

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"fmt"
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

const (
	maxTokens            = 50_000
	maxWorkspacePatterns = 100
	maxTTL               = 100 * 365 * 24 * time.Hour
)

// ErrUnauthorized says no more than that, so that a guess learns nothing.
var ErrUnauthorized = refuse(api.CodeUnauthorized, "the token is unknown, revoked or expired")

// A Token is what is stored of one. Its text is bt_TENANT_ID_SECRET, or btl_… if it is limited.
type Token struct {
	api.Token
	// Digest is the SHA-256 of the text.
	Digest string `json:"digest"`
}

var (
	validTokenID          = regexp.MustCompile(`^[a-z2-7]{12}$`)
	validWorkspacePattern = regexp.MustCompile(`^[A-Za-z0-9*][A-Za-z0-9._*-]{0,127}$`)
)

func tokenPrefix(tenant string) string { return "token." + tenant + "." }

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

// Limited reports whether the token is anything less than its tenant's administrator.
func (t *Token) Limited() bool { return len(t.Workspaces) > 0 || t.ReadOnly || !t.Expires.IsZero() }

func (t *Token) expired() bool { return !t.Expires.IsZero() && time.Now().After(t.Expires) }

// InboxPrefix is api.InboxPrefix of the token's text.
func (t *Token) InboxPrefix() string {
	if t.Limited() {
		return "_INBOX_" + t.ID
	}
	return "_INBOX"
}

// User is the name that NATS gives the token's connections, and passes on with each request. It cannot be guessed,
// so a client that slips a header of its own past the server still cannot pass for another.
func (t *Token) User() string { return t.Tenant + "_" + t.ID + "_" + t.Digest }

func checkWorkspacePatterns(patterns []string) error {
	if len(patterns) > maxWorkspacePatterns {
		return refuse(api.CodeTooLarge, "the list of workspaces is over the limit of %d: use a *", maxWorkspacePatterns)
	}
	for _, pattern := range patterns {
		if !validWorkspacePattern.MatchString(pattern) {
			return refuse(api.CodeInvalidName, "%.140q is no workspace's name, with or without a *", pattern)
		}
	}
	return nil
}

// A name of 60 characters may have been cut, and so be another workspace's.
var conflictFork = regexp.MustCompile(`^(.{1,59})-conflict-j[0-9a-z]{24}$`)

// ConflictOrigin returns the workspace whose conflicting changes one of this name keeps, or the empty string.
func ConflictOrigin(workspace string) string {
	if match := conflictFork.FindStringSubmatch(workspace); match != nil {
		return match[1]
	}
	return ""
}

// covers reports whether patterns name a workspace. No patterns cover all.
func covers(patterns []string, workspace string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, workspace)
		return matched
	})
}

// Covers reports whether the token may be used on a workspace. The forks that keep its workspaces' conflicts count only
// for a call that salvages, by reading or deleting: any other could make one, free of the origin's labels and rules.
func (t *Token) Covers(workspace string, salvages bool) bool {
	if covers(t.Workspaces, workspace) {
		return true
	}
	origin := ConflictOrigin(workspace)
	return salvages && origin != "" && covers(t.Workspaces, origin)
}

// CheckToken refuses what CreateToken would.
func CheckToken(request api.CreateTokenRequest) error {
	if err := jetstreamfs.CheckName("token", request.Name); err != nil {
		return err
	} else if request.Name == Operator {
		return refuse(api.CodeInvalidName, "the name %q is taken by the fleet's operator", Operator)
	} else if request.TTLMS < 0 || request.TTLMS > maxTTL.Milliseconds() {
		return refuse(api.CodeInvalidRequest, "a token's lifetime is between zero, for none, and 100 years")
	} else if request.Workspaces != nil && len(request.Workspaces) == 0 { // It was meant to limit, and would not.
		return refuse(api.CodeInvalidRequest, "the list of workspaces is empty: leave it out for a token that covers all")
	}
	return checkWorkspacePatterns(request.Workspaces)
}

// CreateToken returns a new token of a tenant, with its text.
func (r *Registry) CreateToken(ctx context.Context, tenant string, request api.CreateTokenRequest) (api.Token, error) {
	if err := CheckToken(request); err != nil {
		return api.Token{}, err
	} else if _, err := r.Configure(ctx, api.ConfigureTenantRequest{Name: tenant}); err != nil {
		return api.Token{}, err
	}
	token := Token{Token: api.Token{
		ID: strings.ToLower(rand.Text()[:12]), Tenant: tenant, Name: request.Name, Workspaces: request.Workspaces, ReadOnly: request.ReadOnly, Created: time.Now().UTC(),
	}}
	if request.TTLMS > 0 {
		token.Expires = token.Created.Add(time.Duration(request.TTLMS) * time.Millisecond)
	}
	kind, key := "bt", tokenPrefix(tenant)+token.ID
	if token.Limited() {
		kind = "btl"
	}
	text := strings.Join([]string{kind, tenant, token.ID, rand.Text()}, "_")
	token.Digest = digest(text)
	if room, err := r.hasRoom(ctx, tokenPrefix(tenant), key, maxTokens); err != nil {
		return api.Token{}, err
	} else if !room {
		return api.Token{}, refuse(api.CodeQuota, "the tenant is at its limit of %d tokens: revoke some", maxTokens)
	}
	if err := r.put(ctx, key, token); err != nil {
		return api.Token{}, err
	}
	token.Token.Token = text
	return token.Token, nil
}

// Authenticate returns the token of a text, or ErrUnauthorized.
func (r *Registry) Authenticate(ctx context.Context, text string) (*Token, error) {
	parts := strings.Split(text, "_")
	if len(parts) != 4 {
		return nil, ErrUnauthorized
	}
	r.cache.Remove(tokenPrefix(parts[1]) + parts[2]) // A connection that got in just after its revocation would stay.
	return r.Identify(ctx, parts[1]+"_"+parts[2]+"_"+digest(text))
}

// Identify returns the token whose User that is, or ErrUnauthorized.
func (r *Registry) Identify(ctx context.Context, user string) (*Token, error) {
	parts := strings.Split(user, "_")
	if len(parts) != 3 || !validTenant.MatchString(parts[0]) || !validTokenID.MatchString(parts[1]) {
		return nil, ErrUnauthorized
	}
	token, err := recall[Token](ctx, r, tokenPrefix(parts[0])+parts[1])
	if err != nil {
		return nil, err
	} else if token == nil || token.expired() || subtle.ConstantTimeCompare([]byte(token.Digest), []byte(parts[2])) != 1 {
		return nil, ErrUnauthorized
	}
	return token, nil
}

// Tokens yields a tenant's live tokens whose IDs sort after the given one, and deletes the expired ones on its way.
func (r *Registry) Tokens(ctx context.Context, tenant, after string) iter.Seq2[api.Token, error] {
	return func(yield func(api.Token, error) bool) {
		for token, err := range list[Token](ctx, r, tokenPrefix(tenant), after) {
			if err == nil && token.expired() {
				_ = r.records.Remove(ctx, tokenPrefix(tenant)+token.ID, 0) // Else the next listing does.
			} else if !yield(token.Token, err) {
				return
			}
		}
	}
}

// Revoke ends a token.
func (r *Registry) Revoke(ctx context.Context, tenant, id string) error {
	unknown := refuse(api.CodeNotFound, "the tenant %s has no token with that ID: see berth token ls", tenant) // The ID may be a whole token.
	if !validTokenID.MatchString(id) {
		return unknown
	}
	token, _, err := read[Token](ctx, r, tokenPrefix(tenant)+id)
	if err != nil {
		return err
	} else if token == nil {
		return unknown
	}
	// It expires first and goes last, so that after a failure between the two it is dead, and can be revoked again.
	token.Expires = time.Unix(1, 0)
	if err := r.put(ctx, tokenPrefix(tenant)+id, token); err != nil {
		return err
	}
	if r.Disconnect != nil {
		if err := r.Disconnect(token.User()); err != nil {
			return fmt.Errorf("the token is revoked, but its connections may still hear replies, so revoke it again: %w", err)
		}
	}
	return r.records.Remove(ctx, tokenPrefix(tenant)+id, 0)
}

// TokenID returns the ID that a text is, or that a whole token holds, and otherwise the empty string.
func TokenID(text string) string {
	if parts := strings.Split(text, "_"); len(parts) == 4 {
		text = parts[2]
	}
	return validTokenID.FindString(text)
}
