package fleet

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/berth/berth/internal/bucket"
	"github.com/berth/berth/pkg/api"
)

const (
	// HeartbeatEvery is how often a process renews its place in the roster, and a worker its claims.
	HeartbeatEvery = ClaimLifetime / 4
	// MaxHeartbeatGap is the longest between two heartbeats while all is well.
	MaxHeartbeatGap   = 2 * HeartbeatEvery
	rosterSubject     = internalPrefix + "roster"
	coordinatorPrefix = "coordinator."
)

// A Member is a worker that is alive.
type Member struct {
	api.Worker
	// Incarnation differs each time that a worker of the same ID starts.
	Incarnation string `json:"incarnation"`
}

// A Roster lists the workers and the coordinators. One that stops renewing its place drops out.
type Roster struct {
	conn    *nats.Conn
	members *bucket.Bucket

	mu sync.Mutex
	// This process's heartbeats have come through without a gap from steadySince until renewed.
	steadySince, renewed time.Time
}

func openRoster(ctx context.Context, js jetstream.JetStream, replicas int) (*Roster, error) {
	members, err := bucket.Open(ctx, js, bucket.Config{Name: "BERTH_WORKERS", Replicas: replicas, TTL: ClaimLifetime})
	return &Roster{conn: js.Conn(), members: members}, err
}

// Renew keeps a worker in the roster. With announce, coordinators hear of it at once.
func (r *Roster) Renew(ctx context.Context, member Member, announce bool) error {
	err := r.renew(ctx, token(member.ID), member)
	if err == nil && announce {
		err = r.conn.Publish(rosterSubject, nil)
	}
	return err
}

// RenewCoordinator keeps a coordinator in the roster.
func (r *Roster) RenewCoordinator(ctx context.Context, coordinator api.Coordinator) error {
	return r.renew(ctx, coordinatorPrefix+token(coordinator.ID), coordinator)
}

func (r *Roster) renew(ctx context.Context, key string, entry any) error {
	value, err := json.Marshal(entry)
	if err == nil {
		err = r.members.Put(ctx, key, value)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil || time.Since(r.renewed) > MaxHeartbeatGap {
		r.steadySince = time.Now()
	}
	if err == nil {
		r.renewed = time.Now()
	}
	return err
}

// Settled reports whether a worker that is not in the roster is gone. The roster empties whenever JetStream is away,
// so that holds only once this process's own heartbeats have come through for as long as a claim lasts.
func (r *Roster) Settled() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.renewed) <= MaxHeartbeatGap && time.Since(r.steadySince) > ClaimLifetime
}

// Leave takes a worker out of the roster.
func (r *Roster) Leave(ctx context.Context, worker string) error {
	if err := r.members.Remove(ctx, token(worker), 0); err != nil {
		return err
	}
	return r.conn.Publish(rosterSubject, []byte(worker))
}

// RemoveCoordinator takes a coordinator out of the roster.
func (r *Roster) RemoveCoordinator(ctx context.Context, id string) error {
	return r.members.Remove(ctx, coordinatorPrefix+token(id), 0)
}

// OnChange calls changed when a worker announces itself, or with its ID when it leaves.
func (r *Roster) OnChange(changed func(left string)) (*nats.Subscription, error) {
	return r.conn.Subscribe(rosterSubject, func(notice *nats.Msg) { changed(string(notice.Data)) })
}

// WorkerSubject is where a worker answers with its entry.
func WorkerSubject(worker string) string { return internalPrefix + "worker." + token(worker) }

// alive reports whether a worker is in the roster as is wants it, or may only seem to be missing.
func (r *Roster) alive(ctx context.Context, worker string, is func(Member) bool) (bool, error) {
	member, err := r.Member(ctx, worker)
	if member.ID == "" {
		return !r.Settled(), err
	}
	return is(member), err
}

// Member returns a worker's entry, which is zero if there is none.
func (r *Roster) Member(ctx context.Context, worker string) (member Member, err error) {
	entry, err := r.members.Get(ctx, token(worker))
	if err == nil && entry.Sequence != 0 {
		err = json.Unmarshal(entry.Value, &member)
	}
	return member, err
}

// Running reports whether the very process that started a job may still be alive.
func (r *Roster) Running(ctx context.Context, start *Start) (bool, error) {
	return r.alive(ctx, start.Worker, func(member Member) bool { return member.Incarnation == start.Incarnation })
}

// Members lists the workers in order of ID.
func (r *Roster) Members(ctx context.Context) ([]Member, error) {
	return readAll[Member](ctx, r.members, "*")
}

// Coordinators lists them in order of ID.
func (r *Roster) Coordinators(ctx context.Context) ([]api.Coordinator, error) {
	return readAll[api.Coordinator](ctx, r.members, coordinatorPrefix+"*")
}

func readAll[T any](ctx context.Context, from *bucket.Bucket, filter string) (all []T, _ error) {
	values := map[string][]byte{}
	for entry, err := range from.Scan(ctx, filter) {
		if err != nil {
			return nil, err
		}
		values[untoken(entry.Key)] = entry.Value
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		var one T
		if err := json.Unmarshal(values[key], &one); err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	return all, nil
}
