package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/pkg/api"
)

const (
	// insideSandbox is the argument by which this program runs itself under bubblewrap, so that starting the sandbox is not timed.
	insideSandbox = "-time-commands-here"
	// just-bash would take many minutes over all the traces, so it is compared on those that it begins within this many seconds.
	justBashSeconds = "45"
)

// A replayed trace holds the commands that the isolate served, and what each took there and in local bash.
type replayed struct {
	commands    []string
	ours, local []time.Duration
}

func total(times []time.Duration) (sum time.Duration) {
	for _, took := range times {
		sum += took
	}
	return sum
}

func agentTraces(b *bench) {
	if *traces == "" || *tree == "" {
		log.Print("traces: skipped, since it needs -traces and -tree")
		return
	}
	// Both sides get a copy whose index knows its files. Otherwise each git command would read them all.
	copied := b.dir + "/copy"
	copyTree(copied)
	b.load("tree", copied)
	var all []replayed
	for line := range bytes.Lines(must(os.ReadFile(*traces))) {
		var trace struct{ Commands []string }
		check(json.Unmarshal(line, &trace))
		// The first pass finds what the isolate serves, and warms its caches.
		r := b.replay(fmt.Sprint("first", len(all)), trace.Commands)
		r = b.replay(fmt.Sprint("timed", len(all)), r.commands)
		r.local = replayInBash(copied, r.commands)
		all = append(all, r)
	}
	reportTraces(all, "local bash", 1, func(i int) time.Duration { return total(all[i].local) })
	logByProgram(all)
	peer := replayInJustBash(copied, all)
	reportTraces(all[:len(peer)], "just-bash", 0.1, func(i int) time.Duration { return peer[i] })
}

func reportTraces(all []replayed, baseline string, target float64, timeOf func(trace int) time.Duration) {
	var ours, theirs time.Duration
	count := 0
	for i, r := range all {
		ours, theirs, count = ours+total(r.ours), theirs+timeOf(i), count+len(r.commands)
	}
	reportRatio(fmt.Sprintf("The %d served commands of %d agent traces, in total, against %s", count, len(all), baseline), ours, theirs, target)
}

// logByProgram says where the time goes, by each command's first word.
func logByProgram(all []replayed) {
	byProgram := map[string]replayed{}
	for _, r := range all {
		for i, command := range r.commands {
			program := append(strings.Fields(command), "")[0]
			p := byProgram[program]
			byProgram[program] = replayed{ours: append(p.ours, r.ours[i]), local: append(p.local, r.local[i])}
		}
	}
	var lines []string
	for program, p := range byProgram {
		if len(p.ours) >= 30 {
			lines = append(lines, fmt.Sprintf("traces: %-6s %4d commands, %s against bash's %s", program, len(p.ours), spell(total(p.ours)), spell(total(p.local))))
		}
	}
	slices.Sort(lines)
	log.Print(strings.Join(lines, "\n"))
}

func (b *bench) replay(workspace string, commands []string) replayed {
	must(b.Workspace("tree").Fork(b.ctx, workspace))
	r := replayed{commands: []string{}}
	for _, command := range commands {
		start := time.Now()
		result := must(b.Exec(b.ctx, api.ExecRequest{Workspace: workspace, Backend: api.BackendIsolate, Command: api.Text(command), TimeoutMS: 20_000}))
		if took := time.Since(start); result.Status == api.StatusExited {
			r.commands, r.ours = append(r.commands, command), append(r.ours, took)
		}
	}
	return r
}

// sandboxedIn returns a command that has dir as its workspace. Traces hold commands like rm -rf, so they run only so.
func sandboxedIn(dir string, args ...string) *exec.Cmd {
	config := filepath.Dir(dir) + "/gitconfig"
	check(os.WriteFile(config, []byte(job.SystemGitConfig), 0o644))
	return exec.Command("bwrap", slices.Concat(sandbox, []string{
		"--ro-bind-try", "/etc/alternatives", "/etc/alternatives", "--ro-bind", "/etc/passwd", "/etc/passwd", "--ro-bind", "/etc/group", "/etc/group",
		"--ro-bind", config, "/etc/gitconfig", "--ro-bind", must(os.Executable()), "/bench", "--bind", dir, job.Root, "--chdir", job.Root,
	}, args)...)
}

func copyTree(to string) {
	check(os.RemoveAll(to))
	run("", "cp", "-a", *tree, to)
	time.Sleep(time.Second) // Git does not trust a file that is as new as its index.
	check(sandboxedIn(to, "sh", "-c", "git update-index -q --refresh; git rev-parse HEAD >.git/START").Run())
	syscall.Sync()
}

// replayInBash runs a trace on the copy of the tree, and then resets that.
func replayInBash(copied string, commands []string) []time.Duration {
	times := timeIn(sandboxedIn(copied, "/bench", insideSandbox), commands)
	if sandboxedIn(copied, "sh", "-c", "git reset -q --hard START && git clean -qfd").Run() != nil {
		copyTree(copied)
	}
	return times
}

func replayInJustBash(copied string, all []replayed) []time.Duration {
	driver := strings.TrimSpace(run("", "go", "list", "-f", "{{.Dir}}", "github.com/berth/berth/bench")) + "/justbash"
	if _, err := os.Stat(driver + "/node_modules/just-bash"); err != nil {
		run(driver, "npm", "ci", "--silent", "--ignore-scripts")
	}
	var commands [][]string
	for _, r := range all {
		commands = append(commands, r.commands)
	}
	node := must(filepath.EvalSymlinks(must(exec.LookPath("node"))))
	return timeIn(sandboxedIn(copied, "--ro-bind", node, "/node", "--ro-bind", driver, "/driver", "/node", "/driver/replay.js", job.Root, justBashSeconds), commands)
}

// timeIn gives a program its commands as JSON, and returns the list of nanoseconds that it prints.
func timeIn(program *exec.Cmd, commands any) (times []time.Duration) {
	program.Stdin, program.Stderr = bytes.NewReader(must(json.Marshal(commands))), os.Stderr
	check(json.Unmarshal(must(program.Output()), &times))
	return times
}

func timeCommandsHere() {
	var commands []string
	check(json.NewDecoder(os.Stdin).Decode(&commands))
	times := make([]time.Duration, len(commands))
	for i, command := range commands {
		times[i] = timed(func() { _, _ = bash("", command) }) // Agents' commands often fail, on both sides alike.
	}
	check(json.NewEncoder(os.Stdout).Encode(times))
}
