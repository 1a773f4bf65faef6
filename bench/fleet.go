package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth/berth/internal/testenv/cluster"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

var fleetSuites = []suite{{"scale", scaleOut}, {"throughput", throughput}, {"recovery", recovery}, {"soak", soak}, {"costs", costs}}

// A fleetBench is a bench whose client is one of a fleet's.
type fleetBench struct {
	*bench
	*cluster.Cluster
	stop func()
}

// startFleet starts NATS and MinIO in place of the all-in-one server. The caller stops them.
func (b *bench) startFleet(servers int) (f fleetBench) {
	b.stop()
	h := &harness{dir: b.dir}
	defer func() {
		if f.stop == nil {
			h.close()
		}
	}()
	options := cluster.Options{Programs: h.TempDir(), Servers: servers}
	check(cluster.Build(options.Programs))
	c := cluster.New(h, options)
	return fleetBench{&bench{ctx: b.ctx, Client: client.New(c.Connect("operator", nil))}, c, h.close}
}

func (f fleetBench) awaitWorkers() {
	f.Await("every worker has joined", func() bool {
		ctx, cancel := context.WithTimeout(f.ctx, 5*time.Second)
		defer cancel()
		status, err := f.Status(ctx)
		check(f.ctx.Err())
		return err == nil && len(status.Workers) == len(f.Processes(cluster.IsolateWorker, cluster.VMWorker))
	})
}

// repeatedly has some clients do work at once, each for as long as more holds.
func repeatedly(clients int, more func() bool, work func(client int)) {
	all, ctx := errgroup.WithContext(context.Background())
	for client := range clients {
		all.Go(func() (err error) {
			defer func() {
				if fault := recover(); fault != nil {
					err = fmt.Errorf("%v", fault)
				}
			}()
			for ctx.Err() == nil && more() {
				work(client)
			}
			return nil
		})
	}
	check(all.Wait())
}

// perSecond counts the work that ends within a span, which begins once the clients have got going.
func perSecond(clients int, span time.Duration, work func(client int)) float64 {
	var done atomic.Int64
	from := time.Now().Add(span / 4)
	repeatedly(clients, func() bool { return time.Since(from) < span }, func(client int) {
		work(client)
		if since := time.Since(from); since >= 0 && since < span {
			done.Add(1)
		}
	})
	return float64(done.Load()) / span.Seconds()
}

func reportRates(measure string, ours, baseline, target float64) {
	report(row{
		measure: measure, ours: fmt.Sprintf("%.0f/s", ours), baseline: fmt.Sprintf("%.0f/s", baseline), ratio: spellRatio(ours / baseline),
		target: fmt.Sprintf("≥ %g×", target), met: verdict(ours/baseline >= target),
	})
}

func scaleOut(b *bench) {
	f := b.startFleet(1)
	defer f.stop()
	f.Start("coordinator", cluster.Coordinator)
	rateWith := func(workers int) float64 {
		for i := len(f.Processes(cluster.IsolateWorker)); i < workers; i++ {
			f.Start(fmt.Sprint("worker-", i), cluster.IsolateWorker, "--isolate-slots", "4")
		}
		f.awaitWorkers()
		sleep := func(client int) { f.exec(fmt.Sprint("w", client), api.BackendIsolate, "sleep 0.1") }
		perSecond(64, 4*time.Second, sleep) // A worker joins before it has loaded its guest.
		return perSecond(64, 12*time.Second, sleep)
	}
	one := rateWith(1)
	reportRates("Jobs that sleep 100 ms on 8 workers of 4 slots, against 1", rateWith(8), one, 7.2)
}

func throughput(b *bench) {
	const clients, rounds, span = 64, 3, 3 * time.Second
	dir := must(os.MkdirTemp(b.dir, ""))
	check(os.WriteFile(dir+"/f", []byte(strings.Repeat("a line with x\na line without\n", 50)), 0o644))
	for client := range clients {
		b.load(fmt.Sprint("w", client), dir)
	}
	for _, script := range []string{"cat f | grep x | wc -l", "echo hi"} {
		want := must(bash(dir, script))
		var ours, baseline float64
		for range rounds {
			ours += perSecond(clients, span, func(client int) { same(b.exec(fmt.Sprint("w", client), api.BackendIsolate, script), want) }) / rounds
			baseline += perSecond(2*runtime.NumCPU(), span, func(int) { same(must(bash(dir, script)), want) }) / rounds
		}
		reportRates(code(script)+" from 64 clients, against `bash -c` on all cores", ours, baseline, 1)
	}
}
