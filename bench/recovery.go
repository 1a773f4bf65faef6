package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"slices"
	"sync"
	"time"

	"github.com/berth/berth/internal/testenv/cluster"
	"github.com/berth/berth/pkg/api"
)

var kills = flag.Int("kills", 3, "how often the recovery suite kills each kind of process")

// recovery kills one process of a full fleet at a time, and reports the worst of each kind.
func recovery(b *bench) {
	const target = 10 * time.Second
	f := b.startFleet(3)
	defer f.stop()
	for _, program := range []string{cluster.Coordinator, cluster.IsolateWorker} {
		f.Start(program+"-1", program)
		f.Start(program+"-2", program)
	}
	// The first Linux worker gets every machine. From then on they all move to the one that is left.
	f.Start("vm-worker-1", cluster.VMWorker)
	f.awaitWorkers()
	f.warm(api.BackendContainer)
	f.Start("vm-worker-2", cluster.VMWorker)
	js := f.JetStream()
	for _, c := range []struct{ victim, program, backend string }{
		{"the Linux worker with the machines", cluster.VMWorker, api.BackendContainer},
		{"an isolate worker", cluster.IsolateWorker, api.BackendIsolate},
		{"a coordinator", cluster.Coordinator, api.BackendIsolate},
		{"the NATS server that leads most streams", cluster.NATS, api.BackendIsolate},
	} {
		var times []time.Duration
		for round := range max(1, *kills) {
			var leaders map[string]*cluster.Process
			f.Await("every stream is whole", func() bool {
				var err error
				leaders, err = f.Leaders(f.ctx, js)
				return err == nil
			})
			f.awaitWorkers()
			f.warm(c.backend)
			victim := f.Processes(c.program)[round%2]
			if c.program == cluster.NATS {
				victim = busiest(leaders)
			}
			victim.Kill()
			times = append(times, f.outage(c.backend))
			check(victim.Restart())
			time.Sleep(3 * time.Second) // Nothing says when a coordinator is back.
		}
		log.Printf("recovery: without %s: %v", c.victim, times)
		worst := slices.Max(times)
		report(row{measure: "Until new jobs succeed, after killing " + c.victim, ours: spell(worst), target: "< 10 s", met: verdict(worst < target)})
	}
}

func busiest(leaders map[string]*cluster.Process) (most *cluster.Process) {
	led := map[*cluster.Process]int{}
	for _, leader := range leaders {
		if led[leader]++; led[leader] > led[most] {
			most = leader
		}
	}
	return most
}

// probed returns the workspaces that a backend's jobs go to. The isolate's are many, so that their heads lie in most shards.
func probed(backend string) (names []string) {
	for i := range map[string]int{api.BackendIsolate: 16, api.BackendContainer: 2}[backend] {
		names = append(names, fmt.Sprint(backend, i))
	}
	return names
}

func (f fleetBench) warm(backend string) {
	for _, workspace := range probed(backend) {
		f.exec(workspace, backend, "true")
	}
}

// outage sends each workspace a writing job twice a second, and repeats none. It returns how long it took until
// every workspace had committed one that was sent after the last to fail.
func (f fleetBench) outage(backend string) (took time.Duration) {
	const every, probeFor = 500 * time.Millisecond, 15 * time.Second
	workspaces, began := probed(backend), time.Now()
	committedAt := make([]time.Duration, int(probeFor/every)*len(workspaces))
	var probes sync.WaitGroup
	for i := range committedAt {
		time.Sleep(time.Until(began.Add(time.Duration(i) * every / time.Duration(len(workspaces)))))
		probes.Go(func() {
			ctx, cancel := context.WithTimeout(f.ctx, 2*probeFor)
			defer cancel()
			var result api.Result
			request := api.ExecRequest{Workspace: workspaces[i%len(workspaces)], Backend: backend, Command: api.Text(fmt.Sprintf("echo %d >f%d", began.UnixNano(), i))}
			if f.Call(ctx, api.SubjectExec, request, &result) == nil && result.Status == api.StatusExited && result.Revision > result.Base {
				committedAt[i] = time.Since(began)
			}
		})
	}
	probes.Wait()
	first := map[int]time.Duration{}
	for i := len(committedAt) - 1; i >= 0 && committedAt[i] != 0; i-- {
		if earliest, ok := first[i%len(workspaces)]; !ok || committedAt[i] < earliest {
			first[i%len(workspaces)] = committedAt[i]
		}
	}
	if len(first) < len(workspaces) {
		panic(fmt.Errorf("jobs still failed after %v", probeFor))
	}
	for _, at := range first {
		took = max(took, at)
	}
	return took
}
