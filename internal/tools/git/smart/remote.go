// Package smart is a client of git-upload-pack, over HTTP and in version 2 of git's protocol.
// The server is hostile: all that it sends is charged to the job, and anything unexpected declines.
package smart

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/git/config"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/repo"
	"github.com/berth/berth/internal/tools/web"
)

const (
	agent        = "git/2.39.5"
	service      = "git-upload-pack"
	discovery    = "info/refs?service=" + service
	maxRedirects = 20
)

// transferSections hold settings that other commands can ignore, but that act on a transfer.
var transferSections = []string{"fetch", "http", "pack", "protocol", "transfer", "url"}

// A Remote is a repository on a server.
type Remote struct {
	*repo.Session
	client *web.Client
	// base ends in a slash.
	base         string
	capabilities map[string][]string
}

// Connect finds out what the server at a URL can do.
func Connect(s *repo.Session, url string, quiet bool) *Remote {
	r := &Remote{Session: s, client: web.New(s.Proc), base: strings.TrimSuffix(url, "/") + "/", capabilities: map[string][]string{}}
	s.DeclineHomeSettings(".netrc")
	for _, setting := range s.Settings() {
		section, _, _ := config.SplitKey(setting.Key)
		// Only the section is named, since a URL in a key may hold a password.
		s.DeclineIf(slices.Contains(transferSections, section) && setting.Key != "fetch.prune", "with settings in the section "+section)
	}
	s.DeclineIf(strings.ContainsAny(url, "?#"), "with a query in its URL")
	response := r.discover(quiet)
	defer response.Body.Close()
	answer := r.open(response, "advertisement")
	version := answer.line()
	if version == "# service="+service && answer.line() == "" {
		version = answer.line()
	}
	s.DeclineIf(version != "version 2", "from a server with an older protocol")
	for line := range answer.lines() {
		name, values, _ := strings.Cut(line, "=")
		r.capabilities[name] = append(strings.Fields(values), "")
	}
	s.DeclineIf(!r.can("ls-refs", "") || !r.can("fetch", "") || r.can("object-format", "") && !r.can("object-format", "sha1"), "from an unusual server")
	return r
}

func (r *Remote) can(capability, feature string) bool {
	return slices.Contains(r.capabilities[capability], feature)
}

func (r *Remote) expect(ok bool) {
	if !ok {
		r.Check()
		r.Decline("with a malformed answer")
	}
}

func header() http.Header {
	return http.Header{"User-Agent": {agent}, "Git-Protocol": {"version=2"}, "Accept": {"*/*"}, "Pragma": {"no-cache"}}
}

// discover makes the one request that git lets a server redirect.
func (r *Remote) discover(quiet bool) *http.Response {
	asked := r.base + discovery
	at := r.client.ParseURL(asked)
	for range maxRedirects {
		response := r.client.Do(http.MethodGet, at, header(), nil)
		if response.StatusCode/100 != 3 {
			if r.base = strings.TrimSuffix(at.String(), discovery); !quiet && !strings.HasPrefix(asked, r.base) {
				r.Warn("warning: redirecting to %s", r.base)
			}
			return response
		}
		_ = response.Body.Close()
		at = r.client.Redirection(at, response)
		r.DeclineIf(at == nil || !strings.HasSuffix(at.String(), "/"+discovery), "with an unusual redirect")
	}
	r.Decline("with too many redirects")
	return nil
}

func (r *Remote) open(response *http.Response, kind string) *reply {
	r.DeclineIf(response.StatusCode != http.StatusOK, fmt.Sprint("after the HTTP status ", response.StatusCode))
	r.DeclineIf(response.Header.Get("Content-Type") != "application/x-"+service+"-"+kind, "from a server without the smart protocol")
	return &reply{remote: r, body: bufio.NewReaderSize(response.Body, 32<<10)}
}

// command sends a command. It is a POST, but changes nothing on the server.
func (r *Remote) command(name string, arguments []string) (*reply, io.Closer) {
	message := appendPackets(nil, "command="+name)
	if r.can("agent", "") {
		message = appendPackets(message, "agent="+agent)
	}
	r.DeclineIf(slices.ContainsFunc(arguments, func(line string) bool { return len(line) > maxPacket/2 }), "with a very long name")
	message = append(appendPackets(append(message, endOfSection...), arguments...), endOfMessage...)
	h := header()
	h.Set("Content-Type", "application/x-"+service+"-request")
	h.Set("Accept", "application/x-"+service+"-result")
	response := r.client.Do(http.MethodPost, r.client.ParseURL(r.base+service), h, bytes.NewReader(message))
	return r.open(response, "result"), response.Body
}

// A Ref is one of the server's references. The ID of an unborn HEAD is zero.
type Ref struct {
	repo.Ref
	// Peeled is what an annotated tag leads to, and otherwise zero.
	Peeled object.ID
}

// Refs lists the references that start with one of the prefixes, or all, in the server's order.
func (r *Remote) Refs(prefixes ...string) (refs []Ref) {
	arguments := []string{"peel", "symrefs"}
	if r.can("ls-refs", "unborn") {
		arguments = append(arguments, "unborn")
	}
	for _, prefix := range prefixes {
		arguments = append(arguments, "ref-prefix "+prefix)
	}
	answer, body := r.command("ls-refs", arguments)
	defer body.Close()
	seen := map[string]bool{}
	for line := range answer.lines() {
		ref := r.parseRef(line)
		r.expect(!seen[ref.Name])
		refs, seen[ref.Name] = append(refs, ref), true
	}
	return refs
}

func (r *Remote) parseRef(line string) (ref Ref) {
	fields := strings.SplitN(line, " ", 4)
	r.expect(len(fields) >= 2)
	if ref.Name = fields[1]; fields[0] != "unborn" || ref.Name != "HEAD" {
		ref.ID = r.parseID(fields[0])
	}
	r.expect(ref.Name == "HEAD" || isFullName(ref.Name))
	for _, attribute := range fields[2:] {
		if name, value, _ := strings.Cut(attribute, ":"); name == "peeled" {
			ref.Peeled = r.parseID(value)
		} else {
			r.expect(name == "symref-target" && isFullName(value))
			ref.Target = value
		}
	}
	return ref
}

func isFullName(name string) bool { return strings.HasPrefix(name, "refs/") && repo.ValidRefName(name) }

func (r *Remote) parseID(text string) object.ID {
	id, ok := object.ParseID(text)
	r.expect(ok && !id.IsZero())
	return id
}
