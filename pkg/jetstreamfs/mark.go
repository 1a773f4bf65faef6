package jetstreamfs

import (
	"context"

	"github.com/berth/berth/pkg/chunks"
)

// A marker finds the packs that heads reach, and how many of their bytes.
type marker struct {
	packs chunks.Packs
	seen  map[chunks.Location]struct{}
	live  map[chunks.PackID]int64
}

func newMarker(packs chunks.Packs, live map[chunks.PackID]int64) *marker {
	if live == nil {
		live = map[chunks.PackID]int64{}
	}
	return &marker{packs, map[chunks.Location]struct{}{}, live}
}

func (m *marker) head(ctx context.Context, h head) error {
	var refs []chunks.Ref
	if h.root != nil {
		refs = append(refs, h.root.ref)
	}
	for _, data := range h.pending {
		update, _, err := chunks.DecodeLinked(data)
		if err != nil {
			return storageError{err}
		}
		refs = append(refs, update.Refs...)
	}
	return m.mark(ctx, refs)
}

func (m *marker) mark(ctx context.Context, refs []chunks.Ref) error {
	for _, ref := range refs {
		if _, ok := m.seen[ref.Location]; ok {
			continue
		}
		m.seen[ref.Location] = struct{}{}
		if m.live[ref.Pack] += int64(ref.Length); !ref.Linked {
			continue
		}
		chunk, err := m.packs.ReadLinked(ctx, ref)
		if err != nil {
			return storageError{err}
		}
		if err := m.mark(ctx, chunk.Refs); err != nil {
			return err
		}
	}
	return nil
}

// sparse returns the marked packs that are worth rewriting.
func (m *marker) sparse(ctx context.Context, thorough bool) (map[chunks.PackID]bool, error) {
	const packHeader = 8
	sparse := map[chunks.PackID]bool{}
	for pack, err := range m.packs.List(ctx) {
		if err != nil {
			return nil, storageError{err}
		}
		live := m.live[pack.ID]
		if garbage := pack.Size - packHeader - live; live > 0 && (garbage > live || (thorough && garbage*10 > pack.Size)) {
			sparse[pack.ID] = true
		}
	}
	return sparse, nil
}

// A mover copies chunks out of sparse packs, and rewrites the chunks above them. Their hashes stay the same.
type mover struct {
	packs  chunks.Packs
	writer *chunks.Writer
	sparse map[chunks.PackID]bool
	moved  map[chunks.Location]chunks.Ref
	bytes  int64
}

func newMover(packs chunks.Packs, writer *chunks.Writer, sparse map[chunks.PackID]bool) *mover {
	return &mover{packs: packs, writer: writer, sparse: sparse, moved: map[chunks.Location]chunks.Ref{}}
}

func (m *mover) move(ctx context.Context, ref chunks.Ref) (chunks.Ref, error) {
	if len(m.sparse) == 0 || (!ref.Linked && !m.sparse[ref.Pack]) {
		return ref, nil
	}
	if moved, ok := m.moved[ref.Location]; ok {
		return moved, nil
	}
	moved, err := m.copy(ctx, ref)
	if err != nil {
		return chunks.Ref{}, storageError{err}
	}
	if m.moved[ref.Location] = moved; moved != ref {
		m.bytes += int64(ref.Length)
	}
	return moved, nil
}

func (m *mover) copy(ctx context.Context, ref chunks.Ref) (chunks.Ref, error) {
	if !ref.Linked {
		data, err := m.packs.Read(ctx, ref)
		if err != nil {
			return chunks.Ref{}, err
		}
		return m.writer.Add(ctx, ref.Hash, data)
	}
	chunk, err := m.packs.ReadLinked(ctx, ref)
	if err != nil {
		return chunks.Ref{}, err
	}
	stays := !m.sparse[ref.Pack]
	for i, child := range chunk.Refs {
		if chunk.Refs[i], err = m.move(ctx, child); err != nil {
			return chunks.Ref{}, err
		}
		stays = stays && chunk.Refs[i] == child
	}
	if stays {
		return ref, nil
	}
	return m.writer.AddLinked(ctx, chunk)
}
