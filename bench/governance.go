package main

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

func (b *bench) push(rules string) {
	check(os.WriteFile(b.dir+"/rules.rego", []byte("package berth\n"+rules), 0o600))
	check(b.command("policy", "push", b.dir+"/rules.rego").Run())
}

// hundredRules are of five kinds that operators write. None holds for the job, and two kinds are beyond OPA's index.
func hundredRules() string {
	var rules strings.Builder
	for i := range 20 {
		fmt.Fprintf(&rules, `
deny contains "protected" if {
	input.action == "commit"
	some change in input.changes
	startswith(change.path, "protected-%[1]d/")
}
deny contains "closed" if {
	input.action == "egress"
	input.host == "host-%[1]d.example.com"
}
deny contains "forbidden" if "program-%[1]d" in input.exec.programs
require_vm if input.workspace.labels.team == "team-%[1]d"
read_only contains "owned-%[1]d" if startswith(input.caller.name, "group-%[1]d-")
`, i)
	}
	return rules.String()
}

// governance sets two servers side by side: one as it comes, and one with rules and tokens, whose jobs come by turns from ten of those.
func governance(b *bench) {
	governed := &bench{ctx: b.ctx, dir: must(os.MkdirTemp(b.dir, ""))}
	defer governed.stop()
	governed.start()
	// A rule reads the command, and no two jobs have the same, so that none gets a remembered answer.
	governed.push(hundredRules() + `deny contains "piped" if contains(input.exec.command, "| sh")`)
	var holders []*bench
	for i := range 1000 {
		token := must(governed.CreateToken(b.ctx, api.CreateTokenRequest{Tenant: "acme", Name: fmt.Sprint("agent-", i), Workspaces: []string{"w"}}))
		if i%100 == 0 {
			holder := &bench{ctx: b.ctx, Client: must(client.Connect(governed.url, nats.Token(token.Token)))}
			defer holder.Close()
			holders = append(holders, holder)
		}
	}
	for _, server := range []*bench{b, holders[0]} {
		must(server.Workspace("w").WriteFile(b.ctx, "f", []byte(strings.Repeat("a line with x\na line without\n", 50))))
	}
	turn := 0
	script := func() string { turn++; return fmt.Sprint("cat f | grep x | wc -l #", turn) }
	compare("A job under 100 rules and 1,000 tokens, against none", 1.15, 2000,
		func() { holders[turn/2%len(holders)].exec("w", api.BackendIsolate, script()) }, func() { b.exec("w", api.BackendIsolate, script()) })
}

// proxy has curl fetch the same bytes in a container, through the proxy, and on the host, directly.
func proxy(b *bench) {
	const blocks, host = 256, "127.0.0.2" // A guest's own loopback is exempt from the proxy, and this address is not.
	block := make([]byte, 1<<20)
	rand.Read(block)
	b.push(fmt.Sprintf("private_networks contains %q\nallow_egress if input.host == %[1]q", host))
	for _, start := range []func(*httptest.Server){(*httptest.Server).Start, (*httptest.Server).StartTLS} {
		server := &httptest.Server{Listener: must(net.Listen("tcp", host+":0")), Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", fmt.Sprint(blocks*len(block)))
			for range blocks {
				_, _ = w.Write(block) // curl would fail.
			}
		})}}
		start(server)
		defer server.Close()
		scheme, _, _ := strings.Cut(strings.ToUpper(server.URL), ":")
		for _, to := range [][2]string{{"a file", "download"}, {"nowhere", "/dev/null"}} {
			script := fmt.Sprintf("curl -fsSk -o %s %s && rm -f download", to[1], server.URL)
			compare(fmt.Sprintf("A download of 256 MiB by %s to %s, through the proxy, against directly", scheme, to[0]), 2, 7,
				func() { b.exec("w", api.BackendContainer, script) }, func() { must(bash(b.dir, script)) })
		}
	}
}
