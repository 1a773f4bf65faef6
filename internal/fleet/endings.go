package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"time"

	"github.com/berth/berth/internal/bucket"
)

// A Recorded is a job's State, as it was written at a time.
type Recorded struct {
	State
	Time   time.Time
	Cursor uint64
}

// Seek returns the cursor after which come the states that were written from a time on.
func (l *Ledger) Seek(ctx context.Context, since time.Time) (uint64, error) {
	return l.records.Seek(ctx, since)
}

// States yields the states of a tenant's jobs that were written after a cursor, in that order. Each Ending comes once.
func (l *Ledger) States(ctx context.Context, tenant string, cursor uint64) iter.Seq2[Recorded, error] {
	return func(yield func(Recorded, error) bool) {
		for entry, err := range l.records.ScanAfter(ctx, token(tenant)+".*.state", cursor) {
			recorded := Recorded{Time: entry.Time, Cursor: entry.Sequence}
			if err == nil {
				err = json.Unmarshal(entry.Value, &recorded.State)
			}
			if !yield(recorded, err) {
				return
			}
		}
	}
}

// Spend reports true only the first time that any process gives it an ID, of letters and digits, within four days.
func (l *Ledger) Spend(ctx context.Context, id string) (bool, error) {
	_, err := l.records.Swap(ctx, "_spent."+id, nil, 0)
	if errors.Is(err, bucket.ErrChanged) {
		return false, nil
	}
	return err == nil, err
}
