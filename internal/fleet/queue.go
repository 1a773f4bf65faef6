package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/berth/berth/internal/bucket"
	"github.com/berth/berth/internal/telemetry/tracing"
)

const (
	queueStream = "BERTH_QUEUE"
	queuePrefix = internalPrefix + "queue."
	// MaxQueuedJobs is how many jobs the queue's stream holds.
	MaxQueuedJobs = 100_000
	// ClaimLifetime is how long a worker's claim on a job lasts without a heartbeat.
	ClaimLifetime = 6 * time.Second
)

// ErrQueueFull says that the queue is at its limit.
var ErrQueueFull = errors.New("the queue is at its limit of jobs")

// A Queue carries jobs to workers. It has a lane for each backend, and one for each worker that holds machines.
// A job stays in it until it has ended, under a subject that names its lane, tenant and workspace.
type Queue struct {
	js     jetstream.JetStream
	stream jetstream.Stream
	woken  wakes
}

func openQueue(ctx context.Context, js jetstream.JetStream, replicas int) (*Queue, error) {
	stream, err := bucket.OpenStream(ctx, js, jetstream.StreamConfig{
		Name: queueStream, Subjects: []string{queuePrefix + ">"}, Replicas: replicas, Retention: jetstream.WorkQueuePolicy,
		MaxMsgs: MaxQueuedJobs, Discard: jetstream.DiscardNew, MaxAge: 3 * 24 * time.Hour, Duplicates: 30 * time.Second,
	})
	return &Queue{js: js, stream: stream}, err
}

// Add queues a job durably. Adding it again soon, with the same turn, adds nothing.
func (q *Queue) Add(ctx context.Context, lane Lane, job *Job, turn string) error {
	data, err := json.Marshal(job)
	if err != nil {
		return err
	}
	return q.add(ctx, lane, job.Ticket, &nats.Msg{Header: tracing.Header(ctx), Data: data}, turn)
}

func (q *Queue) add(ctx context.Context, lane Lane, job Ticket, message *nats.Msg, turn string) error {
	line := Line{lane, job.Caller.Tenant}
	q.Wake(line)
	message.Subject = line.subject(job.Workspace)
	_, err := bucket.Publish(ctx, q.js, message, jetstream.WithMsgID(job.Ref().key()+"."+turn))
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && strings.Contains(refusal.Description, "maximum messages") {
		return ErrQueueFull
	}
	return err
}

// Share moves a job from an own lane to its backend's shared one. Its bytes stay as they are, since it may be of a later Protocol.
func (q *Queue) Share(ctx context.Context, job Listed) error {
	err := q.add(ctx, SharedLane(job.Backend), job.Ticket, &nats.Msg{Header: job.header, Data: job.data}, fmt.Sprint("shared.", job.Cursor))
	if err == nil {
		q.Remove(ctx, job)
	}
	return err
}

// Remove takes out a job that has ended or moved. If that fails, whoever gets the job next finds it so.
func (q *Queue) Remove(ctx context.Context, job Listed) { _ = q.stream.DeleteMsg(ctx, job.Cursor) }

// Jobs yields a tenant's jobs after a cursor, of one workspace or of all. One that has just ended or moved may still come.
func (q *Queue) Jobs(ctx context.Context, tenant, workspace string, cursor uint64) iter.Seq2[Listed, error] {
	return q.list(ctx, Line{anyLane, tenant}.subject(workspace), cursor)
}

// InLine yields a line's jobs, oldest first.
func (q *Queue) InLine(ctx context.Context, line Line) iter.Seq2[Listed, error] {
	return q.list(ctx, line.subject(""), 0)
}

func (q *Queue) list(ctx context.Context, filter string, cursor uint64) iter.Seq2[Listed, error] {
	return func(yield func(Listed, error) bool) {
		progress := map[Line]Progress{}
		for message, err := range bucket.Messages(ctx, q.stream, filter, cursor+1) {
			listed := Listed{Cursor: message.Sequence, header: message.Header, data: message.Data}
			if err == nil {
				err = json.Unmarshal(message.Data, &listed)
			}
			if err == nil {
				line := parseLine(message.Subject, queuePrefix)
				if _, known := progress[line]; !known {
					progress[line], err = q.Progress(ctx, line)
				}
				listed.Delivered = message.Sequence <= progress[line].Delivered
			}
			if !yield(listed, err) {
				return
			}
		}
	}
}

// Find returns one of a workspace's jobs, if it is in the queue.
func (q *Queue) Find(ctx context.Context, job Ticket) (*Listed, error) {
	for listed, err := range q.Jobs(ctx, job.Caller.Tenant, job.Workspace, 0) {
		if err != nil {
			return nil, err
		} else if listed.ID == job.ID {
			return &listed, nil
		}
	}
	return nil, nil
}

// Count returns how many of a tenant's jobs are queued or running, services included.
func (q *Queue) Count(ctx context.Context, tenant string) (count int, err error) {
	lines, err := q.Lines(ctx, tenant)
	for _, jobs := range lines {
		count += jobs
	}
	return count, err
}

// Lines counts the jobs in each line that has any: a tenant's, or with the empty string everyone's.
func (q *Queue) Lines(ctx context.Context, tenant string) (map[Line]int, error) {
	// A Stream's Info is not safe for concurrent use.
	stream, err := bucket.Ask(ctx, func(ctx context.Context) (jetstream.Stream, error) { return q.js.Stream(ctx, queueStream) })
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, bucket.RequestTimeout)
	defer cancel()
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(Line{anyLane, tenant}.subject("")))
	if err != nil {
		return nil, err
	}
	lines := map[Line]int{}
	for subject, jobs := range info.State.Subjects {
		lines[parseLine(subject, queuePrefix)] += int(jobs)
	}
	return lines, nil
}

// SubjectEscalate is where a worker asks a coordinator to decide again about a Job that has an Escalation.
// The reply is empty once the job is queued again or has ended, and otherwise says what went wrong.
const SubjectEscalate = internalPrefix + "escalate"
