package jetstreamfs

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/berth/berth/internal/chunker"
	"github.com/berth/berth/internal/packfile"
	"github.com/berth/berth/pkg/chunks"
)

const (
	// Up to this much of an Edit's content stays out of packs, so that a small commit can carry
	// it in the head and cost one write.
	maxInlineBytes = 48 << 10
	indexFanOut    = 1024
)

// A FileWriter makes the Content of a file, from bytes or from ready chunks.
type FileWriter struct {
	ctx      context.Context
	edit     *Edit
	splitter chunker.Splitter
	index    indexer
	previous Content
	reusable map[chunks.Hash]Content
	hole     Content
}

// NewFile starts a file. The chunks that it shares with previous, the path's old content, are not stored again.
func (e *Edit) NewFile(ctx context.Context, previous Content) *FileWriter {
	w := &FileWriter{ctx: ctx, edit: e, previous: previous}
	w.splitter.Emit = w.store
	w.index.add = func(index packfile.Linked) (packfile.Ref, error) { return e.base.src.writer.AddLinked(ctx, index) }
	return w
}

func (w *FileWriter) Write(p []byte) (int, error) { return w.splitter.Write(p) }

// AddChunk appends a chunk that was cut elsewhere, of at most chunks.MaxSize bytes. Other cuts than Write's give another Content.Hash.
func (w *FileWriter) AddChunk(data []byte) error {
	if len(data) == 0 || len(data) > chunks.MaxSize {
		return fmt.Errorf("%w chunk of %d bytes", ErrInvalid, len(data))
	}
	if err := w.splitter.Flush(); err != nil {
		return err
	}
	return w.store(data)
}

// ReuseChunk appends a chunk of the previous content, or one of chunks.MaxSize zeros. Any other hash is refused: knowing one grants nothing.
func (w *FileWriter) ReuseChunk(hash chunks.Hash) error {
	if err := w.splitter.Flush(); err != nil {
		return err
	}
	if hash == chunker.HoleHash() {
		return w.appendHole()
	}
	chunk, ok, err := w.lookUp(hash)
	if err != nil {
		return err
	} else if !ok {
		return fmt.Errorf("%w chunk %s: the file's previous content lacks it", ErrInvalid, hash)
	}
	return w.append(chunk)
}

func (w *FileWriter) appendHole() error {
	if w.hole.size == 0 {
		ref, err := w.edit.base.src.writer.Add(w.ctx, chunker.HoleHash(), make([]byte, chunks.MaxSize))
		if err != nil {
			return storageError{err}
		}
		w.hole = Content{size: chunks.MaxSize, ref: ref}
	}
	return w.append(w.hole)
}

// KeepPrevious appends all the previous content, reading only its last chunk.
func (w *FileWriter) KeepPrevious() error {
	if err := w.splitter.Flush(); err != nil {
		return err
	}
	var last Content
	err := w.edit.base.src.eachChunk(w.ctx, w.previous, func(chunk Content) error {
		if chunk, last = last, chunk; chunk.size == 0 {
			return nil
		}
		return w.append(chunk)
	})
	if err != nil {
		return err
	}
	return w.edit.base.Copy(w.ctx, w, last)
}

// Finish returns the content.
func (w *FileWriter) Finish() (Content, error) {
	if err := w.splitter.Flush(); err != nil {
		return Content{}, err
	}
	return w.index.finish()
}

// WriteContent is NewFile for all that a reader holds.
func (e *Edit) WriteContent(ctx context.Context, r io.Reader, previous Content) (Content, error) {
	w := e.NewFile(ctx, previous)
	if err := chunker.Split(r, w.store); err != nil {
		return Content{}, err
	}
	return w.Finish()
}

func (w *FileWriter) lookUp(hash chunks.Hash) (chunk Content, ok bool, err error) {
	if !w.previous.ref.Linked {
		return w.previous, w.previous.size > 0 && w.previous.ref.Hash == hash, nil
	}
	if w.reusable == nil {
		reusable := map[chunks.Hash]Content{}
		if err := w.edit.base.src.eachChunk(w.ctx, w.previous, func(chunk Content) error {
			reusable[chunk.ref.Hash] = chunk
			return nil
		}); err != nil {
			return Content{}, false, err
		}
		w.reusable = reusable
	}
	chunk, ok = w.reusable[hash]
	return chunk, ok, nil
}

func (w *FileWriter) store(data []byte) error {
	if chunker.IsHole(data) {
		return w.appendHole()
	}
	hash, size := chunks.Sum(data), int64(len(data))
	// Writing a file again must repair it, so a stored copy is reused only if it can be read, and a fault is a miss.
	if chunk, ok, _ := w.lookUp(hash); ok && chunk.inline == nil {
		if _, err := w.edit.base.src.writer.Read(w.ctx, chunk.ref); err == nil {
			return w.append(chunk)
		}
	}
	if size <= maxInlineBytes && w.index.empty() && w.edit.inlined.Add(size) <= maxInlineBytes {
		return w.append(Content{size: size, ref: packfile.Ref{Hash: hash}, inline: bytes.Clone(data)})
	}
	ref, err := w.edit.base.src.writer.Add(w.ctx, hash, data)
	if err != nil {
		return storageError{err}
	}
	return w.append(Content{size: size, ref: ref})
}

func (w *FileWriter) append(chunk Content) error {
	if !w.index.empty() { // An index can only refer to chunks in packs.
		for _, part := range []*Content{&chunk, w.index.only()} {
			stored, err := w.edit.base.src.saveContent(w.ctx, *part)
			if err != nil {
				return err
			}
			*part = stored
		}
	}
	return w.index.append(0, chunk)
}

// An indexer builds a file's indexes from the bottom up, holding one open index per level.
type indexer struct {
	add    func(packfile.Linked) (packfile.Ref, error)
	levels [][]Content
}

func (x *indexer) empty() bool { return len(x.levels) == 0 }

// only returns the first open chunk, which is the only one that can be inline.
func (x *indexer) only() *Content { return &x.levels[0][0] }

func (x *indexer) append(level int, part Content) error {
	if level == len(x.levels) {
		x.levels = append(x.levels, nil)
	}
	if len(x.levels[level]) == indexFanOut {
		if err := x.close(level); err != nil {
			return err
		}
	}
	x.levels[level] = append(x.levels[level], part)
	return nil
}

func (x *indexer) close(level int) error {
	index, size := encodeIndex(x.levels[level])
	ref, err := x.add(index)
	if err != nil {
		return storageError{err}
	}
	x.levels[level] = slices.Delete(x.levels[level], 0, len(x.levels[level]))
	return x.append(level+1, Content{size: size, ref: ref})
}

func (x *indexer) finish() (Content, error) {
	for level := 0; level < len(x.levels); level++ {
		if level == len(x.levels)-1 && len(x.levels[level]) == 1 {
			return x.levels[level][0], nil
		}
		if err := x.close(level); err != nil {
			return Content{}, err
		}
	}
	return Content{}, nil
}

// HashContent returns what Content.Hash would be for the bytes that a reader holds.
func HashContent(r io.Reader) (chunks.Hash, error) {
	index := indexer{add: func(index packfile.Linked) (packfile.Ref, error) {
		_, hash := index.Encode()
		return packfile.Ref{Hash: hash, Linked: true}, nil
	}}
	if err := chunker.Split(r, func(data []byte) error {
		return index.append(0, Content{size: int64(len(data)), ref: packfile.Ref{Hash: chunks.Sum(data)}})
	}); err != nil {
		return chunks.Hash{}, err
	}
	content, err := index.finish()
	return content.Hash(), err
}
