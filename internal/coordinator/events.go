package coordinator

import (
	"time"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/policy"
)

const (
	// A reply holds this much of a job's parts, and its result too if they take at most half.
	maxEventsBytes = 900 << 10
	// JSON may take this many times what a list of changes counts towards fleet.MaxPartBytes.
	changesGrowth = 3
)

// An eventPage is a reply to job.read in the making.
type eventPage struct {
	api.JobEvents
	attached []byte
	size     int
	// skip is the offset before which output is left out.
	skip int64
}

func (c *Coordinator) readJob(this *call, request api.ReadJobRequest) (api.JobEvents, error) {
	if request.Offset < 0 {
		return api.JobEvents{}, refuse(api.CodeInvalidRequest, "an offset cannot be negative")
	}
	w, err := c.follow(this, request.Job, policy.ActionRead, "job.read")
	if err != nil {
		return api.JobEvents{}, err
	}
	defer w.watch.Close()
	page := eventPage{JobEvents: api.JobEvents{Workspace: w.ticket.Workspace, Cursor: request.Cursor}, skip: request.Offset}
	if request.Cursor == 0 && request.Offset > 0 {
		page.Cursor, err = c.fleet.Outputs.Seek(this.ctx, w.ticket.Ref(), request.Offset)
	}
	for start := time.Now(); err == nil; err = w.next() {
		// The ending was read before the parts, so if there is one, these are the last.
		all, err := page.fill(w)
		if err == nil && all && w.ending != nil && page.size+len(w.ending.Value) < maxEventsBytes/2 {
			page.end(w.ending)
		}
		if err != nil || page.size > 0 || page.Result != nil || request.NoWait || c.draining.Load() || time.Since(start) > longPoll {
			this.attach = page.attached
			return page.JobEvents, err
		}
	}
	return api.JobEvents{}, err
}

// fill adds the parts that are stored, and reports whether all of them fitted.
func (p *eventPage) fill(w *waiter) (all bool, err error) {
	for part, err := range w.fleet.Outputs.Read(w.ctx, w.ticket.Ref(), p.Cursor) {
		size := part.Size()
		if len(part.Changes) > 0 {
			size *= changesGrowth
		}
		if err != nil || (p.size+size > maxEventsBytes && p.size > 0) {
			return false, err
		}
		p.add(part)
		if p.Cursor = part.Cursor; len(p.Output)+len(p.Changes) > 0 {
			p.size += size
		}
	}
	return true, nil
}

func (p *eventPage) add(part fleet.Part) {
	p.Changes = append(p.Changes, part.Changes...)
	offset := part.Offset
	for _, piece := range part.Output {
		skipped := min(max(0, p.skip-offset), int64(len(piece.Data)))
		if data := piece.Data[skipped:]; len(data) > 0 {
			if len(p.Output) == 0 {
				p.Offset = offset + skipped
			}
			p.Output, p.attached = append(p.Output, api.OutputRun{Stderr: piece.Stderr, Bytes: len(data)}), append(p.attached, data...)
		}
		offset += int64(len(piece.Data))
	}
}

// end adds a job's ending, with the output and changes that it holds moved out of it.
func (p *eventPage) end(ending *fleet.Ending) {
	result := ending.Result
	stdout, stderr := result.Output()
	part := fleet.Part{Offset: ending.Stored[0] + ending.Stored[1], Output: []fleet.Piece{{Data: stdout}, {Stderr: true, Data: stderr}}}
	if ending.StoredChanges == 0 {
		part.Changes = result.Changes
	} else {
		result.ChangesTruncated = ending.MoreChanges
	}
	p.add(part)
	result.SetOutput(nil, nil)
	result.Changes, p.Result = []api.Change{}, &result
	p.StdoutBytes, p.StderrBytes = ending.Stored[0]+int64(len(stdout)), ending.Stored[1]+int64(len(stderr))
}
