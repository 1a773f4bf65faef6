package gateway

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/berth/berth/internal/console"
	"github.com/berth/berth/pkg/api"
)

// A login's code, and a session's token, start with their kind.
const (
	kindLogin   = "bl."
	kindSession = "bs."

	loginTTL   = 5 * time.Minute
	sessionTTL = 12 * time.Hour
)

// A Login is a link that signs in to the console, once. Its code is in the fragment, which no server or proxy is sent.
type Login struct {
	URL     string    `json:"url"`
	Expires time.Time `json:"expires"`
}

// A Session stands for a credential, over HTTP alone, so that a browser never holds a lasting one.
type Session struct {
	Token   string    `json:"token"`
	Expires time.Time `json:"expires"`
}

// A grant is what a request's Authorization gives. A login or a session holds one, encrypted.
// The coordinator checks its credential on every request, so revoking that ends it.
type grant struct {
	Credential
	ID      string    `json:"id,omitempty"`
	Expires time.Time `json:"expires"`
	// kind is empty for a credential that came as it is.
	kind string
}

func (g *Gateway) seal(kind string, credential Credential, ttl time.Duration) (token string, expires time.Time) {
	expires = g.config.Now().Add(ttl).UTC().Truncate(time.Second)
	plain, _ := json.Marshal(grant{Credential: credential, ID: rand.Text(), Expires: expires}) // Strings and a time cannot fail.
	return kind + base64.RawURLEncoding.EncodeToString(g.sealer().Seal(nil, nil, plain, []byte(kind))), expires
}

// authorize returns the request's grant, if it is good for the route.
func (g *Gateway) authorize(r *http.Request, route route) (given grant, err error) {
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !strings.HasPrefix(token, kindLogin) && !strings.HasPrefix(token, kindSession) {
		given.Credential, err = credentialOf(r)
		return given, err
	}
	given.kind = token[:len(kindLogin)]
	sealed, _ := base64.RawURLEncoding.DecodeString(token[len(kindLogin):])
	plain, err := g.sealer().Open(nil, nil, sealed, []byte(given.kind))
	switch {
	case err != nil || json.Unmarshal(plain, &given) != nil:
		return grant{}, refuse(api.CodeUnauthorized, "the link or session is incomplete, or is not this server's: berth console gives another")
	case !g.config.Now().Before(given.Expires):
		return grant{}, refuse(api.CodeUnauthorized, "the link or session has expired: berth console gives another")
	case given.kind == kindLogin && route.path != sessionsPath:
		return grant{}, refuse(api.CodeUnauthorized, "a link's code only opens a session")
	case given.kind == kindSession && route.grants:
		return grant{}, refuse(api.CodeDenied, "a session cannot make a credential that would outlast it")
	}
	return given, nil
}

const sessionsPath = "/v1/sessions"

// identified asks the coordinator, since a connection that is kept proves nothing about its token now.
func (x *exchange) identified() error {
	_, err := x.client.Status(x.ctx)
	return err
}

func createLogin(x *exchange, _ none) error {
	if err := x.identified(); err != nil {
		return err
	}
	code, expires := x.gateway.seal(kindLogin, x.Credential, loginTTL)
	return x.reply(Login{URL: x.gateway.origin(x.r).String() + console.Path + "#/?login=" + code, Expires: expires})
}

func createSession(x *exchange, _ none) error {
	if err := x.identified(); err != nil {
		return err
	}
	if x.kind == kindLogin {
		if first, err := x.gateway.config.Spend(x.ctx, x.ID); err != nil {
			return refuse(api.CodeUnavailable, "the link's use cannot be recorded: %v", err)
		} else if !first {
			return refuse(api.CodeUnauthorized, "the link has been used already: berth console gives another")
		}
	}
	token, expires := x.gateway.seal(kindSession, x.Credential, sessionTTL)
	return x.reply(Session{Token: token, Expires: expires})
}
