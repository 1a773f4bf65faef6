package textutil

import (
	"fmt"
	"io"
	"strconv"
)

const (
	// stdioBlock is the size in which C programs write to pipes and files.
	stdioBlock = 4096
	// WriteSize is the most that a Writer holds. A utility that has many charges it for each.
	WriteSize = 8 * stdioBlock
)

// A Writer buffers output. Its methods cannot fail: a broken pipe or a full budget ends the utility.
type Writer struct {
	tool *Tool
	to   io.Writer
	buf  []byte
}

// NewWriter returns a Writer to a stream or a file. The caller flushes it.
func (t *Tool) NewWriter(to io.Writer) *Writer { return &Writer{tool: t, to: to} }

// Redirect sends the output to a new file instead. The caller defers done, which flushes and closes it.
func (t *Tool) Redirect(name string) (done func(), err error) {
	file, err := t.FS.Create(name)
	if err != nil {
		return nil, err
	}
	t.Out, t.output = t.NewWriter(file), file.Stat()
	return func() {
		defer file.Close()
		t.Out.Flush()
	}, nil
}

// Put writes bytes.
func (w *Writer) Put(b []byte) {
	if len(w.buf)+len(b) > WriteSize {
		// Whole blocks go out, so that a message on the same descriptor lands where it would in C.
		fill := -len(w.buf) & (stdioBlock - 1)
		w.buf, b = append(w.buf, b[:fill]...), b[fill:]
		w.Flush()
		whole := len(b) &^ (stdioBlock - 1)
		w.send(b[:whole])
		b = b[whole:]
	}
	w.buf = append(w.buf, b...)
}

// Text writes a string.
func (w *Writer) Text(s string) {
	if len(w.buf)+len(s) > WriteSize {
		w.Put([]byte(s))
		return
	}
	w.buf = append(w.buf, s...)
}

// Byte writes one byte.
func (w *Writer) Byte(b byte) {
	if len(w.buf) >= WriteSize {
		w.Flush()
	}
	w.buf = append(w.buf, b)
}

// Line writes text and a terminator.
func (w *Writer) Line(text []byte, eol byte) {
	w.Put(text)
	w.Byte(eol)
}

// Repeat writes a byte n times, if n is positive.
func (w *Writer) Repeat(b byte, n int) {
	for range n {
		w.Byte(b)
	}
}

// Int writes a number, after the spaces that bring it to a width.
func (w *Writer) Int(n int64, width int) {
	var space [20]byte
	w.Repeat(' ', width-len(strconv.AppendInt(space[:0], n, 10)))
	if len(w.buf)+len(space) > WriteSize {
		w.FlushBlocks()
	}
	w.buf = strconv.AppendInt(w.buf, n, 10)
}

// Printf writes formatted text.
func (w *Writer) Printf(format string, args ...any) { w.Text(fmt.Sprintf(format, args...)) }

// Direct writes bytes at once.
func (w *Writer) Direct(b []byte) {
	w.Flush()
	w.send(b)
}

// Flush writes out the buffer.
func (w *Writer) Flush() {
	w.send(w.buf)
	w.buf = w.buf[:0]
}

// FlushBlocks writes out as much as C's standard output would have by now.
func (w *Writer) FlushBlocks() {
	whole := len(w.buf) &^ (stdioBlock - 1)
	if whole > 0 {
		w.send(w.buf[:whole])
		w.buf = w.buf[:copy(w.buf, w.buf[whole:])]
	}
}

func (w *Writer) send(b []byte) {
	if len(b) == 0 {
		return
	}
	w.tool.Check()
	if _, err := w.to.Write(b); err != nil {
		w.tool.Check()
		w.tool.Decline("with unwritable output (%v)", err)
	}
}
