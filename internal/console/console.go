// Package console is the web console: static files, whose scripts use the HTTP API as whoever has signed in.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"
)

// Path is where the console is served.
const Path = "/console/"

//go:embed assets
var assets embed.FS

// The host's table of media types may be wrong, and a browser runs a module only if it is right.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml",
}

// Nothing is loaded from elsewhere, and with no Trusted Types policy, no string can become markup or code.
var headers = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "same-origin",
	"Cache-Control":                "no-cache",
}

// Handlers returns those of the console, by their patterns for http.ServeMux.
func Handlers() map[string]http.Handler {
	handlers := map[string]http.Handler{"GET /{$}": http.RedirectHandler(Path, http.StatusFound)}
	files, _ := assets.ReadDir("assets") // What is embedded can be read.
	for _, file := range files {
		name := file.Name()
		content, _ := assets.ReadFile("assets/" + name)
		pattern := "GET " + Path + name
		if name == "index.html" {
			pattern = "GET " + Path + "{$}"
		}
		handlers[pattern] = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			for header, value := range headers {
				w.Header().Set(header, value)
			}
			w.Header().Set("Content-Type", mediaTypes[path.Ext(name)])
			w.Header().Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
		})
	}
	return handlers
}
