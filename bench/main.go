// Command bench measures Berth beside a baseline, in one run, with fsync on, and prints the ratios.
// docs/performance.md gives the method and the figures.
//
//	go run ./bench [flags] [SUITE...]
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
)

type suite struct {
	name string
	run  func(*bench)
}

var suites = slices.Concat([]suite{
	{"tasks", wholeTasks}, {"jobs", jobs}, {"start", starts}, {"import", importTree}, {"write", smallWrite}, {"million", millionFiles}, {"bigfile", bigFile}, {"idle", idleWorkspaces},
	{"tools", textTools}, {"git", gitStatus}, {"held", heldJobs}, {"traces", agentTraces}, {"governance", governance}, {"proxy", proxy}, {"ways", waysIn},
}, linuxSuites, scriptSuites, fleetSuites)

var (
	program = flag.String("berth", "", "the berth `program` (default: build it)")
	traces  = flag.String("traces", "", "`file` of agents' traces, one JSON object with \"commands\" a line, for the suites traces and tasks")
	every   = flag.Int("every", 1, "take only every `n`th trace")
	page    = flag.String("record", "", "`page` whose table takes the rows, such as docs/performance.md; its chart is drawn beside it")
	tree    = flag.String("tree", "", "`repository` that the traces run against")
)

func main() {
	if len(os.Args) == 2 && os.Args[1] == insideSandbox {
		timeCommandsHere()
		return
	}
	flag.Parse()
	log.SetFlags(0)
	names := make([]string, len(suites))
	for i, s := range suites {
		names[i] = s.name
	}
	for _, name := range flag.Args() {
		if !slices.Contains(names, name) {
			log.Fatalf("there is no suite %q: choose from %s", name, strings.Join(names, ", "))
		}
	}
	if !runSuites(flag.Args()) {
		os.Exit(1)
	}
}

func runSuites(chosen []string) (ok bool) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	scratch := must(os.MkdirTemp("", "berth-bench-"))
	defer os.RemoveAll(scratch)
	if *program == "" {
		*program = scratch + "/berth"
		run("", "go", "build", "-o", *program, "github.com/berth/berth/cmd/berth")
	}
	fmt.Print(tableHead)
	ok = true
	for _, s := range suites {
		if ctx.Err() == nil && (len(chosen) == 0 || slices.Contains(chosen, s.name)) {
			ok = runSuite(ctx, s, must(os.MkdirTemp(scratch, s.name))) && ok
		}
	}
	return ok
}

// runSuite gives a suite a fresh server. A suite that fails, or gets a wrong answer, panics.
func runSuite(ctx context.Context, s suite, dir string) (ok bool) {
	b := &bench{ctx: ctx, dir: dir}
	defer func() {
		if fault := recover(); fault != nil {
			log.Printf("%s: %v", s.name, fault)
		}
		b.stop()
		_ = os.RemoveAll(dir)
	}()
	b.start()
	runningSuite, reported = s.name, nil
	if s.run(b); *page != "" && s.name != "costs" { // Those have no baseline, and stand in docs/operations.md.
		record(*page, reported)
	}
	return true
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(err error) { must(0, err) }
