package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/berth/berth/internal/bucket"
)

const (
	queuePrefix   = internalPrefix + "queue."
	maxQueuedJobs = 100_000
	// ClaimLifetime is how long a worker's claim on a job lasts without a heartbeat.
	ClaimLifetime = 6 * time.Second
)

// ErrQueueFull says that the queue is at its limit.
var ErrQueueFull = fmt.Errorf("the queue is at its limit of %d jobs", maxQueuedJobs)

// A Queue carries jobs to workers. It has a lane for each backend, and one for each worker that holds machines.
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

func openQueue(ctx context.Context, js jetstream.JetStream, replicas int) (*Queue, error) {
	stream, err := bucket.OpenStream(ctx, js, jetstream.StreamConfig{
		Name: "BERTH_QUEUE", Subjects: []string{queuePrefix + ">"}, Replicas: replicas, Retention: jetstream.WorkQueuePolicy,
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
	_, err = bucket.Publish(ctx, q.js, &nats.Msg{Subject: queuePrefix + string(lane), Data: data}, jetstream.WithMsgID(job.Ref().key()+"."+turn))
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && strings.Contains(refusal.Description, "maximum messages") {
		return ErrQueueFull
	}
	return err
}

// Consumer returns a lane's consumer, and creates it if need be.
func (q *Queue) Consumer(ctx context.Context, lane Lane) (jetstream.Consumer, error) {
	return q.stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: strings.ReplaceAll(string(lane), ".", "_"), FilterSubject: queuePrefix + string(lane),
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: ClaimLifetime, MaxAckPending: maxQueuedJobs, InactiveThreshold: time.Hour,
	})
}

// Reclaim moves the jobs in the lanes of workers that are gone back to the shared lanes.
func (q *Queue) Reclaim(ctx context.Context, present func(worker string) bool) error {
	ownPrefix := queuePrefix + string(OwnLane(""))
	info, err := q.stream.Info(ctx, jetstream.WithSubjectFilter(ownPrefix+"*"))
	if err != nil {
		return err
	}
	for subject := range info.State.Subjects {
		if present(strings.ReplaceAll(strings.TrimPrefix(subject, ownPrefix), "=", ".")) {
			continue
		}
		for message, err := range bucket.Messages(ctx, q.stream, subject, 1) {
			var job Job
			if err == nil && json.Unmarshal(message.Data, &job) == nil {
				err = q.Add(ctx, SharedLane(job.Backend), &job, fmt.Sprint("reclaimed.", message.Sequence))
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
