// Package gateway is the HTTP API. It has no authority of its own: each request goes through package client,
// on a NATS connection that was made with that request's credentials.
package gateway

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/berth/berth/internal/console"
	"github.com/berth/berth/internal/telemetry/tracing"
	"github.com/berth/berth/pkg/api"
)

// Config configures a Gateway.
type Config struct {
	Settings
	Connect Connector
	// Key seals the tokens of previews, logins and sessions. The gateways of a fleet share it.
	Key string
	// Spend reports true only the first time that any gateway of the fleet gives it an ID.
	Spend func(ctx context.Context, id string) (bool, error)
	// Now is the clock of logins and sessions. The default is the system's.
	Now func() time.Time
	// Others are served beside the API, by their patterns for http.ServeMux, and are asked for no token.
	Others map[string]http.Handler
	// Patience is how long a client may stall. The default is 30 seconds.
	Patience time.Duration
	// Drain is how long the requests in hand get to end when it stops. The default is a second.
	Drain time.Duration
	Log   *slog.Logger
}

// A Gateway is an http.Handler.
type Gateway struct {
	config  Config
	key     [sha256.Size]byte
	callers *callers
	api     *http.ServeMux
	others  *http.ServeMux
}

// New returns a gateway, which its caller closes.
func New(config Config) *Gateway {
	config.Patience = cmp.Or(config.Patience, 30*time.Second)
	if config.Now == nil {
		config.Now = time.Now
	}
	g := &Gateway{
		config: config, key: sha256.Sum256([]byte("preview " + config.Key)),
		callers: newCallers(config.Connect, maxCallers, callerIdle), api: http.NewServeMux(), others: http.NewServeMux(),
	}
	for _, route := range routes() {
		g.api.HandleFunc(route.method+" "+route.path, func(w http.ResponseWriter, r *http.Request) { g.serve(w, r, route) })
	}
	document := sync.OnceValue(describeAPI)
	g.api.HandleFunc("GET /v1/openapi.json", func(w http.ResponseWriter, _ *http.Request) { _ = writeJSON(w, http.StatusOK, document()) })
	for pattern, handler := range console.Handlers() {
		g.others.Handle(pattern, g.forOwnPages(handler))
	}
	for pattern, handler := range config.Others {
		g.others.Handle(pattern, handler)
	}
	return g
}

// Close closes the callers' connections.
func (g *Gateway) Close() { g.callers.close() }

func (g *Gateway) ServeHTTP(original http.ResponseWriter, r *http.Request) {
	w, r := pace(original, r, g.config.Patience)
	defer w.finish()
	if label, ok := g.previewLabel(r); ok {
		g.servePreview(w, r, label)
		return
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if !strings.HasPrefix(r.URL.Path, "/v1/") {
		if _, pattern := g.others.Handler(r); pattern == "" {
			writeError(w, refuse(api.CodeNotFound, "nothing is at this path: /v1/openapi.json describes the API"))
		} else {
			g.others.ServeHTTP(w, r)
		}
		return
	}
	// Whatever a browser makes of a reply, it runs nothing of it on this origin.
	w.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
	w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
	w.Header().Set("Cache-Control", "no-store")
	if err := g.check(w, r); err != nil {
		writeError(w, err)
		return
	}
	g.api.ServeHTTP(w, r)
}

// check refuses what ServeMux would redirect, or refuse in plain text.
func (g *Gateway) check(w http.ResponseWriter, r *http.Request) error {
	escaped := strings.TrimSuffix(r.URL.EscapedPath(), "/")
	switch {
	case foreign(r, g.config.PublicURL):
		return errForeign
	case slices.Contains(strings.Split(escaped, "/"), ".."):
		return refuse(api.CodeOutsideWorkspace, `the path has "..", which could leave the workspace`)
	case path.Clean(escaped) != escaped:
		return refuse(api.CodeInvalidRequest, `the path has an empty name or ".": a file's path follows /files/, without a slash of its own`)
	}
	if _, pattern := g.api.Handler(r); pattern != "" {
		return nil
	}
	allowed := slices.DeleteFunc([]string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"}, func(method string) bool {
		_, pattern := g.api.Handler(&http.Request{Method: method, URL: r.URL})
		return pattern == ""
	})
	if len(allowed) == 0 {
		return refuse(api.CodeNotFound, "no such route: /v1/openapi.json lists them")
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return refuse(codeMethod, "this path takes %s, and not %.20s", strings.Join(allowed, ", "), r.Method)
}

var errForeign = refuse(api.CodeDenied, "requests from the pages of other origins are refused")

// visit reports whether a browser is following a link, which any page may have.
func visit(r *http.Request) bool {
	return r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document"
}

func (g *Gateway) forOwnPages(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !visit(r) && foreign(r, g.config.PublicURL) {
			writeError(w, errForeign)
		} else {
			handler.ServeHTTP(w, r)
		}
	})
}

// foreign reports whether a browser sent the request for a page of another origin.
func foreign(r *http.Request, publicURL string) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site != "same-origin" && site != "none"
	}
	origin := r.Header.Get("Origin")
	parsed, err := url.Parse(origin)
	return origin != "" && origin != publicURL && (err != nil || parsed.Host != r.Host)
}

func (g *Gateway) serve(w http.ResponseWriter, r *http.Request, route route) {
	given, err := g.authorize(r, route)
	if err != nil {
		writeError(w, err)
		return
	} else if given.kind == kindSession { // A stream ends with its session.
		ctx, cancel := context.WithTimeout(r.Context(), given.Expires.Sub(g.config.Now()))
		defer cancel()
		r = r.WithContext(ctx)
	}
	caller, err := g.callers.acquire(r.Context(), given.Credential)
	if err != nil {
		writeError(w, err)
		return
	}
	defer caller.release()
	ctx, span := tracing.Start(tracing.Continue(r.Context(), r.Header), route.method+" "+route.path, trace.SpanKindServer)
	defer span.End()
	x := &exchange{gateway: g, w: w.(*pacedWriter), r: r, ctx: ctx, route: route, grant: given, client: caller.client}
	if err = route.serve(x); err == nil {
		return
	} else if span.Fail("refused"); x.w.started { // Only a broken connection can now tell the client that it lacks something.
		panic(http.ErrAbortHandler)
	} else if x.w.body != nil && x.w.body.failure != nil { // An archive's reader has its own words for it.
		err = x.w.body.failure
	} else if _, ours := errors.AsType[*api.Error](err); !ours && r.Context().Err() == nil {
		g.config.Log.Warn("an HTTP request failed", "route", route.name, "error", err)
	}
	writeError(w, caller.explain(r.Context(), given.Credential, err))
}
