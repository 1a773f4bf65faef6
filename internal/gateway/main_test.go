package gateway_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/berth/berth/internal/computerd"
	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/standalone"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

// The tests share one all-in-one server.
var (
	address standalone.Address
	conn    *nats.Conn
	berth   *client.Client
)

const operatorToken = "test"

const rules = `package berth

hidden contains "*.key" if input.caller.name == "guest"

deny contains "drafts stay here" if {
	input.action == "publish"
	startswith(input.path, "drafts/")
}
`

// web reaches the loopback whatever a URL's host, as browsers do for names under localhost.
var web = &http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	Transport: &http.Transport{DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
		_, port, _ := net.SplitHostPort(address)
		return net.Dial("tcp", "127.0.0.1:"+port)
	}},
}

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "computerd" {
		os.Exit(computerd.Main(os.Args[2:]))
	}
	dir := must(os.MkdirTemp("", "berth-test-"))
	settings := must(standalone.ReadSettings())
	settings.Policy = filepath.Join(dir, "rules.rego")
	check(os.WriteFile(settings.Policy, []byte(rules), 0o600))
	server := must(standalone.Start(context.Background(), dir, settings, standalone.Address{Token: operatorToken}, slog.Default()))
	address = server.Address
	conn = must(nats.Connect(address.NATSURL(), nats.Token(operatorToken)))
	berth = client.New(conn)
	status := m.Run()
	conn.Close()
	if err := errors.Join(server.Close(), os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
	os.Exit(status)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(err error) { must(0, err) }

func noise(n int) string {
	data := make([]byte, n)
	must(rand.NewChaCha8([32]byte{}).Read(data))
	return string(data)
}

func needLinux(t *testing.T) {
	for _, worker := range must(berth.Status(t.Context())).Workers {
		if worker.Problem != "" && worker.Backend == api.BackendContainer {
			testenv.Missing(t, "%s", worker.Problem)
		}
	}
}

// A user sends requests, and holds every reply of the API to the OpenAPI document.
type user struct {
	t           *testing.T
	base, token string
	// workspace is a fresh one. In a request's path and body, ~ stands for its route and @ for its name.
	workspace string
	// succeeded holds the operations that have.
	succeeded map[string]bool
}

var names atomic.Int64

func newUser(t *testing.T) user {
	return user{t, address.HTTPURL(), operatorToken, fmt.Sprint("w", names.Add(1)), map[string]bool{}}
}

func (u user) as(request api.CreateTokenRequest) (user, api.Token) {
	token := must(berth.CreateToken(u.t.Context(), request))
	u.token = token.Token
	return u, token
}

// through returns the user of another gateway to the same server.
func (u user) through(config gateway.Config) user {
	if config.Log = slog.Default(); config.Connect == nil {
		config.Connect = func(c gateway.Credential) (*nats.Conn, error) {
			return nats.Connect(address.NATSURL(), nats.Token(c.Token))
		}
	}
	g, listener := gateway.New(config), must(net.Listen("tcp", "127.0.0.1:0"))
	u.t.Cleanup(g.Close)
	u.t.Cleanup(g.Serve(listener, nil))
	u.base = "http://" + listener.Addr().String()
	return u
}

type reply struct {
	*http.Response
	body string
}

func decode[T any](text string) (value T) {
	check(json.Unmarshal([]byte(text), &value))
	return value
}

// open sends "METHOD PATH", with headers given as name and value in turn.
func (u user) open(line, body string, headers ...string) *http.Response {
	method, url, _ := strings.Cut(strings.Replace(line, " ~", " /v1/workspaces/@", 1), " ")
	if url = strings.ReplaceAll(url, "@", u.workspace); strings.HasPrefix(url, "/") {
		url = u.base + url
	}
	if strings.HasPrefix(body, `{"`) {
		body = strings.ReplaceAll(body, "@", u.workspace)
	}
	request := must(http.NewRequestWithContext(u.t.Context(), method, url, strings.NewReader(body)))
	if u.token != "" {
		request.Header.Set("Authorization", "Bearer "+u.token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response := must(web.Do(request))
	u.t.Cleanup(func() { _ = response.Body.Close() })
	return response
}

func (u user) want(status int, line, body string, headers ...string) reply {
	u.t.Helper()
	response := u.open(line, body, headers...)
	r := reply{response, string(must(io.ReadAll(response.Body)))}
	if r.StatusCode != status {
		u.t.Fatalf("%s: status %d, want %d: %.500s", line, r.StatusCode, status, r.body)
	}
	u.holdToDocument(r)
	return r
}

func (u user) ok(line, body string, headers ...string) string {
	u.t.Helper()
	return u.want(http.StatusOK, line, body, headers...).body
}

func (u user) refused(status int, code, words, line, body string, headers ...string) reply {
	u.t.Helper()
	r := u.want(status, line, body, headers...)
	if refusal := decode[gateway.Refusal](r.body).Error; refusal.Code != code || !strings.Contains(refusal.Message, words) {
		u.t.Errorf("%s: %s, want %s and %q", line, r.body, code, words)
	}
	return r
}

func (u user) has(text string, wanted ...string) {
	u.t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			u.t.Errorf("%.600q lacks %q", text, want)
		}
	}
}

type event struct{ name, id, data string }

// events reads a stream up to the first event of a name, or to its end.
func (u user) events(response *http.Response, last string) (events []event) {
	u.t.Helper()
	if response.StatusCode != http.StatusOK {
		u.t.Fatalf("%s: %s", response.Request.URL, must(io.ReadAll(response.Body)))
	}
	var pending []byte
	for buf := make([]byte, 64<<10); ; {
		block, rest, whole := bytes.Cut(pending, []byte("\n\n"))
		if !whole {
			n, err := response.Body.Read(buf)
			if pending = append(pending, buf[:n]...); n == 0 && err != nil {
				return events
			}
			continue
		}
		fields := map[string]string{}
		for line := range strings.SplitSeq(string(block), "\n") {
			name, value, _ := strings.Cut(line, ": ")
			fields[name] = value
		}
		if pending = rest; fields["event"] != "" {
			events = append(events, event{fields["event"], fields["id"], fields["data"]})
			if u.holdEventToDocument(response, events[len(events)-1]); fields["event"] == last {
				return events
			}
		}
	}
}
