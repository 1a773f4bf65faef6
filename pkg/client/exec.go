package client

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"github.com/berth/berth/pkg/api"
)

const (
	// A coordinator answers a request for a job's events within ten seconds, even with nothing.
	eventsTimeout = 20 * time.Second
	// A job outlives its coordinator, so one that is being followed is asked after for this long.
	followPatience = 30 * time.Second
)

// Exec runs a job, and returns its result with the whole output in it. If the context ends, the job is
// killed, and the result says so. With Detach it returns at once, and Follow gives the rest.
func (c *Client) Exec(ctx context.Context, request api.ExecRequest) (*api.Result, error) {
	var stdout, stderr bytes.Buffer
	result, err := c.Run(ctx, request, &stdout, &stderr)
	if result != nil {
		result.SetOutput(stdout.Bytes(), stderr.Bytes())
	}
	return result, err
}

// Run is Exec, but writes the output as it comes. If a write fails, the job is killed.
func (c *Client) Run(ctx context.Context, request api.ExecRequest, stdout, stderr io.Writer) (*api.Result, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	request.Stream = true
	// The reply comes within about a second, and without it the job could not be killed.
	first, err := call[api.Result](context.WithoutCancel(ctx), c, api.SubjectExec, request)
	if err != nil {
		return nil, err
	} else if first.Status != api.StatusRunning {
		out, errOut := first.Output()
		first.SetOutput(nil, nil)
		return &first, errors.Join(write(stdout, out), write(stderr, errOut))
	} else if request.Detach {
		return &first, nil
	}
	f := follower{client: c, job: first.Job, writers: [2]io.Writer{stdout, stderr}}
	result, err := f.follow(ctx)
	if err == nil || (ctx.Err() == nil && f.writeErr == nil) {
		return result, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), followPatience)
	defer cancel()
	if f.writeErr != nil {
		f.writers = [2]io.Writer{io.Discard, io.Discard}
	}
	if err = c.Kill(ctx, first.Job); err == nil {
		result, err = f.follow(ctx)
	}
	return result, errors.Join(f.writeErr, err)
}

func write(w io.Writer, data []byte) (err error) {
	if len(data) > 0 {
		_, err = w.Write(data)
	}
	return err
}

// Follow writes a job's output from its start, and returns its result once it ends. The context's end leaves the job running.
func (c *Client) Follow(ctx context.Context, job string, stdout, stderr io.Writer) (*api.Result, error) {
	f := follower{client: c, job: job, writers: [2]io.Writer{stdout, stderr}}
	return f.follow(ctx)
}

// Kill stops a job. What it has changed is committed, as after a timeout.
func (c *Client) Kill(ctx context.Context, job string) error {
	_, err := call[struct{}](ctx, c, api.SubjectJobKill, api.JobRequest{Job: job})
	return err
}

type follower struct {
	client   *Client
	job      string
	writers  [2]io.Writer
	cursor   uint64
	got      [2]int64
	changes  []api.Change
	writeErr error
}

func (f *follower) follow(ctx context.Context) (*api.Result, error) {
	for {
		events, err := f.next(ctx)
		if err != nil {
			return nil, err
		}
		for _, piece := range events.Output {
			stream := 0
			if piece.Stderr {
				stream = 1
			}
			if _, err := f.writers[stream].Write(piece.Data); err != nil {
				f.writeErr = err
				return nil, err
			}
			f.got[stream] += int64(len(piece.Data))
		}
		f.cursor, f.changes = events.Cursor, append(f.changes, events.Changes...)
		if result := events.Result; result != nil {
			result.Changes = append(result.Changes, f.changes...)
			result.StdoutTruncated = result.StdoutTruncated || f.got[0] < events.StdoutBytes
			result.StderrTruncated = result.StderrTruncated || f.got[1] < events.StderrBytes
			return result, nil
		}
	}
}

func (f *follower) next(ctx context.Context) (api.JobEvents, error) {
	var failingSince time.Time
	for {
		var events api.JobEvents
		body := api.JobRequest{Job: f.job, Cursor: f.cursor}
		_, err := f.client.send(ctx, request{subject: api.SubjectJobRead, body: body, timeout: eventsTimeout}, &events)
		refusal, _ := errors.AsType[*api.Error](err)
		if refusal == nil || (refusal.Code != api.CodeUnavailable && refusal.Code != api.CodeStorage) {
			return events, err
		}
		if failingSince.IsZero() {
			failingSince = time.Now()
		} else if time.Since(failingSince) > followPatience || f.client.conn.IsClosed() {
			return events, unavailable("lost track of job %s, which may still run: %v", f.job, err)
		}
		select {
		case <-time.After(250 * time.Millisecond):
		case <-ctx.Done():
			return events, ctx.Err()
		}
	}
}
