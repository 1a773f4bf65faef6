package client

import (
	"context"
	"errors"
	"io"
	"iter"
	"time"

	"github.com/berth/berth/pkg/api"
)

const (
	// A coordinator answers a request that waits for news within ten seconds, even with nothing.
	eventsTimeout = 20 * time.Second
	// A job outlives its coordinator, so one that is being followed is asked after for this long.
	followPatience = 30 * time.Second
	// A job with an ID is submitted again after this long without a reply.
	keyedTimeout = 5 * time.Second
	retryPause   = 250 * time.Millisecond
)

// Jobs lists jobs, oldest first.
func (c *Client) Jobs(ctx context.Context, request api.ListJobsRequest) iter.Seq2[api.Job, error] {
	return pages(request, func(request *api.ListJobsRequest) ([]api.Job, bool, error) {
		page, err := call[api.Jobs](ctx, c, api.SubjectJobList, request)
		request.Cursor = page.Cursor
		return page.Jobs, page.Cursor != 0, err
	})
}

// Kill stops a job and all its processes. What it has changed is committed, as after a timeout.
func (c *Client) Kill(ctx context.Context, job string) error {
	_, err := c.insist(ctx, api.SubjectJobKill, api.JobRequest{Job: job}, nil, &struct{}{})
	return err
}

// Signal sends all of a Linux job's processes a signal, by a name such as "INT".
func (c *Client) Signal(ctx context.Context, job, signal string) error {
	_, err := call[struct{}](ctx, c, api.SubjectJobSignal, api.SignalRequest{Job: job, Signal: signal})
	return err
}

// Follow writes a job's output from its start, and returns its result once it ends. The context's end leaves the job running.
func (c *Client) Follow(ctx context.Context, job string, stdout, stderr io.Writer) (*api.Result, error) {
	return c.follower(job, stdout, stderr).follow(ctx)
}

// An Output is a piece of a job's output. The last has the Result instead, with all its changes, if the job has ended.
type Output struct {
	// Offset counts the bytes of both streams before it. It is beyond the one asked for if the oldest output has been dropped.
	Offset int64
	Stderr bool
	Data   []byte
	Result *api.Result
}

// LogsOptions configure Logs.
type LogsOptions struct {
	// Offset leaves out so many bytes, counting both streams.
	Offset int64
	// Follow goes on until the job ends.
	Follow bool
}

// Logs yields the output that a job has so far.
func (c *Client) Logs(ctx context.Context, job string, opts LogsOptions) iter.Seq2[Output, error] {
	return func(yield func(Output, error) bool) {
		changes, offset := []api.Change{}, opts.Offset
		for request := (api.ReadJobRequest{Job: job, Offset: offset, NoWait: !opts.Follow}); ; {
			events, logs, err := c.readJob(ctx, &request)
			if err != nil {
				yield(Output{}, err)
				return
			}
			for _, log := range logs {
				if offset = log.Offset + int64(len(log.Data)); !yield(log, nil) {
					return
				}
			}
			if changes = append(changes, events.Changes...); events.Result != nil {
				events.Result.Changes = changes
				yield(Output{Offset: offset, Result: events.Result}, nil)
				return
			} else if !opts.Follow && len(logs)+len(events.Changes) == 0 {
				return
			}
		}
	}
}

// readJob gets the events that a request asks for, and changes it to ask for the next.
func (c *Client) readJob(ctx context.Context, request *api.ReadJobRequest) (events api.JobEvents, logs []Output, err error) {
	data, err := c.insist(ctx, api.SubjectJobRead, request, nil, &events)
	if passing(err) {
		err = unavailable("lost track of job %s, which may still run: %v", request.Job, err)
	}
	if err != nil {
		return events, nil, err
	}
	offset := events.Offset
	for _, output := range events.Output {
		if output.Bytes < 0 || output.Bytes > len(data) {
			return events, nil, unavailable("a reply holds less output than it says")
		}
		logs = append(logs, Output{Offset: offset, Stderr: output.Stderr, Data: data[:output.Bytes:output.Bytes]})
		offset, data = offset+int64(output.Bytes), data[output.Bytes:]
	}
	request.Cursor = events.Cursor
	return events, logs, nil
}

type follower struct {
	client   *Client
	request  api.ReadJobRequest
	writers  [2]io.Writer
	got      [2]int64
	changes  []api.Change
	writeErr error
}

func (c *Client) follower(job string, stdout, stderr io.Writer) *follower {
	return &follower{client: c, request: api.ReadJobRequest{Job: job}, writers: [2]io.Writer{stdout, stderr}}
}

func (f *follower) write(stderr bool, data []byte) error {
	stream := 0
	if stderr {
		stream = 1
	}
	if f.got[stream] += int64(len(data)); len(data) == 0 || f.writers[stream] == nil {
		return nil
	}
	_, f.writeErr = f.writers[stream].Write(data)
	return f.writeErr
}

func (f *follower) follow(ctx context.Context) (*api.Result, error) {
	for {
		request := f.request
		events, logs, err := f.client.readJob(ctx, &request)
		for i := 0; i < len(logs) && err == nil; i++ {
			err = f.write(logs[i].Stderr, logs[i].Data)
		}
		if err != nil {
			return nil, err
		}
		f.request, f.changes = request, append(f.changes, events.Changes...)
		if result := events.Result; result != nil {
			result.Changes = append(result.Changes, f.changes...)
			result.StdoutTruncated = result.StdoutTruncated || f.got[0] < events.StdoutBytes
			result.StderrTruncated = result.StderrTruncated || f.got[1] < events.StderrBytes
			return result, nil
		}
	}
}

// passing reports whether a request that failed may well succeed later.
func passing(err error) bool {
	refusal, ok := errors.AsType[*api.Error](err)
	return ok && (refusal.Code == api.CodeUnavailable || refusal.Code == api.CodeStorage || refusal.Code == api.CodeBusy)
}

// insist sends a request that is safe to repeat, and again for a while if the fleet cannot answer it.
func (c *Client) insist(ctx context.Context, subject string, body any, attached []byte, reply any) ([]byte, error) {
	var failingSince time.Time
	for {
		data, err := c.send(ctx, request{subject: subject, body: body, attached: attached, timeout: eventsTimeout}, reply)
		if failingSince.IsZero() {
			failingSince = time.Now()
		}
		if !passing(err) || time.Since(failingSince) > followPatience || c.conn.IsClosed() {
			return data, err
		}
		refusal, _ := errors.AsType[*api.Error](err)
		select {
		case <-time.After(max(retryPause, time.Duration(refusal.RetryAfterMS)*time.Millisecond)):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
