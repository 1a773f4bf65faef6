package e2e

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/berth/berth/internal/testenv/servers"
)

func TestAFleetsGateway(t *testing.T) {
	t.Parallel()
	f, address := newFleet(t), servers.FreeAddress(t)
	f.start("gateway", "coordinator", "--gateway", address)
	send := func(url, method, user, secret string) string {
		request := must(http.NewRequest(method, url, strings.NewReader(map[string]string{"PUT": "content"}[method])))
		if user != "" {
			request.SetBasicAuth(user, secret)
		} else if secret != "" {
			request.Header.Set("Authorization", "Bearer "+secret)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		return fmt.Sprint(response.StatusCode, " ", string(must(io.ReadAll(response.Body))))
	}
	base := "http://" + address
	eventually(t, "the gateway answers", func() bool { return send(base+"/healthz", "GET", "", "") == "200 ok\n" })
	passwordOf := func(role string) string { return variablesOf(f.variables(role))["NATS_PASSWORD"] }
	token := strings.TrimSpace(f.berth("token", "create", "alice", "--tenant", "acme", "--ttl", "1h"))
	for _, c := range [][5]string{
		{"GET", "/v1/status", "", token, `"tenant":"acme","caller":"alice"`},
		{"GET", "/v1/status", "operator", passwordOf("operator"), `"caller":"operator"`},
		{"GET", "/v1/status", "", "", "401 "},
		{"GET", "/v1/status", "", token + "x", "401 "},
		{"GET", "/v1/status", "operator", "wrong", "401 "},
		{"GET", "/v1/status", "fleet", passwordOf("worker"), "401 "},
		{"GET", "/metrics", "", "", "404 "},
		{"PUT", "/v1/workspaces/w/files/f", "operator", passwordOf("operator"), `"revision":1`},
		{"GET", "/v1/workspaces/w/files/f", "", token, "404 "},
	} {
		if got := send(base+c[1], c[0], c[2], c[3]); !strings.Contains(got, c[4]) {
			t.Errorf("%s %s as %q: %s, want %s", c[0], c[1], c[2], got, c[4])
		}
	}
	link := strings.TrimSpace(f.berth("publish", "-w", "w", "f"))
	if got := send(link, "GET", "", ""); got != "200 content" || !strings.Contains(link, "X-Amz-Signature") {
		t.Errorf("%s gives %s", link, got)
	}
	f.env = append(f.env, "BERTH_HTTP="+base)
	if preview := f.berth("preview", "-w", "w", "8000"); !strings.HasPrefix(preview, "http://p8000-") {
		t.Errorf("berth preview printed %q", preview)
	}

	// A link to the console works once in the whole fleet, and every coordinator has the same figures, even one that came later.
	f.start("isolate", "isolate-worker")
	f.awaitWorkers(1)
	f.berth("exec", "true")
	second := servers.FreeAddress(t)
	f.start("second-gateway", "coordinator", "--gateway", second)
	eventually(t, "the second answers", func() bool { return send("http://"+second+"/console/", "GET", "", "")[:4] == "200 " })
	_, code, _ := strings.Cut(strings.TrimSpace(f.berth("console")), "?login=")
	session := regexp.MustCompile(`bs\.[\w-]+`).FindString(send("http://"+second+"/v1/sessions", "POST", "", code))
	if got := send(base+"/v1/sessions", "POST", "", code); !strings.Contains(got, "used already") {
		t.Errorf("the link's second use gives %s", got)
	}
	for range 10 { // NATS picks a coordinator for each.
		if got := send(base+"/v1/activity", "GET", "", session); !strings.HasPrefix(got, `200 {"ended":{"isolate":{"jobs":1,`) {
			t.Fatalf("the operator's activity is %.200s", got)
		} else if got := send(base+"/v1/activity", "GET", "", token); !strings.HasPrefix(got, `200 {"queued":0,`) {
			t.Fatalf("another tenant's activity is %.200s", got)
		}
	}
}
