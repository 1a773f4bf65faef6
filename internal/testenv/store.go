package testenv

import (
	"context"
	"io/fs"
	"sync"
	"testing"

	"github.com/berth/berth/pkg/chunks"
)

// ChunkStore returns a store on disk that takes nothing once the test is over. Packs are uploaded
// in the background, and one of an abandoned Edit would otherwise race the directory's removal.
func ChunkStore(t testing.TB) chunks.Store {
	t.Helper()
	disk, err := chunks.NewDiskStore(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	store := &closableStore{Store: disk}
	t.Cleanup(store.close)
	return store
}

type closableStore struct {
	chunks.Store
	mu     sync.RWMutex
	closed bool
}

func (s *closableStore) Put(ctx context.Context, name string, data []byte) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.closed {
		return fs.ErrClosed
	}
	return s.Store.Put(ctx, name, data)
}

func (s *closableStore) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
}
