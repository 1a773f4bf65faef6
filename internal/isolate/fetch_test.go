package isolate_test

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/testenv"
)

// oneServer stands for the egress proxy: it sends site.test and its subdomains to a test's server, and refuses the rest.
type oneServer struct{ *httptest.Server }

func (s oneServer) RoundTrip(request *http.Request) (*http.Response, error) {
	if !strings.HasSuffix(request.URL.Host, "site.test") {
		return nil, &job.Refusal{Reason: "ask for " + request.URL.Host}
	}
	sent := request.Clone(request.Context())
	sent.URL.Host = s.Listener.Addr().String()
	response, err := s.Client().Transport.RoundTrip(sent)
	if err == nil {
		response.Request = request
	}
	return response, err
}

func TestFetch(t *testing.T) {
	var marked atomic.Bool
	var effects atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			if effects.Add(1); !marked.Load() {
				t.Errorf("%s came before its job was marked", r.Method)
			}
		}
		switch r.URL.Path {
		case "/to":
			http.Redirect(w, r, r.URL.RawQuery, http.StatusFound)
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		case "/hang":
			<-r.Context().Done()
		case "/gzip":
			w.Header().Set("Content-Encoding", "gzip")
			packed := gzip.NewWriter(w)
			defer packed.Close()
			fmt.Fprint(packed, "unpacked")
		case "/headers":
			w.Header()["X"] = slices.Repeat([]string{"1"}, 150_000)
		case "/endless":
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 1<<16))
			}
		default:
			w.Header()["X-Twice"] = []string{"1", "2"}
			w.WriteHeader(http.StatusTeapot)
			fmt.Fprint(w, r.Method, " ", r.Header.Get("Authorization"), r.Header.Get("Referer"), " ", string(must(io.ReadAll(r.Body))))
		}
	}))
	defer server.Close()
	online := func(body string) *job.Attempt {
		a := script(testenv.Edit(t), `const at = "http://site.test", text = async (...args) => (await fetch(...args)).text();
			export default async () => { try { `+body+` } catch (e) { return [e.name, e.cause?.code ?? e.cause?.message] } }`)
		a.Limits.MemoryBytes, a.Net = 16<<20, &job.Network{Transport: oneServer{server}}
		a.BeforeEffect = func() error { marked.Store(true); return nil }
		return a
	}
	for body, want := range map[string]string{
		`const r = await fetch(at + "/#f"); return [r.status, r.statusText, r.ok, r.url, r.headers.get("x-twice"), await r.text()]`: `[418,"I'm a teapot",false,"http://site.test/","1, 2","GET  "]`,
		`const r = await fetch(at + "/to?/x", { headers: { authorization: "k" } }); return [r.redirected, r.url, await r.text()]`:   `[true,"http://site.test/x","GET k "]`,
		`return text(at + "/to?http://sub.site.test/", { headers: { authorization: "k" } })`:                                        `"GET  "`,
		`return (await fetch(at + "/to?/x", { redirect: "manual" })).headers.get("location")`:                                       `"/x"`,
		`return text(at + "/gzip", { headers: { "accept-encoding": "gzip" } })`:                                                     `"unpacked"`,
		`return (await Promise.all(Array.from({ length: 100 }, () => text(at)))).length`:                                            `100`,
		`let n = 0; for await (const chunk of (await fetch(at)).body) n += chunk.length; return n`:                                  `5`,
		`await fetch("http://other.test")`:                              `["TypeError","ERR_NETWORK_REFUSED"]`,
		`await fetch(at + "/to?http://other.test")`:                     `["TypeError","ERR_NETWORK_REFUSED"]`,
		`await fetch(at + "/loop")`:                                     `["TypeError","redirect count exceeded"]`,
		`await fetch(at + "/endless")`:                                  `["TypeError","ERR_LIMIT"]`,
		`await fetch(at + "/headers")`:                                  `["TypeError","ERR_LIMIT"]`,
		`await fetch("file:///workspace/a")`:                            `["TypeError","only http: and https: are supported"]`,
		`await fetch(at + "/hang", { signal: AbortSignal.timeout(5) })`: `["TimeoutError",null]`,
		`fetch(at + "/hang"); setTimeout(process.exit, 5); return 1`:    `1`,
	} {
		if expectValue(t, online(body), want); marked.Swap(false) {
			t.Errorf("%s was taken for an outside effect", body)
		}
	}
	expectValue(t, online(`return text(at, { method: "post", body: "é" })`), `"POST  é"`)
	marked.Store(false)
	expectValue(t, online(`return text(at, { method: "HEAD" })`), `""`)

	refused, a := errors.New("the ledger is down"), online(`await fetch(at, { method: "DELETE" })`)
	a.BeforeEffect = func() error { return refused }
	if got := runScript(t.Context(), t, a); !errors.Is(got.err, refused) || effects.Load() != 2 {
		t.Errorf("a job that could not be marked gave %v, and there were %d effects in all", got, effects.Load())
	}
}
