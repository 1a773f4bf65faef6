//go:build linux

package lower

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/berth/berth/internal/guestproto"
)

const (
	blockSize = guestproto.MaxRead
	// cacheSize need only hold blocks until the kernel has taken them into its own cache.
	cacheSize = 12 << 20
	// blocksAhead is how many blocks of a file may be on their way.
	blocksAhead = 3
	// blockOverhead is what an entry of the cache costs besides its bytes.
	blockOverhead = 256
)

// errSkipped is that of a block that was asked for on a guess, and did not come.
var errSkipped = errors.New("the block was skipped")

type blockKey struct {
	node   uint64
	offset int64
}

// A block is a piece of a file that is here or on its way.
type block struct {
	key   blockKey
	size  int64
	ahead atomic.Bool // it was fetched on a guess, and has not been read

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

func (c *blockCache) has(key blockKey) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.blocks[key] != nil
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
		// A reader that comes from the block before is likely to want those that follow too.
		inOrder := offset == start && fs.blocks.has(blockKey{n.id, start - blockSize})
		for next := start + blockSize; inOrder && next < min(size, start+(1+blocksAhead)*blockSize); next += blockSize {
			if b, isNew := fs.blocks.claim(blockKey{n.id, next}, min(blockSize, size-next)); isNew {
				go fs.fetch(n, b)
			}
		}
		b, isNew := fs.blocks.claim(blockKey{n.id, start}, min(blockSize, size-start))
		if isNew {
			fs.fetch(n, b)
		}
		if <-b.ready; errors.Is(b.err, errSkipped) {
			continue
		} else if b.err != nil {
			return 0, b.err
		}
		if b.ahead.Swap(false) {
			fs.guessedRight(n)
		}
		copied := copy(buf[done:], b.data[offset-start:])
		done, offset = done+copied, offset+int64(copied)
	}
	return done, nil
}

// fetch fills a block of n, and those of the files that are likely to be read next.
func (fs *FS) fetch(n *node, first *block) {
	nodes, blocks := []*node{n}, []*block{first}
	spans := []guestproto.Span{{Path: n.path(), Offset: first.key.offset, Length: first.size}}
	for _, next := range fs.filesAhead(n) {
		size := fs.entry(next).Size
		if b, isNew := fs.blocks.claim(blockKey{next.id, 0}, size); isNew {
			b.ahead.Store(true)
			nodes, blocks, spans = append(nodes, next), append(blocks, b), append(spans, guestproto.Span{Path: next.path(), Length: size})
		}
	}
	answer, err := fs.ask(guestproto.Query{View: n.view.id, Ask: guestproto.AskBytes, Spans: spans})
	for i, b := range blocks {
		switch {
		case i < len(answer.Bytes) && int64(len(answer.Bytes[i])) == b.size:
			b.data = answer.Bytes[i]
		case i == 0:
			b.err = cmp.Or(err, errors.New("the worker sent a block of the wrong size"))
		default:
			b.err = errSkipped
			fs.notFetched(nodes[i])
		}
		if b.err != nil {
			fs.blocks.forget(b)
		}
		close(b.ready)
	}
}
