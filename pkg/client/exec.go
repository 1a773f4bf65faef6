package client

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"github.com/berth/berth/pkg/api"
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
	return c.Attach(ctx, request, Streams{Stdout: stdout, Stderr: stderr})
}

// Streams join a job to its caller. Any may be nil.
type Streams struct {
	// Stdin, of any length, takes the place of the request's. A Read may still be under way when the job has ended.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Resize gives the new sizes of the request's Terminal.
	Resize <-chan api.Terminal
}

// Attach is Run with input that streams too. If reading that fails, the job is killed, and never sees an
// end of its input. With Detach, it returns once all the input has been taken.
func (c *Client) Attach(ctx context.Context, request api.ExecRequest, streams Streams) (*api.Result, error) {
	attached, detach := context.WithCancelCause(ctx)
	defer detach(nil)
	var input *source
	if streams.Stdin != nil {
		input = newSource(attached, streams.Stdin)
		if err := input.begin(&request); err != nil {
			return nil, err
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	request.Stream = true
	first, err := c.submit(ctx, request)
	if err != nil {
		return nil, err
	}
	f := c.follower(first.Job, streams.Stdout, streams.Stderr)
	if first.Status != api.StatusRunning {
		stdout, stderr := first.Output()
		first.SetOutput(nil, nil)
		return &first, errors.Join(f.write(false, stdout), f.write(true, stderr))
	}
	feed := func() {
		if input != nil && request.StdinOpen {
			if err := c.feed(attached, first.Job, input); err != nil {
				detach(err)
			}
		}
	}
	if request.Detach {
		if feed(); input == nil || attached.Err() == nil {
			return &first, nil
		}
	} else {
		go feed()
		go c.passSizes(attached, first.Job, streams.Resize)
	}
	result, err := f.follow(attached)
	if err == nil || (attached.Err() == nil && f.writeErr == nil) {
		return result, err
	}
	failure := f.writeErr
	if failure != nil {
		f.writers = [2]io.Writer{}
	} else if ctx.Err() == nil {
		failure = context.Cause(attached)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), followPatience)
	defer cancel()
	if err = c.Kill(ctx, first.Job); err == nil {
		result, err = f.follow(ctx)
	}
	return result, errors.Join(failure, err)
}

// submit outlasts the context: the reply comes within about a second, and without it the job could not be killed.
// A request with an ID is safe to repeat, and so does not depend on one coordinator.
func (c *Client) submit(ctx context.Context, job api.ExecRequest) (first api.Result, err error) {
	r := request{subject: api.SubjectExec, body: job}
	if job.ID != "" {
		r.timeout = keyedTimeout
	}
	for start := time.Now(); ; time.Sleep(retryPause) {
		_, err = c.send(context.WithoutCancel(ctx), r, &first)
		refusal, _ := errors.AsType[*api.Error](err)
		if job.ID == "" || refusal == nil || refusal.Code != api.CodeUnavailable || ctx.Err() != nil || c.conn.IsClosed() || time.Since(start) > followPatience {
			return first, err
		}
	}
}

func (c *Client) passSizes(ctx context.Context, job string, sizes <-chan api.Terminal) {
	for {
		select {
		case size, open := <-sizes:
			if !open {
				return
			}
			// A size that is lost is put right by the next, and is no reason to end the job.
			_, _ = c.insist(ctx, api.SubjectJobResize, api.ResizeRequest{Job: job, Rows: size.Rows, Columns: size.Columns}, nil, &struct{}{})
		case <-ctx.Done():
			return
		}
	}
}
