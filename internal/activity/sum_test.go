package activity

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/pkg/api"
)

var start = time.Unix(1_900_000_000, 0)

func ending(backend, status string, end time.Duration, durationMS, queuedMS float64) Job {
	return ended(&fleet.Ending{Result: api.Result{Backend: backend, Status: status, DurationMS: durationMS}, QueuedMS: queuedMS}, start.Add(end))
}

func TestEndingsAreSummedByStepAndBackend(t *testing.T) {
	jobs := []Job{ending("vm", api.StatusLost, step, 0.25, 0), ending("vm", api.StatusExited, time.Hour, 7, 0)}
	for ms := range 100 {
		jobs = append(jobs, ending("isolate", api.StatusExited, step-time.Microsecond, float64(100-ms), 0))
	}
	a := sum(start, jobs)
	for _, c := range [][2]api.EndedJobs{
		{a.Steps[0].Ended["isolate"], {Jobs: 100, MedianMS: 50, P95MS: 95}},
		{a.Steps[0].Ended["vm"], {}},
		{a.Steps[1].Ended["vm"], {Jobs: 1, Failed: 1, MedianMS: 0.25, P95MS: 0.25}},
		{a.Steps[steps-1].Ended["vm"], {Jobs: 1, MedianMS: 7, P95MS: 7}},
		{a.Ended["vm"], {Jobs: 2, Failed: 1, MedianMS: 0.25, P95MS: 7}},
	} {
		if c[0] != c[1] {
			t.Errorf("got %+v, want %+v", c[0], c[1])
		}
	}
}

func TestWaitingIsNotRunning(t *testing.T) {
	linux, isolate := fleet.Ticket{Submitted: start}, fleet.Ticket{Submitted: start}
	linux.Backend, isolate.Backend = "vm", api.BackendIsolate
	late := &fleet.Start{At: start.Add(step)}
	turnedDown := &fleet.Ending{Result: api.Result{Backend: "vm", Status: api.StatusKilled, Reason: fleet.KilledWaiting, DurationMS: 15_000}}
	for name, c := range map[string]struct {
		job  Job
		want [4]int // Queued and running, in the first step and in the second.
	}{
		"withdrawn":               {ending("vm", api.StatusFailed, 15*time.Second, 15_000, 15_000), [4]int{1, 0, 1, 0}},
		"turned down":             {ended(turnedDown, start.Add(15*time.Second)), [4]int{1, 0, 1, 0}},
		"started late":            {UnderWay(linux, true, late), [4]int{1, 0, 0, 1}},
		"started at once":         {UnderWay(linux, true, &fleet.Start{At: start.Add(time.Millisecond)}), [4]int{0, 1, 0, 1}},
		"an isolate, silent":      {UnderWay(isolate, true, nil), [4]int{0, 1, 0, 1}},
		"an isolate, output late": {UnderWay(isolate, true, late), [4]int{0, 1, 0, 1}},
	} {
		a := sum(start, []Job{c.job})
		if got := [4]int{a.Steps[0].Queued, a.Steps[0].Running, a.Steps[1].Queued, a.Steps[1].Running}; got != c.want || len(a.Ended) != 0 {
			t.Errorf("%s: got %v and the endings %v, want %v and none", name, got, a.Ended, c.want)
		}
	}
}

func TestPeaksAgreeWithCountingEverySecond(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	jobs := []Job{UnderWay(fleet.Ticket{Submitted: start.Add(-time.Hour)}, true, &fleet.Start{}), UnderWay(fleet.Ticket{Submitted: start.Add(time.Minute)}, false, nil)}
	for range 300 {
		seconds := random.IntN(40)
		jobs = append(jobs, ending("vm", api.StatusExited, time.Duration(random.IntN(900))*time.Second, float64(1000*seconds), float64(1000*random.IntN(seconds+1))))
	}
	a := sum(start, jobs)
	for i, got := range a.Steps {
		var mostQueued, mostRunning int
		for second := range 10 {
			now, queued, running := start.Add(time.Duration(10*i+second)*time.Second).UnixMicro(), 0, 0
			for _, job := range jobs {
				if job.submitted <= now && (job.started == 0 || now < job.started) {
					queued++
				} else if job.submitted <= now && (job.ended == 0 || now < job.ended) {
					running++
				}
			}
			mostQueued, mostRunning = max(mostQueued, queued), max(mostRunning, running)
		}
		if got.Queued != mostQueued || got.Running != mostRunning {
			t.Errorf("step %d has %d queued and %d running, want %d and %d", i, got.Queued, got.Running, mostQueued, mostRunning)
		}
	}
	if a.Queued != 1 || a.Running != 1 {
		t.Errorf("%d are queued and %d running now, want one each", a.Queued, a.Running)
	}
}
