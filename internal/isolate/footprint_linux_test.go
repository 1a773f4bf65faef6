package isolate_test

import (
	"context"
	"io"
	"os"
	"regexp"
	"runtime/debug"
	"strconv"
	"sync"
	"testing"

	"github.com/berth/berth/internal/shell/shelltest"
	"github.com/berth/berth/internal/testenv"
)

// footprint is the process's share of real memory, in bytes.
func footprint(t *testing.T) int {
	t.Helper()
	debug.FreeOSMemory()
	report, err := os.ReadFile("/proc/self/smaps_rollup")
	if err != nil {
		t.Fatal(err)
	}
	kib, _ := strconv.Atoi(string(regexp.MustCompile(`Pss: +(\d+)`).FindSubmatch(report)[1]))
	return kib << 10
}

type arrival struct{ *sync.WaitGroup }

func (a arrival) Write(p []byte) (int, error) {
	a.Done()
	return len(p), nil
}

func TestHeldJobsAreSmall(t *testing.T) {
	const jobs = 1000
	r, edit := start(t), testenv.Edit(t)
	before := footprint(t)
	ctx, stop := context.WithCancel(t.Context())
	idle, hold := io.Pipe()
	defer hold.Close()
	var arrived, ended sync.WaitGroup
	arrived.Add(jobs)
	for range jobs {
		a := shelltest.Attempt(edit.Tree().Edit(), "x=$(seq 3 | wc -l); echo $x; read line")
		a.Stdin, a.Stdout = idle, arrival{&arrived}
		ended.Go(func() {
			if outcome, err := r.Run(ctx, a); err != nil || !outcome.Stopped {
				t.Errorf("%+v, %v", outcome, err)
				arrived.Done()
			}
		})
	}
	arrived.Wait()
	each := (footprint(t) - before) / jobs
	stop()
	ended.Wait()
	if t.Logf("%d KiB a job", each>>10); each > 3e6 {
		t.Errorf("a held job takes %d bytes", each)
	}
}
