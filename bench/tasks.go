package main

import (
	"fmt"
	"log"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/pkg/api"
)

// taskTimeout ends, in bash, the development servers that some traces start in the foreground.
const taskTimeout = 10 * time.Second

var (
	runsPython = regexp.MustCompile(`(?m)^([^'"<\n]*[\s;&|])?(python3?|pytest|\S*runtests\.py)\s`)
	// Other files hold times and process ids, as logs and databases do.
	sourceTypes = []string{".py", ".html", ".js", ".css", ".rst", ".cfg", ".po"}
)

// A tally sums up the commands of one way to run the traces.
type tally struct {
	took            time.Duration
	pythonSucceeded int
	onLinux         int
	// held runs from a trace's first Linux command to its end, and busy counts only those commands.
	held, busy time.Duration
	synced     int64
}

// wholeTasks replays each trace in full: in local bash, routed, and in a container only.
func wholeTasks(b *bench) {
	all, copied := b.loadTraces()
	if all == nil {
		return
	}
	b.exec("tree", api.BackendContainer, "ln -sf /usr/bin/python3 /usr/local/bin/python") // Forks get the machine's changes too.
	b.checkDjango(copied)
	var routed, contained, local tally
	var commands, python, timedOut, differing int
	byPlace := map[string]replayed{}
	for i, whole := range all {
		trace, inBash := finishing(whole, replayInBash(copied, whole))
		timedOut += len(whole) - len(trace)
		names := [2]string{fmt.Sprint("routed", i), fmt.Sprint("contained", i)}
		sides := [][]step{b.task(names[0], "", trace), b.task(names[1], api.BackendContainer, trace), inBash}
		if paths := b.differingSources(names[0], names[1]); len(paths) > 0 {
			log.Printf("tasks: in trace %d, the routed and the container's files differ: %q", i, paths)
			differing++
		}
		var hasMachine [3]bool
		for at, command := range trace {
			ours := sides[0][at]
			if ours.Succeeded != inBash[at].Succeeded {
				log.Printf("tasks: in trace %d, %.100q succeeded only %s", i, command, map[bool]string{true: "routed", false: "in bash"}[ours.Succeeded])
			}
			where := place(ours, hasMachine[0])
			byPlace[where] = byPlace[where].with(ours.Took, inBash[at].Took)
			isPython := runsPython.MatchString(command)
			commands, python = commands+1, python+count(isPython)
			for side, t := range []*tally{&routed, &contained, &local} {
				s := sides[side][at]
				hasMachine[side] = hasMachine[side] || s.onLinux
				t.add(s, isPython, hasMachine[side])
			}
		}
	}
	reportRatio(fmt.Sprintf("%d whole agent tasks of %d commands, routed, against local bash", len(all), commands), routed.took, local.took, 1.1)
	for _, where := range slices.Sorted(maps.Keys(byPlace)) {
		p := byPlace[where]
		reportTimes(fmt.Sprintf("… the %d %s", len(p.ours), where), total(p.ours), total(p.local))
	}
	reportTimes("… routed, against every command in a container", routed.took, contained.took)
	reportTimes("… a machine held, routed, against a container only", routed.held, contained.held)
	reportTimes("… a machine at work, likewise", routed.busy, contained.busy)
	report(row{measure: "… content synced, likewise", ours: spellBytes(routed.synced), baseline: spellBytes(contained.synced), ratio: spellRatio(float64(routed.synced) / float64(contained.synced))})
	report(row{measure: "… commands in the isolate, and in a container", ours: fmt.Sprintf("%.0f%%, %.0f%%", percent(commands-routed.onLinux, commands), percent(routed.onLinux, commands))})
	report(row{
		measure: fmt.Sprintf("… of %d Python commands, those that exit with 0: routed and in a container only, against bash", python),
		ours:    fmt.Sprint(routed.pythonSucceeded, ", ", contained.pythonSucceeded), baseline: fmt.Sprint(local.pythonSucceeded),
	})
	report(row{measure: "… commands left out, since bash ran them for " + taskTimeout.String(), ours: fmt.Sprint(timedOut)})
	report(row{measure: "… tasks whose source files differ, routed and in a container only", ours: fmt.Sprint(differing), target: "0", met: verdict(differing == 0)})
}

// checkDjango fails unless the tests of the tree can run, since crashes would be timed otherwise.
func (b *bench) checkDjango(copied string) {
	const script = "./tests/runtests.py --parallel 1 basic"
	inBash := replayInBash(copied, []string{script})
	if routed := b.task("check", "", []string{script}); !inBash[0].Succeeded || !routed[0].Succeeded {
		panic(fmt.Errorf("%q fails: the tree must be Django's, with asgiref, pytz and sqlparse at its top", script))
	}
}

// finishing leaves out the commands that timed out in bash. They would add the same long time to every side, and so flatter the slower ones.
func finishing(commands []string, steps []step) (finished []string, theirSteps []step) {
	for i, s := range steps {
		if !s.TimedOut {
			finished, theirSteps = append(finished, commands[i]), append(theirSteps, s)
		}
	}
	return finished, theirSteps
}

func place(s step, hadMachine bool) string {
	switch {
	case !s.onLinux:
		return "in the isolate"
	case hadMachine:
		return "on a machine that had run others"
	}
	return "that were the first on their machine"
}

func count(yes bool) int { return map[bool]int{true: 1}[yes] }

func percent(part, whole int) float64 { return 100 * float64(part) / float64(whole) }

func (t *tally) add(s step, isPython, hasMachine bool) {
	t.took, t.synced = t.took+s.Took, t.synced+s.synced
	t.pythonSucceeded += count(isPython && s.Succeeded)
	if hasMachine {
		t.held += s.Took
	}
	if s.onLinux {
		t.onLinux, t.busy = t.onLinux+1, t.busy+s.Took
	}
}

// task runs a trace in a new fork of the tree, and so on a new machine.
func (b *bench) task(workspace, backend string, commands []string) (steps []step) {
	must(b.Workspace("tree").Fork(b.ctx, api.ForkRequest{Name: workspace}))
	b.awaitQuiet()
	for _, command := range commands {
		steps = append(steps, b.step(workspace, backend, command))
	}
	check(b.Workspace(workspace).ResetMachine(b.ctx))
	b.awaitQuiet()
	return steps
}

func (b *bench) differingSources(one, other string) (paths []string) {
	for difference, err := range b.Workspace(one).Diff(b.ctx, api.DiffRequest{From: api.Ref{Workspace: other}}) {
		check(err)
		if name := string(difference.Path); slices.Contains(sourceTypes, path.Ext(name)) && !strings.HasPrefix(name, ".git/") {
			paths = append(paths, name)
		}
	}
	return paths
}
