package jetstreamfs

import (
	"context"
	"io"
	"iter"
	"sort"
	"sync"
	"syscall"

	"github.com/berth/berth/internal/packfile"
	"github.com/berth/berth/pkg/chunks"
)

// Reading a larger file does not fill the cache, where it would push out everything else.
const maxCachedFile = 32 << 20

// A Chunk is one piece of a file.
type Chunk struct {
	Hash chunks.Hash
	Size int64
}

// A span is a chunk or an index, with the offset in its file at which it starts.
type span struct {
	Content
	start int64
}

func (s span) holds(offset int64) bool { return s.start <= offset && offset < s.start+s.size }

// An index is a linked chunk that lists the sizes of the chunks and lower indexes it refers to.
func encodeIndex(parts []Content) (index packfile.Linked, size int64) {
	var e encoder
	for _, part := range parts {
		e.int(part.size)
		e.Refs = append(e.Refs, part.ref)
		size += part.size
	}
	return e.Linked, size
}

func (s *source) index(ctx context.Context, of span) ([]span, error) {
	chunk, err := s.writer.ReadLinked(ctx, of.ref)
	if err != nil {
		return nil, storageError{err}
	}
	d := decoder{Linked: chunk}
	parts, start := make([]span, len(chunk.Refs)), of.start
	for i := range parts {
		parts[i] = span{Content{size: d.int(), ref: d.ref()}, start}
		start += parts[i].size
	}
	if d.finish() != nil || start != of.start+of.size {
		return nil, storageError{chunks.ErrCorrupt}
	}
	return parts, nil
}

// eachChunk visits a file's plain chunks in order.
func (s *source) eachChunk(ctx context.Context, content Content, visit func(Content) error) error {
	if content.size == 0 {
		return nil
	} else if !content.ref.Linked {
		return visit(content)
	}
	parts, err := s.index(ctx, span{Content: content})
	for i := 0; err == nil && i < len(parts); i++ {
		err = s.eachChunk(ctx, parts[i].Content, visit)
	}
	return err
}

func (s *source) read(ctx context.Context, chunk Content, keep bool) ([]byte, error) {
	if chunk.inline != nil || chunk.size == 0 {
		return chunk.inline, nil
	}
	if data, ok := s.chunks.Get(chunk.ref.Location); ok {
		return data, nil
	}
	data, err := s.writer.Read(ctx, chunk.ref)
	if err != nil {
		return nil, storageError{err}
	}
	if keep {
		s.keepChunk(chunk.ref, data)
	}
	return data, nil
}

// Chunks yields a file's chunks in order, without reading them.
func (t Tree) Chunks(ctx context.Context, content Content) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		err := t.src.eachChunk(ctx, content, func(chunk Content) error {
			return proceed(yield(Chunk{chunk.ref.Hash, chunk.size}, nil))
		})
		finish(yield, err)
	}
}

// Copy writes a file to w without filling the cache, as suits an export.
func (t Tree) Copy(ctx context.Context, w io.Writer, content Content) error {
	return t.src.eachChunk(ctx, content, func(chunk Content) error {
		data, err := t.src.read(ctx, chunk, false)
		if err == nil {
			_, err = w.Write(data)
		}
		return err
	})
}

// Bytes returns a whole file. The caller must not change the slice, which the cache may share.
func (t Tree) Bytes(ctx context.Context, content Content) ([]byte, error) {
	if !content.ref.Linked {
		data, err := t.src.read(ctx, content, true)
		return data[:len(data):len(data)], err
	}
	data := make([]byte, content.size)
	if _, err := t.Open(ctx, content).ReadAt(data, 0); err != nil {
		return nil, err
	}
	return data, nil
}

// Open returns a reader of a file. Its ReadAt is safe for concurrent use.
func (t Tree) Open(ctx context.Context, content Content) *io.SectionReader {
	return io.NewSectionReader(&contentReader{ctx: ctx, src: t.src, content: content}, 0, content.size)
}

type contentReader struct {
	ctx     context.Context
	src     *source
	content Content

	// The last chunk and the index that lists it, since most reads follow one another.
	mu       sync.Mutex
	siblings []span
	current  span
	data     []byte
}

func (r *contentReader) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, syscall.EINVAL
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for n < len(p) {
		at := offset + int64(n)
		if at >= r.content.size {
			return n, io.EOF
		}
		if !r.current.holds(at) {
			if err := r.seek(at); err != nil {
				return n, err
			}
		}
		n += copy(p[n:], r.data[at-r.current.start:])
	}
	return n, nil
}

func (r *contentReader) seek(offset int64) (err error) {
	part, ok := spanAt(r.siblings, offset)
	if !ok {
		part = span{Content: r.content}
	}
	for part.ref.Linked {
		if r.siblings, err = r.src.index(r.ctx, part); err != nil {
			return err
		}
		part, _ = spanAt(r.siblings, offset)
	}
	data, err := r.src.read(r.ctx, part.Content, r.content.size <= maxCachedFile)
	if err == nil {
		r.current, r.data = part, data
	}
	return err
}

func spanAt(parts []span, offset int64) (span, bool) {
	i := sort.Search(len(parts), func(i int) bool { return parts[i].start+parts[i].size > offset })
	if i == len(parts) || !parts[i].holds(offset) {
		return span{}, false
	}
	return parts[i], true
}
