package chunks

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"

	"golang.org/x/sync/singleflight"

	"github.com/berth/berth/internal/lru"
)

// Files that were written together lie together in a pack and are mostly read together,
// so one request for a whole block saves hundreds of small ones.
const blockSize = 1 << 20

// This covers any pack. The rest of a larger object leaves the cache in its turn.
const evictedOnDelete = 5 * blockSize

type blockKey struct {
	name  string
	index int64
}

type cachedStore struct {
	Store
	local    diskStore
	blocks   *lru.Cache[blockKey, string]
	fetching singleflight.Group
	serial   atomic.Int64
}

// NewCachedStore returns remote with up to maxBytes of what was read from it kept below dir,
// which no other process may use. The cache starts empty.
func NewCachedStore(remote Store, dir string, maxBytes int64) (Store, error) {
	dir = filepath.Join(dir, "blocks")
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	s := &cachedStore{Store: remote, local: diskStore{dir}, blocks: lru.New[blockKey, string](maxBytes).CountIn(&lru.Disk)}
	s.blocks.OnEvict = func(_ blockKey, file string) { _ = os.Remove(filepath.Join(dir, file)) }
	return s, nil
}

func (s *cachedStore) Get(ctx context.Context, name string, offset int64, length int) ([]byte, error) {
	data := make([]byte, 0, length)
	for len(data) < length {
		at := offset + int64(len(data))
		want := min(length-len(data), int(blockSize-at%blockSize))
		part, err := s.read(ctx, blockKey{name, at / blockSize}, at%blockSize, want)
		if err != nil {
			return nil, err
		}
		if data = append(data, part...); len(part) < want {
			break
		}
	}
	return data, nil
}

func (s *cachedStore) read(ctx context.Context, key blockKey, offset int64, length int) ([]byte, error) {
	if file, ok := s.blocks.Get(key); ok {
		if part, err := s.local.Get(ctx, file, offset, length); err == nil {
			return part, nil
		}
	}
	// Others may be waiting for the same block, so this caller's cancellation must not end the fetch.
	fetch := func() (any, error) { return s.fetch(context.WithoutCancel(ctx), key) }
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case result := <-s.fetching.DoChan(key.name+"#"+strconv.FormatInt(key.index, 10), fetch):
		if result.Err != nil {
			return nil, result.Err
		}
		block := result.Val.([]byte)
		block = block[min(int(offset), len(block)):]
		return block[:min(length, len(block))], nil
	}
}

func (s *cachedStore) fetch(ctx context.Context, key blockKey) ([]byte, error) {
	block, err := s.Store.Get(ctx, key.name, key.index*blockSize, blockSize)
	if err != nil {
		return nil, err
	}
	s.blocks.Remove(key)
	file := strconv.FormatInt(s.serial.Add(1), 10)
	if path := filepath.Join(s.local.root, file); os.WriteFile(path, block, 0o600) != nil {
		_ = os.Remove(path) // A full cache disk costs speed only.
	} else {
		s.blocks.Put(key, file, int64(len(block))+4096)
	}
	return block, nil
}

func (s *cachedStore) Delete(ctx context.Context, name string) error {
	s.forget(name, 0, evictedOnDelete)
	return s.Store.Delete(ctx, name)
}

func (s *cachedStore) forget(name string, offset int64, length int) {
	for index := offset / blockSize; index*blockSize < offset+int64(length); index++ {
		s.blocks.Remove(blockKey{name, index})
	}
}

// Evict drops a range of an object from a cached store, as for a copy that proved damaged. It reports whether the store is a cached one.
func Evict(store Store, name string, offset int64, length int) bool {
	cached, ok := store.(*cachedStore)
	if ok {
		cached.forget(name, offset, length)
	}
	return ok
}

// Origin returns the store behind a cached store, and any other store itself.
func Origin(store Store) Store {
	if cached, ok := store.(*cachedStore); ok {
		return cached.Store
	}
	return store
}
