package chunks

import (
	"bytes"
	"errors"
	"io"
	"sync"

	cdc "github.com/PlakarKorp/go-cdc-chunkers"
	_ "github.com/PlakarKorp/go-cdc-chunkers/chunkers/fastcdc" // Registers the algorithm.
)

// MaxSize is the size of the largest plain chunk. With its headers, it fits one NATS message.
const MaxSize = 768 << 10

// A Splitter cuts the bytes written to it into chunks, at boundaries that their content chooses
// (FastCDC), so that an insertion changes only the chunks around it. Up to MaxSize bytes stay whole.
type Splitter struct {
	// Emit receives each chunk, which is valid only during the call.
	Emit func(chunk []byte) error
	// pending lies in buffer, which is borrowed until Flush.
	pending []byte
	buffer  *[MaxSize]byte
}

func (s *Splitter) Write(p []byte) (int, error) {
	total := len(p)
	if s.buffer == nil {
		s.buffer = buffers.Get().(*[MaxSize]byte)
		s.pending = s.buffer[:0]
	}
	for len(s.pending)+len(p) > MaxSize {
		window := p
		if len(s.pending) > 0 {
			window = append(s.pending, p[:MaxSize-len(s.pending)]...) //nolint:gocritic // The spare room is scratch space.
			s.pending = window[:len(s.pending)]
		}
		n, err := boundary(window[:MaxSize])
		if err == nil {
			err = s.Emit(window[:n])
		}
		if err != nil {
			return total - len(p), err
		}
		fromPending := min(n, len(s.pending))
		s.pending = s.pending[:copy(s.pending, s.pending[fromPending:])]
		p = p[n-fromPending:]
	}
	s.pending = append(s.pending, p...)
	return total, nil
}

// Flush emits what remains as one chunk.
func (s *Splitter) Flush() error {
	rest, buffer := s.pending, s.buffer
	if s.pending, s.buffer = nil, nil; buffer != nil {
		defer buffers.Put(buffer)
	}
	if len(rest) == 0 {
		return nil
	}
	return s.Emit(rest)
}

var buffers = sync.Pool{New: func() any { return new([MaxSize]byte) }}

// Split cuts all that r holds as a Splitter does. An empty reader has no chunk.
func Split(r io.Reader, emit func(chunk []byte) error) error {
	buffer := buffers.Get().(*[MaxSize]byte)
	defer buffers.Put(buffer)
	splitter := Splitter{Emit: emit}
	for first := true; ; first = false {
		n, err := fill(r, buffer[:])
		if err != nil {
			return err
		}
		if first && 0 < n && n < MaxSize {
			return emit(buffer[:n])
		}
		if _, err := splitter.Write(buffer[:n]); err != nil {
			return err
		}
		if n < MaxSize {
			return splitter.Flush()
		}
	}
}

// fill differs from io.ReadFull in passing on a reader's own ErrUnexpectedEOF: a stream
// that was cut must not pass for a short file.
func fill(r io.Reader, buffer []byte) (int, error) {
	filled := 0
	for filled < len(buffer) {
		n, err := r.Read(buffer[filled:])
		filled += n
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return filled, err
		}
	}
	return filled, nil
}

var chunkers sync.Pool

// boundary returns the length of the first chunk of a window of MaxSize bytes.
func boundary(window []byte) (int, error) {
	chunker, _ := chunkers.Get().(*cdc.Chunker)
	if chunker == nil {
		sizes := &cdc.ChunkerOpts{MinSize: 128 << 10, NormalSize: 256 << 10, MaxSize: MaxSize}
		var err error
		if chunker, err = cdc.NewChunkerBuffer("fastcdc-v1.0.0", nil, sizes, make([]byte, MaxSize)); err != nil {
			return 0, err
		}
	}
	defer chunkers.Put(chunker)
	chunker.Reset(bytes.NewReader(window))
	chunk, err := chunker.Next()
	return len(chunk), err
}
