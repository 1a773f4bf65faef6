package policy

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/tester"

	"github.com/berth/berth/pkg/api"
)

func TestRego(t *testing.T) {
	results, err := tester.Run(t.Context(), "berth.rego", "berth_test.rego")
	if err != nil || len(results) == 0 {
		t.Fatalf("%d results, %v", len(results), err)
	}
	for _, result := range results {
		if !result.Pass() {
			t.Error(result, result.Error)
		}
	}
}

// folder writes files, given as name and content in turn.
func folder(t *testing.T, files ...string) string {
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(files[i+1]), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func commitOf(path string) Input {
	return Input{Action: ActionCommit, Changes: func(yield func(api.Change, error) bool) {
		yield(api.Change{Path: api.Text(path), Op: api.ChangeAdd}, nil)
	}}
}

func decide(t *testing.T, paths string, input Input) Decision {
	t.Helper()
	engine, err := Load(t.Context(), filepath.SplitList(paths))
	if err == nil { // As a worker gets it.
		engine, err = Parse(t.Context(), engine.Archive(), ParseOptions{})
	}
	if err != nil {
		t.Fatal(err)
	}
	decision, err := engine.Decide(t.Context(), input)
	if err != nil {
		t.Fatal(err)
	}
	return decision
}

const protect = "package berth\n\ndeny contains \"protected\" if {\n\tinput.action == \"commit\"\n\tsome change in input.changes\n\tstartswith(change.path, \".github/\")\n}\n"

func TestAPolicyMeansTheSameHoweverItIsSaved(t *testing.T) {
	var bundle bytes.Buffer
	zipped := gzip.NewWriter(&bundle)
	archive := tar.NewWriter(zipped)
	err := archive.WriteHeader(&tar.Header{Name: "/p.rego", Size: int64(len(protect)), Mode: 0o600})
	_, writeErr := archive.Write([]byte(protect))
	if err := errors.Join(err, writeErr, archive.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	utf16LE := "\xff\xfe"
	for _, unit := range utf16.Encode([]rune(protect)) {
		utf16LE += string([]byte{byte(unit), byte(unit >> 8)})
	}
	fromData := strings.Replace(protect, `".github/"`, "data.protected.prefix", 1)
	for name, paths := range map[string]string{
		"file":         folder(t, "p.rego", protect) + "/p.rego",
		"folder":       folder(t, "deep/er/P.REGO", protect, "README.md", "#", ".p.rego.swp", "junk", "p_test.rego", "junk"),
		"windows":      folder(t, "p.rego", "\ufeff"+strings.ReplaceAll(protect, "\n", "\r\n")),
		"utf-16":       folder(t, "p.rego", utf16LE),
		"old mac":      folder(t, "p.rego", strings.ReplaceAll(strings.Replace(protect, "berth\n", "berth\n# Rules\n", 1), "\n", "\r")),
		"windows data": folder(t, "p.rego", fromData, "protected/Data.JSON", "\ufeff{\"prefix\": \".github/\"}\r\n"),
		"merged data":  folder(t, "p.rego", fromData, "data.yaml", "protected: {prefix: .github/}", "protected/more/data.json", "[1]"),
		"bundle":       folder(t, "b.tar.gz", bundle.String()) + "/b.tar.gz",
		"data":         folder(t, "p.rego", fromData, "protected/data.json", `{"prefix": ".github/"}`),
		"list":         folder(t, "p.rego", "package berth") + ":" + folder(t, "p.rego", protect),
		"whole input":  folder(t, "p.rego", strings.Replace(protect, "input.changes", `object.get(input, "changes", [])`, 1)),
		"import":       folder(t, "p.rego", strings.NewReplacer("input.changes", "changes", "berth\n", "berth\nimport input.changes\n").Replace(protect)),
		"computed key": folder(t, "p.rego", strings.Replace(protect, "input.changes", `input[lower("CHANGES")]`, 1)),
	} {
		if decision := decide(t, paths, commitOf(".github/ci.yml")); decision.Allow || decision.Reason != "protected" {
			t.Errorf("%s: a protected path gave %+v", name, decision)
		}
		if decision := decide(t, paths, commitOf("README.md")); !decision.Allow {
			t.Errorf("%s: another path gave %+v", name, decision)
		}
	}
}

func TestABrokenPolicyIsRefusedWithItsPlace(t *testing.T) {
	for source, want := range map[string]string{
		"package berth\n\ndeny contains x if {":                               "p.rego:3",
		"package berth\ndeny[msg] { msg := 1 }":                               "p.rego:2",
		"package berth\ndeny if true":                                         "conflicting rules",
		"package authz\ndeny contains 1 if true":                              "package berth",
		"package berth\ndeny contains http.send({}) if true":                  "undefined function http.send",
		"package berth\ndeny contains opa.runtime() if true":                  "undefined function opa.runtime",
		"package berth\n\n\ndeny contains time.now_ns() if input.action == 1": "p.rego:4",
	} {
		if _, err := Load(t.Context(), []string{folder(t, "p.rego", source)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", source, err, want)
		}
	}
	for _, call := range []string{`certificates("")`, `certificates_with_options("", {})`} {
		source := "package berth\ndeny contains crypto.x509.parse_and_verify_" + call + " if true"
		if _, err := Load(t.Context(), []string{folder(t, "p.rego", source)}); err == nil || !strings.Contains(err.Error(), "undefined function") {
			t.Errorf("%q, which reads the clock, gave %v", source, err)
		}
	}
	if _, err := Load(t.Context(), []string{t.TempDir() + "/missing"}); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing path gave %v", err)
	}
}

func TestAFileThatWouldBeMisreadIsRefused(t *testing.T) {
	for want, files := range map[string][]string{
		"more.rego.txt would be ignored": {"more.rego.txt", protect},
		"data.json: line 2":              {"data.json", "{\"a\": [1,\n2,]}\n"},
		"data.json: it is empty":         {"data.json", "\n"},
		"must hold an object":            {"data.yaml", "- a"},
		"data.a.b is already defined":    {"data.json", `{"a": {"b": 1}}`, "a/data.json", `{"b": 2}`},
		"data.berth is already defined":  {"berth/data.json", `{}`},
	} {
		if _, err := Load(t.Context(), []string{folder(t, append(files, "p.rego", protect)...)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", files, err, want)
		}
	}
}

func TestPolicyFailsClosed(t *testing.T) {
	job := Input{Action: ActionExec, Exec: &Exec{Command: "(", Backend: api.BackendAuto, Available: []string{api.BackendIsolate}}}
	for rule, want := range map[string]string{
		`deny contains "x" if regex.match(input.exec.command, "")`: "policy failed",
		`decision := {"allow": true}`:                              "policy failed",
		`limits["memory"] := 1`:                                    "malformed",
		`limits["memory_bytes"] := 0`:                              "above zero",
		`deny contains "x" if { r := numbers.range(1, 9999); some a in r; some b in r; some c in r; a + b + c < 0 }`: "time limit",
	} {
		if got := decide(t, folder(t, "p.rego", "package berth\n"+rule), job); got.Allow || got.Status != api.StatusDenied || !strings.Contains(got.Reason, want) {
			t.Errorf("%s gave %+v, want a denial with %q", rule, got, want)
		}
	}
	if got := decide(t, "", job); !got.Allow {
		t.Errorf("the built-in policy gave %+v", got)
	}
}

func TestPolicySeesWhatTheLogShows(t *testing.T) {
	input := Input{
		Action: ActionExec, Caller: Caller{"t", "n", "i"}, Workspace: Workspace{"w", map[string]string{"k": "v"}}, Operation: "o", Path: "p", Labels: map[string]string{"a": ""},
		Settings: map[string]int64{"quota_bytes": 1 << 40}, Target: "t", Host: "h", Port: 1, Asked: true, Secrets: []string{"s"}, Mounts: map[string]string{"m": "s"},
		Exec: &Exec{"j", "c", "sh", []string{"p"}, []string{}, "auto", []string{"vm"}, 5, true, &api.Escalation{From: "f", Cause: "c", Reason: "r"}, "i", []string{"h"}, true, false, true, []string{"h"}, []string{"r"}},
	}
	if logged, err := ast.InterfaceToValue(input); err != nil || logged.Compare(input.value()) != 0 {
		t.Errorf("policy sees %v, and the log has %v (%v)", input.value(), logged, err)
	}
}

func TestRegenerated(t *testing.T) {
	decision := decide(t, folder(t, "p.rego", "package berth\nregenerated contains \"*.log\""), commitOf("x"))
	for path, want := range map[string]bool{
		"a/__pycache__": true, "a/__pycache__/b.pyc": true, ".git/objects/ab/cdef": true, "sub/.git/objects/pack/p.idx": true, "x/y.log": true,
		"__pycache__x": false, ".git/objects": false, ".git/objects/info/alternates": false, ".git/index": false, ".cache/x": false,
	} {
		if decision.Regenerates(path) != want {
			t.Errorf("Regenerates(%q) is not %v", path, want)
		}
	}
}
