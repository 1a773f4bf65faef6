// Package activity sums up a tenant's recent jobs. It reads their endings from the ledger, and only when asked,
// so every coordinator gives the same figures and no job pays for them.
package activity

import (
	"context"
	"slices"
	"sync"
	"time"
	"unique"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/lru"
	"github.com/berth/berth/pkg/api"
)

const (
	step  = 10 * time.Second
	steps = 90
	// Every job takes a moment to reach its worker, and that is no queue.
	handoverMS = 100
	// A request reads the ledger for this long, and leaves the rest to the next.
	readingTime = 2 * time.Second
	// A tenant's latest jobs are counted up to the first, and those of all tenants are kept up to the second.
	maxJobs, maxKeptJobs = 200_000, 1_000_000
)

// A Job is what is counted of one. Its times are in microseconds of Unix time, and zero until they come.
type Job struct {
	submitted, started, ended int64
	kind                      unique.Handle[kind]
}

// A kind has no backend if the job has not ended, or never ran.
type kind struct {
	workspace, backend string
	failed             bool
}

// UnderWay returns a job that has not ended. Start is its record in the ledger, if it has one.
func UnderWay(ticket fleet.Ticket, taken bool, start *fleet.Start) Job {
	job := Job{submitted: ticket.Submitted.UnixMicro(), kind: unique.Make(kind{workspace: ticket.Workspace})}
	// An isolate starts unrecorded, so its wait is known only once it has ended.
	if start != nil && ticket.Backend != api.BackendIsolate && start.At.Sub(ticket.Submitted) > handoverMS*time.Millisecond {
		job.started = start.At.UnixMicro()
	} else if start != nil || taken {
		job.started = job.submitted
	}
	return job
}

func ended(ending *fleet.Ending, at time.Time) Job {
	backend, queuedMS := ending.Backend, ending.QueuedMS
	if neverRan(ending) {
		backend, queuedMS = "", ending.DurationMS
	}
	job := Job{ended: at.UnixMicro(), kind: unique.Make(kind{ending.Workspace, backend, ending.Status != api.StatusExited})}
	job.submitted = job.ended - int64(1000*ending.DurationMS+0.5)
	if job.started = job.submitted; queuedMS > handoverMS {
		job.started = min(job.submitted+int64(1000*queuedMS+0.5), job.ended)
	}
	return job
}

// neverRan reports whether a job was withdrawn from the queue, or turned down by the worker that took it.
func neverRan(ending *fleet.Ending) bool {
	withdrawn := ending.Status != api.StatusExited && ending.QueuedMS > 0 && ending.QueuedMS >= ending.DurationMS
	return withdrawn || ending.Reason == fleet.KilledWaiting || ending.Reason == fleet.WaitedTooLong
}

// A Reader keeps what it has read for the tenants that were last asked about.
type Reader struct {
	ledger  *fleet.Ledger
	mu      sync.Mutex
	tenants *lru.Cache[string, *tally]
}

type tally struct {
	mu     sync.Mutex
	cursor uint64
	// through is the time up to which the ledger has been read, and dropped the end of the last job that had no room.
	through time.Time
	dropped int64
	// jobs are in the order of their endings. They are only added to, so a copy of the slice is safe to read.
	jobs []Job
}

// NewReader returns a Reader.
func NewReader(ledger *fleet.Ledger) *Reader {
	return &Reader{ledger: ledger, tenants: lru.New[string, *tally](maxKeptJobs)}
}

// Sum sums up a tenant's jobs that have ended, and those given, in the workspaces that are wanted. The tenant may be "*".
func (r *Reader) Sum(ctx context.Context, tenant string, underWay []Job, wanted func(workspace string) bool) (api.Activity, error) {
	const tallyCost = 100
	r.mu.Lock()
	t, ok := r.tenants.Get(tenant)
	if !ok {
		t = &tally{}
		r.tenants.Put(tenant, t, tallyCost)
	}
	r.mu.Unlock()

	start := time.Now().UTC().Truncate(step).Add(-(steps - 1) * step)
	jobs, partial, err := t.catchUp(ctx, r.ledger, tenant, start)
	if err != nil {
		return api.Activity{}, err
	}
	r.tenants.Put(tenant, t, tallyCost+int64(len(jobs)))
	activity := sum(start, slices.DeleteFunc(slices.Concat(jobs, underWay), func(job Job) bool { return !wanted(job.kind.Value().workspace) }))
	activity.Partial = partial
	return activity, nil
}

func (t *tally) catchUp(ctx context.Context, ledger *fleet.Ledger, tenant string, start time.Time) (_ []Job, partial bool, err error) {
	began := time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.through.Before(start) {
		if t.cursor, err = ledger.Seek(ctx, start); err != nil {
			return nil, false, err
		}
		t.jobs, t.through = nil, start
	}
	for record, err := range ledger.States(ctx, tenant, t.cursor) {
		if err != nil {
			return nil, false, err
		}
		if t.cursor, t.through = record.Cursor, record.Time; record.Ending != nil && record.Ending.Backend != "" {
			t.jobs = append(t.jobs, ended(record.Ending, record.Time))
		}
		if partial = time.Since(began) > readingTime; partial {
			break
		}
	}
	if !partial {
		t.through = began
	}
	for len(t.jobs) > 0 && (t.jobs[0].ended < start.UnixMicro() || len(t.jobs) > maxJobs) {
		t.dropped, t.jobs = t.jobs[0].ended, t.jobs[1:]
	}
	return t.jobs, partial || t.dropped >= start.UnixMicro(), nil
}
