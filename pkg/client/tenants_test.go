package client_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

// A holder is a client with a token.
type holder struct {
	*client.Client
	token api.Token
	t     *testing.T
}

func newTenant() string { return fmt.Sprint("t", spaces.Add(1)) }

func newHolder(t *testing.T, request api.CreateTokenRequest) holder {
	token := must(berth.CreateToken(t.Context(), request))
	h := holder{must(client.Connect(conn.ConnectedUrl(), nats.Token(token.Token), nats.NoReconnect(), ignoreErrors)), token, t}
	t.Cleanup(h.Close)
	return h
}

var ignoreErrors = nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})

func (h holder) in(name string) space {
	return space{h.Workspace(name), h.t, h.t.Context(), name, h.Client}
}

func (s space) write(path, text string) error {
	return errorOf(s.Change(s.ctx, api.Op{Do: api.DoWrite, Path: api.Text(path), Data: api.Text(text)}))
}

func firstError[T any](values func(func(T, error) bool)) (err error) {
	values(func(_ T, e error) bool { err = e; return e == nil })
	return err
}

func expectCodes(t *testing.T, want string, calls map[string]error) {
	t.Helper()
	for name, err := range calls {
		if code(err) != want {
			t.Errorf("%s gave %v, want %s", name, err, want)
		}
	}
}

func logOf(h *client.Client, t *testing.T, request api.AuditRequest) string {
	return string(must(json.Marshal(collect(h.Audit(t.Context(), request)))))
}

func TestTenantsShareNothing(t *testing.T) {
	ctx := t.Context()
	a, b := newHolder(t, api.CreateTokenRequest{Tenant: newTenant(), Name: "alice"}), newHolder(t, api.CreateTokenRequest{Tenant: newTenant(), Name: "bob"})
	job := a.in("same").run("", "echo classified > file")
	must(a.SetSecret(ctx, api.SetSecretRequest{Secret: api.Secret{Name: "key", Hosts: []string{"example.com"}}, Value: "value-of-key"}))
	a.in("same").expect("file", "classified\n")
	b.in("same").expect("file", api.CodeNoWorkspace)
	named(t, "same").expect("file", api.CodeNoWorkspace)
	expectCodes(t, api.CodeNoJob, map[string]error{"following": errorOf(b.Follow(ctx, job.Job, io.Discard, io.Discard)), "killing": b.Kill(ctx, job.Job)})
	expectCodes(t, api.CodeNotFound, map[string]error{"a secret": b.DeleteSecret(ctx, "key"), "a token": b.RevokeToken(ctx, api.RevokeTokenRequest{ID: a.token.ID})})
	expectCodes(t, api.CodeDenied, map[string]error{
		"another's token":  errorOf(b.CreateToken(ctx, api.CreateTokenRequest{Tenant: a.token.Tenant, Name: "mole"})),
		"another's tokens": firstError(b.Tokens(ctx, a.token.Tenant)),
		"another's log":    firstError(b.Audit(ctx, api.AuditRequest{Tenant: a.token.Tenant})),
		"revoking":         b.RevokeToken(ctx, api.RevokeTokenRequest{Tenant: a.token.Tenant, ID: a.token.ID}),
		"the tenants":      firstError(b.Tenants(ctx)),
		"its own quota":    errorOf(b.ConfigureTenant(ctx, api.ConfigureTenantRequest{Name: b.token.Tenant})),
		"pushing":          errorOf(b.PushPolicy(ctx, []byte("{}"))),
		"resetting":        errorOf(b.ResetPolicy(ctx)),
	})
	expectCodes(t, api.CodeInvalidName, map[string]error{
		"every log": firstError(b.Audit(ctx, api.AuditRequest{Tenant: "*"})), "the operator's name": errorOf(b.CreateToken(ctx, api.CreateTokenRequest{Name: "operator"})),
	})
	if log := logOf(b.Client, t, api.AuditRequest{}); strings.Contains(log, "classified") || len(collect(b.Workspaces(ctx))) > 0 || len(must(b.Secrets(ctx))) > 0 {
		t.Errorf("bob sees something of alice's: %s", log)
	}
	all := logOf(berth, t, api.AuditRequest{Tenant: "*", Caller: "alice"})
	if !strings.Contains(all, "classified") || !strings.Contains(all, a.token.ID) || strings.Contains(all, "value-of-key") {
		t.Errorf("the operator sees %s", all)
	}
}

// rawRequest speaks NATS's protocol itself, since its library would not send such headers.
func rawRequest(t *testing.T, token, subject, header string) string {
	raw := must(net.Dial("tcp", conn.ConnectedAddr()))
	defer raw.Close()
	check(raw.SetDeadline(time.Now().Add(time.Minute)))
	header = "NATS/1.0\r\n" + header + "\r\n"
	fmt.Fprintf(raw, "CONNECT {\"auth_token\":%q,\"headers\":true,\"verbose\":false}\r\nSUB _INBOX.raw 1\r\nHPUB %s _INBOX.raw %d %[3]d\r\n%s\r\n", token, subject, len(header), header)
	for lines := bufio.NewScanner(raw); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "{") || strings.HasPrefix(lines.Text(), "-ERR") {
			return lines.Text()
		}
	}
	t.Fatal("no reply")
	return ""
}

func TestACallerCannotChooseWhoItIs(t *testing.T) {
	victim, mole := newHolder(t, api.CreateTokenRequest{Tenant: newTenant(), Name: "victim"}), newHolder(t, api.CreateTokenRequest{Tenant: newTenant(), Name: "mole"})
	for _, user := range []string{"OPERATOR", "", victim.token.Tenant + "_" + victim.token.ID + "_"} {
		claim := fmt.Sprintf("Nats-Request-Info: {\"acc\":\"OPERATOR\",\"user\":%q}\r\n", user)
		for _, header := range []string{claim, "X: y\n" + claim, "X: y\n" + claim + "\r\nZ: z\r\n"} {
			if reply := rawRequest(t, mole.token.Token, api.SubjectStatus, header); !strings.Contains(reply, `"caller":"mole"`) && !strings.Contains(reply, api.CodeUnauthorized) {
				t.Errorf("%q gave %s", header, reply)
			}
		}
	}
	for _, subject := range []string{"berth.token.v1.status", "$JS.API.INFO", "$SYS.REQ.ACCOUNT.PING.CONNZ", "_INBOX.other"} {
		if reply := rawRequest(t, mole.token.Token, subject, ""); !strings.Contains(reply, "Permissions Violation") {
			t.Errorf("%s gave %s", subject, reply)
		}
	}

	// A reply is published in the asker's own account, and carries no identity.
	raw := must(nats.Connect(conn.ConnectedUrl(), nats.Token(mole.token.Token), ignoreErrors))
	defer raw.Close()
	overheard := must(conn.SubscribeSync("_INBOX.target"))
	check(conn.Flush())
	for _, reply := range []string{"_INBOX.target", api.SubjectGC, "$KV.BERTH_TENANTS.tenant.planted"} {
		check(raw.PublishRequest(api.SubjectJobKill, reply, nil))
	}
	must(raw.Request(api.SubjectStatus, nil, time.Minute))
	if message, err := overheard.NextMsg(200 * time.Millisecond); err == nil {
		t.Errorf("a reply reached another account: %s", message.Data)
	}
	if slices.ContainsFunc(collect(berth.Tenants(t.Context())), func(tenant api.Tenant) bool { return tenant.Name == "" }) {
		t.Error("a reply was stored as a tenant")
	}
}

func TestLimitedTokens(t *testing.T) {
	ctx, tenant := t.Context(), newTenant()
	admin := newHolder(t, api.CreateTokenRequest{Tenant: tenant, Name: "admin"})
	other := admin.in("other").run("", "echo private > file")
	check(admin.in("mine").write("file", "1"))

	agent := newHolder(t, api.CreateTokenRequest{Tenant: tenant, Name: "agent", Workspaces: []string{"mine", "try-*"}})
	agent.in("mine").run("", "echo 2 > file")
	must(agent.in("mine").Fork(ctx, api.ForkRequest{Name: "try-1"}))
	check(agent.in("try-1").Delete(ctx))
	expectCodes(t, api.CodeDenied, map[string]error{
		"reading": errorOf(agent.in("other").ReadFile(ctx, "file")), "probing": errorOf(agent.in("absent").ReadFile(ctx, "file")),
		"writing": agent.in("other").write("file", "x"), "running": errorOf(agent.Exec(ctx, api.ExecRequest{Workspace: "other", Command: "ls"})),
		"following": errorOf(agent.Follow(ctx, other.Job, nil, nil)), "forking out": errorOf(agent.in("mine").Fork(ctx, api.ForkRequest{Name: "copy"})),
		"forking in": errorOf(agent.in("other").Fork(ctx, api.ForkRequest{Name: "try-2"})), "merging in": errorOf(agent.in("mine").Merge(ctx, api.MergeRequest{Source: "other"})),
		"making a conflict's fork": agent.in("mine-conflict-j"+strings.Repeat("0", 24)).write("file", "x"),
		"labelling":                errorOf(agent.in("mine").Configure(ctx, api.ConfigureWorkspaceRequest{Labels: map[string]string{"trust": ""}})),
		"deleting":                 agent.in("mine").Delete(ctx), "a token": errorOf(agent.CreateToken(ctx, api.CreateTokenRequest{Name: "more"})),
		"secrets": errorOf(agent.Secrets(ctx)), "fsck": errorOf(agent.Fsck(ctx, api.FsckRequest{})),
	})
	agent.in(strings.Repeat("n", 5000)).expect("file", api.CodeInvalidName)
	if listed := collect(agent.Workspaces(ctx)); len(listed) != 1 || strings.Contains(logOf(agent.Client, t, api.AuditRequest{}), "private") {
		t.Errorf("the agent lists %v, or reads another workspace's log", listed)
	}
	if !strings.Contains(logOf(admin.Client, t, api.AuditRequest{Caller: "agent", Outcome: "refused"}), "the token is not for the workspace") {
		t.Error("a token's refusals are not logged")
	}
	eavesdropper := must(nats.Connect(conn.ConnectedUrl(), nats.Token(agent.token.Token), nats.PermissionErrOnSubscribe(true), ignoreErrors))
	defer eavesdropper.Close()
	for _, subject := range []string{"_INBOX.>", ">", "berth.v1.>"} {
		if _, err := must(eavesdropper.SubscribeSync(subject)).NextMsg(time.Minute); !strings.Contains(fmt.Sprint(err), "ermissions") {
			t.Errorf("subscribing to %s gave %v", subject, err)
		}
	}

	reader := newHolder(t, api.CreateTokenRequest{Tenant: tenant, Name: "reader", ReadOnly: true})
	reader.in("mine").expect("file", "2\n")
	expectCodes(t, api.CodeDenied, map[string]error{
		"writing": reader.in("mine").write("file", "x"), "running": errorOf(reader.Exec(ctx, api.ExecRequest{Workspace: "mine", Command: "ls"})),
		"forking": errorOf(reader.in("mine").Fork(ctx, api.ForkRequest{Name: "copy"})), "restoring": errorOf(reader.in("mine").Restore(ctx, "1")), "killing": reader.Kill(ctx, other.Job),
	})

	check(admin.RevokeToken(ctx, api.RevokeTokenRequest{ID: reader.token.ID}))
	reader.in("mine").expect("file", api.CodeUnavailable) // Its connection was closed.
	expired := must(admin.CreateToken(ctx, api.CreateTokenRequest{Name: "brief", TTLMS: 1}))
	time.Sleep(5 * time.Millisecond)
	for _, text := range []string{reader.token.Token, expired.Token, agent.token.Token + "x", strings.Replace(agent.token.Token, "btl_", "bt_", 1)} {
		if _, err := client.Connect(conn.ConnectedUrl(), nats.Token(text)); err == nil {
			t.Errorf("%s was let in", text)
		}
	}
	if tokens := collect(admin.Tokens(ctx, "")); len(tokens) != 2 || tokens[0].Token != "" {
		t.Errorf("the tokens are %+v", tokens)
	}
}

func TestQuotas(t *testing.T) {
	ctx, tenant := t.Context(), newTenant()
	h := newHolder(t, api.CreateTokenRequest{Tenant: tenant, Name: "user"})
	must(berth.ConfigureTenant(ctx, api.ConfigureTenantRequest{Name: tenant, StorageBytes: new(int64(1000)), Jobs: new(int64(1))}))
	check(h.in("a").write("file", strings.Repeat("x", 600)))
	expectCodes(t, api.CodeQuota, map[string]error{"a write": h.in("b").write("file", strings.Repeat("x", 600)), "a fork": errorOf(h.in("a").Fork(ctx, api.ForkRequest{Name: "c"}))})
	if result := h.in("a").exec(api.ExecRequest{Command: "cp file copy"}); result.Status != api.StatusDenied || !strings.Contains(result.Reason, "quota") {
		t.Errorf("a job over the quota gave %+v", result)
	}
	h.in("a").run("", "rm file")
	check(h.in("b").write("file", strings.Repeat("x", 600)))

	running := h.in("a").exec(api.ExecRequest{Command: "sleep 600", Backend: api.BackendIsolate, Detach: true})
	expectCodes(t, api.CodeBusy, map[string]error{"a second job": errorOf(h.Exec(ctx, api.ExecRequest{Command: "true"}))})
	newSpace(t).run("", "true")
	check(h.Kill(ctx, running.Job))
	must(h.Follow(ctx, running.Job, io.Discard, io.Discard))
	h.in("a").run("", "true")

	must(berth.ConfigureTenant(ctx, api.ConfigureTenantRequest{Name: tenant, RequestsPerSecond: new(int64(2))}))
	codes := make([]string, 100)
	var burst sync.WaitGroup
	for i := range codes {
		burst.Go(func() { codes[i] = code(errorOf(h.Status(ctx))) })
	}
	if burst.Wait(); !slices.Contains(codes, api.CodeBusy) || !slices.Contains(codes, "<nil>") {
		t.Errorf("a burst gave %v", codes)
	}
}
