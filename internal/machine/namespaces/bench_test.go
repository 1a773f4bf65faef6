//go:build linux

package namespaces

import (
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/machine/machinetest"
	"github.com/berth/berth/internal/testenv"
)

// BenchmarkWarmJob takes turns between a job that does nothing and bubblewrap doing the same.
func BenchmarkWarmJob(b *testing.B) {
	bwrap := testenv.Need(b, "bwrap")
	w := machinetest.NewPool(b, New(Options{StateDir: b.TempDir()})).Workspace(b)
	w.Run("true")
	var ours, theirs []time.Duration
	for b.Loop() {
		began := time.Now()
		w.Run("true")
		ours, began = append(ours, time.Since(began)), time.Now()
		err := exec.Command(bwrap, "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "true").Run()
		if theirs = append(theirs, time.Since(began)); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(medianMilliseconds(ours), "job-ms")
	b.ReportMetric(medianMilliseconds(theirs), "bwrap-ms")
}

func medianMilliseconds(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}
