package client_test

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

// guarded returns a workspace as its owner sees it, and as the caller "guest" does, from whom the rules hide paths by its name.
func guarded(t *testing.T) (owner, guest space, guestsClient holder) {
	tenant := newTenant()
	owner = newHolder(t, api.CreateTokenRequest{Tenant: tenant, Name: "owner"}).in("guarded")
	owner.run("", "mkdir -p app/conf deploy/prod; echo code > app/main; echo v1 > deploy/prod/plan")
	owner.run("", "ln -s app/conf/zq.key link; echo hunter2 > app/conf/zq.key; mkdir vault; echo hunter2 > vault/zq")
	guestsClient = newHolder(t, api.CreateTokenRequest{Tenant: tenant, Name: "guest"})
	return owner, guestsClient.in("guarded"), guestsClient
}

func revealsNothing(t *testing.T, answers map[string]any) {
	t.Helper()
	for name, answer := range answers {
		if text := string(must(json.Marshal(answer))); strings.Contains(text, "hunter") || strings.Contains(strings.ReplaceAll(text, `"target":"app/conf/zq.key"`, ""), "zq") {
			t.Errorf("%s reveals a hidden path: %s", name, text)
		}
	}
}

func TestPathRulesMeanTheSameOnEveryBackend(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, backend string) {
		owner, guest, _ := guarded(t)
		owner.run(backend, "cat vault/zq")
		seen := guest.run(backend, "find . -type f | sort; cat link vault/zq 2>/dev/null; echo more > app/conf/new").Stdout
		if seen != "./app/main\n./deploy/prod/plan\n" {
			t.Errorf("the job saw %q", seen)
		}
		owner.run(backend, "mkdir late; echo hunter2 > late/zq.key")
		if seen := guest.run(backend, "ls -A late").Stdout; seen != "" {
			t.Errorf("the job saw %q", seen)
		}
		for command, rule := range map[string]string{
			"echo x > link": `hidden["*.key"]`, "mkdir vault": `hidden["/vault"]`, "rm -r app": "holds paths that policy hides", "mv app elsewhere": "holds paths that policy hides",
			"rm -r app/conf; mkdir app/conf": "holds paths that policy hides", "echo v2 > deploy/prod/plan": `read_only["deploy/prod"]`,
			"mv deploy old": `read_only["deploy/prod"]`, "chmod 777 deploy/prod": `read_only["deploy/prod"]`, "ln -s app ci": `read_only["ci/jobs"]`,
		} {
			result := guest.exec(api.ExecRequest{Backend: backend, Command: api.Text("echo 1 > also; " + command)})
			if result.Status != api.StatusDenied || !strings.Contains(result.Reason, rule) {
				t.Errorf("%q gave %s: %s", command, result.Status, result.Reason)
			}
		}
		owner.expect("app/conf/zq.key", "hunter2\n", "vault/zq", "hunter2\n", "app/conf/new", "more\n", "deploy/prod/plan", "v1\n", "also", "ENOENT")
		if backend != api.BackendIsolate {
			owner.run(backend, "cp vault/zq /tmp/copy")
			guest.run(backend, "test ! -e /tmp/copy")
		}
	})
}

func TestNoCallRevealsAHiddenPath(t *testing.T) {
	owner, guest, h := guarded(t)
	ctx := t.Context()
	job := owner.run("", "cat vault/zq")
	guest.expect("app/main", "code\n", "vault/zq", "ENOENT", "link", "ENOENT", "app/../app/conf/zq.key", "ENOENT")
	must(guest.Fork(ctx, api.ForkRequest{Name: "free"}))
	h.in("free").expect("vault/zq", "ENOENT")
	must(owner.Fork(ctx, api.ForkRequest{Name: "rotated"}))
	space{owner.client.Workspace("rotated"), t, ctx, "rotated", owner.client}.run("", "echo hunter3 > vault/zq2")
	refusals := map[string]error{
		"a write": guest.write("vault/new", "x"), "a read-only path": guest.write("deploy/prod/plan", "x"),
		"a move": errorOf(guest.Change(ctx, api.Op{Do: api.DoMove, Path: "app", To: "moved"})), "a removal": errorOf(guest.Change(ctx, api.Op{Do: api.DoRemove, Path: "app", Recursive: true})),
		"a restore": errorOf(guest.Restore(ctx, "1")), "an undo": errorOf(guest.Undo(ctx, "2")), "a merge": errorOf(guest.Merge(ctx, api.MergeRequest{Source: "rotated"})),
		"another's job": errorOf(h.Follow(ctx, job.Job, nil, nil)),
		"the label":     errorOf(h.in("free").Configure(ctx, api.ConfigureWorkspaceRequest{Labels: map[string]string{"hidden": ""}})),
	}
	expectCodes(t, api.CodeDenied, refusals)
	expectCodes(t, "ENOENT", map[string]error{
		"an edit": errorOf(guest.Change(ctx, api.Op{Do: api.DoEdit, Path: "link", Replacements: []api.Replacement{{Old: "guess", New: "x"}}})),
		"a copy":  errorOf(guest.Change(ctx, api.Op{Do: api.DoCopy, Path: "vault", To: "open"})),
	})
	must(guest.Change(ctx, api.Op{Do: api.DoCopy, Path: "app", To: "copy", Recursive: true}))
	owner.expect("copy/main", "code\n", "copy/conf/zq.key", "ENOENT", "vault/zq", "hunter2\n")

	var archive bytes.Buffer
	check(guest.ExportArchive(ctx, &archive, "tar", client.ExportOptions{}))
	var watched []api.Event
	for event, err := range guest.Watch(ctx, api.WatchRequest{After: 1}) {
		if watched = append(watched, must(event, err)); event.Number == 3 {
			break
		}
	}
	history := collect(guest.Log(ctx, api.LogRequest{}))
	revealsNothing(t, map[string]any{
		"the refusals": refusals, "an export": strings.Replace(archive.String(), "app/conf/zq.key", "", 1), "a watch": watched, "the history": history,
		"a listing": collect(guest.Find(ctx, api.FindRequest{})), "a search": collect(guest.Grep(ctx, api.GrepRequest{Pattern: "."})),
		"a diff":                   collect(guest.At("2").Diff(ctx, api.DiffRequest{})),
		"a diff across workspaces": collect(h.in("rotated").Diff(ctx, api.DiffRequest{From: api.Ref{Workspace: "guarded"}})),
		"the fork's history":       collect(h.in("free").Log(ctx, api.LogRequest{})), "the log": logOf(h.Client, t, api.AuditRequest{Workspace: "guarded", Outcome: "allowed", Action: "exec"}),
		"the log's refusals": logOf(h.Client, t, api.AuditRequest{Action: "commit"}),
	})
}

func TestACheckoutsMarkHoldsNoHiddenPath(t *testing.T) {
	_, guest, h := guarded(t)
	raw := must(nats.Connect(conn.ConnectedUrl(), nats.Token(h.token.Token)))
	defer raw.Close()
	for _, ops := range []string{`{"op": "write", "path": "first"}`, `{"op": "copy", "path": "app", "to": "copy", "recursive": true}`} {
		if reply := must(raw.Request(api.SubjectChange, []byte(`{"workspace": "guarded", "checkout": "c", "ops": [`+ops+`]}`), time.Minute)); len(reply.Header) > 0 {
			t.Fatalf("%s", reply.Data)
		}
	}
	if differences := collect(guest.Diff(t.Context(), api.DiffRequest{Checkout: "c"})); len(differences) > 0 {
		t.Errorf("the mark differs from what the caller sees: %+v", differences)
	}
}

func TestWhatAJobWasGivenStaysOutOfTheLog(t *testing.T) {
	h := newHolder(t, api.CreateTokenRequest{Tenant: newTenant(), Name: "user"})
	for _, request := range []api.ExecRequest{
		{Command: `cat "/etc/$KEY/x"`, Env: map[string]api.Text{"KEY": "hunter2"}}, {Command: `read line; $line`, Stdin: "hunter2 now\n"},
		{Command: `export KEPT=/x/hunter${N}`, Env: map[string]api.Text{"N": "2"}, Shell: "s"}, {Command: `cat $KEPT`, Shell: "s"},
	} {
		h.in("w").exec(request)
	}
	if log := logOf(h.Client, t, api.AuditRequest{}); strings.Contains(log, "hunter2") || strings.Count(log, `"escalation":`) != 3 {
		t.Errorf("the log is %s", log)
	}
}

func TestAJobMeetsTheLabelsThatItsWorkspaceHasByThen(t *testing.T) {
	needLinux(t)
	s := newSpace(t)
	service := s.run(api.BackendContainer, "(until cat .env; do sleep 0.1; done 2>/dev/null) &").Service
	must(s.Configure(s.ctx, api.ConfigureWorkspaceRequest{Labels: map[string]string{"hidden": ".env"}}))
	must(s.Configure(s.ctx, api.ConfigureWorkspaceRequest{Labels: map[string]string{"other": "label"}}))
	check(s.write("prompt", "1"))
	if result := must(berth.Follow(s.ctx, service, io.Discard, io.Discard)); !strings.Contains(result.Reason, "labels changed") {
		t.Errorf("the service ended with %+v", result)
	}
}

func TestTheAuditFiltersAndFollows(t *testing.T) {
	needLinux(t)
	h := newHolder(t, api.CreateTokenRequest{Tenant: newTenant(), Name: "user"})
	s := h.in("w")
	first := s.run("", "true")
	middle := time.Now()
	escalated := s.run("", "cat /proc/self/comm")
	s.exec(api.ExecRequest{Command: "curl x", Env: map[string]api.Text{"KEY": "hunter2"}})
	for want, filters := range map[int][]api.AuditRequest{
		0: {{Caller: "other"}, {Backend: api.BackendVM}, {Since: time.Now().Add(time.Hour)}},
		1: {{Until: middle}, {Job: first.Job}, {Backend: api.BackendContainer}, {Outcome: "escalated"}, {Outcome: "denied"}},
		2: {{Job: escalated.Job}},
		3: {{Since: middle}, {Outcome: "allowed"}},
		4: {{Workspace: "w", Caller: h.token.ID, Action: "exec"}},
	} {
		for _, filter := range filters {
			if got := collect(h.Audit(s.ctx, filter)); len(got) != want {
				t.Errorf("%+v gave %d events, want %d", filter, len(got), want)
			}
		}
	}
	if log := logOf(h.Client, t, api.AuditRequest{}); !strings.Contains(log, `"added":["native programs"`) || !strings.Contains(log, `"follows":`) || strings.Contains(log, "hunter2") {
		t.Errorf("the log is %s", log)
	}
	now := time.Now()
	time.AfterFunc(300*time.Millisecond, func() { _, _ = h.Exec(s.ctx, api.ExecRequest{Command: "echo live"}) })
	for event, err := range h.Audit(s.ctx, api.AuditRequest{Since: now, Follow: true}) {
		if !bytes.Contains(must(event, err), []byte("echo live")) {
			t.Errorf("following gave %s", event)
		}
		break
	}
}
