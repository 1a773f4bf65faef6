package chunks

import (
	"context"
	"iter"
)

// A Store keeps objects that are written once. Names are slash-separated paths, as fs.ValidPath
// has them. It is safe for concurrent use, by several processes too.
type Store interface {
	// Put stores an object whole or not at all. When it returns nil, the object is durable.
	Put(ctx context.Context, name string, data []byte) error
	// Get returns up to length bytes from offset, fewer only where the object ends.
	// The error of a missing object matches fs.ErrNotExist.
	Get(ctx context.Context, name string, offset int64, length int) ([]byte, error)
	// Delete removes an object. A missing one is no error.
	Delete(ctx context.Context, name string) error
	// List yields the objects at any depth below a folder, in no set order.
	List(ctx context.Context, folder string) iter.Seq2[Object, error]
}

// An Object is an entry of a Store's listing.
type Object struct {
	Name string
	Size int64
}
