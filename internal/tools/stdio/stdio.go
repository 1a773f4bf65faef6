// Package stdio buffers the output of the guest's programs as C's stdio does for a file or a pipe,
// so that what they write to standard error falls in the same place.
package stdio

import (
	"io"

	"github.com/berth/berth/internal/abandon"
)

const (
	// block is the unit in which stdio writes.
	block = 4096
	// batch is how much is held back when nobody can tell.
	batch = 8 * block
)

// A Stream is a buffered writer. Append to Buffer, and then call Appended.
type Stream struct {
	To     io.Writer
	Buffer []byte
}

// Appended writes the buffer out if it has grown large.
func (s *Stream) Appended() {
	if len(s.Buffer) > batch {
		s.CatchUp()
	}
}

// CatchUp writes what stdio would have written by now.
func (s *Stream) CatchUp() { s.write(max(0, len(s.Buffer)-1) / block * block) }

// Flush writes everything.
func (s *Stream) Flush() { s.write(len(s.Buffer)) }

// Interject writes a message to an unbuffered writer, ahead of what stdio would still hold.
func (s *Stream) Interject(to io.Writer, message []byte) {
	s.CatchUp()
	(&Stream{To: to, Buffer: message}).Flush()
}

func (s *Stream) write(n int) {
	if n == 0 {
		return
	}
	if _, err := s.To.Write(s.Buffer[:n]); err != nil {
		panic(abandon.Decline(abandon.Flag, "output that cannot be written (%v)", err))
	}
	s.Buffer = s.Buffer[:copy(s.Buffer, s.Buffer[n:])]
}
