package gateway_test

import (
	"fmt"
	"io"
	"mime"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/pkg/api"
)

type content map[string]struct {
	Schema *jsonschema.Schema
	Events map[string]*jsonschema.Schema `json:"x-events"`
}

type operation struct {
	ID          string `json:"operationId"`
	Parameters  []struct{ Name, In string }
	RequestBody struct{ Content content }
	Responses   map[string]struct{ Content content }
}

type openAPI struct {
	Paths      map[string]map[string]operation
	Components struct{ Schemas map[string]*jsonschema.Schema }
}

// document is the served one, with its objects closed, so that a field which it lacks fails a test.
var document = sync.OnceValue(func() openAPI {
	response := must(web.Get(address.HTTPURL() + "/v1/openapi.json"))
	defer response.Body.Close()
	d := decode[openAPI](strings.ReplaceAll(string(must(io.ReadAll(response.Body))), "#/components/schemas/", "#/$defs/"))
	for _, schema := range d.Components.Schemas {
		schema.AdditionalProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}}
	}
	return d
})

func operationOf(r *http.Request) (operation, bool) {
	for path, methods := range document().Paths {
		pattern := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(strings.Replace(path, "{path}", ".*", 1), "[^/]+")
		if o, ok := methods[strings.ToLower(r.Method)]; ok && regexp.MustCompile("^"+pattern+"$").MatchString(r.URL.EscapedPath()) {
			return o, true
		}
	}
	return operation{}, false
}

func (u user) validate(schema *jsonschema.Schema, what, text string) {
	u.t.Helper()
	if schema == nil {
		u.t.Fatalf("the document lacks %s", what)
	}
	root := &jsonschema.Schema{AllOf: []*jsonschema.Schema{schema}, Defs: document().Components.Schemas}
	if err := must(root.Resolve(nil)).Validate(decode[any](text)); err != nil {
		u.t.Errorf("%s is not as the document says: %v\n%.500s", what, err, text)
	}
}

func (u user) holdToDocument(r reply) {
	u.t.Helper()
	o, described := operationOf(r.Request)
	if !described {
		if r.StatusCode < 400 && r.Request.Method != http.MethodHead && strings.HasPrefix(r.Request.URL.Path, "/v1/") {
			u.t.Errorf("the document lacks %s %s", r.Request.Method, r.Request.URL)
		}
		return
	}
	status := "default"
	if r.StatusCode < 400 {
		status = fmt.Sprint(r.StatusCode)
		u.holdRequestToDocument(o, r.Request)
	}
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	response, known := o.Responses[status]
	if _, listed := response.Content[mediaType]; !known || (!listed && r.body != "") {
		u.t.Errorf("%s: the document lacks the status %d with %q", o.ID, r.StatusCode, mediaType)
	} else if mediaType == "application/json" {
		u.validate(response.Content[mediaType].Schema, "the reply of "+o.ID, r.body)
	}
}

func (u user) holdRequestToDocument(o operation, r *http.Request) {
	u.t.Helper()
	u.succeeded[o.ID] = true
	for name := range r.URL.Query() {
		u.has(fmt.Sprint(o.Parameters), "{"+name+" query}")
	}
	if body, ok := o.RequestBody.Content["application/json"]; ok && r.ContentLength > 0 {
		u.validate(body.Schema, "the request of "+o.ID, string(must(io.ReadAll(must(r.GetBody())))))
	}
}

func (u user) holdEventToDocument(r *http.Response, e event) {
	u.t.Helper()
	o, _ := operationOf(r.Request)
	u.holdRequestToDocument(o, r.Request)
	u.validate(o.Responses["200"].Content[r.Header.Get("Content-Type")].Events[e.name], "the event "+e.name+" of "+o.ID, e.data)
}

func TestEveryOperationDoesWhatTheDocumentSays(t *testing.T) {
	needLinux(t)
	u := newUser(t)
	u.has(u.ok("GET /v1/status", ""), `"caller":"operator"`)
	u.has(u.ok("PATCH ~", `{"labels": {"team": "a"}}`), `"team":"a"`)
	u.has(u.ok("GET ~", ""), `"team":"a"`)
	u.has(u.ok("GET /v1/workspaces", ""), `"`+u.workspace+`"`)
	watching := u.open("GET ~/events", "")
	u.has(u.ok("PUT ~/files/src/a.txt?mode=755", "one\ntwo\n"), "src/a.txt")
	u.has(u.events(watching, "revision")[0].data, "src/a.txt")
	u.has(u.ok("GET ~/files/src/a.txt", ""), "one\ntwo\n")
	u.has(u.ok("GET ~/stat?path=src/a.txt", ""), `"mode":493`)
	u.has(u.ok("GET ~/find?type=file&include=*.txt&include=*.md", ""), "src/a.txt")
	u.has(u.ok("GET ~/grep?pattern=TWO&ignore_case", ""), `"number":2`)
	u.has(u.ok("POST ~/links", `{"path": "src/a.txt"}`), `"size":8`)
	u.has(u.ok("DELETE ~/links", ""), `"links":1`)
	u.has(u.ok("GET ~/snapshots", ""), "[]")
	u.has(u.ok("PUT ~/snapshots/first", ""), "first")
	u.ok("POST ~/change", `{"ops": [{"op": "edit", "path": "src/a.txt", "replacements": [{"old": "two", "new": "2"}]}]}`)
	u.has(u.ok("GET ~/diff?from=first", ""), `"op":"modify"`)
	u.has(u.ok("GET ~/patch", ""), "-two\n+2\n")
	u.has(u.ok("GET ~/files/src/a.txt?revision=first", ""), "two")
	u.has(u.ok("POST /v1/explain", `{"workspace": "@", "command": "ls"}`), "isolate")
	job := decode[api.Result](u.ok("POST /v1/exec", `{"workspace": "@", "command": "echo hi | tee b"}`)).Job
	u.has(u.ok("GET /v1/jobs/"+job, ""), `"stdout":"hi\n"`, `"changes":[{"path":"b","op":"add"}]`)
	u.has(u.ok("GET /v1/jobs/"+job+"/output", ""), "hi\n")
	u.has(fmt.Sprint(u.events(u.open("GET /v1/jobs/"+job+"/events", ""), "result")), `"text":"hi\n"`)
	u.has(u.ok("GET ~/log?limit=1", ""), job)
	u.has(u.ok("GET /v1/audit?job="+job, ""), "echo hi")
	u.has(u.ok("GET /v1/activity", ""), `"isolate":{"jobs":`)
	u.has(u.ok("POST /v1/logins", ""), u.base+"/console/#")
	u.has(u.ok("POST /v1/sessions", ""), `"token":"bs.`)
	u.has(u.events(u.open("GET /v1/audit/events?job="+job, ""), "decision")[0].data, "echo hi")
	u.has(u.ok("POST ~/undo", `{"job": "`+job+`"}`), `"op":"delete"`)
	u.ok("POST ~/fork", `{"name": "@-fork"}`)
	u.has(u.ok("POST ~-fork/archive", u.ok("GET ~/archive?format=tar.gz&revision=first", "")), "src/a.txt")
	u.has(u.ok("POST ~/merge", `{"source": "@-fork"}`), "src/a.txt")
	u.has(u.ok("DELETE ~/files/src?recursive=true", ""), `"op":"delete"`)
	u.has(u.ok("POST ~/restore", `{"revision": "first"}`), `"op":"add"`)
	u.has(u.ok("DELETE ~/snapshots/first", ""), "[]")

	job = decode[api.Result](u.ok("POST /v1/exec", `{"workspace": "@", "command": "trap '' USR1; read -r x; echo got $x; sleep 600", "stdin_open": true, "terminal": {}}`)).Job
	u.has(u.ok("GET /v1/jobs?workspace=@", ""), job)
	u.has(u.ok("POST /v1/jobs/"+job+"/input?offset=0", "it\n"), `"offset":3`)
	for !strings.Contains(u.ok("GET /v1/jobs/"+job, ""), "got it") {
		u.events(u.open("GET /v1/jobs/"+job+"/events", ""), "stdout")
	}
	u.ok("POST /v1/jobs/"+job+"/resize", `{"rows": 50, "columns": 100}`)
	u.ok("POST /v1/jobs/"+job+"/signal", `{"signal": "USR1"}`)
	u.has(decode[gateway.Preview](u.ok("POST ~/previews", `{"port": 8000}`)).URL, ".localhost:")
	u.ok("POST /v1/jobs/"+job+"/kill", "")
	u.has(u.ok("GET /v1/jobs/"+job+"?wait", ""), `"status":"killed"`)
	u.ok("DELETE ~/machine", "")

	u.has(u.ok("PATCH /v1/tenants/@", `{"jobs": 7}`), `"jobs":7`)
	u.has(u.ok("GET /v1/tenants", ""), `"jobs":7`)
	token := decode[api.Token](u.ok("POST /v1/tokens", `{"name": "alice", "tenant": "@"}`))
	u.has(u.ok("GET /v1/tokens?tenant=@", ""), token.ID)
	u.ok("DELETE /v1/tokens/"+token.ID+"?tenant=@", "")
	u.ok("PUT /v1/secrets/@", `{"hosts": ["example.com"], "value": "a value of some length"}`)
	u.has(u.ok("GET /v1/secrets", ""), "example.com")
	u.ok("DELETE /v1/secrets/@", "")
	u.ok("GET /v1/images", "")
	u.ok("DELETE ~", "")
	u.refused(404, api.CodeNoWorkspace, u.workspace, "GET ~", "")

	for path, methods := range document().Paths {
		for method, o := range methods {
			if !u.succeeded[o.ID] {
				t.Errorf("this test lacks %s %s", method, path)
			}
		}
	}
}

func TestExecGivesTheSameJSONAsNATS(t *testing.T) {
	u := newUser(t)
	request := string(must(wire.Encode(api.ExecRequest{Workspace: u.workspace, ID: "once", Command: "echo '<b>' >'\xff'; cat *; printf '\\377' >&2; exit 3"}, nil)))
	got := u.ok("POST /v1/exec", request)
	if want := string(must(conn.RequestWithContext(t.Context(), api.SubjectExec, []byte(request))).Data); got != want+"\n" {
		t.Errorf("HTTP gives %s and NATS gives %s", got, want)
	}
	u.has(got, `\udcff`, `"stderr_base64":"/w=="`, `"exit_code":3`)
	u.has(u.ok("GET ~/files/%FF", ""), "<b>")
}
