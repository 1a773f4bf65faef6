package bucket

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/nats-io/nats.go"
)

// ScanAfter is Scan for the entries that were written after a sequence, in that order.
func (b *Bucket) ScanAfter(ctx context.Context, filter string, sequence uint64) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for message, err := range Messages(ctx, b.stream, b.subject(filter), sequence+1) {
			if !yield(b.entry(message.Subject, message.Data, message.Sequence, message.Time), err) {
				return
			}
		}
	}
}

// barrier is the last part of the key that Census writes.
const barrier = "census"

// Census is Scan of the keys below a prefix, for a caller to whom a missed one is a disaster. A leader that was cut off
// or paused still answers for a moment, without the latest writes. So Census makes a write, and reads until it meets that.
func (b *Bucket) Census(ctx context.Context, prefix string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		key := prefix + "." + barrier
		end, err := publish(ctx, b.js, &nats.Msg{Subject: b.subject(key)})
		for seen, stalls := uint64(0), 0; err == nil; stalls++ {
			for entry, err := range b.ScanAfter(ctx, prefix+".>", seen) {
				if seen = entry.Sequence; (entry.Key != key && !yield(entry, err)) || err != nil {
					return
				}
			}
			if seen >= end {
				return
			} else if time.Sleep(refusedPause); stalls > int(RequestTimeout/refusedPause) {
				err = fmt.Errorf("the server that answers for %s is behind its cluster", b.name)
			}
		}
		yield(Entry{}, err)
	}
}
