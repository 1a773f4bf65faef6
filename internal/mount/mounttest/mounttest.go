// Package mounttest is a bucket in memory. It can hold the keys that Amazon's S3 takes and MinIO refuses.
package mounttest

import (
	"context"
	"fmt"
	"hash/crc32"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/berth/berth/internal/mount"
)

// A Bucket answers to any bucket's name.
type Bucket struct {
	Objects map[string]string
	// Listed counts the items that were yielded, and Fetched the bytes that were read.
	Listed, Fetched atomic.Int64
}

func etagOf(content string) string { return fmt.Sprint(crc32.ChecksumIEEE([]byte(content))) }

// List implements mount.Buckets.
func (b *Bucket) List(_ context.Context, _, prefix string, _ int) iter.Seq2[mount.Object, error] {
	return func(yield func(mount.Object, error) bool) {
		last := ""
		for _, key := range slices.Sorted(maps.Keys(b.Objects)) {
			rest, ok := strings.CutPrefix(key, prefix)
			object := mount.Object{Key: key, ETag: etagOf(b.Objects[key]), Size: int64(len(b.Objects[key]))}
			if name, _, deeper := strings.Cut(rest, "/"); deeper {
				object = mount.Object{Key: prefix + name + "/"}
			}
			if !ok || object.Key == last {
				continue
			}
			last = object.Key
			if b.Listed.Add(1); !yield(object, nil) {
				return
			}
		}
	}
}

// Read implements mount.Buckets.
func (b *Bucket) Read(_ context.Context, _, key, etag string, data []byte, offset int64) error {
	if content, ok := b.Objects[key]; !ok || etagOf(content) != etag {
		return mount.ErrChanged
	}
	b.Fetched.Add(int64(copy(data, b.Objects[key][offset:])))
	return nil
}
