package main

import (
	"flag"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/testenv/cluster"
	"github.com/berth/berth/pkg/api"
)

var soakJobs = flag.Int64("soak-jobs", 200_000, "how many jobs the soak suite runs after its warm-up")

const soakClients = 32

// soak compares what a fleet holds after a warm-up with what it holds after ten times as many jobs.
func soak(b *bench) {
	const flat = 1.2
	f := b.startFleet(1)
	defer f.stop()
	programs := []string{cluster.Coordinator, cluster.IsolateWorker, cluster.VMWorker}
	for _, program := range programs {
		f.Start(program, program, "--cache-mb", "1") // Caches that the warm-up had not filled would pass for a leak.
	}
	f.awaitWorkers()
	js := f.JetStream()
	var sent atomic.Int64
	type gauge struct {
		name   string
		read   func() float64
		spell  func(float64) string
		target bool
	}
	bytes, number := func(v float64) string { return spellBytes(int64(v)) }, func(v float64) string { return fmt.Sprint(v) }
	var gauges []gauge
	for _, p := range f.Processes(programs...) {
		gauges = append(gauges,
			gauge{"memory of the " + p.Name, func() float64 { return float64(must(memoryOf(p.PID(), "status", "RssAnon"))) }, bytes, true},
			gauge{"goroutines of the " + p.Name, func() float64 { return metric(p, "go_goroutines") }, number, true},
			gauge{"descriptors of the " + p.Name, func() float64 { return metric(p, "process_open_fds") }, number, true})
	}
	gauges = append(gauges, gauge{"JetStream's consumers", func() float64 { return float64(must(js.AccountInfo(f.ctx)).Consumers) }, number, true},
		gauge{"memory of nats-server, which indexes four days of jobs", func() float64 {
			return float64(must(memoryOf(f.Process("nats-1").PID(), "status", "RssAnon")))
		}, bytes, false})
	// The least of some readings leaves out what a background task holds for a moment.
	after := func(jobs int64) (readings []float64) {
		end := sent.Load() + jobs
		repeatedly(soakClients, func() bool { return sent.Load() < end }, func(client int) { f.soakJob(client, sent.Add(1)) })
		time.Sleep(75 * time.Second) // Connections to MinIO stay open for a minute, and how many there are is chance.
		for _, g := range gauges {
			least := math.Inf(1)
			for range 5 {
				least = min(least, g.read())
				time.Sleep(100 * time.Millisecond)
			}
			readings = append(readings, least)
		}
		return readings
	}
	before := after(*soakJobs / 10)
	for i, now := range after(*soakJobs) {
		g, ratio := gauges[i], now/before[i]
		r := row{measure: fmt.Sprintf("After %d jobs, against before: %s", *soakJobs, g.name), ours: g.spell(now), baseline: g.spell(before[i]), ratio: spellRatio(ratio)}
		if g.target {
			r.target, r.met = fmt.Sprintf("≤ %g×", flat), verdict(ratio <= flat)
		}
		report(r)
	}
}

// soakJob is mostly a small isolate job. Some write, have an ID, are detached, or go to Linux.
func (f fleetBench) soakJob(client int, number int64) {
	request := api.ExecRequest{Workspace: fmt.Sprint("w", client), Backend: api.BackendIsolate, Command: "echo a b | wc -w", Detach: number%20 == 1}
	if number%4 == 0 {
		request.Command = api.Text(fmt.Sprintf("echo %d >f%d", number, number%64))
	}
	if number%7 == 0 {
		request.ID = fmt.Sprint(number)
	}
	if client == 0 {
		request.Backend = api.BackendContainer
	}
	result := must(f.Exec(f.ctx, request))
	if request.Detach {
		result = must(f.Follow(f.ctx, result.Job, io.Discard, io.Discard))
	}
	if result.Status != api.StatusExited || *result.ExitCode != 0 {
		panic(fmt.Errorf("%q: %s: %s", request.Command, result.Status, result.Reason))
	}
}

func metric(p *cluster.Process, name string) (value float64) {
	response := must(http.Get("http://" + p.Address + "/metrics"))
	defer response.Body.Close()
	_, rest, _ := strings.Cut(string(must(io.ReadAll(response.Body))), "\n"+name+" ")
	if _, err := fmt.Sscan(rest, &value); err != nil {
		panic(fmt.Errorf("%s has no metric %s", p.Name, name))
	}
	return value
}
