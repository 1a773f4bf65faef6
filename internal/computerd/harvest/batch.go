//go:build linux

package harvest

import "github.com/berth/berth/internal/guestproto"

// batchBytes is the size at which a batch goes out, so that the worker starts on it early.
const batchBytes = 256 << 10

// A Batch gathers changes into messages.
type Batch struct {
	send    func([]guestproto.Change) error
	changes []guestproto.Change
	data    []byte // holds the chunks' bytes
	chunks  int
	names   int // the length of the changes' paths and targets
}

// NewBatch returns a Batch that passes its messages to send. They are valid during the call.
func NewBatch(send func([]guestproto.Change) error) *Batch { return &Batch{send: send} }

func (b *Batch) full() bool {
	return len(b.data)+b.names >= batchBytes || max(len(b.changes), b.chunks) >= guestproto.MaxBatch
}

// Add adds a change.
func (b *Batch) Add(change guestproto.Change) error {
	if b.full() {
		if err := b.Flush(); err != nil {
			return err
		}
	}
	b.changes = append(b.changes, change)
	b.names += len(change.Path) + len(change.From) + len(change.Target)
	return nil
}

// AddChunk copies a chunk to the end of the last change, which is a file's.
func (b *Batch) AddChunk(chunk guestproto.Chunk) error {
	if b.full() {
		b.changes[len(b.changes)-1].More = true
		if err := b.Add(guestproto.Change{Op: guestproto.OpAppend}); err != nil {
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

// Flush sends what has gathered.
func (b *Batch) Flush() error {
	err := b.send(b.changes)
	*b = Batch{send: b.send, changes: b.changes[:0], data: b.data[:0]}
	return err
}
