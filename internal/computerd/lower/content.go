//go:build linux

package lower

import (
	"errors"
	"slices"
	"sync"

	"github.com/berth/berth/internal/guestproto"
)

const (
	blockSize = guestproto.MaxRead
	// smallFile is the size up to which a file is fetched along with its neighbour.
	smallFile = 64 << 10
	// cacheSize need only hold blocks until the kernel has taken them into its own cache.
	cacheSize = 24 << 20
	// blockOverhead is what an entry of the cache costs besides its bytes.
	blockOverhead = 256
)

type blockKey struct {
	node   uint64
	offset int64
}

// A block is a piece of a file that is here or on its way.
type block struct {
	key  blockKey
	size int64

	ready chan struct{} // closed once data or err is set
	data  []byte
	err   error
}

// A blockCache drops its oldest block first.
type blockCache struct {
	mu     sync.Mutex
	blocks map[blockKey]*block
	order  []*block
	size   int64
}

func newBlockCache() *blockCache { return &blockCache{blocks: map[blockKey]*block{}} }

// claim returns a block, and whether it is new, so that the caller must fill it.
func (c *blockCache) claim(key blockKey, size int64) (*block, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if b := c.blocks[key]; b != nil {
		return b, false
	}
	b := &block{key: key, size: size, ready: make(chan struct{})}
	c.blocks[key], c.order = b, append(c.order, b)
	for c.size += size + blockOverhead; c.size > cacheSize; {
		oldest := c.order[0]
		c.order[0], c.order = nil, c.order[1:]
		c.size -= oldest.size + blockOverhead
		delete(c.blocks, oldest.key)
	}
	return b, true
}

func (c *blockCache) forget(b *block) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.blocks, b.key)
}

// read fills buf from the file n, and returns how much of it there was.
func (fs *FS) read(n *node, buf []byte, offset int64) (int, error) {
	size, done := fs.entry(n).Size, 0
	for done < len(buf) && offset < size {
		start := offset - offset%blockSize
		b, isNew := fs.blocks.claim(blockKey{n.id, start}, min(blockSize, size-start))
		if isNew {
			fs.fetch(n, b)
		}
		if <-b.ready; b.err != nil {
			return 0, b.err
		}
		copied := copy(buf[done:], b.data[offset-start:])
		done, offset = done+copied, offset+int64(copied)
	}
	return done, nil
}

// fetch fills a block of n, and those of its neighbours that are likely to be read next.
func (fs *FS) fetch(n *node, first *block) {
	blocks := []*block{first}
	spans := []guestproto.Span{{Path: n.path(), Offset: first.key.offset, Length: first.size}}
	for _, neighbour := range fs.neighbours(n) {
		size := fs.entry(neighbour).Size
		if b, isNew := fs.blocks.claim(blockKey{neighbour.id, 0}, size); isNew {
			blocks, spans = append(blocks, b), append(spans, guestproto.Span{Path: neighbour.path(), Length: size})
		}
	}
	answer, err := fs.ask(guestproto.Query{View: n.view, Ask: guestproto.AskBytes, Spans: spans})
	for i, b := range blocks {
		switch {
		case err != nil:
			b.err = err
		case i >= len(answer.Bytes) || int64(len(answer.Bytes[i])) != b.size:
			b.err = errors.New("the worker sent a block of the wrong size")
		default:
			b.data = answer.Bytes[i]
		}
		if b.err != nil {
			fs.blocks.forget(b)
		}
		close(b.ready)
	}
}

// neighbours picks small files that follow n in its directory. It picks twice as many as have
// been fetched there before, so a scan takes few round trips, and a lone read fetches nothing more.
func (fs *FS) neighbours(n *node) []*node {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	dir := n.parent.dir
	if n.entry.Size > smallFile || n.fetched || !dir.complete {
		return nil
	}
	n.fetched = true
	var picked []*node
	if want := min(2*dir.fetches, guestproto.MaxSpans-1); want > 0 {
		siblings := dir.byName()
		at, _ := slices.BinarySearchFunc(siblings, n, compareNames)
		room := guestproto.MaxRead - n.entry.Size
		for _, s := range siblings[at:min(len(siblings), at+4*want)] {
			size := s.entry.Size
			if s.entry.Kind == guestproto.File && !s.fetched && size > 0 && size <= min(smallFile, room) && len(picked) < want {
				s.fetched, room, picked = true, room-size, append(picked, s)
			}
		}
	}
	dir.fetches += 1 + len(picked)
	return picked
}
