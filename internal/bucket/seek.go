package bucket

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

func lastSequence(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream) (uint64, error) {
	fresh, err := js.Stream(ctx, stream.CachedInfo().Config.Name) // A handle of its own, since Info writes to the shared one.
	if err != nil {
		return 0, err
	}
	return fresh.CachedInfo().State.LastSeq, nil
}

// Seek returns the sequence after which come the messages that were stored from a time on.
func Seek(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream, since time.Time) (sequence uint64, _ error) {
	end, err := lastSequence(ctx, js, stream)
	for sequence < end {
		middle, earlier := sequence+(end-sequence+1)/2, false
		for message, err := range Messages(ctx, stream, ">", middle) {
			if earlier = message.Time.Before(since); err != nil {
				return 0, err
			}
			break
		}
		if earlier {
			sequence = middle
		} else {
			end = middle - 1
		}
	}
	return sequence, err
}

// Seek returns the sequence for ScanAfter to give what was written from a time on.
func (b *Bucket) Seek(ctx context.Context, since time.Time) (uint64, error) {
	return Seek(ctx, b.js, b.stream, since)
}

// MessagesBefore yields the messages before a sequence, or all if that is zero, newest first. JetStream reads only forwards,
// so it reads spans, which grow where the filter matches little and shrink where it matches much.
func MessagesBefore(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream, filter string, end uint64) iter.Seq2[jetstream.RawStreamMsg, error] {
	const few, many = 32, 128
	return func(yield func(jetstream.RawStreamMsg, error) bool) {
		last, err := lastSequence(ctx, js, stream)
		if err != nil {
			yield(jetstream.RawStreamMsg{}, err)
			return
		} else if end == 0 || end > last {
			end = last + 1
		}
		for span := uint64(few); end > 1; {
			from := end - min(span, end-1)
			var found []jetstream.RawStreamMsg
			for message, err := range Messages(ctx, stream, filter, from) {
				if err != nil {
					yield(message, err)
					return
				} else if message.Sequence >= end || len(found) > many {
					break
				}
				found = append(found, message)
			}
			if len(found) > many {
				span = (end - found[0].Sequence) / 2
				continue
			} else if end = from; len(found) < few {
				span = min(2*span, end)
			}
			for _, message := range slices.Backward(found) {
				if !yield(message, nil) {
					return
				}
			}
		}
	}
}
