package activity

import (
	"math"
	"slices"
	"time"

	"github.com/berth/berth/pkg/api"
)

func sum(start time.Time, jobs []Job) api.Activity {
	a := api.Activity{Start: start, StepMS: step.Milliseconds(), Steps: make([]api.Period, steps)}
	var byStep [steps][]Job
	var queued, running spans
	for _, job := range jobs {
		if queued.add(job.submitted, job.started); job.started != 0 {
			running.add(job.started, job.ended)
		}
		if job.kind.Value().backend != "" { // The ledger's clock may be ahead of ours.
			i := min(max(0, job.ended-start.UnixMicro())/step.Microseconds(), steps-1)
			byStep[i] = append(byStep[i], job)
		}
	}
	mostQueued, mostRunning := queued.peaks(start), running.peaks(start)
	for i := range a.Steps {
		a.Steps[i] = api.Period{Ended: byBackend(byStep[i]), Queued: mostQueued[i], Running: mostRunning[i]}
	}
	a.Period = api.Period{Ended: byBackend(slices.Concat(byStep[:]...)), Queued: queued.open(), Running: running.open()}
	return a
}

func byBackend(jobs []Job) map[string]api.EndedJobs {
	durations, failed := map[string][]int64{}, map[string]int{}
	for _, job := range jobs {
		kind := job.kind.Value()
		if durations[kind.backend] = append(durations[kind.backend], job.ended-job.submitted); kind.failed {
			failed[kind.backend]++
		}
	}
	sums := map[string]api.EndedJobs{}
	for backend, all := range durations {
		slices.Sort(all)
		percentile := func(p int) float64 { return float64(all[(p*len(all)+99)/100-1]) / 1000 }
		sums[backend] = api.EndedJobs{Jobs: len(all), Failed: failed[backend], MedianMS: percentile(50), P95MS: percentile(95)}
	}
	return sums
}

// spans are stretches of time, of which some have no end yet.
type spans struct{ begins, ends []int64 }

func (s *spans) add(begin, end int64) {
	if end == 0 {
		s.begins = append(s.begins, begin)
	} else if end > begin {
		s.begins, s.ends = append(s.begins, begin), append(s.ends, end)
	}
}

func (s *spans) open() int { return len(s.begins) - len(s.ends) }

// peaks returns the most spans that overlap at any moment of each step.
func (s *spans) peaks(start time.Time) (most [steps]int) {
	slices.Sort(s.begins)
	slices.Sort(s.ends)
	begun, over := 0, 0
	overlapAt := func(moment int64) int {
		for begun < len(s.begins) && s.begins[begun] <= moment {
			begun++
		}
		for over < len(s.ends) && s.ends[over] <= moment {
			over++
		}
		return begun - over
	}
	for i := range most {
		from := start.Add(time.Duration(i) * step).UnixMicro()
		until := from + step.Microseconds()
		if most[i] = overlapAt(from); i == steps-1 {
			until = math.MaxInt64
		}
		for begun < len(s.begins) && s.begins[begun] < until {
			most[i] = max(most[i], overlapAt(s.begins[begun]))
		}
	}
	return most
}
