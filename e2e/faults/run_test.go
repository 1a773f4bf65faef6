package faults

import (
	"context"
	"fmt"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/berth/berth/internal/testenv/cluster"
	"github.com/berth/berth/pkg/client"
)

// A run is a fleet, and the record of what is done to it.
type run struct {
	// ctx ends when the run cannot go on, and fail says why.
	ctx       context.Context
	fail      context.CancelCauseFunc
	cluster   *cluster.Cluster
	operator  *client.Client
	jetStream jetstream.JetStream
	diary     *log.Logger
	// witness is the URL at which a Linux job has its outside effect.
	witness string
	// mutings counts the faults that can lose a coordinator's reply, as each ends.
	mutings  atomic.Int64
	cutShort atomic.Bool

	mu      sync.Mutex
	history history
	// forks are those that have yet to be read, oldest first.
	forks   []state
	figures map[string]int
	// acknowledged holds each workspace's latest revision that a client has heard of.
	acknowledged map[string]uint64
	committed    int
	lastCommit   time.Time
	longestGap   time.Duration
}

func (r *run) note(format string, args ...any) {
	r.diary.Printf("after %d jobs: %s", r.committedJobs(), fmt.Sprintf(format, args...))
}

func (r *run) count(figure string, more int) (total int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.figures[figure] += more
	return r.figures[figure]
}

func (r *run) begin(k kind, workspace, writer string) *operation {
	r.mu.Lock()
	defer r.mu.Unlock()
	o := &operation{number: len(r.history.operations), kind: k, workspace: workspace, writer: writer, floor: r.acknowledged[workspace]}
	r.history.operations = append(r.history.operations, o)
	return o
}

func (r *run) finished(o *operation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.acknowledged[o.workspace] = max(r.acknowledged[o.workspace], o.revision()); o.revision() == 0 {
		return
	} else if o.kind == kindCall {
		r.figures[commitsBy(string(o.kind))]++
		return
	}
	r.figures[commitsBy(string(o.kind))]++
	r.figures[commitsBy(o.answers[0].Backend)]++
	if r.committed++; !r.lastCommit.IsZero() {
		r.longestGap = max(r.longestGap, time.Since(r.lastCommit))
	}
	r.lastCommit = time.Now()
}

func commitsBy(what string) string { return "commits that a client heard of: " + what }

func (r *run) forked(fork state) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forks = append(r.forks, fork)
}

func (r *run) committedJobs() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.committed
}

// awaitJobs returns once so many have committed. It fails the run if they stop doing so.
func (r *run) awaitJobs(count int) {
	for seen := r.committedJobs(); seen < count && r.ctx.Err() == nil && !r.cutShort.Load(); seen = r.committedJobs() {
		r.insist("see a job commit", time.Second, func(context.Context) error {
			if r.committedJobs() == seen {
				return fmt.Errorf("it stays at %d", seen)
			}
			return nil
		})
	}
}

func (r *run) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.ctx.Done():
	}
}

// retry tries until that works or the patience is over. Each try has a time limit.
func (r *run) retry(limit time.Duration, try func(context.Context) error) error {
	for began := time.Now(); r.ctx.Err() == nil; r.sleep(100 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(r.ctx, limit)
		err := try(ctx)
		if cancel(); err == nil || time.Since(began) > cluster.Patience {
			return err
		}
	}
	return r.ctx.Err()
}

// insist is retry for what the run cannot do without.
func (r *run) insist(what string, limit time.Duration, try func(context.Context) error) {
	if err := r.retry(limit, try); err != nil {
		r.fail(fmt.Errorf("could not %s within %v: %w", what, cluster.Patience, err))
	}
}

// watchForCrashes fails the run if a process ends that was not told to.
func (r *run) watchForCrashes() {
	for ; r.ctx.Err() == nil; r.sleep(200 * time.Millisecond) {
		for _, p := range r.cluster.Processes() {
			if err := p.Crash(); err != nil {
				r.fail(err)
			}
		}
	}
}
