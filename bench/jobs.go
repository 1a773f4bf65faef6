package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/pkg/api"
)

// compareScript times a script in the isolate and in local bash, once it has seen them give the same lines.
func (b *bench) compareScript(measure string, target float64, rounds int, workspace, dir, script string) {
	if sorted(b.exec(workspace, api.BackendIsolate, script)) != sorted(must(bash(dir, script))) {
		panic(fmt.Errorf("%q: the isolate and bash differ", script))
	}
	compare(measure, target, rounds, func() { b.exec(workspace, api.BackendIsolate, script) }, func() { must(bash(dir, script)) })
}

func jobs(b *bench) {
	dir := must(os.MkdirTemp(b.dir, ""))
	check(os.WriteFile(dir+"/f", []byte(strings.Repeat("a line with x\na line without\n", 50)), 0o644))
	b.load("w", dir)
	b.compareScript("`cat f \\| grep x \\| wc -l`, against `bash -c`", 2, 2000, "w", dir, "cat f | grep x | wc -l")
	compare("A warm container job `true`, against `bwrap … true`", 4, 500,
		func() { b.exec("w", api.BackendContainer, "true") }, func() { run("", "bwrap", append(sandbox, "true")...) })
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
