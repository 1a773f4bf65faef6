package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/berth/berth/internal/bucket"
	"github.com/berth/berth/pkg/api"
)

const (
	// HeartbeatEvery is how often a worker renews its place in the roster, and its claims.
	HeartbeatEvery = ClaimLifetime / 4
	rosterSubject  = internalPrefix + "roster"
)

// A Member is a worker that is alive.
type Member struct {
	api.Worker
	// Incarnation differs each time that a worker of the same ID starts.
	Incarnation string `json:"incarnation"`
}

// A Roster lists the workers. One that stops renewing its place drops out.
type Roster struct {
	conn    *nats.Conn
	members *bucket.Bucket
}

func openRoster(ctx context.Context, js jetstream.JetStream, replicas int) (*Roster, error) {
	members, err := bucket.Open(ctx, js, bucket.Config{Name: "BERTH_WORKERS", Replicas: replicas, TTL: ClaimLifetime})
	return &Roster{js.Conn(), members}, err
}

// Renew keeps a worker in the roster. With announce, coordinators hear of it at once.
func (r *Roster) Renew(ctx context.Context, member Member, announce bool) error {
	value, err := json.Marshal(member)
	if err == nil {
		err = r.members.Put(ctx, token(member.ID), value)
	}
	if err == nil && announce {
		err = r.conn.Publish(rosterSubject, nil)
	}
	return err
}

// Leave takes a worker out of the roster.
func (r *Roster) Leave(ctx context.Context, worker string) error {
	if err := r.members.Remove(ctx, token(worker), 0); err != nil {
		return err
	}
	return r.conn.Publish(rosterSubject, nil)
}

// OnChange calls changed when a worker announces itself or leaves.
func (r *Roster) OnChange(changed func()) (*nats.Subscription, error) {
	return r.conn.Subscribe(rosterSubject, func(*nats.Msg) { changed() })
}

// Member returns a worker's entry, which is zero if it is gone.
func (r *Roster) Member(ctx context.Context, worker string) (member Member, err error) {
	entry, err := r.members.Get(ctx, token(worker))
	if err == nil && entry.Sequence != 0 {
		err = json.Unmarshal(entry.Value, &member)
	}
	return member, err
}

// Running reports whether the very process that started a job is still alive.
func (r *Roster) Running(ctx context.Context, start *Start) (bool, error) {
	member, err := r.Member(ctx, start.Worker)
	return member.Incarnation == start.Incarnation, err
}

// Members lists the workers in order of ID.
func (r *Roster) Members(ctx context.Context) ([]Member, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	found := map[string]Member{}
	for entry, err := range r.members.Scan(ctx, "*") {
		var member Member
		if err == nil {
			err = json.Unmarshal(entry.Value, &member)
		}
		if err != nil {
			return nil, err
		}
		found[member.ID] = member
	}
	return slices.SortedFunc(maps.Values(found), func(a, b Member) int { return cmp.Compare(a.ID, b.ID) }), nil
}
