// Package chunker cuts files into chunks. Where it cuts is part of the stored format.
package chunker

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/PlakarKorp/go-cdc-chunkers/chunkers/fastcdc"

	"github.com/berth/berth/pkg/chunks"
)

// A Splitter cuts the bytes written to it into chunks, at boundaries that their content chooses
// (FastCDC), so that an insertion changes only the chunks around it. Up to chunks.MaxSize bytes stay whole.
type Splitter struct {
	// Emit receives each chunk, which is valid only during the call.
	Emit func(chunk []byte) error
	// pending lies in buffer, which is borrowed until Flush.
	pending []byte
	buffer  *[chunks.MaxSize]byte
}

func (s *Splitter) Write(p []byte) (int, error) {
	total := len(p)
	if s.buffer == nil {
		s.buffer = buffers.Get().(*[chunks.MaxSize]byte)
		s.pending = s.buffer[:0]
	}
	for len(s.pending)+len(p) > chunks.MaxSize {
		window := p
		if len(s.pending) > 0 {
			window = append(s.pending, p[:chunks.MaxSize-len(s.pending)]...) //nolint:gocritic // The spare room is scratch space.
			s.pending = window[:len(s.pending)]
		}
		n := boundary(window[:chunks.MaxSize])
		if err := s.Emit(window[:n]); err != nil {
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

var buffers = sync.Pool{New: func() any { return new([chunks.MaxSize]byte) }}

// A wide buffer holds several chunks, so that little of it has to be moved to make room.
var wideBuffers = sync.Pool{New: func() any { return new([4 * chunks.MaxSize]byte) }}

// Split cuts all that r holds as a Splitter does. An empty reader has no chunk.
func Split(r io.Reader, emit func(chunk []byte) error) error {
	buffer := wideBuffers.Get().(*[4 * chunks.MaxSize]byte)
	defer wideBuffers.Put(buffer)
	for rest := buffer[:0]; ; {
		kept := copy(buffer[:], rest)
		n, err := fill(r, buffer[kept:])
		if err != nil {
			return err
		}
		for rest = buffer[:kept+n]; len(rest) > chunks.MaxSize; {
			end := boundary(rest[:chunks.MaxSize])
			if err := emit(rest[:end]); err != nil {
				return err
			}
			rest = rest[end:]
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

var zeros [chunks.MaxSize]byte

// IsHole reports whether a chunk is the one that long runs of zeros are cut into.
func IsHole(chunk []byte) bool { return bytes.Equal(chunk, zeros[:]) }

var holeHash = sync.OnceValue(func() chunks.Hash { return chunks.Sum(zeros[:]) })

// HoleHash returns the hash of that chunk.
func HoleHash() chunks.Hash { return holeHash() }

// FastCDC's parameters, which are part of the format: a boundary is rare before the normal size, and common after it.
const (
	minSize, normalSize  = 128 << 10, 256 << 10
	rareMask, commonMask = 0x9249249249249240, 0x8888888888888888
)

// boundary returns the length of the first chunk of a window of chunks.MaxSize bytes. It cuts where the
// library's own chunker does, which copies each window and is the slowest part of a large commit.
func boundary(window []byte) int {
	if IsHole(window) {
		return chunks.MaxSize
	}
	n, fingerprint := scan(window[minSize:normalSize], 0, rareMask)
	if minSize+n < normalSize {
		return minSize + n
	}
	n, _ = scan(window[normalSize:], fingerprint, commonMask)
	return normalSize + n
}

// scan returns the index of the first byte after which the fingerprint has none of the mask's
// bits, or else the length of data, which is a multiple of four.
func scan(data []byte, fingerprint, mask uint64) (int, uint64) {
	gear := &fastcdc.G
	for rest := data; len(rest) >= 4; rest = rest[4:] {
		first := fingerprint<<1 + gear[rest[0]]
		second := first<<1 + gear[rest[1]]
		third := second<<1 + gear[rest[2]]
		fingerprint = third<<1 + gear[rest[3]]
		switch at := len(data) - len(rest); {
		case first&mask == 0:
			return at, 0
		case second&mask == 0:
			return at + 1, 0
		case third&mask == 0:
			return at + 2, 0
		case fingerprint&mask == 0:
			return at + 3, 0
		}
	}
	return len(data), fingerprint
}
