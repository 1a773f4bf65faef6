package gateway_test

import (
	"archive/tar"
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/pkg/api"
)

func TestBadRequests(t *testing.T) {
	u := newUser(t)
	u.ok("POST ~/change", `{"ops": [{"op": "write", "path": "dir/f", "data": "x"}, {"op": "symlink", "path": "out", "target": "/etc"}]}`)
	for _, c := range []struct {
		status                  int
		code, words, line, body string
	}{
		{400, "invalid_request", "not valid JSON", "POST /v1/exec", `{"command": `},
		{400, "invalid_request", "not valid JSON", "POST /v1/exec", `{"command": "ls"} x`},
		{400, "invalid_request", "JSON object", "POST /v1/exec", `["ls"]`},
		{400, "invalid_request", "JSON object", "POST /v1/exec", `null`},
		{400, "invalid_request", "command", "POST /v1/exec", ``},
		{400, "invalid_request", "comand", "POST /v1/exec", `{"comand": "ls"}`},
		{400, "invalid_request", "timeout_ms", "POST /v1/exec", `{"command": "ls", "timeout_ms": "1"}`},
		{400, "invalid_request", "JSON body", "POST /v1/exec?workspace=a", `{"command": "ls"}`},
		{413, "too_large", "limit", "POST /v1/exec", `{"stdin": "` + strings.Repeat("x", api.MaxMessageBytes) + `"}`},
		{400, "invalid_request", "path gives", "POST ~/undo", `{"workspace": "other", "job": "1"}`},
		{400, "invalid_request", "More", "POST ~/change", `{"ops": [], "More": true}`},
		{400, "invalid_request", "empty", "POST /v1/tokens", `{"name": "a", "workspaces": []}`},
		{400, "invalid_request", "port", "POST ~/previews", `{"port": 70000}`},
		{400, "invalid_request", "whole number", "GET ~/find?depth=deep", ""},
		{400, "invalid_request", "unknown parameter", "GET ~/find?contents", ""},
		{400, "invalid_request", "twice", "GET ~/stat?path=a&path=b", ""},
		{400, "invalid_request", "must be a time", "GET /v1/audit?since=today", ""},
		{400, "invalid_request", "outcome", "GET /v1/audit/events?outcome=odd", ""},
		{400, "invalid_request", "octal", "PUT ~/files/f?mode=999", ""},
		{400, "invalid_request", "format", "GET ~/archive?format=rar", ""},
		{400, "invalid_request", "archive", "POST ~/archive", strings.Repeat("no archive", 100)},
		{400, "outside_workspace", "workspace", "GET ~/files/../../etc/passwd", ""},
		{400, "outside_workspace", "workspace", "GET ~/files/%2e%2e/etc/passwd", ""},
		{400, "outside_workspace", "workspace", "PUT ~/files/dir%2f..%2f..%2fx", "x"},
		{400, "outside_workspace", "workspace", "GET ~/files/%2fetc/passwd", ""},
		{400, "outside_workspace", "workspace", "GET ~/files/out/passwd", ""},
		{400, "outside_workspace", "workspace", "GET ~/stat?path=../x", ""},
		{400, "outside_workspace", "workspace", "GET ~/find?path=out/", ""},
		{400, "outside_workspace", "workspace", "GET ~/grep?pattern=root&path=/etc", ""},
		{400, "outside_workspace", "workspace", "GET ~/patch?path=../x", ""},
		{400, "outside_workspace", "workspace", "DELETE ~/files/out/passwd", ""},
		{400, "outside_workspace", "workspace", "POST ~/change", `{"ops": [{"op": "write", "path": "new"}, {"op": "move", "path": "dir", "to": "../dir"}]}`},
		{400, "outside_workspace", "workspace", "POST ~/links", `{"path": "out/passwd"}`},
		{400, "outside_workspace", "workspace", "POST /v1/exec", `{"workspace": "@", "command": "ls", "cwd": "../etc"}`},
		{400, "outside_workspace", "../escaped", "POST ~/archive", tarOf("kept", "../escaped")},
		{413, "too_large", "limit", "POST /v1/jobs/none/input", strings.Repeat("x", api.MaxStdinBytes+1)},
		{400, "invalid_request", "not valid JSON", "POST ~/previews", `{"port": 80`},
		{400, "invalid_request", "empty name", "GET ~/files//dir/f", ""},
		{400, "invalid_name", "name", "GET /v1/workspaces/a%20*", ""},
		{400, "EISDIR", "dir", "GET ~/files/dir", ""},
		{404, "ENOENT", "missing", "GET ~/files/missing", ""},
		{404, "no_revision", "", "GET ~/patch?from=99", ""},
		{404, "no_workspace", "", "GET ~-none/archive", ""},
		{404, "no_workspace", "", "GET ~-none/events", ""},
		{404, "no_job", "", "GET /v1/jobs/none/events", ""},
		{404, "not_found", "openapi.json", "GET /v1/nothing", ""},
		{405, "method_not_allowed", "POST", "GET /v1/exec", ""},
		{409, "ENOTEMPTY", "dir", "DELETE ~/files/dir", ""},
	} {
		t.Run(c.line, func(t *testing.T) {
			u := u
			u.t = t
			u.refused(c.status, c.code, c.words, c.line, c.body)
		})
	}
	// A body that does not say how long it is meets the same limit.
	u.has(answer(u.raw("POST /v1/exec", "Transfer-Encoding: chunked\r\n", fmt.Sprintf("%x\r\n%s{}\r\n0\r\n\r\n", api.MaxMessageBytes+2, strings.Repeat(" ", api.MaxMessageBytes)))), "413 ", "limit")
	u.has(u.ok("GET ~", ""), `"revision":1,`)
}

func tarOf(names ...string) string {
	var archive strings.Builder
	w := tar.NewWriter(&archive)
	for _, name := range names {
		check(w.WriteHeader(&tar.Header{Name: name, Mode: 0o644}))
	}
	check(w.Close())
	return archive.String()
}

func TestTokens(t *testing.T) {
	operator := newUser(t)
	operator.ok("PUT ~/files/a.key", "secret")
	for _, token := range []string{"", "wrong", "bt_default_aaaaaaaaaaaa_X", "btl_a_*.>_b", strings.Repeat("x", 5000)} {
		stranger := operator
		stranger.token = token
		stranger.has(stranger.refused(401, "unauthorized", "token", "GET /v1/status", "").Header.Get("WWW-Authenticate"), "Bearer")
	}

	guest, token := operator.as(api.CreateTokenRequest{Name: "guest", Workspaces: []string{operator.workspace}})
	guest.refused(404, "ENOENT", "", "GET ~/files/a.key", "")
	guest.refused(403, "denied", "not for the workspace", "PUT ~-other/files/f", "x")
	guest.refused(403, "denied", "limited", "POST /v1/tokens", `{"name": "more"}`)
	guest.ok("PUT ~/files/big", noise(3<<20))
	guest.has(guest.ok("GET ~/log?limit=1", ""), `"caller":"guest"`)
	check(berth.RevokeToken(t.Context(), api.RevokeTokenRequest{ID: token.ID}))
	guest.refused(401, "unauthorized", "revoked", "GET ~", "")

	neighbour, _ := operator.as(api.CreateTokenRequest{Name: "bob", Tenant: "neighbour"})
	neighbour.refused(404, "no_workspace", "", "GET ~/files/a.key", "")

	brief, token := operator.as(api.CreateTokenRequest{Name: "brief", TTLMS: 500})
	brief.open("GET /v1/status", "") // Its connection is now cached, unless the machine is very slow.
	time.Sleep(time.Until(token.Expires) + time.Millisecond)
	brief.refused(401, "unauthorized", "expired", "GET /v1/status", "")
}

func TestTheFleetsOwnCredentialsServeNoRequest(t *testing.T) {
	own := must(nats.Connect(strings.Replace(address.NATSURL(), "//", "//"+operatorToken+"@", 1)))
	defer own.Close()
	u := newUser(t).through(gateway.Config{Connect: must(gateway.Beside(own))})
	u.refused(401, "unauthorized", "", "GET /v1/status", "")
	u.token = "wrong"
	u.refused(401, "unauthorized", "", "GET /v1/status", "")
	u.refused(401, "unauthorized", "", "GET /v1/status", "", "Authorization", "Basic b3BlcmF0b3I6d3Jvbmc=")
	u, _ = u.as(api.CreateTokenRequest{Name: "alice", ReadOnly: true})
	u.has(u.ok("GET /v1/status", ""), `"caller":"alice"`)
}

func TestOtherOriginsAreRefused(t *testing.T) {
	u := newUser(t)
	for _, header := range [][]string{{"Origin", "http://example.com"}, {"Origin", "null"}, {"Origin", "http://127.0.0.1:1"}, {"Sec-Fetch-Site", "same-site"}} {
		u.refused(403, "denied", "other origins", "PUT ~/files/f", "x", header...)
	}
	u.ok("PUT ~/files/page.html", "<script>alert(1)</script>", "Origin", u.base)
	headers := u.want(200, "GET ~/files/page.html", "", "Sec-Fetch-Site", "same-origin").Header
	u.has(fmt.Sprint(headers), "Content-Type:[application/octet-stream]", "nosniff", "sandbox", "attachment; filename=page.html")
}

func TestRangesAndETags(t *testing.T) {
	u, data := newUser(t), noise(3<<20)
	tag := u.want(200, "PUT ~/files/a%20b/%3F", data, "If-None-Match", "*").Header.Get("ETag")
	const get, put = "GET ~/files/a%20b/%3F", "PUT ~/files/a%20b/%3F"
	if r := u.want(200, get, ""); r.body != data || r.Header.Get("ETag") != tag || len(tag) < 10 {
		t.Errorf("got %d bytes and the ETag %s, want %s", len(r.body), r.Header.Get("ETag"), tag)
	}
	for span, want := range map[string]string{"0-0": data[:1], "65000-2000000": data[65000:2000001], "-5": data[len(data)-5:]} {
		if u.want(206, get, "", "Range", "bytes="+span, "If-Range", tag).body != want {
			t.Errorf("the range %s is wrong", span)
		}
	}
	u.has(u.want(200, "HEAD"+get[3:], "").Header.Get("Content-Length"), fmt.Sprint(len(data)))
	u.want(304, get, "", "If-None-Match", tag)
	u.refused(416, "bad_range", fmt.Sprint(len(data)), get, "", "Range", "bytes=9999999-")
	u.refused(412, "changed", "", put, "new", "If-None-Match", "*")
	u.refused(400, "invalid_request", "Content-Range", put, "new", "Content-Range", "bytes 0-2/9")
	u.refused(400, "invalid_request", "If-Match", put, "new", "If-Match", `""`)
	u.ok(put, "new", "If-Match", tag)
	u.refused(412, "changed", "", put, "newer", "If-Match", tag)
	u.refused(412, "changed", "", get, "", "If-Match", tag)
	u.ok(put+"?append", "er")
	u.has(u.want(200, get, "", "Range", "bytes=1-", "If-Range", tag).body, "newer")
}

// raw starts a request on a connection of its own.
func (u user) raw(line, header, body string) *net.TCPConn {
	c := must(net.Dial("tcp", strings.TrimPrefix(u.base, "http://"))).(*net.TCPConn)
	u.t.Cleanup(func() { _ = c.Close() })
	check(c.SetDeadline(time.Now().Add(time.Minute)))
	must(fmt.Fprintf(c, "%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n%s\r\n%s", strings.Replace(line, "~", "/v1/workspaces/"+u.workspace, 1), u.token, header, body))
	return c
}

func answer(c net.Conn) string {
	response := must(http.ReadResponse(bufio.NewReader(c), nil))
	return fmt.Sprint(response.StatusCode, " ", string(must(io.ReadAll(response.Body))))
}

func TestAnUploadCutMidwayChangesNothing(t *testing.T) {
	u, data := newUser(t), noise(3<<20)
	u.ok("PUT ~/files/f", data)
	archive := u.ok("GET ~/archive", "")
	u.ok("PUT ~/files/f", "old")
	for _, c := range [][3]string{
		{"PUT ~/files/f", "Content-Length: 9999999\r\n", data},
		{"PUT ~/files/f", "Content-Length: 10\r\n", "short"},
		{"PUT ~/files/f", "Transfer-Encoding: chunked\r\n", "5\r\nwhole\r\n"},
		{"POST ~/archive", fmt.Sprintf("Content-Length: %d\r\n", len(archive)), archive[:2<<20]},
		{"POST ~/archive", fmt.Sprintf("Content-Length: %d\r\n", len(archive)), archive[:len(archive)-1024]},
	} {
		cut := u.raw(c[0], c[1], c[2])
		check(cut.CloseWrite())
		u.has(answer(cut), "400 ", "cut short")
	}
	u.has(u.ok("GET ~", ""), `"revision":2,`)
}

func TestSlowClients(t *testing.T) {
	const patience = 500 * time.Millisecond
	u := newUser(t)
	u.ok("PUT ~/files/big", noise(24<<20))
	u = u.through(gateway.Config{Patience: patience})
	headless, silent := u.raw("GET /v1/status", "Unended: yes", ""), u.raw("POST /v1/exec", "Content-Length: 100\r\n", "{")
	trickling, deaf := u.raw("PUT ~/files/f", "Content-Length: 100000\r\n", ""), u.raw("GET ~/files/big", "", "")
	go func() {
		for err := error(nil); err == nil; time.Sleep(patience / 10) {
			_, err = trickling.Write([]byte("x"))
		}
	}()
	u.has(answer(silent), "408 ", "too slowly")
	u.has(answer(trickling), "408 ", "nothing was changed")
	if _, err := io.ReadAll(headless); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("a client whose headers never end keeps its connection")
	}
	// It is the client's time that is bounded, and not a job's.
	u.has(u.ok("POST /v1/exec", `{"workspace": "@", "command": "sleep 2; ls"}`), `"stdout":"big\n"`)
	if n, err := io.Copy(io.Discard, deaf); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a client that stopped reading kept its connection, and got %d bytes", n)
	}
}

func TestOutputStreamsAndResumes(t *testing.T) {
	needLinux(t)
	u := newUser(t)
	output := func(events []event, stream string) (text string) {
		for _, e := range events {
			if e.name == stream {
				piece := decode[gateway.Output](e.data)
				if text += piece.Text; piece.Base64 != nil {
					text += fmt.Sprintf("<%x>", piece.Base64)
				}
			}
		}
		return text
	}
	quick := u.events(u.open("POST /v1/exec", `{"workspace": "@", "command": "echo $'a\\n\\nevent: result'; printf '\\377' >&2"}`, "Accept", "text/event-stream"), "")
	u.has(output(quick, "stdout")+output(quick, "stderr")+quick[len(quick)-1].data, "a\n\nevent: result\n<ff>{", `"status":"exited"`)

	// The job cannot go on until its first output has been seen, and it has cut a character in two.
	first := u.open("POST /v1/exec", `{"workspace": "@", "backend": "container", "stdin_open": true, "command": "printf 'a\\303'; read; printf '\\251b'; seq 100000 >&2; touch made"}`, "Accept", "text/event-stream")
	before := u.events(first, "stdout")
	check(first.Body.Close())
	job := decode[gateway.Started](before[0].data).Job
	u.ok("POST /v1/jobs/"+job+"/input?offset=0&end", "\n")
	after := u.events(u.open("GET /v1/jobs/"+job+"/events", "", "Last-Event-ID", before[1].id), "")
	if got := output(before, "stdout") + "|" + output(after, "stdout"); got != "a|éb" && got != "a|<c3><a962>" {
		t.Errorf("the output is %q", got) // The second is if the other stream came between the halves.
	}
	if whole := u.ok("GET /v1/jobs/"+job+"/output?stderr", ""); output(after, "stderr") != whole || !strings.HasSuffix(whole, "\n100000\n") {
		t.Errorf("the stream has %d bytes of errors, and the download %d", len(output(after, "stderr")), len(whole))
	}
	u.has(after[len(after)-1].data, `"changes":[{"path":"made","op":"add"}]`)
	if result := decode[api.Result](u.ok("GET /v1/jobs/"+job, "")); result.Stdout != "aéb" || result.StdoutTruncated || !result.StderrTruncated {
		t.Errorf("the result has %q, and is cut: %v, %v", result.Stdout, result.StdoutTruncated, result.StderrTruncated)
	}
}

func TestTLS(t *testing.T) {
	donor := httptest.NewUnstartedServer(nil)
	donor.EnableHTTP2 = true
	donor.StartTLS()
	defer donor.Close()
	dir, pair := t.TempDir(), donor.TLS.Certificates[0]
	settings := gateway.Settings{Address: "127.0.0.1:0", Certificate: dir + "/cert", CertificateKey: dir + "/key", PreviewDomain: "localhost"}
	if settings.Check() == nil {
		t.Error("a missing certificate is accepted")
	}
	check(os.WriteFile(settings.Certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}), 0o600))
	check(os.WriteFile(settings.CertificateKey, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))}), 0o600))
	check(settings.Check())
	u := newUser(t)
	g := gateway.New(gateway.Config{Settings: settings, Connect: must(gateway.Beside(conn)), Log: slog.Default()})
	defer g.Close()
	at, stop, err := g.Listen()
	check(err)
	defer stop()
	u, _ = u.as(api.CreateTokenRequest{Name: "alice"})
	request := must(http.NewRequest(http.MethodPut, fmt.Sprintf("https://%s/v1/workspaces/%s/files/f", at, u.workspace), strings.NewReader(noise(2<<20))))
	request.Header.Set("Authorization", "Bearer "+u.token)
	response := must(donor.Client().Do(request))
	if err := response.Body.Close(); err != nil || response.StatusCode != 200 || response.ProtoMajor != 2 || response.TLS.Version < tls.VersionTLS12 {
		t.Errorf("got %s by %s", response.Status, response.Proto)
	}
}
