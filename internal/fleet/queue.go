package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/berth/berth/internal/bucket"
	"github.com/berth/berth/internal/telemetry/tracing"
	"github.com/berth/berth/pkg/api"
)

const (
	queueStream   = "BERTH_QUEUE"
	queuePrefix   = internalPrefix + "queue."
	maxQueuedJobs = 100_000
	// ClaimLifetime is how long a worker's claim on a job lasts without a heartbeat.
	ClaimLifetime = 6 * time.Second
)

// ErrQueueFull says that the queue is at its limit.
var ErrQueueFull = fmt.Errorf("the queue is at its limit of %d jobs", maxQueuedJobs)

// A Queue carries jobs to workers. It has a lane for each backend, and one for each worker that holds machines.
// A job stays in it until it has ended, under a subject that names its lane, tenant and workspace.
type Queue struct {
	js     jetstream.JetStream
	stream jetstream.Stream
}

// A Lane is a part of the queue.
type Lane string

// SharedLane is the lane from which all of a backend's workers take jobs.
func SharedLane(backend string) Lane { return Lane("shared." + backend) }

// OwnLane is the lane of the jobs whose machine a worker holds.
func OwnLane(worker string) Lane { return Lane("own." + token(worker)) }

const anyLane Lane = "*.*"

func (l Lane) consumer() string { return strings.ReplaceAll(string(l), ".", "_") }

// queueSubject takes an empty name for any.
func queueSubject(lane Lane, tenant, workspace string) string {
	return queuePrefix + string(lane) + "." + cmp.Or(token(tenant), "*") + "." + cmp.Or(token(workspace), "*")
}

func openQueue(ctx context.Context, js jetstream.JetStream, replicas int) (*Queue, error) {
	stream, err := bucket.OpenStream(ctx, js, jetstream.StreamConfig{
		Name: queueStream, Subjects: []string{queuePrefix + ">"}, Replicas: replicas, Retention: jetstream.WorkQueuePolicy,
		MaxMsgs: maxQueuedJobs, Discard: jetstream.DiscardNew, MaxAge: 3 * 24 * time.Hour, Duplicates: 30 * time.Second,
	})
	return &Queue{js, stream}, err
}

// Add queues a job durably. Adding it again soon, with the same turn, adds nothing.
func (q *Queue) Add(ctx context.Context, lane Lane, job *Job, turn string) error {
	data, err := json.Marshal(job)
	if err != nil {
		return err
	}
	_, err = bucket.Publish(ctx, q.js, &nats.Msg{Subject: queueSubject(lane, job.Caller.Tenant, job.Workspace), Header: tracing.Header(ctx), Data: data}, jetstream.WithMsgID(job.Ref().key()+"."+turn))
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && strings.Contains(refusal.Description, "maximum messages") {
		return ErrQueueFull
	}
	return err
}

// Consumer returns a lane's consumer, and creates it if need be.
func (q *Queue) Consumer(ctx context.Context, lane Lane) (jetstream.Consumer, error) {
	return q.stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: lane.consumer(), FilterSubject: queueSubject(lane, "", ""),
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: ClaimLifetime, MaxAckPending: maxQueuedJobs, InactiveThreshold: time.Hour,
	})
}

// Jobs yields a tenant's jobs after a cursor, of one workspace or of all. One that has just ended or moved may still come.
func (q *Queue) Jobs(ctx context.Context, tenant, workspace string, cursor uint64) iter.Seq2[Listed, error] {
	return func(yield func(Listed, error) bool) {
		delivered := sync.OnceValue(func() uint64 {
			consumer, err := q.stream.Consumer(ctx, SharedLane(api.BackendIsolate).consumer())
			if err != nil { // No such worker has come yet.
				return 0
			}
			return consumer.CachedInfo().Delivered.Stream
		})
		for message, err := range bucket.Messages(ctx, q.stream, queueSubject(anyLane, tenant, workspace), cursor+1) {
			listed := Listed{Cursor: message.Sequence}
			if err == nil {
				err = json.Unmarshal(message.Data, &listed)
			}
			listed.Taken = listed.Backend == api.BackendIsolate && message.Sequence <= delivered()
			if !yield(listed, err) {
				return
			}
		}
	}
}

// Count returns how many of a tenant's jobs are queued or running, services included.
func (q *Queue) Count(ctx context.Context, tenant string) (count int, err error) {
	subjects, err := q.subjects(ctx, queueSubject(anyLane, tenant, ""))
	for _, jobs := range subjects {
		count += int(jobs)
	}
	return count, err
}

// subjects counts the jobs under each subject that matches a filter. A Stream's Info is not safe for concurrent use.
func (q *Queue) subjects(ctx context.Context, filter string) (map[string]uint64, error) {
	stream, err := q.js.Stream(ctx, queueStream)
	if err != nil {
		return nil, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(filter))
	if err != nil {
		return nil, err
	}
	return info.State.Subjects, nil
}

// Reclaim moves the jobs in the lanes of workers that are gone back to the shared lanes.
func (q *Queue) Reclaim(ctx context.Context, present func(worker string) bool) error {
	ownPrefix := queuePrefix + string(OwnLane(""))
	subjects, err := q.subjects(ctx, ownPrefix+">")
	if err != nil {
		return err
	}
	for subject := range subjects {
		if worker, _, _ := strings.Cut(strings.TrimPrefix(subject, ownPrefix), "."); present(strings.ReplaceAll(worker, "=", ".")) {
			continue
		}
		for message, err := range bucket.Messages(ctx, q.stream, subject, 1) {
			var job Job
			if err == nil && json.Unmarshal(message.Data, &job) == nil {
				err = q.Add(tracing.Continue(ctx, message.Header), SharedLane(job.Backend), &job, fmt.Sprint("reclaimed.", message.Sequence))
			}
			if err != nil {
				return err
			}
			_ = q.stream.DeleteMsg(ctx, message.Sequence) // Another coordinator may have. A second copy of a job does not run.
		}
	}
	return nil
}

// SubjectEscalate is where a worker asks a coordinator to decide again about a Job that has an Escalation.
// The reply is empty once the job is queued again or has ended, and otherwise says what went wrong.
const SubjectEscalate = internalPrefix + "escalate"
