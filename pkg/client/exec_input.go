package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/berth/berth/pkg/api"
)

const (
	inputBlockBytes = 64 << 10
	// As base64, this much fits a request beside the longest command and environment.
	firstInputBytes = 256 << 10
	maxWriteBytes   = 512 << 10
	// An input that ends this soon goes whole with its job, which saves some round trips.
	firstInputWait = 10 * time.Millisecond
)

// A source reads ahead, so that what has gathered during one request goes in the next.
type source struct {
	ctx    context.Context
	blocks chan []byte
	// err is set before blocks is closed.
	err error
	// offset counts the bytes that have been taken.
	offset int64
}

func newSource(ctx context.Context, r io.Reader) *source {
	s := &source{ctx: ctx, blocks: make(chan []byte, maxWriteBytes/inputBlockBytes)}
	go func() {
		defer close(s.blocks)
		for buf := make([]byte, inputBlockBytes); s.err == nil; {
			var n int
			if n, s.err = r.Read(buf); n == 0 {
				continue
			}
			select {
			case s.blocks <- bytes.Clone(buf[:n]):
			case <-ctx.Done():
				s.err = ctx.Err()
			}
		}
	}()
	return s
}

// take returns what has gathered. With none it waits, until the alarm if there is one. With an alarm, it waits for more too.
func (s *source) take(limit int, alarm <-chan time.Time) (data []byte, end bool, err error) {
	var blocks [][]byte
	for size, due := 0, false; !end && !due && size+inputBlockBytes <= limit && (alarm != nil || size == 0 || len(s.blocks) > 0); {
		select {
		case block, open := <-s.blocks:
			if blocks, size, end = append(blocks, block), size+len(block), !open; end && !errors.Is(s.err, io.EOF) {
				return nil, false, fmt.Errorf("read the input: %w", s.err)
			}
		case <-alarm:
			due = true
		case <-s.ctx.Done():
			return nil, false, s.ctx.Err()
		}
	}
	data = slices.Concat(blocks...)
	s.offset += int64(len(data))
	return data, end, nil
}

// begin puts the start of the input in the request.
func (s *source) begin(request *api.ExecRequest) error {
	data, end, err := s.take(firstInputBytes, time.After(firstInputWait))
	if data == nil { // With nil the job gets /dev/null, which some programs do not take for an input.
		data = []byte{}
	}
	request.Stdin, request.StdinBase64, request.StdinOpen = "", data, !end
	return err
}

func (c *Client) feed(ctx context.Context, job string, input *source) error {
	for {
		offset := input.offset
		data, end, err := input.take(maxWriteBytes, nil)
		if err != nil {
			return err
		}
		closed, err := c.deliver(ctx, api.SubjectJobInput, offset, data, end, func(offset int64) any {
			return api.InputRequest{Job: job, Offset: offset, End: end}
		})
		if closed || err != nil {
			return err
		}
	}
}

// deliver repeats a write, from wherever its reader has got to, until all of it is taken or no more will be.
func (c *Client) deliver(ctx context.Context, subject string, start int64, data []byte, end bool, body func(offset int64) any) (closed bool, err error) {
	for taken := int64(0); ; {
		var written api.Written
		if _, err := c.insist(ctx, subject, body(start+taken), data[taken:], &written); err != nil {
			return false, err
		}
		if taken = min(max(taken, written.Offset-start), int64(len(data))); written.Closed || (taken == int64(len(data)) && !end) {
			return written.Closed, nil
		}
	}
}
