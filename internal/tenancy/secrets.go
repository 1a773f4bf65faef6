package tenancy

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/berth/berth/internal/hostrule"
	"github.com/berth/berth/pkg/api"
)

const (
	maxSecrets = 200
	// MaxSecretBytes is more than servers take in one header.
	MaxSecretBytes = 16 << 10
	// With this, all of a tenant's secrets are listed in one message.
	maxBindingBytes = 4 << 10
	minKeyBytes     = 24
)

// Keys encrypt secrets. The first seals, and any may open, so that a key can be replaced without a pause.
type Keys []cipher.AEAD

// ParseKeys reads BERTH_SECRET_KEY: random texts, with commas between.
func ParseKeys(list string) (keys Keys, _ error) {
	for _, text := range strings.Fields(strings.ReplaceAll(list, ",", " ")) {
		if len(text) < minKeyBytes {
			return nil, fmt.Errorf("a key in BERTH_SECRET_KEY is shorter than %d characters: use the output of openssl rand -hex 32", minKeyBytes)
		}
		key := sha256.Sum256([]byte(text))
		block, _ := aes.NewCipher(key[:]) // Only a key's size can be wrong.
		sealer, _ := cipher.NewGCMWithRandomNonce(block)
		keys = append(keys, sealer)
	}
	return keys, nil
}

// A Secret is what is stored of one.
type Secret struct {
	api.Secret
	Sealed []byte `json:"sealed"`
}

// binding is sealed along with the value, so that whoever can write the record still cannot point it at another host.
func (s Secret) binding(tenant string) []byte {
	binding, _ := json.Marshal([]any{tenant, s.Name, strings.Join(s.Hosts, ","), strings.Join(s.Workspaces, ","), s.User, s.Header})
	return binding
}

func secretPrefix(tenant string) string { return "secret." + tenant + "." }

var (
	validSecretName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)
	// These say how a request travels, and would never reach the server as they were set.
	framingHeaders = []string{"Host", "Connection", "Content-Length", "Transfer-Encoding", "Upgrade", "Te", "Trailer", "Keep-Alive", "Proxy-Authorization", "Proxy-Connection"}
)

// CheckSecretName refuses what cannot be a secret's name.
func CheckSecretName(name string) error {
	if !validSecretName.MatchString(name) {
		return refuse(api.CodeInvalidName, "invalid secret name: use up to 64 letters, digits, dashes and underscores") // It may be the value, by mistake.
	}
	return nil
}

func checkSecret(s api.Secret, value string) error {
	switch {
	case len(s.Hosts) == 0 || slices.ContainsFunc(s.Hosts, func(pattern string) bool { return strings.HasPrefix(pattern+":", "*:") }):
		return refuse(api.CodeInvalidRequest, "a secret must be bound to some hosts, and not to all")
	case len(strings.Join(slices.Concat(s.Hosts, s.Workspaces), "   "))+len(s.User)+len(s.Header) > maxBindingBytes:
		return refuse(api.CodeTooLarge, "a secret's hosts, workspaces, user and header together are over the limit of %d bytes", maxBindingBytes)
	case value == "" || len(value) > MaxSecretBytes:
		return refuse(api.CodeInvalidRequest, "a secret has between 1 and %d bytes", MaxSecretBytes)
	case !httpguts.ValidHeaderFieldValue(value):
		return refuse(api.CodeInvalidRequest, "the secret holds a line break or a control character, which no header can")
	case s.User != "" && s.Header != "":
		return refuse(api.CodeInvalidRequest, "give a user, for basic authentication, or a header, not both")
	case strings.Contains(s.User, ":") || !httpguts.ValidHeaderFieldValue(s.User):
		return refuse(api.CodeInvalidRequest, "a user's name holds no colon and no control character")
	case s.Header != "" && (!httpguts.ValidHeaderFieldName(s.Header) || slices.Contains(framingHeaders, http.CanonicalHeaderKey(s.Header))):
		return refuse(api.CodeInvalidRequest, "a secret cannot go in that header: give a name alone, such as X-Api-Key")
	}
	return checkWorkspacePatterns(s.Workspaces)
}

// SetSecret stores a secret, encrypted.
func (r *Registry) SetSecret(ctx context.Context, tenant string, request api.SetSecretRequest) (_ api.Secret, err error) {
	secret, key := Secret{Secret: request.Secret}, secretPrefix(tenant)+request.Name
	if secret.Hosts, err = hostrule.Parse(secret.Hosts...); err != nil {
		return api.Secret{}, refuse(api.CodeInvalidRequest, "%v", err)
	} else if err := errors.Join(CheckSecretName(secret.Name), checkSecret(secret.Secret, request.Value)); err != nil {
		return api.Secret{}, err
	} else if len(r.keys) == 0 {
		return api.Secret{}, refuse(api.CodeUnavailable, "the fleet has no key for secrets: set BERTH_SECRET_KEY for its coordinators and workers")
	}
	if room, err := r.hasRoom(ctx, secretPrefix(tenant), key, maxSecrets); err != nil {
		return api.Secret{}, err
	} else if !room {
		return api.Secret{}, refuse(api.CodeQuota, "the tenant is at its limit of %d secrets", maxSecrets)
	}
	secret.Updated, secret.Sealed = time.Now().UTC(), r.keys[0].Seal(nil, nil, []byte(request.Value), secret.binding(tenant))
	return secret.Secret, r.put(ctx, key, secret)
}

// Secrets yields a tenant's, in order of name.
func (r *Registry) Secrets(ctx context.Context, tenant string) iter.Seq2[Secret, error] {
	return list[Secret](ctx, r, secretPrefix(tenant), "")
}

// DeleteSecret removes a secret, whose name has been checked.
func (r *Registry) DeleteSecret(ctx context.Context, tenant, name string) error {
	if secret, _, err := read[Secret](ctx, r, secretPrefix(tenant)+name); err != nil {
		return err
	} else if secret == nil {
		return refuse(api.CodeNotFound, "there is no secret %q", name)
	}
	return r.records.Remove(ctx, secretPrefix(tenant)+name, 0)
}

// Bound returns how closely the secret is bound to a host, for a workspace's jobs, and zero if it is not.
// Cleartext says that the binding names the port, and not HTTPS's, so that plain HTTP may carry it too.
func (s Secret) Bound(workspace, host string, port int) (closeness int, cleartext bool) {
	for _, pattern := range s.Hosts {
		if covers(s.Workspaces, workspace) && hostrule.Matches(pattern, host, port) {
			_, named := hostrule.Split(pattern)
			closeness, cleartext = max(closeness, len(strings.TrimPrefix(pattern, "*."))), cleartext || (named != "" && port != 443)
		}
	}
	if closeness > 0 && len(s.Workspaces) > 0 { // A workspace's own secret goes before the whole tenant's.
		closeness += 1000
	}
	return closeness, cleartext
}

// Unseal returns the header that carries a secret, and the spellings of it that a job must not be shown.
func (r *Registry) Unseal(tenant string, s Secret) (name, value string, spellings []string, err error) {
	for _, key := range r.keys {
		plain, err := key.Open(nil, nil, s.Sealed, s.binding(tenant))
		switch text := string(plain); {
		case err != nil:
		case s.Header != "":
			return s.Header, text, []string{text, text[strings.LastIndexByte(text, ' ')+1:]}, nil // It may start with a scheme.
		case s.User != "":
			encoded := base64.StdEncoding.EncodeToString([]byte(s.User + ":" + text))
			return "Authorization", "Basic " + encoded, []string{text, encoded}, nil
		default:
			return "Authorization", "Bearer " + text, []string{text}, nil
		}
	}
	return "", "", nil, fmt.Errorf("this worker's BERTH_SECRET_KEY does not open the secret %q", s.Name)
}
