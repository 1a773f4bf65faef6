package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/pkg/api"
)

// machineStarts measures what a job pays for another backend's edit, and for being a workspace's first.
func machineStarts(b *bench) {
	const (
		file   = "tree/009/50/0095000.txt"
		look   = "read -r line <" + file
		rounds = 300
	)
	b.restart("BERTH_MACHINES=4")
	b.fill("large", 100_000)
	job := func(workspace string) time.Duration {
		return timed(func() { b.exec(workspace, api.BackendContainer, look) })
	}
	b.exec("large", api.BackendContainer, "find . -size +1M") // The machine has seen every file.
	var warm, edited []time.Duration
	for i := range rounds {
		b.exec("large", api.BackendIsolate, "true") // So that both follow a job in the isolate.
		warm = append(warm, job("large"))
		b.exec("large", api.BackendIsolate, fmt.Sprintf("sed -i '1s/.*/edit %d/' %s", i, file))
		edited = append(edited, job("large"))
	}
	if got := b.exec("large", api.BackendContainer, look+"; echo $line"); got != fmt.Sprintln("edit", rounds-1) {
		panic("the machine did not see the edit")
	}
	reportRatio("A job after an isolate's edit among 100,000 files, against a warm job", median(edited), median(warm), 1.5)

	var first []time.Duration
	warm = nil
	for i := range rounds / 10 {
		name := fmt.Sprint("fork", i)
		must(b.Workspace("large").Fork(b.ctx, api.ForkRequest{Name: name}))
		const refill = 400 * time.Millisecond // Both wait, since a job after a pause is slower.
		time.Sleep(refill)
		first = append(first, job(name))
		time.Sleep(refill)
		warm = append(warm, job(name))
		check(b.Workspace(name).ResetMachine(b.ctx))
	}
	reportRatio("The first job of a workspace of 100,000 files, from the pool, against a warm job", median(first), median(warm), 3)
}

// guestMemory counts all that computerd has resident, the pages of its program included.
func guestMemory(b *bench) {
	b.restart("BERTH_WARM_MACHINES=0")
	b.exec("w", api.BackendContainer, "true")
	b.exec("w", api.BackendContainer, "head -c 5000000000 /dev/urandom >large")
	if must(b.Workspace("w").Stat(b.ctx, "large")).Size != 5e9 {
		panic("the file was not committed whole")
	}
	reportBytes("computerd's peak resident memory while a job writes 5 GB", must(memoryOf(b.computerds()[0], "status", "VmHWM")), 150)
}

// computerds returns the processes of the server's containers.
func (b *bench) computerds() (pids []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", b.pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			if arguments, _ := os.ReadFile("/proc/" + child + "/cmdline"); strings.Contains(string(arguments), "--container") {
				pids = append(pids, must(strconv.Atoi(child)))
			}
		}
	}
	return pids
}

// awaitQuiet returns once the server and its containers have stopped using the processor.
func (b *bench) awaitQuiet() {
	for last, deadline := "", time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(40 * time.Millisecond) {
		var ticks string
		for _, pid := range append(b.computerds(), b.pid) {
			stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
			if fields := strings.Fields(string(stat)); len(fields) > 14 {
				ticks += fields[13] + fields[14]
			}
		}
		if ticks == last {
			return
		}
		last = ticks
	}
}
