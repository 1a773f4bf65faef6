package bucket

import (
	"context"
	"iter"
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
