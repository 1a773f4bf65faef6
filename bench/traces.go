package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/berth/berth/pkg/api"
)

// insideSandbox is the argument by which this program runs itself under bubblewrap, so that starting the sandbox is not timed.
const insideSandbox = "-time-commands-here"

func agentTraces(b *bench) {
	if *traces == "" || *tree == "" {
		log.Print("traces: skipped, since it needs -traces and -tree")
		return
	}
	b.load("tree", *tree)
	var served [][]string
	var ours, local time.Duration
	count := 0
	for line := range bytes.Lines(must(os.ReadFile(*traces))) {
		var trace struct{ Commands []string }
		check(json.Unmarshal(line, &trace))
		// The first pass finds what the isolate serves, and warms its caches.
		commands, _ := b.replay(fmt.Sprint("first", len(served)), trace.Commands)
		_, took := b.replay(fmt.Sprint("timed", len(served)), commands)
		served, ours, local, count = append(served, commands), ours+took, local+b.replayInBash(commands), count+len(commands)
	}
	what := fmt.Sprintf("The %d served commands of %d agent traces, in total, against ", count, len(served))
	reportRatio(what+"local bash", ours, local, 1)
	driver := strings.TrimSpace(run("", "go", "list", "-f", "{{.Dir}}", "github.com/berth/berth/bench")) + "/justbash"
	run(driver, "npm", "ci", "--silent", "--ignore-scripts")
	reportRatio(what+"just-bash", ours, timeIn(exec.Command("node", driver+"/replay.js", *tree), served), 0.1)
}

func (b *bench) replay(workspace string, commands []string) (served []string, took time.Duration) {
	must(b.Workspace("tree").Fork(b.ctx, workspace))
	served = []string{}
	for _, command := range commands {
		start := time.Now()
		result := must(b.Exec(b.ctx, api.ExecRequest{Workspace: workspace, Backend: api.BackendIsolate, Command: api.Text(command), TimeoutMS: 20_000}))
		if took += time.Since(start); result.Status == api.StatusExited {
			served = append(served, command)
		}
	}
	return served, took
}

// replayInBash runs a trace on a copy of the tree, and then resets that. Traces hold commands like rm -rf, so only ever in a sandbox.
func (b *bench) replayInBash(commands []string) time.Duration {
	copied := b.dir + "/copy"
	sandboxed := func(args ...string) *exec.Cmd {
		return exec.Command("bwrap", slices.Concat(sandbox, []string{
			"--ro-bind-try", "/etc/alternatives", "/etc/alternatives", "--ro-bind", "/etc/passwd", "/etc/passwd", "--ro-bind", "/etc/group", "/etc/group",
			"--ro-bind", must(os.Executable()), "/bench", "--bind", copied, "/workspace", "--chdir", "/workspace",
		}, args)...)
	}
	if _, err := os.Stat(copied); err != nil {
		run("", "cp", "-a", *tree, copied)
		time.Sleep(time.Second)
		check(sandboxed("sh", "-c", "git update-index -q --refresh; git tag start").Run()) // Or git would first read every copied file.
	}
	took := timeIn(sandboxed("/bench", insideSandbox), commands)
	if sandboxed("sh", "-c", "git reset -q --hard start && git clean -qfd").Run() != nil {
		check(os.RemoveAll(copied))
	}
	syscall.Sync()
	return took
}

// timeIn gives a program its commands as JSON, and returns the nanoseconds that it says they took.
func timeIn(program *exec.Cmd, commands any) (took time.Duration) {
	program.Stdin, program.Stderr = bytes.NewReader(must(json.Marshal(commands))), os.Stderr
	check(json.Unmarshal(must(program.Output()), &took))
	return took
}

func timeCommandsHere() {
	var commands []string
	check(json.NewDecoder(os.Stdin).Decode(&commands))
	fmt.Println(timed(func() {
		for _, command := range commands {
			_, _ = bash("", command) // Agents' commands often fail, on both sides alike.
		}
	}).Nanoseconds())
}
