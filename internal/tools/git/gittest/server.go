package gittest

import (
	"io"
	"net/http"
	"net/http/cgi"
	"strings"
	"testing"

	"github.com/berth/berth/internal/testenv"
)

// Server serves the repositories below root. Each is also at /moved/NAME, which redirects, and on the host
// old.example.com, which lacks version 2 of the protocol.
func Server(t testing.TB, root string) http.Handler {
	backend := &cgi.Handler{
		Path: testenv.Need(t, "git"), Args: []string{"http-backend"}, Stderr: io.Discard,
		Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1"},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if rest, moved := strings.CutPrefix(r.URL.RequestURI(), "/moved"); moved {
			http.Redirect(w, r, rest, http.StatusMovedPermanently)
			return
		}
		if r.Host == "old.example.com" {
			r.Header.Del("Git-Protocol")
		}
		backend.ServeHTTP(w, r)
	})
}
