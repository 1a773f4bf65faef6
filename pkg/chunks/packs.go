package chunks

import (
	"context"
	"encoding/hex"
	"fmt"
	"iter"
	"path"
)

// Packs is a folder of packs in a Store. Each read is checked against its hash.
type Packs struct {
	Store  Store
	Folder string
}

// A Pack is an entry of a folder's listing.
type Pack struct {
	ID   PackID
	Size int64
}

func (p Packs) name(id PackID) string { return p.Folder + "/" + id.String() }

// Read returns a plain chunk.
func (p Packs) Read(ctx context.Context, ref Ref) (chunk []byte, err error) {
	err = p.fetch(ctx, ref, func(data []byte) bool {
		chunk = data
		return !ref.Linked && Sum(data) == ref.Hash
	})
	if err != nil {
		return nil, err
	}
	return chunk, nil
}

// ReadLinked returns a linked chunk.
func (p Packs) ReadLinked(ctx context.Context, ref Ref) (chunk Linked, err error) {
	err = p.fetch(ctx, ref, func(data []byte) bool {
		decoded, hash, err := DecodeLinked(data)
		chunk = decoded
		return ref.Linked && err == nil && hash == ref.Hash
	})
	if err != nil {
		return Linked{}, err
	}
	return chunk, nil
}

func (p Packs) fetch(ctx context.Context, ref Ref, valid func([]byte) bool) error {
	name, offset, length := p.name(ref.Pack), int64(ref.Offset), int(ref.Length)
	data, err := p.Store.Get(ctx, name, offset, length)
	if err != nil {
		return fmt.Errorf("read pack %s: %w", ref.Pack, err)
	}
	if valid(data) {
		return nil
	}
	if cached, ok := p.Store.(*cachedStore); ok { // The damage may be in the local copy alone.
		cached.forget(name, offset, length)
		return Packs{cached.Store, p.Folder}.fetch(ctx, ref, valid)
	}
	return fmt.Errorf("read pack %s at byte %d: %w", ref.Pack, ref.Offset, ErrCorrupt)
}

// List yields the folder's packs.
func (p Packs) List(ctx context.Context) iter.Seq2[Pack, error] {
	return func(yield func(Pack, error) bool) {
		for object, err := range p.Store.List(ctx, p.Folder) {
			if err != nil {
				yield(Pack{}, err)
				return
			}
			id, err := hex.DecodeString(path.Base(object.Name))
			if err == nil && len(id) == len(PackID{}) && !yield(Pack{PackID(id), object.Size}, nil) {
				return
			}
		}
	}
}

// Delete removes a pack.
func (p Packs) Delete(ctx context.Context, id PackID) error { return p.Store.Delete(ctx, p.name(id)) }
