package gateway_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth/berth/internal/audit"
	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/pkg/api"
)

func (u user) bearing(token string) user { u.token = token; return u }

func (u user) login() user {
	_, code, _ := strings.Cut(decode[gateway.Login](u.ok("POST /v1/logins", "")).URL, "#/?login=")
	return u.bearing(code)
}

func (u user) session() user {
	return u.bearing(decode[gateway.Session](u.ok("POST /v1/sessions", "")).Token)
}

func TestALinkOpensOneSessionWithItsMakersIdentity(t *testing.T) {
	alice, token := newUser(t).as(api.CreateTokenRequest{Name: "alice"})
	link := alice.login()
	link.refused(401, "unauthorized", "only opens a session", "GET /v1/status", "")
	link.bearing("bs."+link.token[3:]).refused(401, "unauthorized", "not this server's", "GET /v1/status", "")
	link.bearing(link.token[:len(link.token)-4]).refused(401, "unauthorized", "incomplete", "POST /v1/sessions", "")
	link.through(gateway.Config{Key: "another"}).refused(401, "unauthorized", "not this server's", "POST /v1/sessions", "")
	session, unused := link.session(), alice.login()
	link.refused(401, "unauthorized", "used already", "POST /v1/sessions", "")

	session.ok("PUT ~/files/f", "x")
	session.has(session.ok("GET ~/log", ""), `"caller":"alice"`)
	for line, body := range map[string]string{"/v1/logins": "", "/v1/sessions": "", "/v1/tokens": `{"name": "more"}`, "~/previews": `{"port": 80}`} {
		session.refused(403, "denied", "outlast", "POST "+line, body)
	}
	check(berth.RevokeToken(t.Context(), api.RevokeTokenRequest{ID: token.ID}))
	session.refused(401, "unauthorized", "revoked", "GET ~", "")
	unused.refused(401, "unauthorized", "revoked", "POST /v1/sessions", "")
	alice.refused(401, "unauthorized", "revoked", "POST /v1/logins", "")
}

func TestLinksAndSessionsExpire(t *testing.T) {
	var passed atomic.Int64
	start := time.Now().Truncate(time.Second)
	u := newUser(t).through(gateway.Config{Now: func() time.Time { return start.Add(time.Duration(passed.Load())) }})
	link, session := u.login(), u.session()
	passed.Store(int64(5 * time.Minute))
	link.refused(401, "unauthorized", "expired", "POST /v1/sessions", "")
	session.ok("PUT ~/files/f", "x")
	passed.Store(int64(12*time.Hour - time.Second))
	_, _ = io.Copy(io.Discard, session.open("GET ~/events", "").Body) // This would never return if the stream outlasted the session.
	passed.Store(int64(12 * time.Hour))
	session.refused(401, "unauthorized", "expired", "GET ~", "")
}

func TestTheConsolesFilesAreForItsOwnPages(t *testing.T) {
	u := newUser(t).bearing("")
	u.has(u.want(302, "GET /", "").Header.Get("Location"), "/console/")
	page := u.want(200, "GET /console/", "", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document")
	u.has(page.Header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'")
	script := u.want(200, "GET /console/main.js", "")
	u.has(script.Header.Get("Content-Type"), "text/javascript")
	u.want(304, "GET /console/main.js", "", "If-None-Match", script.Header.Get("ETag"))
	u.refused(403, "denied", "other origins", "GET /console/main.js", "", "Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "script")
	u.refused(403, "denied", "other origins", "GET /console/", "", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "iframe")
	u.refused(404, "not_found", "", "GET /console/none.js", "")
}

func TestActivityCountsOnlyTheCallersOwn(t *testing.T) {
	needLinux(t)
	u := newUser(t)
	busy, _ := u.as(api.CreateTokenRequest{Name: "busy", Tenant: u.workspace + "-busy"})
	limited, _ := u.as(api.CreateTokenRequest{Name: "limited", Tenant: u.workspace + "-busy", Workspaces: []string{u.workspace}, ReadOnly: true})
	idle, _ := u.as(api.CreateTokenRequest{Name: "idle", Tenant: u.workspace + "-idle"})
	counts := func(u user) string {
		a, inSteps := decode[api.Activity](u.ok("GET /v1/activity", "")), 0
		for _, step := range a.Steps {
			inSteps += step.Ended[api.BackendIsolate].Jobs
		}
		return fmt.Sprint(a.Ended[api.BackendIsolate].Jobs, inSteps, a.Ended[api.BackendContainer].Failed, a.Queued, a.Running)
	}
	expect := func(want ...string) {
		t.Helper()
		if got := []string{counts(busy), counts(limited), counts(idle)}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	busy.ok("POST /v1/exec", `{"workspace": "@", "command": "true"}`)
	expect("1 1 0 0 0", "1 1 0 0 0", "0 0 0 0 0")
	busy.ok("POST /v1/exec", `{"workspace": "other", "command": "false"}`)
	job := decode[api.Result](busy.ok("POST /v1/exec", `{"workspace": "other", "command": "sleep 600", "detach": true}`)).Job
	for deadline := time.Now().Add(time.Minute); counts(busy) == "2 2 0 1 0" && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
	expect("2 2 0 0 1", "1 1 0 0 0", "0 0 0 0 0")
	busy.ok("POST /v1/jobs/"+job+"/kill", "")
	busy.ok("GET /v1/jobs/"+job+"?wait", "")
	expect("2 2 1 0 0", "1 1 0 0 0", "0 0 0 0 0")
	if all := decode[api.Activity](u.ok("GET /v1/activity", "")); all.Ended[api.BackendContainer].Failed == 0 {
		t.Errorf("the operator's figures lack the tenant's killed job: %+v", all.Period)
	}
}

func TestTheLatestDecisionsComeInPages(t *testing.T) {
	u := newUser(t)
	for i := range 5 {
		u.ok("POST /v1/exec", fmt.Sprintf(`{"workspace": "@", "command": "echo %d"}`, i))
	}
	var got []string
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		page := decode[api.Audit](u.ok(fmt.Sprint("GET /v1/audit?workspace=@&latest=2&cursor=", cursor), ""))
		for _, event := range page.Events {
			got = append(got, must(audit.Decode(event)).Input.Exec.Command[len("echo "):])
		}
		got, cursor = append(got, "|"), page.Cursor
	}
	if want := "43|21|0|"; strings.Join(got, "") != want {
		t.Errorf("got %q, want %s", got, want)
	}
	u.refused(400, "invalid_request", "follow", "GET /v1/audit?latest=1&follow", "")
}
