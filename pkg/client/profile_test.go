package client_test

import (
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

// These put the client and the whole server in one profile. The figures to trust come from bench/.

func BenchmarkPipeline(b *testing.B) {
	must(berth.Workspace("pipeline").WriteFile(b.Context(), "f", []byte("x\ny\n")))
	run := func() {
		if result := must(berth.Exec(b.Context(), api.ExecRequest{Workspace: "pipeline", Command: "cat f | grep x | wc -l"})); result.Stdout != "1\n" {
			b.Errorf("%+v", result)
		}
	}
	run()
	for _, clients := range []int{1, 64} {
		b.Run(fmt.Sprint(clients, " clients"), func(b *testing.B) {
			var left atomic.Int64
			var all sync.WaitGroup
			left.Store(int64(b.N))
			before := cpuTime()
			for range clients {
				all.Go(func() {
					for left.Add(-1) >= 0 {
						run()
					}
				})
			}
			all.Wait()
			b.ReportMetric(float64(cpuTime()-before)/float64(b.N), "cpu-ns/op")
		})
	}
}

// cpuTime is steadier than the clock on a busy machine.
func cpuTime() int64 {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}

func BenchmarkSmallWrite(b *testing.B) {
	for i := 0; b.Loop(); i++ {
		must(berth.Workspace("small").WriteFile(b.Context(), "dir/file", fmt.Appendf(nil, "%0256d", i)))
	}
}

func BenchmarkImport(b *testing.B) {
	source := strings.TrimSpace(string(must(exec.Command("go", "env", "GOROOT").Output()))) + "/src"
	for b.Loop() {
		must(berth.Workspace(fmt.Sprint("import", spaces.Add(1))).ImportDir(b.Context(), source, client.ImportOptions{}))
	}
}
