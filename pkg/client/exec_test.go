package client_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nats.go/micro"

	"github.com/berth/berth/pkg/api"
)

func TestAJobIsATransaction(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, backend string) {
		s := newSpace(t, "old", "1", "sub/kept", "1")
		const command = "echo 2 >> kept; rm ../old; mkdir -p ../d/empty; cat > ../d/$'\\xff'; echo $K $PWD; printf '\\xfe' >&2; exit 3"
		request := api.ExecRequest{Backend: backend, Command: command, Cwd: "sub", Env: map[string]api.Text{"K": "v"}, Stdin: "in"}
		want := []api.Change{{Path: "d/empty", Op: "add"}, {Path: "d/\xff", Op: "add"}, {Path: "old", Op: "delete"}, {Path: "sub/kept", Op: "modify"}}
		for _, mode := range []string{"dry run", "atomic", "plain"} {
			request.DryRun, request.Atomic = mode == "dry run", mode == "atomic"
			r := s.exec(request)
			if r.Status != api.StatusExited || *r.ExitCode != 3 || r.Stdout != "v /workspace/sub\n" || string(r.StderrBase64) != "\xfe" || !slices.Equal(r.Changes, want) {
				t.Fatalf("%s: %+v", mode, r)
			}
			if committed := r.Revision == 2; r.Base != 1 || committed != (mode == "plain") || must(s.Info(s.ctx)).Revision != r.Revision {
				t.Errorf("%s: from revision %d to %d", mode, r.Base, r.Revision)
			}
		}
		s.expect("old", "ENOENT", "sub/kept", "12\n", "d/\xff", "in")
		if latest := collect(s.Log(s.ctx, api.LogRequest{}))[0]; latest.Backend != backend || latest.Command != command || latest.Job == "" || latest.Caller == "" {
			t.Errorf("the log says %+v", latest)
		}
		if r := s.run(backend, "cat"); r.Stdout != "" || r.Revision != 2 {
			t.Errorf("cat with no input gave %+v", r)
		}
		if r := s.exec(api.ExecRequest{Backend: backend, Command: "echo 'a"}); r.ExitCode == nil || *r.ExitCode != 2 || r.Stderr == "" {
			t.Errorf("a syntax error gave %+v", r)
		}
		if r := s.exec(api.ExecRequest{Backend: backend, Command: "true", Cwd: "missing"}); r.Status != api.StatusFailed || !strings.Contains(r.Reason, "missing") {
			t.Errorf("a missing directory gave %+v", r)
		}
	})
}

func TestEscalationAppliesNothingTwice(t *testing.T) {
	needLinux(t)
	s := newSpace(t)
	for command, cause := range map[string]string{"p=uname; $p -s >/dev/null": "program", "cat /etc/passwd >/dev/null": "path", "sleep 3.5": "slow", "head -c 9000000 /dev/zero >&2": "size"} {
		r := s.run(api.BackendAuto, "echo once; echo once >> "+cause+"; "+command)
		if r.Backend != api.BackendContainer || r.Escalation == nil || r.Escalation.Cause != cause || r.Stdout != "once\n" {
			t.Errorf("%q: on %s after %+v, with the output %q", command, r.Backend, r.Escalation, r.Stdout)
		}
		s.expect(cause, "once\n")
		events := collect(berth.Audit(s.ctx, api.AuditRequest{Workspace: s.name}))
		var first, second struct {
			ID     string `json:"decision_id"`
			Result struct{ Backend string }
			Custom struct{ Follows string }
		}
		check(json.Unmarshal(events[len(events)-2], &first))
		check(json.Unmarshal(events[len(events)-1], &second))
		if first.Result.Backend != api.BackendIsolate || second.Custom.Follows != first.ID || second.ID != r.DecisionID {
			t.Errorf("%q: the log has %+v and %+v", command, first, second)
		}
	}
	if r := s.run(api.BackendAuto, "timeout 5 env A=1 sh -c 'echo $(uname)'"); r.Escalation != nil || r.Reason != "uname needs Linux" {
		t.Errorf("a program that is named outright gave %+v", r)
	}
	r := s.exec(api.ExecRequest{Backend: api.BackendIsolate, Command: "echo shown; touch made; uname"})
	if r.Status != api.StatusUnsupported || r.ExitCode != nil || r.Stdout != "" || !strings.Contains(r.Reason, "uname") {
		t.Errorf("with no way to escalate: %+v", r)
	}
	s.expect("made", "ENOENT")
}

func TestRunawaysEndAtANamedLimit(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, backend string) {
		s := newSpace(t)
		for limit, request := range map[string]api.ExecRequest{
			"time":   {Command: "echo 1 > time; while :; do :; done", TimeoutMS: 1000},
			"memory": {Command: "x=x; while :; do x=$x$x; done"},
			"output": {Command: "yes"},
		} {
			request.Backend = backend
			if r := s.exec(request); r.Status == api.StatusExited || r.Limit != limit || !strings.Contains(r.Reason, limit+" limit") {
				t.Errorf("%q: %s at the limit %q: %s", request.Command, r.Status, r.Limit, r.Reason)
			}
			s.run(backend, "true")
		}
		s.expect("time", "1\n")
	})
}

// A signal closes its channel at the first write.
type signal chan struct{}

func (s signal) Write(p []byte) (int, error) {
	select {
	case <-s:
	default:
		close(s)
	}
	return len(p), nil
}

func TestOutputStreamsAndAKillKeepsTheChanges(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, backend string) {
		s, started := newSpace(t), make(signal)
		ctx, cancel := context.WithCancel(s.ctx)
		go func() { <-started; cancel() }()
		r := must(berth.Run(ctx, api.ExecRequest{Workspace: s.name, Backend: backend, Command: "echo 1 > f; echo started; sleep 600"}, started, io.Discard))
		if r.Status != api.StatusKilled || r.ExitCode != nil {
			t.Errorf("got %+v", r)
		}
		s.expect("f", "1\n")
	})
}

func TestANamedShellCrossesBackends(t *testing.T) {
	needLinux(t)
	s := newSpace(t, "a/b/f", "")
	for _, step := range [][3]string{
		{"isolate", "cd a; export A=1 B=$'x\\ny'; C=3", ""},
		{"container", `echo "$PWD $A $B $C"; cd b; unset A; git config --global user.name Someone; exit 4`, "/workspace/a 1 x\ny \n"},
		{"isolate", `echo "$PWD $A $B"; git config user.name; cd ..; rm -r b; mkdir c; cd c`, "/workspace/a/b  x\ny\nSomeone\n"},
	} {
		if r := s.exec(api.ExecRequest{Backend: step[0], Shell: "main", Command: api.Text(step[1])}); r.Stdout != step[2] || r.Status != api.StatusExited {
			t.Fatalf("%q gave %+v", step[1], r)
		}
	}
	s.run("auto", `test "$PWD$B" = /workspace && rmdir a/c`)
	if r := s.exec(api.ExecRequest{Shell: "main", Command: "pwd"}); r.Stdout != "/workspace\n" || len(r.Warnings) != 1 {
		t.Errorf("a shell whose directory is gone gave %+v", r)
	}
}

func TestARepeatedIDIsTheSameJob(t *testing.T) {
	s := newSpace(t)
	request := api.ExecRequest{Command: "echo x >> f; echo out", ID: "key", Detach: true}
	detached := s.exec(request)
	request.Detach = false
	var followed bytes.Buffer
	must(berth.Follow(s.ctx, detached.Job, &followed, io.Discard))
	if again := s.exec(request); again.Job != detached.Job || again.Stdout != "out\n" || followed.String() != "out\n" {
		t.Errorf("got %+v after %q", again, followed.String())
	}
	s.expect("f", "x\n")
	check(s.Delete(s.ctx))
	if r := s.exec(api.ExecRequest{Command: "true", Backend: api.BackendVM, ID: "key"}); r.Status != api.StatusFailed {
		t.Errorf("in a new workspace of the same name, the key gave %+v", r)
	}
	if r := s.exec(request); r.Status != api.StatusExited || r.Job == detached.Job {
		t.Errorf("after a refusal, the key gave %+v", r)
	}
	if err := errorOf(berth.Follow(s.ctx, "j.*", io.Discard, io.Discard)); code(err) != api.CodeNoJob {
		t.Errorf("an unknown job gave %v", err)
	}
}

func TestLongListsAndOutputAreCutAndCanBeFetched(t *testing.T) {
	s := newSpace(t)
	const command = "touch {1..3000}; seq 200000; head -c 300000 /dev/zero >&2"
	reply := must(conn.Request(api.SubjectExec, fmt.Appendf(nil, `{"workspace": %q, "command": %q, "dry_run": true, "backend": "isolate"}`+"\n", s.name, command), time.Minute))
	var cut api.Result
	check(json.Unmarshal(reply.Data, &cut))
	if !cut.StdoutTruncated || !cut.StderrTruncated || !cut.ChangesTruncated || !strings.HasPrefix(cut.Stdout, "1\n2\n") || len(cut.Changes) == 0 {
		t.Fatalf("a plain request gave %.300s", reply.Data)
	}
	short := must(conn.Request(api.SubjectExec, fmt.Appendf(nil, `{"workspace": %q, "command": "touch {1..1500}; echo short"}`, s.name), time.Minute))
	if !bytes.Contains(short.Data, []byte(`"stdout":"short\n"`)) {
		t.Error("short output was lost beside a long list")
	}
	var stdout, stderr bytes.Buffer
	whole := must(berth.Follow(s.ctx, cut.Job, &stdout, &stderr))
	if !strings.HasSuffix(stdout.String(), "\n200000\n") || stderr.Len() != 300000 || len(whole.Changes) != 3000 || whole.StdoutTruncated || whole.ChangesTruncated {
		t.Errorf("fetched %d and %d bytes, and %d changes", stdout.Len(), stderr.Len(), len(whole.Changes))
	}
}

func TestBadRequestsGetAStableCodeAndChangeNothing(t *testing.T) {
	const in = `{"workspace": "never", `
	for request, want := range map[string]string{
		``: "invalid_request", `{`: "invalid_request", `[]`: "invalid_request", `null`: "invalid_request", "\xff\x00": "invalid_request",
		in + `"command": "true"} x`:                                           "invalid_request",
		in + `"command": 5}`:                                                  "invalid_request",
		in + `"command": "true", "bakend": "vm"}`:                             "invalid_request",
		in + `"command": "true", "backend": "docker\r\nX: y"}`:                "invalid_request",
		in + `"command": "true", "timeout_ms": -1}`:                           "invalid_request",
		in + `"command": "true", "timeout_ms": 9223372036854775807}`:          "invalid_request",
		in + `"command": "a\u0000b"}`:                                         "invalid_request",
		in + `"command": "true", "env": {"A=B": "secret"}}`:                   "invalid_request",
		in + `"command": "true", "cwd": "../etc"}`:                            "outside_workspace",
		in + `"command": "true", "shell": "a b"}`:                             "invalid_name",
		in + `"command": "` + strings.Repeat("x", 200<<10) + `"}`:             "too_large",
		in + `"command": "cat", "stdin": "` + strings.Repeat("x", 6e5) + `"}`: "too_large",
		`{"workspace": "../x", "command": "true"}`:                            "invalid_name",
		`{"workspace": "a.>", "command": "true"}`:                             "invalid_name",
	} {
		reply := must(conn.Request(api.SubjectExec, []byte(request), time.Minute))
		var body struct{ Error api.Error }
		check(json.Unmarshal(reply.Data, &body))
		if body.Error.Code != want || body.Error.Message == "" || reply.Header.Get(micro.ErrorHeader) == "" || reply.Header.Get(micro.ErrorCodeHeader) == "" || bytes.Contains(reply.Data, []byte("secret")) {
			t.Errorf("%.80q gave %s with %v, want %s", request, reply.Data, reply.Header, want)
		}
	}
	if err := errorOf(berth.Workspace("never").Info(t.Context())); code(err) != api.CodeNoWorkspace {
		t.Errorf("the workspace gave %v", err)
	}
}

func TestPolicyHoldsOnEveryPath(t *testing.T) {
	s := newSpace(t, "ci/x.yml", "1", "sealed/file", "1")
	onEveryBackend(t, func(t *testing.T, backend string) {
		r := s.exec(api.ExecRequest{Backend: backend, Command: "echo ran; touch other; mv ci .github"})
		if r.Status != api.StatusDenied || r.Reason != "CI files are protected" || r.ExitCode == nil || r.Stdout != "ran\n" || r.Revision != 1 {
			t.Errorf("got %+v", r)
		}
	})
	must(s.Change(s.ctx, api.Op{Do: api.DoSymlink, Path: "link", Target: "sealed"}))
	for what, err := range map[string]error{
		"write": errorOf(s.WriteFile(s.ctx, ".github/x", nil)), "move": errorOf(s.Change(s.ctx, api.Op{Do: api.DoMove, Path: "ci", To: ".github"})),
		"read": errorOf(s.ReadFile(s.ctx, "/workspace/link/./file")),
	} {
		if code(err) != api.CodeDenied {
			t.Errorf("%s gave %v", what, err)
		}
	}
	s.expect("other", "ENOENT", "ci/x.yml", "1")
	secrets := api.ExecRequest{Command: "echo x | xargs curl", Env: map[string]api.Text{"TOKEN": "hunter2"}, Stdin: "hunter2"}
	if r := s.exec(secrets); r.Status != api.StatusDenied || r.Reason != "no curl" || r.ExitCode != nil {
		t.Errorf("got %+v", r)
	}
	must(s.Configure(s.ctx, api.ConfigureWorkspaceRequest{Labels: map[string]string{"origin": "pull-request"}}))
	must(s.Fork(s.ctx, api.ForkRequest{Name: s.name + "-fork"}))
	if r := named(t, s.name+"-fork").exec(api.ExecRequest{Command: "true"}); r.Status != api.StatusDenied || !strings.Contains(r.Reason, "vm") {
		t.Errorf("with no vm, a fork that needs one gave %+v", r)
	}
	log := string(must(json.Marshal(collect(berth.Audit(s.ctx, api.AuditRequest{Workspace: s.name})))))
	if strings.Contains(log, "hunter2") || !strings.Contains(log, `{"path":".github/x.yml","op":"add"}`) || !strings.Contains(log, "workspace.configure") {
		t.Errorf("the log is %s", log)
	}
}

func TestClientsHaveNoJetStream(t *testing.T) {
	if _, err := must(jetstream.New(conn)).AccountInfo(t.Context()); err == nil {
		t.Error("the clients' account has JetStream")
	}
	var info micro.Info
	if check(json.Unmarshal(must(conn.Request("$SRV.INFO.berth", nil, time.Minute)).Data, &info)); len(info.Endpoints) == 0 {
		t.Errorf("the service says %+v", info)
	}
}

func TestTheAuditHoldsAnyEventAndHidesWhatPolicyDoes(t *testing.T) {
	huge, hidden := newSpace(t), newSpace(t)
	huge.run(api.BackendIsolate, ": '"+strings.Repeat("\x01", 120<<10)+"'")
	hidden.run(api.BackendIsolate, "echo for-few-eyes")
	must(hidden.Configure(t.Context(), api.ConfigureWorkspaceRequest{Labels: map[string]string{"audit": "closed"}}))
	if _, err := huge.Configure(t.Context(), api.ConfigureWorkspaceRequest{Labels: map[string]string{"k": strings.Repeat("<", 900<<10)}}); code(err) != api.CodeInvalidRequest {
		t.Errorf("a huge label gave %v", err)
	}
	if _, err := huge.Configure(t.Context(), api.ConfigureWorkspaceRequest{ExpireAfterMS: new(int64(1))}); code(err) != api.CodeDenied {
		t.Errorf("an expiry that policy forbids gave %v", err)
	}
	log := string(must(json.Marshal(collect(berth.Audit(t.Context(), api.AuditRequest{})))))
	if !strings.Contains(log, `"erased":["/input/exec/command"`) || strings.Contains(log, "for-few-eyes") {
		t.Error("the log lacks the cut event, or shows the closed workspace")
	}
}
