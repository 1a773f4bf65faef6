// Package chunks has the stores that package jetstreamfs keeps its content in: a folder, a cache in front
// of another store, or one of your own. Package s3 adds MinIO and S3. What the objects hold is no part of the API.
package chunks

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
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

// MaxSize is the size of the largest chunk of a file. With its headers, it fits one NATS message.
const MaxSize = 768 << 10

// ErrCorrupt says that stored bytes are not the ones that their reference names.
var ErrCorrupt = errors.New("stored data is damaged")

// A Hash is a SHA-256 digest.
type Hash [sha256.Size]byte

// Sum returns the hash of a chunk.
func Sum(data []byte) Hash { return sha256.Sum256(data) }

func (h Hash) String() string { return hex.EncodeToString(h[:]) }
