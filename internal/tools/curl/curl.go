// Package curl is curl 7.88 for GET and HEAD requests. Nothing that it serves shows a time, the
// protocol's version or the spelling of a response's header, which depend on the way to the server.
package curl

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/web"
)

// The statuses of curl that are served.
const (
	statusHTTPError  = 22
	statusWriteError = 23
)

const devNull = "/dev/null"

// retried lists the statuses on which --retry acts.
var retried = []int{408, 429, 500, 502, 503, 504}

type curl struct {
	*proc.Proc
	options
	client *web.Client
}

// A transfer is the fetching of one URL.
type transfer struct {
	url *url.URL
	// path is "-" for standard output.
	path      string
	response  *http.Response
	redirects int
	received  int64
}

// Main runs curl.
func Main(p *proc.Proc) (status int) {
	c := &curl{Proc: p, options: parseOptions(p), client: web.New(p)}
	p.DeclineHomeSettings(".curlrc", ".config/curlrc")
	c.need(c.silent || c.noMeter || isNull(p.Stderr), "with a progress meter")
	report := c.parseWriteOut()
	var transfers []*transfer
	for i := range c.urls {
		transfers = append(transfers, c.plan(i))
	}
	for _, t := range transfers {
		status = c.run(t)
		c.need(status == 0 || len(transfers) == 1, "with several URLs, of which one fails")
		var text string
		for _, piece := range report {
			text += piece(t)
		}
		c.need(c.print([]byte(text)) == nil && (status != statusWriteError || text == ""), "-w with a broken pipe")
	}
	return status
}

func (c *curl) need(ok bool, what string) {
	if !ok {
		c.Check()
		c.Decline("%s", what)
	}
}

func isNull(stream io.Writer) bool {
	file := proc.FileOf(stream)
	return file != nil && file.Stat().Path == devNull
}

// plan declines what it can before anything is sent.
func (c *curl) plan(i int) *transfer {
	text := c.urls[i]
	c.need(c.noGlob || !strings.ContainsAny(text, "{}[]"), "with a pattern in a URL")
	if name, _, _ := strings.Cut(strings.ToLower(text), "."); !strings.Contains(text, "://") {
		// For these names curl guesses another protocol.
		c.need(!slices.Contains([]string{"ftp", "dict", "ldap", "imap", "smtp", "pop3"}, name), "without a scheme")
		text = "http://" + text
	}
	t := &transfer{url: c.client.ParseURL(text), path: "-"}
	if i < len(c.outputs) {
		if t.path = c.outputs[i].path; c.outputs[i].remoteName {
			_, t.path = path.Split(t.url.EscapedPath())
			c.need(t.path != "" && t.path != "-", "-O without a file name")
		}
	}
	c.need(!c.head || t.path == devNull || t.path == "-" && isNull(c.Stdout), "-I with its output")
	return t
}

func (c *curl) run(t *transfer) int {
	if c.patience > 0 {
		var cancel context.CancelFunc
		c.client.Ctx, cancel = context.WithTimeout(c.Ctx, c.patience)
		defer cancel()
	}
	if dir, _ := path.Split(t.path); c.createDirs && dir != "" {
		c.need(c.FS.MkdirAll(dir, 0o750) == nil, "--create-dirs where that fails")
	}
	c.request(t)
	defer t.response.Body.Close()
	code := t.response.StatusCode
	c.need(code >= 200 && code != http.StatusNotModified && code != http.StatusProxyAuthRequired && (!c.retry || !slices.Contains(retried, code)),
		fmt.Sprint("with the status ", code))
	if c.fail && code >= 400 {
		if c.showsErrors() {
			c.Errorf("(%d) The requested URL returned error: %d", statusHTTPError, code)
		}
		return statusHTTPError
	}
	return c.save(t)
}

func (c *curl) showsErrors() bool { return !c.silent || c.showError }

// request leaves the last response in t.
func (c *curl) request(t *transfer) {
	method := http.MethodGet
	if c.head {
		method = http.MethodHead
	}
	for first := t.url; ; t.redirects++ {
		c.need(!c.httpsOnly || t.url.Scheme == "https", "--proto with another protocol")
		trusted := t.url.Scheme == first.Scheme && strings.EqualFold(t.url.Host, first.Host)
		response := c.client.Do(method, t.url, c.header(c.Proc, trusted), nil)
		if !c.follow || response.StatusCode/100 != 3 || response.Header.Get("Location") == "" {
			t.response = response
			return
		}
		_ = response.Body.Close()
		c.need(t.redirects < c.maxRedirects && t.redirects < 50, "with too many redirects")
		t.url = c.client.Redirection(t.url, response)
	}
}

// Read reads the response's body as it came.
func (t *transfer) Read(p []byte) (int, error) {
	n, err := t.response.Body.Read(p)
	t.received += int64(n)
	return n, err
}

func (c *curl) save(t *transfer) int {
	write := c.print
	if t.path != "-" {
		file, err := c.FS.Create(t.path)
		c.need(err == nil, "-o where that fails")
		defer file.Close()
		write = func(data []byte) error { _, err := file.Write(data); return err }
	}
	body, buffer := c.decoded(t), make([]byte, 64<<10)
	for {
		n, err := body.Read(buffer)
		c.need(err == nil || errors.Is(err, io.EOF), "with a body that it cannot decode")
		if failure := write(buffer[:n]); failure != nil {
			// Curl ignores SIGPIPE. What it then says depends on what stdio still held.
			c.need(errors.Is(failure, syscall.EPIPE) && (!c.showsErrors() || isNull(c.Stderr)), "with output that cannot be written")
			return statusWriteError
		} else if err != nil {
			return 0
		}
	}
}

func (c *curl) decoded(t *transfer) io.Reader {
	encoding := strings.Join(t.response.Header.Values("Content-Encoding"), ",")
	if !c.compressed || c.head || encoding == "" || encoding == "identity" {
		return t
	}
	c.need(encoding == "gzip", "--compressed with an encoding other than gzip")
	raw := bufio.NewReader(t)
	body, err := gzip.NewReader(raw)
	c.need(err == nil, "with a body that it cannot decode")
	body.Multistream(false)
	return io.MultiReader(body, nothingMore{raw})
}

// nothingMore fails if anything follows, since curl decodes only one gzip member.
type nothingMore struct{ rest io.ByteReader }

func (n nothingMore) Read([]byte) (int, error) {
	_, err := n.rest.ReadByte()
	return 0, cmp.Or(err, gzip.ErrHeader)
}

// print writes to standard output, and survives a broken pipe.
func (c *curl) print(data []byte) error {
	c.Check()
	if len(data) == 0 {
		return nil
	}
	stdout, open := proc.Unwrap(c.Stdout).(io.Writer)
	if !open {
		return syscall.EBADF
	}
	_, err := stdout.Write(data)
	return err
}
