package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/pkg/api"
)

// just-bash would take many minutes over all the traces, so it is compared on those that it begins within this many seconds.
const justBashSeconds = "45"

// A replayed trace holds the commands that the isolate served, and what each took there and in local bash.
type replayed struct {
	commands    []string
	ours, local []time.Duration
}

func (r replayed) with(ours, local time.Duration) replayed {
	return replayed{ours: append(r.ours, ours), local: append(r.local, local)}
}

func total(times []time.Duration) (sum time.Duration) {
	for _, took := range times {
		sum += took
	}
	return sum
}

func agentTraces(b *bench) {
	loaded, copied := b.loadTraces()
	if loaded == nil {
		return
	}
	var all []replayed
	for i, commands := range loaded {
		// The first pass finds what the isolate serves, and warms its caches.
		r := b.replay(fmt.Sprint("first", i), commands)
		r = b.replay(fmt.Sprint("timed", i), r.commands)
		for _, s := range replayInBash(copied, r.commands) {
			r.local = append(r.local, s.Took)
		}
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
			byProgram[program] = byProgram[program].with(r.ours[i], r.local[i])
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
	must(b.Workspace("tree").Fork(b.ctx, api.ForkRequest{Name: workspace}))
	r := replayed{commands: []string{}}
	for _, command := range commands {
		if s := b.step(workspace, api.BackendIsolate, command); s.exited {
			r.commands, r.ours = append(r.commands, command), append(r.ours, s.Took)
		}
	}
	return r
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
	return timeIn[time.Duration](sandboxedIn(copied, "--ro-bind", node, "/node", "--ro-bind", driver, "/driver", "/node", "/driver/replay.js", job.Root, justBashSeconds), commands)
}
