package telemetry

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"time"

	"github.com/berth/berth/pkg/chunks"
)

var (
	storeOperations = []string{"get", "put", "delete", "list"}

	storeSeconds  = histogram("berth_store_seconds", "Time that the chunk store took over an operation on one object.", "operation")
	storeBytes    = counter("berth_store_bytes_total", "Bytes read from and written to the chunk store.", "operation")
	storeFailures = counter("berth_store_failures_total", "Operations that the chunk store failed. A missing object is no failure.", "operation")
)

// A sharer is a store that can make links to its objects, which package publish looks for.
type sharer interface {
	Share(ctx context.Context, name string, content *io.SectionReader, mediaType, disposition string, expires time.Time) (string, error)
}

type meteredStore struct{ store chunks.Store }

// Metered returns a store whose operations are counted and timed. It belongs below any cache.
func Metered(store chunks.Store) chunks.Store {
	if sharing, ok := store.(sharer); ok {
		return struct {
			meteredStore
			sharer
		}{meteredStore{store}, sharing}
	}
	return meteredStore{store}
}

func countFailure(ctx context.Context, operation string, err error) {
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(ctx.Err(), context.Canceled) {
		storeFailures.WithLabelValues(operation).Inc()
	}
}

func meter(ctx context.Context, operation string, began time.Time, bytes int, err error) {
	storeSeconds.WithLabelValues(operation).Observe(time.Since(began).Seconds())
	if countFailure(ctx, operation, err); err == nil && bytes > 0 {
		storeBytes.WithLabelValues(operation).Add(float64(bytes))
	}
}

func (s meteredStore) Put(ctx context.Context, name string, data []byte) error {
	began := time.Now()
	err := s.store.Put(ctx, name, data)
	meter(ctx, "put", began, len(data), err)
	return err
}

func (s meteredStore) Get(ctx context.Context, name string, offset int64, length int) ([]byte, error) {
	began := time.Now()
	data, err := s.store.Get(ctx, name, offset, length)
	meter(ctx, "get", began, len(data), err)
	return data, err
}

func (s meteredStore) Delete(ctx context.Context, name string) error {
	began := time.Now()
	err := s.store.Delete(ctx, name)
	meter(ctx, "delete", began, 0, err)
	return err
}

func (s meteredStore) List(ctx context.Context, folder string) iter.Seq2[chunks.Object, error] {
	return func(yield func(chunks.Object, error) bool) {
		for object, err := range s.store.List(ctx, folder) {
			if countFailure(ctx, "list", err); !yield(object, err) {
				return
			}
		}
	}
}
