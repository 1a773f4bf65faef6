package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/berth/berth/internal/testenv/cluster"
	"github.com/berth/berth/pkg/api"
)

// A cost is a running total of the fleet's.
type cost struct {
	name, unit string
	read       func() float64
}

// costs measures what a job and a workspace take of a fleet, in units that other work on the machine hardly changes.
func costs(b *bench) {
	const clients = 16
	f := b.startFleet(3)
	defer f.stop()
	programs := []string{cluster.Coordinator, cluster.IsolateWorker, cluster.VMWorker}
	for _, program := range programs {
		f.Start(program, program)
	}
	f.awaitWorkers()
	total := func(prefix string) func() float64 {
		return func() float64 { return sumOfSeries(f.Processes(programs...), prefix) }
	}
	heads := cost{"heads' growth", "B", total(`berth_stream_bytes{stream="BERTH_HEADS`)}
	stored := cost{"written to S3", "B", total(`berth_store_bytes_total{operation="put"`)}
	perJob := []cost{
		{"JetStream writes", "", total("berth_stream_writes_total")},
		{"decision log", "B", total(`berth_stream_bytes{stream="BERTH_DECISIONS"`)}, {"job record", "B", total(`berth_stream_bytes{stream="BERTH_JOBS"`)},
		{"S3 PUTs", "", total(`berth_store_seconds_count{operation="put"`)}, stored,
	}
	for _, program := range append(programs, cluster.NATS) {
		perJob = append(perJob, cost{"CPU of " + program, "ms", func() float64 { return cpuMilliseconds(f.Processes(program)) }})
	}
	measure := func(what string, count int64, costs []cost, work func(client int, number int64)) {
		var started atomic.Int64
		run := func(until int64) {
			repeatedly(clients, func() bool { return started.Load() < until }, func(client int) { work(client, started.Add(1)) })
		}
		run(4 * clients)
		before, first := make([]float64, len(costs)), started.Load()
		for i, c := range costs {
			before[i] = c.read()
		}
		run(first + count)
		for i, c := range costs {
			each := (c.read() - before[i]) / float64(started.Load()-first)
			report(row{measure: what + ": " + c.name, ours: strings.TrimSpace(fmt.Sprintf("%.2f %s", each, c.unit))})
		}
	}
	job := func(backend, command string, workspaces int) func(int, int64) {
		return func(client int, number int64) {
			f.exec(fmt.Sprint("w", client%workspaces), backend, strings.ReplaceAll(command, "NAME", fmt.Sprint("f", client, "-", number%8)))
		}
	}
	measure("An isolate job that writes", 2000, perJob, job(api.BackendIsolate, "seq 100 >NAME", clients))
	measure("An isolate job that reads", 2000, perJob, job(api.BackendIsolate, "cat f* | grep 7 | wc -l", clients))
	measure("A container job that writes", 500, perJob, job(api.BackendContainer, "seq 100 >NAME", 4))
	measure("A workspace after one small job", 1000, []cost{heads}, func(_ int, number int64) {
		f.exec(fmt.Sprint("idle", number), api.BackendIsolate, "seq 100 >f")
	})
}

// sumOfSeries adds up the metrics that begin with a prefix.
func sumOfSeries(processes []*cluster.Process, prefix string) (sum float64) {
	for _, p := range processes {
		response := must(http.Get("http://" + p.Address + "/metrics"))
		text := must(io.ReadAll(response.Body))
		check(response.Body.Close())
		for line := range strings.Lines(string(text)) {
			if strings.HasPrefix(line, prefix) {
				sum += must(strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64))
			}
		}
	}
	return sum
}

// cpuMilliseconds leaves out the processes' children, and so a container's own work.
func cpuMilliseconds(processes []*cluster.Process) (sum float64) {
	const tickMilliseconds = 10
	for _, p := range processes {
		_, stat, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID())))), ") ")
		for _, ticks := range strings.Fields(stat)[11:13] {
			sum += must(strconv.ParseFloat(ticks, 64)) * tickMilliseconds
		}
	}
	return sum
}
