package curl_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/tools/curl"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/tooltest"
	"github.com/berth/berth/internal/tools/web/webtest"
)

// site answers with what it was asked, so that the requests are compared too.
func site(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	if to := query.Get("to"); to != "" {
		w.Header().Set("Location", to)
	}
	var body io.Writer = w
	if w.Header().Set("Content-Type", "text/plain; odd"); query.Has("encoding") {
		w.Header().Set("Content-Encoding", query.Get("encoding"))
		if query.Has("twice") {
			defer gzip.NewWriter(w).Close()
		}
		zipped := gzip.NewWriter(w)
		defer zipped.Close()
		body = zipped
	}
	if query.Has("short") {
		w.Header().Set("Content-Length", "100000")
	}
	if status, err := strconv.Atoi(query.Get("status")); err == nil {
		w.WriteHeader(status)
	}
	if size, err := strconv.Atoi(query.Get("size")); err == nil {
		_, _ = io.WriteString(body, strings.Repeat("\x00\xff\n", size))
		return
	}
	if query.Has("hang") {
		<-r.Context().Done()
	}
	r.Header.Del("Proxy-Connection")
	fmt.Fprintln(body, r.Method, r.TLS != nil, r.Host, r.URL.RequestURI())
	_ = r.Header.Write(body)
}

func harness(t *testing.T) (*tooltest.Harness, *atomic.Int64) {
	testenv.Need(t, "curl")
	var requests atomic.Int64
	h := tooltest.New(t, tooltest.Tools{"curl": curl.Main}, tooltest.Fixture{Files: map[string]string{"dir/": "", "old": "old\n"}})
	h.Internet = webtest.New(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		site(w, r)
	}))
	return h, &requests
}

const served = `
	curl -s U
	curl -s U/a/b.txt?x=1&y=%20z#fragment
	curl -s U?only=query
	curl -s U:8080//double/%41/~a/a:b@c/it's
	curl -sg U/?list[]=1
	curl --no-progress-meter --url U/a --retry 3 -m 30 --connect-timeout 20.5
	curl -sS -X GET -H Accept:application/json -H x-lower:value -A agent/1 -e from -u me:secret -b a=b -r 0-9 U
	curl -s -H Accept: -H user-agent: U
	curl -s U/1 U/2 -o first -w [%{http_code}]\n
	curl -s -o old U/?size=50000
	curl -s -o - U
	curl -s -o empty U/?size=0
	curl -s -o empty U/?status=204
	curl -sO U/dir/name%20.tar.gz?x=a/b
	curl -s --create-dirs -o a/b/c U
	curl -sf --create-dirs -o a/b/c U/?status=404
	curl -s U/?status=404
	curl -sf U/?status=500 -o old
	curl -fsSL U/?status=401 -w %{http_code}/%{size_download}/%{content_type}
	curl -fsS -u a:b U/?status=401
	curl -f --no-progress-meter U/?status=403
	curl -s U/?status=302&to=/b -w %{redirect_url}|%{url_effective}|%{num_redirects}
	curl -sL U/a/b?status=301&to=../c?q -H Authorization:x -w %{redirect_url}|%{url_effective}|%{num_redirects}|%{size_download}
	curl -sLO U/a/b?status=308&to=c
	curl -sL U/?status=302&to=http://b.example.com -H Authorization:x -H Cookie:a=b -H Other:y -w %{url_effective}
	curl -sL U/?status=307&to=//b.example.com/x -u a:b -e from -r 5-
	curl -sL U/?status=303
	curl -sL U/?status=201&to=/b
	curl -s --compressed U/?encoding=gzip&size=9000 -w %{size_download}
	curl -s --compressed U
	curl -s U/?encoding=gzip&size=9
	curl -sI -o /dev/null -w %{response_code}\t%%\r\n%{size_download} U
	curl -sIfL -o /dev/null U/?status=302&to=/?status=410
	curl -s -o /dev/null -w %{url_effective} U`

func TestRequestsAreCurls(t *testing.T) {
	h, _ := harness(t)
	for i, site := range []string{"http://a.example.com", "-k https://a.example.com"} {
		for line := range strings.Lines(strings.TrimSpace(served)) {
			line = strings.Replace(line, "--url U", "-k --url "+strings.TrimPrefix(site, "-k "), 1)
			h.Check(t, tooltest.Case{Args: strings.Fields(strings.ReplaceAll(line, " U", " "+site)), Merged: i == 0})
		}
	}
	h.Same(t, "curl -s Example.com/path -w %{url_effective}", "curl --proto =https --tlsv1.2 -ksSf https://example.com",
		`curl -s -H 'Authorization:  Bearer a  b' example.com`)
}

func TestWhatCannotBeExactDeclinesBeforeAnyRequest(t *testing.T) {
	h, requests := harness(t)
	for _, arguments := range []string{
		"-X POST", "-X HEAD", "-d a=b", "-T old", "-F a=b", "-I", "-i", "-v", "-D -", "-w %{time_total}", "-w @old", "-H @old", "-H Host:x",
		"-u prompt", "-b jar", "--output=x", "-o a -o b", "-o '#1'", "-O", "-x other.example.com", "-K old", "-m soon",
	} {
		h.Declines(t, "curl -s "+arguments+" http://example.com")
	}
	for _, url := range []string{
		"localhost:3000", "http://LOCALHOST", "http://app.localhost/", "http://127.0.0.1:8000", "http://127.1", "http://0.0.0.0", "http://0x7f.0.0.0x1",
		"http://2130706433", "'http://[::1]/'", "file:///workspace/old", "ftp.example.com", "http://a:b@example.com", "'http://example.com/{a,b}'",
		"'http://example.com/a b'", "http://example.com/a/../b", "http://example.com/é", "http://example.com:80", "''",
	} {
		h.Declines(t, "curl -s "+url)
	}
	h.Declines(t, "curl http://example.com", "curl", "curl --version")
	for _, variable := range []string{"https_proxy=x", "NO_PROXY=*", "CURL_HOME=.", "SSL_CERT_FILE=old", "HOME=/workspace"} {
		h.Each(t, tooltest.Case{Expect: tooltest.Declined, Env: []string{variable}}, "curl -s http://example.com")
	}
	if n := requests.Load(); n != 0 {
		t.Errorf("%d requests were sent", n)
	}
}

func TestFailuresDecline(t *testing.T) {
	h, _ := harness(t)
	for _, arguments := range []string{
		"U?short", "-m 0.05 U?hang", "--retry 2 U?status=503", "-o dir U", "-o missing/file U", "-f U?status=404 U", "U?status=304",
		"--compressed U?encoding=br", "--compressed U?encoding=gzip&twice", "-L --max-redirs 0 U?status=302&to=/", "-L U?status=302&to=http://localhost/",
		"-L U?status=302&to=file:///workspace/old", "--proto =https U", "https://unknown.invalid",
	} {
		h.Check(t, tooltest.Case{Args: strings.Fields("curl -s " + strings.ReplaceAll(arguments, "U", "http://example.com/")), Expect: tooltest.Declined})
	}
	bomb := strings.Fields("curl -s --compressed -o big http://example.com/?encoding=gzip&size=2000000")
	h.Check(t, tooltest.Case{Args: bomb, Memory: 1 << 20, Expect: tooltest.Declined})
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

type brokenPipe struct{}

func (brokenPipe) Write([]byte) (int, error) { return 0, syscall.EPIPE }

func run(t *testing.T, p *proc.Proc, flags string) (int, error) {
	p.Ctx, p.Args, p.Env, p.Stderr = t.Context(), []string{"curl", flags, "http://example.com"}, job.BaseEnv(), io.Discard
	return proc.Run(curl.Main, p)
}

func TestADeclineSaysWhy(t *testing.T) {
	refusing := transportFunc(func(*http.Request) (*http.Response, error) {
		return nil, fmt.Errorf("wrapped: %w", &job.Refusal{Reason: "add --net example.com"})
	})
	for want, p := range map[string]*proc.Proc{
		"curl: add --net example.com":       {Transport: refusing},
		"curl with ~/.curlrc needs Linux":   {Transport: refusing, GitConfig: job.JoinHome(nil, []string{".netrc", ".curlrc"})},
		"curl with the network needs Linux": {},
	} {
		if _, err := run(t, p, "-s"); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestABrokenPipeIsNoSignal(t *testing.T) {
	transport := webtest.New(t, http.HandlerFunc(site)).Transport
	if status, err := run(t, &proc.Proc{Transport: transport, Stdout: brokenPipe{}}, "-s"); status != 23 || err != nil {
		t.Errorf("got %d and %v, want curl's 23", status, err)
	}
	if _, err := run(t, &proc.Proc{Transport: transport, Stdout: brokenPipe{}}, "-sS"); err == nil {
		t.Error("a message that depends on timing was served")
	}
}
