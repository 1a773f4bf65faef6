//go:build linux

package harvest

import "github.com/berth/berth/internal/guestproto"

// batchBytes is the size at which a batch goes out, so that the worker starts on it early.
const batchBytes = 256 << 10

// A batch gathers changes into messages.
type batch struct {
	send    func([]guestproto.Change) error
	changes []guestproto.Change
	data    []byte // holds the chunks' bytes
	chunks  int
	names   int // the length of the changes' paths and targets
}

func (b *batch) full() bool {
	return len(b.data)+b.names >= batchBytes || max(len(b.changes), b.chunks) >= guestproto.MaxBatch
}

func (b *batch) add(change guestproto.Change) error {
	if b.full() {
		if err := b.flush(); err != nil {
			return err
		}
	}
	b.changes = append(b.changes, change)
	b.names += len(change.Path) + len(change.From) + len(change.Target)
	return nil
}

// addChunk copies a chunk to the end of the last change, which is a file's.
func (b *batch) addChunk(chunk guestproto.Chunk) error {
	if b.full() {
		b.changes[len(b.changes)-1].More = true
		if err := b.add(guestproto.Change{Op: guestproto.OpAppend}); err != nil {
			return err
		}
	}
	start := len(b.data)
	b.data = append(b.data, chunk.Data...)
	chunk.Data = b.data[start:]
	last := &b.changes[len(b.changes)-1]
	last.Chunks, b.chunks = append(last.Chunks, chunk), b.chunks+1
	return nil
}

func (b *batch) flush() error {
	err := b.send(b.changes)
	*b = batch{send: b.send, changes: b.changes[:0], data: b.data[:0]}
	return err
}
