package jetstreamfs

import (
	"context"

	"github.com/berth/berth/internal/packfile"
)

// A marker finds the packs that heads reach, and how many of their bytes.
type marker struct {
	packs packfile.Folder
	seen  map[packfile.Location]struct{}
	live  map[packfile.ID]int64
}

func newMarker(packs packfile.Folder, live map[packfile.ID]int64) *marker {
	if live == nil {
		live = map[packfile.ID]int64{}
	}
	return &marker{packs, map[packfile.Location]struct{}{}, live}
}

func (m *marker) head(ctx context.Context, h head) error {
	var refs []packfile.Ref
	if h.root != nil {
		refs = append(refs, h.root.ref)
	}
	for _, data := range h.pending {
		update, _, err := packfile.DecodeLinked(data)
		if err != nil {
			return storageError{err}
		}
		refs = append(refs, update.Refs...)
	}
	return m.mark(ctx, refs)
}

func (m *marker) mark(ctx context.Context, refs []packfile.Ref) error {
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
func (m *marker) sparse(ctx context.Context, thorough bool) (map[packfile.ID]bool, error) {
	const packHeader = 8
	sparse := map[packfile.ID]bool{}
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
	packs  packfile.Folder
	writer *packfile.Writer
	sparse map[packfile.ID]bool
	moved  map[packfile.Location]packfile.Ref
	bytes  int64
}

func newMover(packs packfile.Folder, writer *packfile.Writer, sparse map[packfile.ID]bool) *mover {
	return &mover{packs: packs, writer: writer, sparse: sparse, moved: map[packfile.Location]packfile.Ref{}}
}

func (m *mover) move(ctx context.Context, ref packfile.Ref) (packfile.Ref, error) {
	if len(m.sparse) == 0 || (!ref.Linked && !m.sparse[ref.Pack]) {
		return ref, nil
	}
	if moved, ok := m.moved[ref.Location]; ok {
		return moved, nil
	}
	moved, err := m.copy(ctx, ref)
	if err != nil {
		return packfile.Ref{}, storageError{err}
	}
	if m.moved[ref.Location] = moved; moved != ref {
		m.bytes += int64(ref.Length)
	}
	return moved, nil
}

func (m *mover) copy(ctx context.Context, ref packfile.Ref) (packfile.Ref, error) {
	if !ref.Linked {
		data, err := m.packs.Read(ctx, ref)
		if err != nil {
			return packfile.Ref{}, err
		}
		return m.writer.Add(ctx, ref.Hash, data)
	}
	chunk, err := m.packs.ReadLinked(ctx, ref)
	if err != nil {
		return packfile.Ref{}, err
	}
	stays := !m.sparse[ref.Pack]
	for i, child := range chunk.Refs {
		if chunk.Refs[i], err = m.move(ctx, child); err != nil {
			return packfile.Ref{}, err
		}
		stays = stays && chunk.Refs[i] == child
	}
	if stays {
		return ref, nil
	}
	return m.writer.AddLinked(ctx, chunk)
}
