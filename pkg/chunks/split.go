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

// A wide buffer holds several chunks, so that little of it has to be moved to make room.
var wideBuffers = sync.Pool{New: func() any { return new([4 * MaxSize]byte) }}

// Split cuts all that r holds as a Splitter does. An empty reader has no chunk.
func Split(r io.Reader, emit func(chunk []byte) error) error {
	buffer := wideBuffers.Get().(*[4 * MaxSize]byte)
	defer wideBuffers.Put(buffer)
	for rest := buffer[:0]; ; {
		kept := copy(buffer[:], rest)
		n, err := fill(r, buffer[kept:])
		if err != nil {
			return err
		}
		for rest = buffer[:kept+n]; len(rest) > MaxSize; {
			end, err := boundary(rest[:MaxSize])
			if err == nil {
				err = emit(rest[:end])
			}
			if rest = rest[end:]; err != nil {
				return err
			}
		}
		if ended := kept+n < len(buffer); ended && len(rest) == 0 {
			return nil
		} else if ended {
			return emit(rest)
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

var zeros [MaxSize]byte

// IsHole reports whether a chunk is the one that long runs of zeros are cut into.
func IsHole(chunk []byte) bool { return bytes.Equal(chunk, zeros[:]) }

var holeHash = sync.OnceValue(func() Hash { return Sum(zeros[:]) })

// HoleHash returns the hash of that chunk.
func HoleHash() Hash { return holeHash() }

// inPlace feeds a chunker whose buffer holds its input already.
type inPlace struct{}

func (inPlace) Read(p []byte) (int, error) { return len(p), nil }

// boundary returns the length of the first chunk of a window of MaxSize bytes.
func boundary(window []byte) (int, error) {
	if IsHole(window) {
		return MaxSize, nil
	}
	sizes := &cdc.ChunkerOpts{MinSize: 128 << 10, NormalSize: 256 << 10, MaxSize: MaxSize}
	chunker, err := cdc.NewChunkerBuffer("fastcdc-v1.0.0", inPlace{}, sizes, window)
	if err != nil {
		return 0, err
	}
	chunk, err := chunker.Next()
	return len(chunk), err
}
