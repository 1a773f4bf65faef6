package gateway

import (
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/pkg/api"
)

const (
	defaultPreviewTTL = 8 * time.Hour
	maxPreviewTTL     = 7 * 24 * time.Hour
	// A preview's token comes in a parameter or a cookie of the first name, or in the header.
	previewParameter = "berth_preview"
	previewHeader    = "Berth-Preview-Token"
)

type previewRequest struct {
	api.WorkspaceRequest
	Port  uint16 `json:"port"`
	TTLMS int64  `json:"ttl_ms,omitempty"`
}

// A Preview is a way to one port of a workspace's machine.
type Preview struct {
	// URL is for a browser. Other clients send Token to Origin, in the header Berth-Preview-Token.
	URL     string    `json:"url"`
	Origin  string    `json:"origin"`
	Token   string    `json:"token"`
	Expires time.Time `json:"expires"`
}

// A pass is what a preview's token holds, encrypted. The port is dialled with its maker's credential,
// so policy applies to each connection, and revoking that ends the preview.
type pass struct {
	Credential
	Workspace string    `json:"workspace"`
	Port      uint16    `json:"port"`
	Expires   time.Time `json:"expires"`
}

// label gives each maker's preview of each port an origin of its own, which stays the same from link to link.
func (g *Gateway) label(p pass) string {
	mac := hmac.New(sha256.New, g.key[:])
	fmt.Fprintf(mac, "%q %q %q %d", p.Token, p.Password, p.Workspace, p.Port)
	return fmt.Sprintf("p%d-%x", p.Port, mac.Sum(nil)[:12])
}

var validLabel = regexp.MustCompile(`^p\d+-[0-9a-f]{24}$`)

func (g *Gateway) previewLabel(r *http.Request) (string, bool) {
	label, _, _ := strings.Cut(strings.ToLower(r.Host), ".")
	return label, validLabel.MatchString(label)
}

func (g *Gateway) sealer() cipher.AEAD {
	key := sha256.Sum256(append([]byte("seal "), g.key[:]...))
	block, _ := aes.NewCipher(key[:]) // Neither fails with a key of this size.
	sealer, _ := cipher.NewGCMWithRandomNonce(block)
	return sealer
}

// origin returns the gateway's own, as its users see it.
func (g *Gateway) origin(r *http.Request) *url.URL {
	if public, err := url.Parse(g.config.PublicURL); err == nil && public.Host != "" {
		return public
	} else if r.TLS != nil {
		return &url.URL{Scheme: "https", Host: r.Host}
	}
	return &url.URL{Scheme: "http", Host: r.Host}
}

func createPreview(x *exchange, request previewRequest) error {
	if request.TTLMS < 0 || request.TTLMS > maxPreviewTTL.Milliseconds() {
		return refuse(api.CodeInvalidRequest, "a preview lasts at most %d days", maxPreviewTTL/(24*time.Hour))
	}
	// This asks policy. A server that is still starting is no reason to refuse.
	if conn, err := x.client.Dial(x.ctx, request.Workspace, request.Port); err == nil {
		_ = conn.Close()
	} else if refusalOf(err).Error.Code != api.CodeNoListener {
		return err
	}
	g, ttl := x.gateway, cmp.Or(time.Duration(request.TTLMS)*time.Millisecond, defaultPreviewTTL)
	p := pass{x.Credential, request.Workspace, request.Port, time.Now().Add(ttl).UTC().Truncate(time.Millisecond)}
	plain, err := json.Marshal(p)
	if err != nil {
		return err
	}
	label, origin := g.label(p), g.origin(x.r)
	origin.Host = strings.TrimSuffix(label+"."+g.config.PreviewDomain+":"+origin.Port(), ":")
	token := base64.RawURLEncoding.EncodeToString(g.sealer().Seal(nil, nil, plain, []byte(label)))
	return x.reply(Preview{URL: fmt.Sprintf("%s/?%s=%s", origin, previewParameter, token), Origin: origin.String(), Token: token, Expires: p.Expires})
}

// admit returns the first of the request's tokens that is good for this origin. A page can plant a cookie for its neighbours.
func (g *Gateway) admit(r *http.Request, label string) (p pass, token string, err error) {
	tokens := []string{r.URL.Query().Get(previewParameter), r.Header.Get(previewHeader)}
	for _, cookie := range r.CookiesNamed(previewParameter) {
		tokens = append(tokens, cookie.Value)
	}
	err = refuse(api.CodeUnauthorized, "a preview needs its token: open the whole link that berth preview gave")
	for _, token := range tokens {
		sealed, _ := base64.RawURLEncoding.DecodeString(token)
		if plain, wrong := g.sealer().Open(nil, nil, sealed, []byte(label)); wrong != nil || json.Unmarshal(plain, &p) != nil {
			continue
		} else if time.Now().Before(p.Expires) {
			return p, token, nil
		}
		err = refuse(api.CodeUnauthorized, "the preview's link has expired: berth preview gives another")
	}
	return pass{}, "", err
}

func (g *Gateway) servePreview(w http.ResponseWriter, r *http.Request, label string) {
	p, token, err := g.admit(r, label)
	// Previews are one site to a browser, which would send one's cookie for another's page. Only a link may lead here from elsewhere.
	if err == nil && !visit(r) && foreign(r, "") {
		err = errForeign
	}
	if err != nil {
		writeError(w, err)
		return
	}
	scheme, query := g.origin(r).Scheme, r.URL.RawQuery
	r.URL.RawQuery = without(query, "&")
	if r.URL.RawQuery != query && r.Method == http.MethodGet && r.Header.Get("Upgrade") == "" {
		// The token moves to where the page's scripts cannot read it.
		http.SetCookie(w, &http.Cookie{Name: previewParameter, Value: token, Path: "/", Expires: p.Expires, HttpOnly: true, Secure: scheme == "https", SameSite: http.SameSiteLaxMode})
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Location", scheme+"://"+r.Host+r.URL.RequestURI())
		w.WriteHeader(http.StatusSeeOther)
		return
	}
	ctx, cancel := context.WithDeadline(r.Context(), p.Expires)
	defer cancel()
	caller, err := g.callers.acquire(ctx, p.Credential)
	if err != nil {
		writeError(w, err)
		return
	}
	defer caller.release()
	inside, outside := fmt.Sprint("localhost:", p.Port), scheme+"://"+r.Host
	proxy := httputil.ReverseProxy{
		Transport:      caller.transport(p),
		Rewrite:        func(r *httputil.ProxyRequest) { rewriteInward(r, inside, scheme) },
		ModifyResponse: func(reply *http.Response) error { rewriteOutward(reply.Header, inside, outside); return nil },
		FlushInterval:  -1,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if _, ours := errors.AsType[*api.Error](err); !ours {
				err = refuse(api.CodeNoListener, "port %d gave no HTTP reply: %.200v", p.Port, err)
			}
			writeError(w, caller.explain(ctx, p.Credential, err))
		},
	}
	proxy.ServeHTTP(w, r.WithContext(ctx))
}

// without returns a query or a list of cookies, less the preview's token, and otherwise as it was spelled.
func without(list, separator string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(list, separator), isToken), separator)
}

func isToken(pair string) bool {
	name, _, _ := strings.Cut(pair, "=")
	return strings.TrimSpace(name) == previewParameter
}

// rewriteInward makes a request look local, since development servers refuse other hosts and origins.
func rewriteInward(r *httputil.ProxyRequest, inside, scheme string) {
	r.SetXForwarded()
	header := r.Out.Header
	header.Set("X-Forwarded-Proto", scheme)
	r.Out.URL.Scheme, r.Out.URL.Host, r.Out.Host, r.Out.URL.RawQuery = "http", inside, inside, r.In.URL.RawQuery
	if header.Get("Origin") != "" {
		header.Set("Origin", "http://"+inside)
	}
	cookies := strings.TrimSpace(without(strings.Join(header.Values("Cookie"), "; "), ";"))
	if header.Del("Cookie"); cookies != "" {
		header.Set("Cookie", cookies)
	}
	header.Del(previewHeader)
}

var cookieDomain = regexp.MustCompile(`(?i);\s*domain\s*=[^;]*`)

// rewriteOutward keeps the reply, its redirects and its cookies to the preview's own origin.
func rewriteOutward(header http.Header, inside, outside string) {
	if rest, ok := strings.CutPrefix(header.Get("Location"), "http://"+inside); ok && (rest == "" || rest[0] == '/' || rest[0] == '?') {
		header.Set("Location", outside+rest)
	}
	cookies := slices.DeleteFunc(header.Values("Set-Cookie"), isToken)
	header.Del("Set-Cookie")
	for _, cookie := range cookies {
		header.Add("Set-Cookie", cookieDomain.ReplaceAllString(cookie, ""))
	}
	header.Del("Clear-Site-Data") // It reaches the whole site.
	// Over plain HTTP, a browser does not say which page a request is for, so it must do the refusing.
	header.Add("Content-Security-Policy", "frame-ancestors 'self'")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
}
