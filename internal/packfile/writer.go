package packfile

import (
	"bytes"
	"context"
	"fmt"
	"sync"

	"github.com/berth/berth/pkg/chunks"
)

const (
	packMagic = "BERTHPK1"
	packSize  = 4 << 20
	// A pack that outgrows this gets all its room at once, since growing by steps leaves several times that as garbage.
	smallPack = 1 << 20
	// With the open pack, these bound a Writer's memory.
	maxUploads    = 2
	maxRemembered = 1 << 17
)

// A Writer gathers chunks into packs, and uploads full ones in the background. Its references
// can be read from it at once, and from the store after Flush. It is safe for concurrent use.
//
// A pack that fails to upload stays in memory, so a later Flush can still succeed.
type Writer struct {
	packs Folder
	epoch uint32

	mu      sync.Mutex
	open    *upload
	sealed  []*upload
	spare   []byte
	written map[chunks.Hash]Ref
}

type upload struct {
	id   ID
	data []byte
	done chan struct{}
	err  error
}

// NewWriter returns a Writer whose packs carry the epoch in their names.
func (f Folder) NewWriter(epoch uint32) *Writer { return &Writer{packs: f, epoch: epoch} }

// Add copies a plain chunk of 1 to chunks.MaxSize bytes, whose hash the caller has computed with chunks.Sum.
func (w *Writer) Add(ctx context.Context, hash chunks.Hash, data []byte) (Ref, error) {
	if len(data) == 0 || len(data) > chunks.MaxSize {
		return Ref{}, fmt.Errorf("a chunk has 1 to %d bytes, not %d", chunks.MaxSize, len(data))
	}
	return w.add(ctx, Ref{Hash: hash}, data)
}

// AddLinked adds a linked chunk.
func (w *Writer) AddLinked(ctx context.Context, chunk Linked) (Ref, error) {
	data, hash := chunk.Encode()
	return w.add(ctx, Ref{Hash: hash, Linked: true}, data)
}

func (w *Writer) add(ctx context.Context, ref Ref, data []byte) (Ref, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if known, ok := w.written[ref.Hash]; ok && known.Same(ref) {
		return known, nil
	}
	if w.open != nil && len(w.open.data)+len(data) > packSize {
		w.seal(ctx)
	}
	if w.open == nil {
		if err := w.await(ctx, maxUploads); err != nil {
			return Ref{}, err
		}
		w.open, w.spare = &upload{id: newID(w.epoch), data: append(w.spare, packMagic...)}, nil
	}
	ref.Location = Location{Pack: w.open.id, Offset: uint32(len(w.open.data)), Length: uint32(len(data))}
	if size := len(w.open.data) + len(data); size > smallPack && size > cap(w.open.data) {
		w.open.data = append(make([]byte, 0, packSize), w.open.data...)
	}
	w.open.data = append(w.open.data, data...)
	if w.written == nil || len(w.written) == maxRemembered {
		w.written = map[chunks.Hash]Ref{}
	}
	w.written[ref.Hash] = ref
	return ref, nil
}

// Flush makes every chunk added so far durable.
func (w *Writer) Flush(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.open != nil {
		w.seal(ctx)
	}
	return w.await(ctx, 0)
}

func (w *Writer) seal(ctx context.Context) {
	w.start(ctx, w.open)
	w.sealed, w.open = append(w.sealed, w.open), nil
}

func (w *Writer) start(ctx context.Context, u *upload) {
	u.done = make(chan struct{})
	go func() {
		defer close(u.done)
		// The pack holds earlier callers' chunks too, so it outlives this one's context.
		u.err = w.packs.Store.Put(context.WithoutCancel(ctx), w.packs.name(u.id), u.data)
	}()
}

// await waits until at most keep packs are not yet durable.
func (w *Writer) await(ctx context.Context, keep int) error {
	for len(w.sealed) > keep {
		oldest := w.sealed[0]
		if oldest.done == nil {
			w.start(ctx, oldest)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-oldest.done:
		}
		if oldest.err != nil {
			oldest.done = nil
			return fmt.Errorf("write pack %s: %w", oldest.id, oldest.err)
		}
		w.sealed[0], w.sealed, w.spare = nil, w.sealed[1:], oldest.data[:0]
	}
	return nil
}

// held returns a copy of a chunk whose pack is still in memory, or nil.
func (w *Writer) held(ref Ref) []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	pack := w.open
	for _, sealed := range w.sealed {
		if sealed.id == ref.Pack {
			pack = sealed
		}
	}
	if pack == nil || pack.id != ref.Pack {
		return nil
	}
	return bytes.Clone(pack.data[ref.Offset:][:ref.Length])
}

// Read returns a plain chunk, from this Writer or from its folder.
func (w *Writer) Read(ctx context.Context, ref Ref) ([]byte, error) {
	if data := w.held(ref); data != nil {
		return data, nil
	}
	return w.packs.Read(ctx, ref)
}

// ReadLinked returns a linked chunk, from this Writer or from its folder.
func (w *Writer) ReadLinked(ctx context.Context, ref Ref) (Linked, error) {
	if data := w.held(ref); data != nil {
		chunk, _, err := DecodeLinked(data)
		return chunk, err
	}
	return w.packs.ReadLinked(ctx, ref)
}
