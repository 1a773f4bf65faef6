// Package budget accounts for the memory that a job holds in the worker's own process,
// where running out could not be recovered from.
package budget

import (
	"sync/atomic"

	"github.com/berth/berth/internal/abandon"
)

// A Budget is shared by all of a job's host-side work. A nil Budget has no limit.
type Budget struct {
	limit int64
	used  atomic.Int64
}

// New returns a budget of limit bytes.
func New(limit int64) *Budget { return &Budget{limit: limit} }

// Charge takes n bytes, before they are allocated. If they do not fit, it takes none and
// returns an *abandon.LimitError.
func (b *Budget) Charge(n int64) error {
	if b == nil {
		return nil
	}
	if n < 0 || n > b.limit { // A negative size has overflowed.
		return abandon.BytesLimit("memory", b.limit)
	}
	if b.used.Add(n) > b.limit {
		b.used.Add(-n)
		return abandon.BytesLimit("memory", b.limit)
	}
	return nil
}

// Release gives back bytes that were charged.
func (b *Budget) Release(n int64) {
	if b != nil {
		b.used.Add(-n)
	}
}
