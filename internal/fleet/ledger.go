package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/berth/berth/internal/bucket"
	"github.com/berth/berth/internal/telemetry"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// A job's records last this long after their last write: longer than the job can stay in the queue.
const recordLifetime = 4 * 24 * time.Hour

// A State is how far a job has come. Its fields are set in their order, and never unset.
type State struct {
	// Claims counts the isolate workers that have taken the job over, and Delivery is the number of the last one's
	// delivery. Only that one may end it. A first delivery runs as claim zero, with no record.
	Claims   int    `json:"claims,omitempty"`
	Delivery uint64 `json:"delivery,omitempty"`
	// Returned is the number of a delivery that an isolate worker gave back.
	Returned uint64 `json:"returned,omitempty"`
	// Escalation says that the isolate's attempt is over.
	Escalation *api.Escalation `json:"escalation,omitempty"`
	// Started says that a command which may have outside effects, or whose output may have been seen, must not be run again.
	Started *Start  `json:"started,omitempty"`
	Ending  *Ending `json:"ending,omitempty"`

	sequence uint64
}

// GivenBack reports whether an isolate job waits again, though it has been delivered.
func (s State) GivenBack() bool { return s.Returned != 0 && s.Returned >= s.Delivery }

// InIsolate reports whether an isolate worker has claimed the job and not passed it on. A copy under the same key must then leave it alone.
func (s State) InIsolate() bool { return s.Claims > 0 && s.Escalation == nil }

// A Start says who runs a job, and on what decision.
type Start struct {
	Worker      string `json:"worker"`
	Incarnation string `json:"incarnation"`
	// Claim tells this start from another by the same worker.
	Claim  string    `json:"claim"`
	At     time.Time `json:"at,omitzero"`
	Ticket Ticket    `json:"ticket"`
}

// An Ending is a job's result. It holds short output and changes itself; longer ones are in Outputs.
type Ending struct {
	api.Result
	// Caller is the name of who submitted the job.
	Caller string `json:"caller,omitempty"`
	// QueuedMS is the part of its duration before the worker that ended it took it.
	QueuedMS float64 `json:"queued_ms,omitempty"`
	// Stored counts the bytes of standard output and of standard error that went to Outputs.
	Stored [2]int64 `json:"stored,omitzero"`
	// StoredChanges counts the changes that went there, which are then all that there are, unless MoreChanges.
	StoredChanges int  `json:"stored_changes,omitempty"`
	MoreChanges   bool `json:"more_changes,omitempty"`
}

// Short reports whether the result is the whole story.
func (e *Ending) Short() bool { return e.Stored == [2]int64{} && e.StoredChanges == 0 }

// A Ledger holds each job's state, so that it starts at most once and ends exactly once.
type Ledger struct {
	conn    *nats.Conn
	records *bucket.Bucket
	store   *jetstreamfs.Store
}

func openLedger(ctx context.Context, js jetstream.JetStream, replicas int) (*Ledger, error) {
	records, err := bucket.Open(ctx, js, bucket.Config{Name: "BERTH_JOBS", Replicas: replicas, TTL: recordLifetime})
	return &Ledger{conn: js.Conn(), records: records}, err
}

// State returns a job's state, which is zero until something is recorded.
func (l *Ledger) State(ctx context.Context, job JobRef) (state State, err error) {
	entry, err := l.records.Get(ctx, job.key()+".state")
	if err == nil && entry.Sequence != 0 {
		err = json.Unmarshal(entry.Value, &state)
	}
	state.sequence = entry.Sequence
	return state, err
}

// Advance applies change to a job's state, starting from the one last seen, and returns the state that then holds.
// Change returns false to leave a state as it is. One that has an Ending is always left.
func (l *Ledger) Advance(ctx context.Context, job JobRef, seen State, change func(*State) bool) (State, error) {
	for {
		next := seen
		if seen.Ending != nil || !change(&next) {
			return seen, nil
		}
		value, err := json.Marshal(next)
		if err != nil {
			return seen, err
		}
		next.sequence, err = l.records.Swap(ctx, job.key()+".state", value, seen.sequence)
		if err == nil && next.Ending != nil {
			_ = l.conn.Publish(noticeSubject(job), value) // Waiters poll as well.
			telemetry.JobEnded(&next.Ending.Result)
		}
		if !errors.Is(err, bucket.ErrChanged) {
			return next, err
		}
		if seen, err = l.State(ctx, job); err != nil {
			return seen, err
		}
	}
}

// Accept makes a job known to every coordinator, so that any can wait for it.
func (l *Ledger) Accept(ctx context.Context, ticket Ticket) error {
	value, err := json.Marshal(ticket)
	if err == nil {
		_, err = l.records.Swap(ctx, ticket.Ref().key()+".ticket", value, 0)
	}
	if errors.Is(err, bucket.ErrChanged) {
		return nil
	}
	return err
}

// Ticket returns what Accept was given, or nil.
func (l *Ledger) Ticket(ctx context.Context, job JobRef) (ticket *Ticket, err error) {
	entry, err := l.records.Get(ctx, job.key()+".ticket")
	if err == nil && entry.Sequence != 0 {
		err = json.Unmarshal(entry.Value, &ticket)
	}
	return ticket, err
}

// Accepted yields a tenant's tickets after a cursor, oldest first.
func (l *Ledger) Accepted(ctx context.Context, tenant string, cursor uint64) iter.Seq2[Listed, error] {
	return func(yield func(Listed, error) bool) {
		for entry, err := range l.records.ScanAfter(ctx, token(tenant)+".*.ticket", cursor) {
			listed := Listed{Cursor: entry.Sequence}
			if err == nil {
				err = json.Unmarshal(entry.Value, &listed)
			}
			if !yield(listed, err) {
				return
			}
		}
	}
}

const killSubject = internalPrefix + "kill"

// Kill asks that a job be stopped. The request is stored, so a worker that misses the notice still finds it.
func (l *Ledger) Kill(ctx context.Context, job JobRef) error {
	if err := l.records.Put(ctx, job.key()+".kill", nil); err != nil {
		return err
	}
	notice, err := json.Marshal(job)
	if err != nil {
		return err
	}
	return l.conn.Publish(killSubject, notice)
}

// Killed reports whether Kill was called.
func (l *Ledger) Killed(ctx context.Context, job JobRef) (bool, error) {
	entry, err := l.records.Get(ctx, job.key()+".kill")
	return entry.Sequence != 0, err
}

// OnKill calls kill with each job that is killed from now on.
func (l *Ledger) OnKill(kill func(JobRef)) (*nats.Subscription, error) {
	return l.conn.Subscribe(killSubject, func(message *nats.Msg) {
		var job JobRef
		if json.Unmarshal(message.Data, &job) == nil {
			kill(job)
		}
	})
}

// A notice holds a job's final State, or is empty to say that there is new output.
const noticePrefix = internalPrefix + "notice."

func noticeSubject(job JobRef) string { return noticePrefix + job.key() }

// A Watch hears of one job's progress. It can miss a notice, so its user polls as well.
type Watch struct {
	notices      <-chan *nats.Msg
	subscription *nats.Subscription
}

// Watch starts to listen.
func (l *Ledger) Watch(job JobRef) (*Watch, error) {
	notices := make(chan *nats.Msg, 64)
	subscription, err := l.conn.ChanSubscribe(noticeSubject(job), notices)
	return &Watch{notices, subscription}, err
}

// Next waits for a notice. It returns the job's Ending, or nil for new output. It reports false after the patience.
func (w *Watch) Next(ctx context.Context, patience time.Duration) (ending *Ending, heard bool) {
	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case notice := <-w.notices:
		var state State
		_ = json.Unmarshal(notice.Data, &state) // An empty notice leaves it zero.
		return state.Ending, true
	case <-timer.C:
	case <-ctx.Done():
	}
	return nil, false
}

// Close stops listening.
func (w *Watch) Close() { _ = w.subscription.Unsubscribe() }
