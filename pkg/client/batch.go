package client

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/pkg/api"
)

const (
	partBytes = api.MaxMessageBytes - 32<<10
	// The coordinator drops an upload that is idle for a minute, and a batch may be fed by a slow pipe.
	keepAliveEvery = 20 * time.Second
)

// A Batch streams any number of operations, with content of any size, into one commit.
// It must end with Commit or Abort. It is not safe for concurrent use.
type Batch struct {
	ctx    context.Context
	client *Client
	// opening gives the subject and the body of the first request.
	opening func(api.ChangeRequest) (subject string, body any)
	// next is the part being filled, and size what it will take.
	next     api.ChangeRequest
	attached []byte
	size     int
	// sender runs once there is a second part, so that one is filled while the one before travels.
	sender *sender
	err    error
}

var errBatchOver = errors.New("the batch has ended")

// Batch starts a batch. The message, if not empty, is what the history says of it.
func (w Workspace) Batch(ctx context.Context, message string) *Batch {
	return &Batch{ctx: ctx, client: w.client, opening: asChange, next: api.ChangeRequest{Workspace: w.ref.Workspace, Message: message}, err: w.writable()}
}

func asChange(first api.ChangeRequest) (string, any) { return api.SubjectChange, first }

// Add adds an operation. Content, which may be nil, is what a write or a put writes after its Data.
// After an error, nothing of the batch is committed. The error may be that of an earlier operation.
func (b *Batch) Add(op api.Op, content io.Reader) error {
	if op.Data != "" {
		readers := []io.Reader{strings.NewReader(string(op.Data))}
		if content != nil {
			readers = append(readers, content)
		}
		op.Data, content = "", io.MultiReader(readers...)
	}
	op.Attached = 0
	b.append(op)
	for b.err == nil && content != nil {
		if b.size >= partBytes {
			b.append(api.Op{Do: api.DoData})
			continue
		}
		b.attached = slices.Grow(b.attached, 4<<10)
		room := b.attached[len(b.attached):cap(b.attached)]
		n, err := content.Read(room[:min(len(room), partBytes-b.size)])
		b.attached, b.size = b.attached[:len(b.attached)+n], b.size+n
		if b.next.Ops[len(b.next.Ops)-1].Attached += n; err == io.EOF { //nolint:errorlint // Readers return it bare.
			break
		}
		b.err = err
	}
	return b.err
}

func (b *Batch) append(op api.Op) {
	// JSON may spell a byte with six.
	size := 250 + 6*(len(op.Path)+len(op.To)+len(op.Target)) + len(op.IfVersion)
	for _, replacement := range op.Replacements {
		size += 40 + 6*(len(replacement.Old)+len(replacement.New))
	}
	if b.err == nil && b.size+size > partBytes && len(b.next.Ops) > 0 {
		b.next.More = true
		if b.sender == nil {
			b.sender = startSender(b.ctx, b.client, b.opening)
		}
		var spare []byte
		spare, b.err = b.sender.hand(part{b.next, b.attached})
		b.next, b.attached, b.size = api.ChangeRequest{}, spare[:0], 0
	}
	b.next.Ops, b.size = append(b.next.Ops, op), b.size+size
}

// Commit lands the batch.
func (b *Batch) Commit() (commit api.Commit, err error) {
	if err = b.err; err != nil {
		b.Abort()
		return api.Commit{}, err
	}
	if b.err = errBatchOver; b.sender == nil {
		subject, body := b.opening(b.next)
		_, err = b.client.send(b.ctx, request{subject: subject, body: body, attached: b.attached}, &commit)
		return commit, err
	}
	sender := b.sender
	b.sender = nil
	return sender.finish(part{b.next, b.attached})
}

// Abort ends the batch with nothing changed. After Commit it does nothing.
func (b *Batch) Abort() {
	if b.err = errBatchOver; b.sender != nil {
		_, _ = b.sender.finish(part{body: api.ChangeRequest{Abort: true}}) // Failing that, the upload expires.
		b.sender = nil
	}
}

type part struct {
	body     api.ChangeRequest
	attached []byte
}

// A sender sends an upload's parts in order, until one is the last or fails.
type sender struct {
	parts chan part
	// sent is the buffer of the part in hand, which is free again once the sender takes another.
	sent   []byte
	done   chan struct{}
	commit api.Commit
	err    error
}

func startSender(ctx context.Context, client *Client, opening func(api.ChangeRequest) (string, any)) *sender {
	s := &sender{parts: make(chan part), done: make(chan struct{})}
	go func() {
		defer close(s.done)
		for subject, count := "", 0; (count == 0 || subject != "") && s.err == nil; count++ {
			next := part{body: api.ChangeRequest{More: true}}
			select {
			case next = <-s.parts:
			case <-time.After(keepAliveEvery):
			}
			next.body.Part, s.commit = count, api.Commit{}
			var body any = next.body
			if count == 0 {
				subject, body = opening(next.body)
			}
			_, s.err = client.send(ctx, request{subject: subject, body: body, attached: next.attached}, &s.commit)
			subject = s.commit.Continue
		}
	}()
	return s
}

// hand gives the sender a part, and returns a buffer that it has done with.
func (s *sender) hand(next part) (spare []byte, err error) {
	select {
	case s.parts <- next:
		spare, s.sent = s.sent, next.attached
		return spare, nil
	case <-s.done:
		return nil, s.err
	}
}

func (s *sender) finish(last part) (api.Commit, error) {
	_, _ = s.hand(last) // Its error is the one below.
	<-s.done
	return s.commit, s.err
}
