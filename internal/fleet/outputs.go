package fleet

import (
	"context"
	"encoding/binary"
	"errors"
	"iter"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/berth/berth/internal/bucket"
	"github.com/berth/berth/pkg/api"
)

const (
	outputPrefix = internalPrefix + "output."
	// MaxPartBytes bounds a Part, so that it fits a reply however JSON must spell it.
	MaxPartBytes = 256 << 10
	// pieceCost is what JSON puts around a piece.
	pieceCost = 32
)

// Outputs holds what is too long for a job's result, for as long as its record or until newer output needs the room.
type Outputs struct {
	js     jetstream.JetStream
	stream jetstream.Stream
}

func openOutputs(ctx context.Context, js jetstream.JetStream, replicas int) (*Outputs, error) {
	stream, err := bucket.OpenStream(ctx, js, jetstream.StreamConfig{
		Name: "BERTH_OUTPUT", Subjects: []string{outputPrefix + ">"}, Replicas: replicas,
		MaxAge: recordLifetime, MaxBytes: 1 << 30, Duplicates: 30 * time.Second,
	})
	return &Outputs{js, stream}, err
}

// A Part is a stretch of a job's output, or of its list of changes.
type Part struct {
	// Offset counts the bytes of output before the part.
	Offset  int64
	Output  []Piece
	Changes []api.Change
	// Cursor is set by Read, for reading on from there.
	Cursor uint64
}

// A Piece is a run of standard output or standard error.
type Piece struct {
	Stderr bool
	Data   []byte
}

// Size is what the part counts towards MaxPartBytes.
func (p Part) Size() (n int) {
	for _, piece := range p.Output {
		n += pieceCost + len(piece.Data)
	}
	for _, change := range p.Changes {
		n += ChangeSize(change)
	}
	return n
}

// ChangeSize is what a change counts towards MaxPartBytes. JSON may spell a byte of its path with six.
func ChangeSize(change api.Change) int { return pieceCost + 2*len(change.Path) }

// A stored part is its offset and its pieces. Each piece is a tag, a length and that many bytes. A change's tag is its operation's first letter.
const (
	tagStdout = '1'
	tagStderr = '2'
)

var changeOps = map[byte]string{'a': api.ChangeAdd, 'm': api.ChangeModify, 'd': api.ChangeDelete}

// Append stores a part. Appending it again soon, under the same name, stores nothing.
func (o *Outputs) Append(ctx context.Context, job JobRef, name string, part Part) error {
	data := binary.AppendUvarint(make([]byte, 0, part.Size()), uint64(part.Offset))
	for _, piece := range part.Output {
		tag := byte(tagStdout)
		if piece.Stderr {
			tag = tagStderr
		}
		data = append(binary.AppendUvarint(append(data, tag), uint64(len(piece.Data))), piece.Data...)
	}
	for _, change := range part.Changes {
		data = append(binary.AppendUvarint(append(data, change.Op[0]), uint64(len(change.Path))), change.Path...)
	}
	if _, err := bucket.Publish(ctx, o.js, &nats.Msg{Subject: outputPrefix + job.key(), Data: data}, jetstream.WithMsgID(name)); err != nil {
		return err
	}
	return o.js.Conn().Publish(noticeSubject(job), nil)
}

// Read yields a job's parts after a cursor.
func (o *Outputs) Read(ctx context.Context, job JobRef, cursor uint64) iter.Seq2[Part, error] {
	return func(yield func(Part, error) bool) {
		for message, err := range bucket.Messages(ctx, o.stream, outputPrefix+job.key(), cursor+1) {
			part := Part{Cursor: message.Sequence}
			if err == nil {
				err = part.decode(message.Data)
			}
			if !yield(part, err) {
				return
			}
		}
	}
}

// Seek returns a cursor from which Read starts with the part that holds an offset. It searches by halves, since
// a long job may have a million parts.
func (o *Outputs) Seek(ctx context.Context, job JobRef, offset int64) (cursor uint64, err error) {
	last, err := o.stream.GetLastMsgForSubject(ctx, outputPrefix+job.key())
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	// The part sought is the last to start before the offset, and lies after the cursor and not after high.
	for high := last.Sequence; cursor+1 < high; {
		middle := cursor + (high-cursor)/2
		part, err := o.first(ctx, job, middle)
		if err != nil {
			return 0, err
		} else if part.Cursor != 0 && part.Offset < offset {
			cursor = part.Cursor - 1
		} else {
			high = middle
		}
	}
	return cursor, nil
}

// first returns the first part after a cursor, or the zero Part.
func (o *Outputs) first(ctx context.Context, job JobRef, cursor uint64) (Part, error) {
	for part, err := range o.Read(ctx, job, cursor) {
		return part, err
	}
	return Part{}, nil
}

var errDamagedOutput = errors.New("a job's stored output is damaged")

func (p *Part) decode(data []byte) error {
	offset, n := binary.Uvarint(data)
	if n <= 0 {
		return errDamagedOutput
	}
	for p.Offset, data = int64(offset), data[n:]; len(data) > 0; {
		tag := data[0]
		length, n := binary.Uvarint(data[1:])
		if n <= 0 || length > uint64(len(data)-1-n) {
			return errDamagedOutput
		}
		piece := data[1+n:][:length]
		if data = data[1+n+len(piece):]; changeOps[tag] != "" {
			p.Changes = append(p.Changes, api.Change{Path: api.Text(piece), Op: changeOps[tag]})
		} else {
			p.Output = append(p.Output, Piece{Stderr: tag == tagStderr, Data: piece})
		}
	}
	return nil
}
