package mount

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/berth/berth/internal/lru"
)

const (
	// blockBytes is the size of the ranges that are fetched.
	blockBytes = 1 << 20
	cacheBytes = 64 << 20
	// blockOverhead is what an entry of the cache costs besides its key and bytes.
	blockOverhead = 256
)

// ErrChanged says that an object is no longer the one that was listed.
var ErrChanged = errors.New("it was changed or removed while it was being read")

// ErrRefused says that asking again will not help: the bucket is missing, say, or closed to the credentials.
var ErrRefused = errors.New("S3 refused")

// Buckets is an S3 service. It is an interface so that the programs which only name mounts link no S3 client.
type Buckets interface {
	// List yields the objects whose keys start with prefix, and in place of those with a further slash, their
	// keys up to and with that. It asks for pageSize at a time.
	List(ctx context.Context, bucket, prefix string, pageSize int) iter.Seq2[Object, error]
	// Read fills data from the object of that ETag, or gives ErrChanged.
	Read(ctx context.Context, bucket, key, etag string, data []byte, offset int64) error
}

// An Object is an item of a listing.
type Object struct {
	Key, ETag string
	// ModTime counts nanoseconds since 1970.
	Size, ModTime int64
}

// A Service is a process's way to what may be mounted. A nil Service refuses every mount.
type Service struct {
	buckets Buckets
	closed  string
	blocks  *lru.Cache[blockKey, []byte]
}

type blockKey struct {
	url, etag             string
	size, modTime, offset int64
}

// NewService returns a Service that never reads the closed bucket, which is the fleet's own.
func NewService(buckets Buckets, closed string) *Service {
	return &Service{buckets: buckets, closed: closed, blocks: lru.New[blockKey, []byte](cacheBytes)}
}

// Veto says why mounts cannot be had, whatever policy would say. It returns the empty string if they can.
func (s *Service) Veto(mounts Set) string {
	for _, source := range mounts {
		if err := s.check(source); err != nil {
			return err.Error()
		}
	}
	return ""
}

func (s *Service) check(url string) error {
	if s == nil {
		return errors.New("mounts are not set up: set BERTH_MOUNT_ENDPOINT for the server, or for coordinators and workers")
	} else if bucket, _ := split(url); bucket == s.closed {
		return fmt.Errorf("the bucket %s holds the fleet's own data, and cannot be mounted", bucket)
	}
	return nil
}

// Probe fails unless each source can be listed.
func (s *Service) Probe(ctx context.Context, mounts Set) error {
	for _, source := range mounts {
		if _, err := s.first(ctx, source); err != nil {
			return err
		}
	}
	return nil
}

// list yields objects with their URLs for keys.
func (s *Service) list(ctx context.Context, url string, pageSize int) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		if err := s.check(url); err != nil {
			yield(Object{}, err)
			return
		}
		bucket, prefix := split(url)
		for object, err := range s.buckets.List(ctx, bucket, prefix, pageSize) {
			if object.Key = scheme + bucket + "/" + object.Key; err != nil {
				err = fmt.Errorf("list %s: %w", url, err)
			}
			if !yield(object, err) {
				return
			}
		}
	}
}

// first returns the first object whose URL starts so, or one without a key.
func (s *Service) first(ctx context.Context, url string) (Object, error) {
	for object, err := range s.list(ctx, url, 1) {
		return object, err
	}
	return Object{}, nil
}

// block returns the range of a file that starts at a multiple of blockBytes. The caller must not change it.
func (s *Service) block(ctx context.Context, file *Entry, offset int64) ([]byte, error) {
	id := blockKey{file.url(), file.etag, file.Size, file.ModTime, offset}
	if data, ok := s.blocks.Get(id); ok {
		return data, nil
	}
	bucket, key := split(id.url)
	data := make([]byte, min(blockBytes, file.Size-offset))
	if err := s.buckets.Read(ctx, bucket, key, file.etag, data, offset); err != nil {
		return nil, fmt.Errorf("read %s: %w", id.url, err)
	}
	s.blocks.Put(id, data, int64(len(data)+len(id.url)+blockOverhead))
	return data, nil
}
