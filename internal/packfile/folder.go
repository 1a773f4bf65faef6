package packfile

import (
	"context"
	"encoding/hex"
	"fmt"
	"iter"
	"path"

	"github.com/berth/berth/pkg/chunks"
)

// A Folder holds packs in a store. Each read is checked against its hash.
type Folder struct {
	Store chunks.Store
	Path  string
}

// A Pack is an entry of a folder's listing.
type Pack struct {
	ID   ID
	Size int64
}

func (f Folder) name(id ID) string { return f.Path + "/" + id.String() }

// Read returns a plain chunk.
func (f Folder) Read(ctx context.Context, ref Ref) (chunk []byte, err error) {
	err = f.fetch(ctx, ref, func(data []byte) bool {
		chunk = data
		return !ref.Linked && chunks.Sum(data) == ref.Hash
	})
	if err != nil {
		return nil, err
	}
	return chunk, nil
}

// ReadLinked returns a linked chunk.
func (f Folder) ReadLinked(ctx context.Context, ref Ref) (chunk Linked, err error) {
	err = f.fetch(ctx, ref, func(data []byte) bool {
		decoded, hash, err := DecodeLinked(data)
		chunk = decoded
		return ref.Linked && err == nil && hash == ref.Hash
	})
	if err != nil {
		return Linked{}, err
	}
	return chunk, nil
}

func (f Folder) fetch(ctx context.Context, ref Ref, valid func([]byte) bool) error {
	name, offset, length := f.name(ref.Pack), int64(ref.Offset), int(ref.Length)
	data, err := f.Store.Get(ctx, name, offset, length)
	if err != nil {
		return fmt.Errorf("read pack %s: %w", ref.Pack, err)
	}
	if valid(data) {
		return nil
	}
	if chunks.Evict(f.Store, name, offset, length) { // The damage may be in the local copy alone.
		return Folder{chunks.Origin(f.Store), f.Path}.fetch(ctx, ref, valid)
	}
	return fmt.Errorf("read pack %s at byte %d: %w", ref.Pack, ref.Offset, chunks.ErrCorrupt)
}

// List yields the folder's packs.
func (f Folder) List(ctx context.Context) iter.Seq2[Pack, error] {
	return func(yield func(Pack, error) bool) {
		for object, err := range f.Store.List(ctx, f.Path) {
			if err != nil {
				yield(Pack{}, err)
				return
			}
			id, err := hex.DecodeString(path.Base(object.Name))
			if err == nil && len(id) == len(ID{}) && !yield(Pack{ID(id), object.Size}, nil) {
				return
			}
		}
	}
}

// Delete removes a pack.
func (f Folder) Delete(ctx context.Context, id ID) error { return f.Store.Delete(ctx, f.name(id)) }
