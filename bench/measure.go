package main

import (
	"bytes"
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

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}

// sideBySide returns the median time of each. They take turns in short stretches, so that both meet the same
// weather, after a tenth as many rounds to warm up.
func sideBySide(rounds int, ours, baseline func()) (time.Duration, time.Duration) {
	var times [2][]time.Duration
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
	return median(times[0]), median(times[1])
}

func spell(d time.Duration) string {
	if d >= time.Second {
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	return fmt.Sprintf("%.3g ms", d.Seconds()*1000)
}

func verdict(met bool) string { return map[bool]string{true: "yes", false: "**no**"}[met] }

func reportRatio(measure string, ours, baseline time.Duration, target float64) {
	ratio := float64(ours) / float64(baseline)
	fmt.Printf("| %s | %s | %s | %.2f× | ≤ %g× | %s |\n", measure, spell(ours), spell(baseline), ratio, target, verdict(ratio <= target))
}

func compare(measure string, target float64, rounds int, ours, baseline func()) {
	a, b := sideBySide(rounds, ours, baseline)
	reportRatio(measure, a, b, target)
}

func reportBytes(measure string, bytes int64, targetMB float64) {
	megabytes := float64(bytes) / 1e6
	fmt.Printf("| %s | %.3g MB | | | < %g MB | %s |\n", measure, megabytes, targetMB, verdict(megabytes < targetMB))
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
	var stdout, stderr bytes.Buffer
	command := exec.Command("/bin/bash", "-c", script)
	command.Dir, command.Env, command.Stdout, command.Stderr = dir, append(job.BaseEnv(), "HOME=/nonexistent"), &stdout, &stderr
	err := command.Run()
	return stdout.String(), err
}

// sandbox is bubblewrap's arguments for a machine with /usr and nothing else.
var sandbox = []string{
	"--unshare-all", "--die-with-parent", "--ro-bind", "/usr", "/usr", "--symlink", "usr/bin", "/bin", "--symlink", "usr/lib", "/lib",
	"--symlink", "usr/lib64", "/lib64", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp",
}
