package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/berth/berth/internal/job"
)

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

func percentile(times []time.Duration, percent int) time.Duration {
	slices.Sort(times)
	return times[len(times)*percent/100]
}

func median(times []time.Duration) time.Duration { return percentile(times, 50) }

// sideBySide returns the median time of each.
func sideBySide(rounds int, ours, baseline func()) (time.Duration, time.Duration) {
	times := inTurns(rounds, ours, baseline)
	return median(times[0]), median(times[1])
}

// inTurns times each in short stretches, so that both meet the same weather, after a tenth as many rounds to warm up.
func inTurns(rounds int, ours, baseline func()) (times [2][]time.Duration) {
	stretch := max(1, rounds/10)
	for done := -stretch; done < rounds; done += stretch {
		for side, work := range []func(){ours, baseline} {
			for range stretch {
				if took := timed(work); done >= 0 {
					times[side] = append(times[side], took)
				}
			}
		}
	}
	return times
}

func compare(measure string, target float64, rounds int, ours, baseline func()) {
	a, b := sideBySide(rounds, ours, baseline)
	reportRatio(measure, a, b, target)
}

// run runs a local program that must succeed, and returns its output.
func run(dir, name string, args ...string) string {
	command := exec.Command(name, args...)
	command.Dir, command.Stderr = dir, os.Stderr
	output, err := command.Output()
	if err != nil {
		panic(fmt.Errorf("%s %q: %w", name, args, err))
	}
	return string(output)
}

// bash runs a script locally, as a job would be run.
func bash(dir, script string) (string, error) {
	var stdout bytes.Buffer
	err := bashCommand(context.Background(), dir, script, &stdout).Run()
	return stdout.String(), err
}

func bashCommand(ctx context.Context, dir, script string, stdout *bytes.Buffer) *exec.Cmd {
	command := exec.CommandContext(ctx, "/bin/bash", "-c", script)
	command.Dir, command.Env, command.Stdout, command.Stderr = dir, append(job.BaseEnv(), "HOME=/nonexistent"), stdout, new(bytes.Buffer)
	return command
}

// sandbox is bubblewrap's arguments for a machine with /usr and nothing else.
var sandbox = []string{
	"--unshare-all", "--die-with-parent", "--ro-bind", "/usr", "/usr", "--symlink", "usr/bin", "/bin", "--symlink", "usr/lib", "/lib",
	"--symlink", "usr/lib64", "/lib64", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp",
}
