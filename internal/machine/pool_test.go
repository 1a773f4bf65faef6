package machine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// A poolTest's jobs exit with their machine's number. The command "hold" runs until it is stopped.
type poolTest struct {
	*Pool
	t       *testing.T
	driver  *standInDriver
	base    *jetstreamfs.Edit
	retired journal
	holding chan struct{}
}

func newPoolTest(t *testing.T, options Options) *poolTest {
	p := &poolTest{t: t, base: fixture(t), holding: make(chan struct{})}
	options.OnRetire = p.retired.add
	p.Pool, p.driver = standInPool(t, options, func(j *standInJob) {
		if j.Command == "hold" {
			p.holding <- struct{}{}
			<-j.stopped
		}
		j.report(guestproto.Report{Exit: &guestproto.Exit{Code: int(j.machine.number % 256)}}, guestproto.Report{Done: &guestproto.Done{}})
	})
	return p
}

// machineOf runs a job, and returns the number of its machine.
func (p *poolTest) machineOf(workspace string) int {
	outcome, err := p.Run(p.t.Context(), newAttempt(workspace, "", p.base))
	if err != nil {
		p.t.Errorf("a job of %s: %v", workspace, err)
	}
	return outcome.ExitCode
}

// hold starts a job, and returns the function that ends it.
func (p *poolTest) hold(workspace string) func() error {
	ctx, stop := context.WithCancel(p.t.Context())
	done := make(chan error)
	go func() {
		_, err := p.Run(ctx, newAttempt(workspace, "hold", p.base))
		done <- err
	}()
	<-p.holding
	return func() error {
		stop()
		return <-done
	}
}

func (p *poolTest) expectMachines(workspaces string, want ...int) {
	p.t.Helper()
	for i, workspace := range strings.Fields(workspaces) {
		if got := p.machineOf(workspace); got != want[i] {
			p.t.Errorf("job %d of %q ran on machine %d, want %d", i, workspaces, got, want[i])
		}
	}
}

func TestFullPoolRetiresTheLongestIdleMachine(t *testing.T) {
	p := newPoolTest(t, Options{MaxMachines: 2})
	p.expectMachines("a b a c a b", 1, 2, 1, 3, 1, 4)
	if got := p.retired.String(); got != "b c" {
		t.Errorf("retired %q", got)
	}
}

func TestBusyPoolMakesJobsWait(t *testing.T) {
	p := newPoolTest(t, Options{MaxMachines: 1})
	end := p.hold("a")
	p.expectMachines("a", 1)

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if outcome, err := p.Run(ctx, newAttempt("b", "", p.base)); err != nil || !outcome.Stopped || p.driver.started.Load() != 1 {
		t.Errorf("a job that timed out waiting gave %+v and %v", outcome, err)
	}
	var waiter sync.WaitGroup
	waiter.Go(func() { p.expectMachines("b", 2) })
	must(t, end())
	waiter.Wait()
}

func TestIdleMachineRetires(t *testing.T) {
	p := newPoolTest(t, Options{IdleTimeout: 20 * time.Millisecond})
	end := p.hold("busy")
	p.expectMachines("busy idle", 1, 2)
	eventually(t, "only the idle machine has retired", func() bool { return p.retired.String() == "idle" })
	must(t, end())
	eventually(t, "both have retired", func() bool { return p.retired.String() == "idle busy" })
}

func TestRetireWaitsForRunningJobs(t *testing.T) {
	p := newPoolTest(t, Options{})
	end := p.hold("a")
	p.Retire("a")
	must(t, end())
	p.expectMachines("a", 2)
}

func TestWarmMachinesAreReplaced(t *testing.T) {
	p := newPoolTest(t, Options{Warm: 1, MaxMachines: 2})
	eventually(t, "a machine is warm", func() bool { return p.driver.started.Load() == 1 })
	p.expectMachines("a b", 1, 2)
	p.Retire("a")
	eventually(t, "another is warm", func() bool { return p.driver.started.Load() == 3 })
	p.expectMachines("c", 3)
}

func TestMachineThatCannotStartFailsItsJob(t *testing.T) {
	p := newPoolTest(t, Options{})
	refusal := errors.New("no FUSE")
	p.driver.refuse.Store(&refusal)
	if _, err := p.Run(t.Context(), newAttempt("a", "", p.base)); !errors.Is(err, refusal) || errors.Is(err, job.ErrLost) {
		t.Errorf("got %v", err)
	}
	p.driver.refuse.Store(nil)
	p.expectMachines("a", 1)
	if got := p.retired.String(); got != "a" {
		t.Errorf("retired %q", got)
	}
}

func TestMachineMayStartSlowly(t *testing.T) {
	t.Parallel()
	p := newPoolTest(t, Options{})
	p.driver.bootTime = 3 * time.Second // Past the first ping of a NATS server's defaults.
	p.expectMachines("a", 1)
}

func TestCloseLosesRunningJobs(t *testing.T) {
	p := newPoolTest(t, Options{})
	end := p.hold("a")
	must(t, p.Close())
	if err := end(); !errors.Is(err, job.ErrLost) {
		t.Errorf("the running job gave %v", err)
	}
	if _, err := p.Run(t.Context(), newAttempt("a", "", p.base)); !errors.Is(err, ErrClosed) {
		t.Errorf("a later job gave %v", err)
	}
}

func TestMachineNeverServesTwoWorkspaces(t *testing.T) {
	const maxMachines = 3
	p := newPoolTest(t, Options{MaxMachines: maxMachines, Warm: 1, IdleTimeout: time.Millisecond})
	var owners sync.Map
	var clients sync.WaitGroup
	for client := range 8 {
		clients.Go(func() {
			for i := range 20 {
				workspace := fmt.Sprint((client + i) % 5)
				if owner, _ := owners.LoadOrStore(p.machineOf(workspace), workspace); owner != workspace {
					t.Errorf("a machine served %s and %s", owner, workspace)
				}
				if live := p.driver.started.Load() - p.driver.destroyed.Load(); live > maxMachines {
					t.Errorf("%d machines live at once", live)
				}
			}
		})
	}
	clients.Wait()
}

// sized is a driver whose machines differ in memory.
type sized struct{ *standInDriver }

func (sized) Size(limits job.Limits) Size { return Size{MemoryBytes: limits.MemoryBytes} }

func (p *poolTest) machineFor(workspace string, alter func(*job.Attempt)) int {
	attempt := newAttempt(workspace, "", p.base)
	alter(attempt)
	outcome, err := p.Run(p.t.Context(), attempt)
	must(p.t, err)
	return outcome.ExitCode
}

func TestImagesAndDomainsShareNoMachine(t *testing.T) {
	p := newPoolTest(t, Options{})
	alters := []func(*job.Attempt){
		func(*job.Attempt) {}, func(a *job.Attempt) { a.Domain = "d" }, func(a *job.Attempt) { a.System.Image = "i" },
	}
	for round := range 2 {
		for i, alter := range alters {
			if got := p.machineFor("a", alter); got != i+1 {
				t.Errorf("in round %d, job %d ran on machine %d", round, i, got)
			}
		}
	}
	p.Retire("a")
	eventually(t, "all are gone", func() bool { return p.driver.destroyed.Load() == 3 && p.retired.String() != "" })
	must(t, p.Close())
	if got := p.retired.String(); got != "a" {
		t.Errorf("the lease was ended as %q, and not once with the last machine", got)
	}
}

func TestNewerImageWaitsForAnIdleMachine(t *testing.T) {
	p := newPoolTest(t, Options{})
	newer := func(a *job.Attempt) { a.System.Version = "2" }
	end := p.hold("a")
	busy := p.machineFor("a", newer)
	must(t, end())
	if idle := p.machineFor("a", newer); busy != 1 || idle != 2 {
		t.Errorf("the jobs ran on machines %d and %d", busy, idle)
	}
}

func TestMachinesAreMatchedBySize(t *testing.T) {
	p := newPoolTest(t, Options{})
	must(t, p.Close())
	p.Pool = NewPool(sized{p.driver}, Options{Warm: 1, WarmLimits: job.Limits{MemoryBytes: 2}})
	defer p.Close()
	for _, step := range []struct {
		workspace     string
		memory        int64
		machine, made int
		why           string
	}{
		{"a", 3, 2, 2, "the warm machine is too small"},
		{"b", 2, 1, 3, "it is still there for the usual size"},
		{"a", 1, 2, 3, "a larger machine serves"},
		{"b", 3, 4, 4, "a smaller one is replaced"},
		{"c", 3, 5, 6, "the second in a row sets the size"},
		{"d", 3, 6, 7, "so the next is warm"},
	} {
		// Machines that start at once are numbered in any order.
		eventually(t, "the warm machine has started", func() bool { return p.driver.started.Load() > 0 })
		before := int(p.driver.started.Load())
		got := p.machineFor(step.workspace, func(a *job.Attempt) { a.Limits.MemoryBytes = step.memory })
		eventually(t, step.why, func() bool { return int(p.driver.started.Load()) == step.made })
		if wasThere := got <= before; wasThere != (step.machine <= before) {
			t.Fatalf("%s: the job ran on machine %d, of %d before it", step.why, got, before)
		}
	}
}
