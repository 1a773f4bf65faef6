package fleet

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/berth/berth/internal/bucket"
)

const (
	wakePrefix = internalPrefix + "wake."
	// A process calls workers to one line at most this often.
	wakeEvery = time.Second
	// maxWorkers is how many may wait on one line.
	maxWorkers = 10_000
)

// A Lane is a part of the queue.
type Lane string

// SharedLane is the lane from which all of a backend's workers take jobs.
func SharedLane(backend string) Lane { return Lane("shared." + backend) }

// OwnLane is the lane of the jobs whose machine a worker holds.
func OwnLane(worker string) Lane { return Lane("own." + token(worker)) }

const anyLane Lane = "*.*"

// Backend returns a shared lane's, and otherwise the empty string.
func (l Lane) Backend() string { return l.after(SharedLane("")) }

// Owner returns an own lane's worker, and otherwise the empty string.
func (l Lane) Owner() string { return untoken(l.after(OwnLane(""))) }

func (l Lane) after(kind Lane) string {
	if name, ok := strings.CutPrefix(string(l), string(kind)); ok {
		return name
	}
	return ""
}

// A Line is one tenant's jobs in a lane, in order. Workers serve their lines in turn, which is what makes the queue fair.
type Line struct {
	Lane   Lane
	Tenant string
}

// subject takes an empty tenant or workspace for any.
func (l Line) subject(workspace string) string {
	return queuePrefix + string(l.Lane) + "." + cmp.Or(token(l.Tenant), "*") + "." + cmp.Or(token(workspace), "*")
}

func (l Line) name() string { return string(l.Lane) + "." + token(l.Tenant) }

// consumerName gives no two lines the same, since a tenant's name comes last and has no underscore.
func consumerName(name string) string { return strings.ReplaceAll(name, ".", "_") }

// parseLine reads the line whose name follows a subject's prefix. The subject matched a filter with that many tokens.
func parseLine(subject, prefix string) Line {
	tokens := strings.Split(strings.TrimPrefix(subject, prefix), ".")
	return Line{Lane(tokens[0] + "." + tokens[1]), untoken(tokens[2])}
}

// Consumer returns a line's consumer, and creates it if need be.
func (q *Queue) Consumer(ctx context.Context, line Line) (jetstream.Consumer, error) {
	config := jetstream.ConsumerConfig{
		Durable: consumerName(line.name()), FilterSubject: line.subject(""), AckPolicy: jetstream.AckExplicitPolicy,
		AckWait: ClaimLifetime, MaxAckPending: -1, MaxWaiting: maxWorkers, InactiveThreshold: time.Hour,
	}
	consumer, err := q.stream.Consumer(ctx, config.Durable)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		consumer, err = q.stream.CreateOrUpdateConsumer(ctx, config)
	}
	return consumer, err
}

// Progress is how far workers have come through a line.
type Progress struct {
	// Delivered is the Cursor of the last job that one was given, and Taken counts the jobs that they have.
	Delivered uint64
	Taken     int
}

// Progress is zero for a line to which no worker has come.
func (q *Queue) Progress(ctx context.Context, line Line) (Progress, error) {
	consumer, err := bucket.Ask(ctx, func(ctx context.Context) (jetstream.Consumer, error) {
		return q.stream.Consumer(ctx, consumerName(line.name()))
	})
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return Progress{}, nil
	} else if err != nil {
		return Progress{}, err
	}
	return Progress{consumer.CachedInfo().Delivered.Stream, consumer.CachedInfo().NumAckPending}, nil
}

// wakes holds the lines that workers were called to lately.
type wakes struct {
	sync.Mutex
	since time.Time
	lines map[Line]bool
}

// Wake calls a lane's workers to a line, since they leave one that stays empty. A call can be lost, so coordinators repeat it.
func (q *Queue) Wake(line Line) {
	q.woken.Lock()
	if time.Since(q.woken.since) > wakeEvery {
		q.woken.since, q.woken.lines = time.Now(), map[Line]bool{}
	}
	lately := q.woken.lines[line]
	q.woken.lines[line] = true
	q.woken.Unlock()
	if !lately {
		_ = q.js.Conn().Publish(wakePrefix+line.name(), nil)
	}
}

// OnWake calls wake with each line of a lane that Wake is given.
func (q *Queue) OnWake(lane Lane, wake func(Line)) (*nats.Subscription, error) {
	return q.js.Conn().Subscribe(wakePrefix+string(lane)+".*", func(message *nats.Msg) { wake(parseLine(message.Subject, wakePrefix)) })
}
