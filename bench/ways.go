package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/berth/berth/pkg/api"
)

// waysIn sets HTTP and MCP beside NATS.
func waysIn(b *bench) {
	const command, rounds = "cat f | grep x | wc -l", 1000
	var variables map[string]string
	check(json.Unmarshal(must(b.command("env", "--json").Output()), &variables))
	send := func(method, path, body string) io.ReadCloser {
		request := must(http.NewRequestWithContext(b.ctx, method, variables["BERTH_HTTP"]+path, strings.NewReader(body)))
		request.Header.Set("Authorization", "Bearer "+variables["BERTH_TOKEN"])
		return must(http.DefaultClient.Do(request)).Body
	}
	expect := func(output string) {
		if !strings.HasPrefix(output, "50\n") {
			panic(fmt.Errorf("the job gave %q", output))
		}
	}
	must(b.Workspace("w").WriteFile(b.ctx, "f", []byte(strings.Repeat("a line with x\na line without\n", 50))))
	byNATS := func(shell string) func() {
		return func() {
			expect(must(b.Exec(b.ctx, api.ExecRequest{Workspace: "w", Command: command, Shell: shell})).Stdout)
		}
	}
	compare("A job over HTTP, against NATS", 1.5, rounds, func() {
		body := send(http.MethodPost, "/v1/exec", `{"workspace": "w", "command": "`+command+`"}`)
		defer body.Close()
		var result api.Result
		check(json.Unmarshal(must(io.ReadAll(body)), &result))
		expect(result.Stdout)
	}, byNATS(""))

	session := must(sdk.NewClient(&sdk.Implementation{Name: "bench"}, nil).Connect(b.ctx, &sdk.CommandTransport{Command: b.command("mcp", "-w", "w")}, nil))
	defer session.Close()
	compare("A job over MCP on stdio, against NATS with a named shell", 1.5, rounds, func() {
		expect(must(session.CallTool(b.ctx, &sdk.CallToolParams{Name: "exec", Arguments: map[string]string{"command": command}})).Content[0].(*sdk.TextContent).Text)
	}, byNATS("bench"))

	sent, got := sha256.New(), sha256.New()
	must(b.Workspace("w").Write(b.ctx, api.Op{Path: "big"}, io.TeeReader(io.LimitReader(rand.NewChaCha8([32]byte{}), 1e9), sent)))
	b.restart() // Otherwise the download would reuse the upload's memory.
	check(json.Unmarshal(must(b.command("env", "--json").Output()), &variables))
	check(os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", b.pid), []byte("5"), 0))
	before, download := b.memory("VmRSS"), send(http.MethodGet, "/v1/workspaces/w/files/big", "")
	defer download.Close()
	if must(io.Copy(got, download)); !bytes.Equal(got.Sum(nil), sent.Sum(nil)) {
		panic("the download differs from the upload")
	}
	reportBytes("A 1 GB download over HTTP: memory added", b.memory("VmHWM")-before, 100)
}
