package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/pkg/api"
)

// compareScript times a script in the isolate and in local bash, once it has seen them give the same lines. It returns the isolate's times.
func (b *bench) compareScript(measure string, target float64, rounds int, workspace, dir, script string) []time.Duration {
	if sorted(b.exec(workspace, api.BackendIsolate, script)) != sorted(must(bash(dir, script))) {
		panic(fmt.Errorf("%q: the isolate and bash differ", script))
	}
	times := inTurns(rounds, func() { b.exec(workspace, api.BackendIsolate, script) }, func() { must(bash(dir, script)) })
	reportRatio(measure, median(times[0]), median(times[1]), target)
	return times[0]
}

func jobs(b *bench) {
	dir := must(os.MkdirTemp(b.dir, ""))
	check(os.WriteFile(dir+"/f", []byte(strings.Repeat("a line with x\na line without\n", 50)), 0o644))
	b.load("w", dir)
	const pipeline = "cat f | grep x | wc -l"
	times := b.compareScript("`cat f \\| grep x \\| wc -l`, against `bash -c`", 1, 2000, "w", dir, pipeline)
	reportRatio("… its 99th percentile, against its median", percentile(times, 99), median(times), 4)
	compare("… writing its answer to a file, against only reading", 1.5, 2000,
		func() { b.exec("w", api.BackendIsolate, pipeline+" >count") }, func() { b.exec("w", api.BackendIsolate, pipeline) })
	compare("A warm container job `true`, against `bwrap … true`", 4, 500,
		func() { b.exec("w", api.BackendContainer, "true") }, func() { run("", "bwrap", append(sandbox, "true")...) })
}

// starts measures the command's start, and the server's, against Node's.
func starts(b *bench) {
	node := func() { run("", "node", "-e", "0") }
	job := func() { check(b.command("exec", "true").Run()) }
	compare("`berth exec true`, against `node -e 0`", 0.5, 100, job, node)
	var ours, baseline []time.Duration
	for range 15 {
		check(b.command("down").Run())
		ours, baseline = append(ours, timed(job)), append(baseline, timed(node))
	}
	reportRatio("… when it must first start the server again", median(ours), median(baseline), 10)
	b.restart()
	time.Sleep(10 * time.Second)
	reportBytes("The idle server's resident memory", b.memory("VmRSS"), 150)
}

// heldJobs holds a thousand jobs at once, each with a pipeline under way.
func heldJobs(b *bench) {
	const count, holdFor = 1000, 20 * time.Second
	b.restart(fmt.Sprint("BERTH_ISOLATE_SLOTS=", count))
	// Resident memory would count the snapshot's shared pages once for each instance that maps them.
	proportional := func() int64 { return must(memoryOf(b.pid, "smaps_rollup", "Pss")) }
	before, peak, start := proportional(), int64(0), time.Now()
	var all sync.WaitGroup
	failures := make(chan string, count)
	for range count {
		all.Go(func() {
			command := fmt.Sprintf("for i in 1 2 3; do x=$x$i; done; sleep %d | cat; echo $x", int(holdFor.Seconds()))
			if result, err := b.Exec(b.ctx, api.ExecRequest{Workspace: "warm", Backend: api.BackendIsolate, Command: api.Text(command)}); err != nil || result.Stdout != "123\n" {
				failures <- fmt.Sprint(result, err)
			}
		})
	}
	for ; time.Since(start) < holdFor; time.Sleep(time.Second) {
		peak = max(peak, proportional())
	}
	if all.Wait(); len(failures) > 0 {
		panic(<-failures)
	} else if time.Since(start) >= 2*holdFor {
		panic("the jobs were not all held at once")
	}
	reportBytes("1,000 jobs held at once: memory for each", (peak-before)/count, 3)
}
