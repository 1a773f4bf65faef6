// Package tooltest runs a command with one of the isolate's utilities and with the real program,
// on the same files, and compares output, errors, exit status and the files that are left.
//
// The real program runs under bubblewrap as root, with the files at /workspace.
package tooltest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/shell"

	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/web/webtest"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// Tools are the utilities under test, by name. One that spawns a program needs that here too.
type Tools = map[string]proc.Func

// A Harness compares utilities on one fixture. Every case starts from a fresh copy of it.
// It is not safe for concurrent use.
type Harness struct {
	// Internet, if set, is what both sides reach. Otherwise they have no network.
	Internet *webtest.Internet

	tools Tools
	// pristine is the fixture, and scratch the copy that real programs run on.
	pristine, scratch string
	scratchIsClean    bool
	initial           map[string]string
	base              *jetstreamfs.Edit
}

// An Expectation says what our utility may do with a case.
type Expectation int

// The expectations.
const (
	Served          Expectation = iota // it does what the real program does
	Declined                           // it declines; the real program is not run
	Limited                            // it ends at a named limit; the real program is not run
	ServedOrDecline                    // for generated cases: it is never wrong
)

// A Case is one command.
type Case struct {
	Args []string
	// Stdin arrives through a pipe.
	Stdin string
	// Env holds K=V settings on top of a job's own.
	Env []string
	// Dir is the working directory, relative to /workspace.
	Dir    string
	Expect Expectation
	// Merged sends standard error to standard output, so that their order counts.
	Merged bool
	// Unordered sorts lines before comparing, for output in the order of a directory walk.
	Unordered bool
	// Filter, if set, is applied to both sides' output first.
	Filter func(string) string
	// Memory is the job's budget in bytes. The default is 256 MiB.
	Memory int64

	online bool
}

// A Result is what one side did.
type Result struct {
	Stdout, Stderr string
	Status         int
	// Tree describes each path's type, mode, time and content.
	Tree map[string]string
	// Abandoned is why our utility declined or hit a limit.
	Abandoned error
}

// Words splits a command line as bash would, quotes and $'...' included, but expands no globs.
func Words(t testing.TB, line string) []string {
	t.Helper()
	words, err := shell.Fields(line, func(string) string { return "" })
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	return words
}

// Same checks that each command line is served exactly.
func (h *Harness) Same(t testing.TB, lines ...string) {
	t.Helper()
	h.Each(t, Case{}, lines...)
}

// Declines checks that each command line is declined.
func (h *Harness) Declines(t testing.TB, lines ...string) {
	t.Helper()
	h.Each(t, Case{Expect: Declined}, lines...)
}

// Each checks each command line with the settings of a case. An argument may hold several lines.
func (h *Harness) Each(t testing.TB, c Case, lines ...string) {
	t.Helper()
	for line := range strings.Lines(strings.Join(lines, "\n")) {
		if c.Args = Words(t, line); len(c.Args) > 0 {
			h.Check(t, c)
		}
	}
}

// Check runs a case, reports any difference as a test error, and returns our side's result.
func (h *Harness) Check(t testing.TB, c Case) Result {
	t.Helper()
	ours := h.Ours(t, c)
	problem := judgeEnding(c.Expect, ours.Abandoned)
	if problem == "" && ours.Abandoned == nil {
		problem = differences(c, h.Real(t, c), ours)
	}
	if problem != "" {
		t.Errorf("%q%s\n%s", c.Args, describeInput(c.Stdin), problem)
	}
	return ours
}

func describeInput(stdin string) string {
	if stdin == "" {
		return ""
	}
	return fmt.Sprintf(" with input %.200q", stdin)
}

func differences(c Case, real, ours Result) string {
	var report strings.Builder
	if real.Status != ours.Status {
		fmt.Fprintf(&report, "status: real %d, ours %d\n", real.Status, ours.Status)
	}
	report.WriteString(firstDifference("stdout", c.lines(real.Stdout), c.lines(ours.Stdout)))
	report.WriteString(firstDifference("stderr", c.lines(real.Stderr), c.lines(ours.Stderr)))
	paths := maps.Clone(real.Tree)
	maps.Copy(paths, ours.Tree)
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if real.Tree[path] != ours.Tree[path] {
			fmt.Fprintf(&report, "file %q:\n  real %.300q\n  ours %.300q\n", path, real.Tree[path], ours.Tree[path])
		}
	}
	return report.String()
}

func (c Case) lines(output string) []string {
	if c.Filter != nil {
		output = c.Filter(output)
	}
	lines := slices.Collect(strings.Lines(output))
	if c.Unordered {
		slices.Sort(lines)
	}
	return lines
}

func firstDifference(stream string, real, ours []string) string {
	if slices.Equal(real, ours) {
		return ""
	}
	i := 0
	for i < min(len(real), len(ours)) && real[i] == ours[i] {
		i++
	}
	const shown = 3
	from := func(lines []string) string { return strings.Join(lines[i:min(len(lines), i+shown)], "") }
	return fmt.Sprintf("%s from line %d:\n  real %.400q\n  ours %.400q\n", stream, i+1, from(real), from(ours))
}
