package coordinator

import (
	"context"
	"sync"
	"time"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/pkg/api"
)

// A census bounds the queue. A tenant may hold no more jobs than there is room left, so one alone gets half of the
// limit, two a third each, and a newcomer always finds a place. Between counts it adds up what this coordinator queues.
type census struct {
	queue *fleet.Queue
	limit int
	// counting is held by the one request that counts on behalf of all that are about to be refused.
	counting chan struct{}

	mu sync.Mutex
	// queued is by tenant, and includes the jobs in adding, which are on their way.
	queued, adding map[string]int
	total          int
	counted        time.Time
	took           time.Duration
}

func newCensus(queue *fleet.Queue, limit int) *census {
	return &census{queue: queue, limit: limit, counting: make(chan struct{}, 1), queued: map[string]int{}, adding: map[string]int{}}
}

// count returns the jobs in each line.
func (s *census) count(ctx context.Context) (map[fleet.Line]int, error) {
	began := time.Now()
	lines, err := s.queue.Lines(ctx, "")
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil || began.Before(s.counted) {
		return lines, err
	}
	s.queued, s.total, s.counted, s.took = map[string]int{}, 0, began, time.Since(began)
	for line, jobs := range lines {
		s.add(line.Tenant, jobs)
	}
	for tenant, jobs := range s.adding {
		s.add(tenant, jobs)
	}
	return lines, nil
}

func (s *census) add(tenant string, jobs int) {
	s.queued[tenant] += jobs
	s.total += jobs
}

// enter takes a place, which added gives up once the job is in the queue or never will be. Held is what the tenant has.
func (s *census) enter(tenant string) (held int, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if held = s.queued[tenant]; held >= s.limit-s.total {
		return held, false
	}
	s.add(tenant, 1)
	s.adding[tenant]++
	return held, true
}

func (s *census) added(tenant string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.adding[tenant]--; s.adding[tenant] == 0 {
		delete(s.adding, tenant)
	}
}

// recount drops the jobs that have ended from the sums. A long queue is counted for at most a tenth of the time.
func (s *census) recount(ctx context.Context) (err error) {
	asked := time.Now()
	select {
	case s.counting <- struct{}{}:
		defer func() { <-s.counting }()
	case <-ctx.Done():
		return ctx.Err()
	}
	const long = 1000
	s.mu.Lock()
	fresh := s.counted.After(asked) || (s.total > long && time.Since(s.counted) < 10*s.took)
	s.mu.Unlock()
	if !fresh {
		_, err = s.count(ctx)
	}
	return err
}

// withinQueue calls submit if the tenant has room in the queue. That takes a round trip only when it seems to have none.
func (c *Coordinator) withinQueue(this *call, submit func() error) error {
	tenant := this.caller.Tenant
	held, ok := c.census.enter(tenant)
	if !ok {
		if err := c.census.recount(this.ctx); err != nil {
			return err
		}
		held, ok = c.census.enter(tenant)
	}
	if !ok {
		return busy(c.workers.list(this.ctx).timeFor(held/10+1), "the fleet is full, and the tenant has its share of the queue, %d jobs", held)
	}
	defer c.census.added(tenant)
	return submit()
}

// timeFor guesses how long the workers take to end so many jobs, by those that they have ended.
func (r roster) timeFor(jobs int) time.Duration {
	var perMS float64
	for _, member := range r {
		if member.EndedMS > 0 {
			perMS += float64(member.Slots) * float64(member.Ended) / member.EndedMS
		}
	}
	if perMS == 0 {
		return 5 * time.Second
	}
	return time.Duration(min(float64(jobs)/perMS, 60_000)) * time.Millisecond
}

// busy refuses a request, with the time after which to try again in whole seconds.
func busy(after time.Duration, format string, args ...any) *api.Error {
	after = max(time.Second, after.Round(time.Second))
	refusal := refuse(api.CodeBusy, format+": try again in %v", append(args, after)...)
	refusal.RetryAfterMS = after.Milliseconds()
	return refusal
}
