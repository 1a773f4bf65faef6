package textutil

import (
	"bytes"
	"errors"
	"io"
	"syscall"

	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/view"
)

const (
	firstRead = 8 << 10
	readSize  = 128 << 10
	// wholeFile is the size up to which a file is taken in one piece, which shares the cache's bytes.
	wholeFile = 1 << 20
)

// An Input is a file or standard input. The bytes that its methods return last until the next
// call, and must not be changed.
type Input struct {
	// Name is as the user gave it.
	Name string
	// Info has the kind view.KindPipe for a pipe.
	Info view.Info

	tool   *Tool
	from   io.Reader
	file   *view.File // nil for a pipe on standard input
	shared bool       // the descriptor is standard input
	buf    []byte
	rest   []byte // read, and not yet returned
	held   int64
	eof    bool
}

// Open opens a file, or standard input for "-". Reading what the utility is writing declines.
func (t *Tool) Open(name string) (*Input, error) {
	in, err := t.OpenAny(name)
	if err == nil && t.IsOutput(in.Info) && (in.Info.Size > 0 || len(t.Out.buf) > 0) {
		t.Decline("reading its own output")
	}
	return in, err
}

// OpenAny is Open for a utility that checks IsOutput itself.
func (t *Tool) OpenAny(name string) (*Input, error) {
	if name != "-" {
		return t.OpenFile(name)
	}
	in := &Input{Name: name, Info: view.Info{Kind: view.KindPipe}, tool: t, from: t.Stdin, shared: true}
	if in.file = proc.FileOf(t.Stdin); in.file != nil {
		in.Info = in.file.Stat()
	}
	return in, nil
}

// OpenFile opens a file, even one named "-".
func (t *Tool) OpenFile(name string) (*Input, error) {
	t.Check()
	file, err := t.FS.Open(name)
	if err != nil {
		return nil, err
	}
	return &Input{Name: name, Info: file.Stat(), tool: t, from: file, file: file}, nil
}

// OpenReadable is Open that fails for a directory, for utilities that word the two errors alike.
func (t *Tool) OpenReadable(name string) (*Input, error) {
	in, err := t.Open(name)
	if err == nil && in.Info.IsDir() {
		in.Close()
		return nil, syscall.EISDIR
	}
	return in, err
}

// MustOpen is OpenReadable that ends the utility with status 1 if the file is missing. It declines a directory.
func (t *Tool) MustOpen(name string) *Input {
	in, err := t.OpenReadable(name)
	t.Need(!errors.Is(err, syscall.EISDIR), "on a directory")
	if err != nil {
		t.FailOn(name, err)
		t.Exit(1)
	}
	return in
}

// EachInput calls visit for each of the operands that can be read, and reports the others.
func (t *Tool) EachInput(operands []string, visit func(in *Input)) {
	for _, name := range OrStdin(operands) {
		in, err := t.OpenReadable(name)
		if err != nil {
			t.FailOn(name, err)
			continue
		}
		visit(in)
		in.Close()
	}
}

// Regular reports whether the input is a regular file.
func (in *Input) Regular() bool { return in.Info.Kind == view.KindFile }

// Seek moves within a regular file.
func (in *Input) Seek(offset int64, whence int) (int64, error) {
	if whence == io.SeekCurrent {
		offset -= int64(len(in.rest))
	}
	in.rest, in.eof = nil, false
	return in.file.Seek(offset, whence)
}

// Offset returns the position in a regular file.
func (in *Input) Offset() int64 {
	offset, _ := in.file.Seek(0, io.SeekCurrent)
	return offset - int64(len(in.rest))
}

// GiveBack moves a regular file's offset to n bytes before the end of what has been returned,
// for the next program that reads the descriptor.
func (in *Input) GiveBack(n int) {
	if in.Regular() {
		_, _ = in.Seek(-int64(n), io.SeekCurrent) // It stays within what was read.
	}
}

// Close releases the input.
func (in *Input) Close() {
	in.tool.Release(in.held + int64(cap(in.buf)))
	in.buf, in.rest, in.held, in.eof = nil, nil, 0, true
	if !in.shared {
		_ = in.file.Close()
	}
}

// fill adds to rest, and reports whether there was more.
func (in *Input) fill(limit int) bool {
	t := in.tool
	if in.eof {
		return false
	}
	if in.Regular() && in.Info.Size <= wholeFile && in.held == 0 && len(in.rest) == 0 {
		return in.takeWhole()
	}
	if !in.Regular() {
		t.Out.FlushBlocks()
	}
	room := min(limit, firstRead)
	if in.Regular() || len(in.buf) == cap(in.buf) && cap(in.buf) > 0 {
		room = limit
	}
	if len(in.rest) != len(in.buf) || cap(in.buf) == 0 {
		in.buf = t.Append(in.buf[:0], in.rest...)
	}
	if in.buf = t.Grow(in.buf, room); limit == readSize {
		limit = cap(in.buf)
	}
	for {
		t.Check()
		n, err := in.from.Read(in.buf[len(in.buf):min(cap(in.buf), len(in.buf)+limit)])
		in.buf = in.buf[:len(in.buf)+n]
		if in.rest = in.buf; err != nil {
			in.end(err)
		}
		if n > 0 || in.eof {
			return n > 0
		}
	}
}

func (in *Input) takeWhole() bool {
	in.tool.Charge(in.Info.Size)
	in.held += in.Info.Size
	var err error
	in.rest, err = in.file.ReadAll()
	in.end(err)
	return len(in.rest) > 0
}

func (in *Input) end(err error) {
	if in.eof = true; err != nil && !errors.Is(err, io.EOF) {
		in.tool.Check()
		in.tool.Decline("with unreadable input (%v)", err)
	}
}

func (in *Input) take(n int) []byte {
	taken := in.rest[:n:n]
	in.rest = in.rest[n:]
	return taken
}

// More reports whether any input is left. It may wait for some, and counts as a call that reads.
func (in *Input) More() bool { return len(in.rest) > 0 || in.fill(readSize) }

// NULAhead reports whether a NUL follows soon: in what has been read, or in a file's next block.
func (in *Input) NULAhead() bool {
	if in.Regular() && len(in.rest) < readSize {
		in.fill(readSize)
	}
	return bytes.IndexByte(in.rest, 0) >= 0
}

// Block returns the next bytes, or nil at the end.
func (in *Input) Block() []byte {
	if !in.More() {
		return nil
	}
	return in.take(len(in.rest))
}

// AtMost is Block that takes no more than n bytes from a pipe.
func (in *Input) AtMost(n int64) []byte {
	if n <= 0 || len(in.rest) == 0 && !in.fill(int(min(n, readSize-1))) {
		return nil
	}
	return in.take(int(min(n, int64(len(in.rest)))))
}

// Exactly returns the next n bytes, or fewer at the end.
func (in *Input) Exactly(n int) []byte {
	for more := true; more && len(in.rest) < n; {
		more = in.fill(readSize)
	}
	return in.take(min(n, len(in.rest)))
}

// Skip drops up to n bytes, and returns how many there were.
func (in *Input) Skip(n int64) (skipped int64) {
	if in.Regular() {
		skipped = max(0, min(n, in.Info.Size-in.Offset()))
		_, _ = in.Seek(skipped, io.SeekCurrent) // It stays within the file.
		return skipped
	}
	for block := in.AtMost(n); block != nil; block = in.AtMost(n - skipped) {
		skipped += int64(len(block))
	}
	return skipped
}

// Line returns the next line with its terminator, which the last may lack, or nil at the end.
func (in *Input) Line(eol byte) []byte { return in.through(eol, bytes.IndexByte) }

// Lines is Line for as many lines as are at hand.
func (in *Input) Lines(eol byte) []byte {
	if in.More() && in.eof {
		return in.Block()
	}
	return in.through(eol, bytes.LastIndexByte)
}

func (in *Input) through(eol byte, index func([]byte, byte) int) []byte {
	for searched := 0; ; {
		if i := index(in.rest[searched:], eol); i >= 0 {
			return in.take(searched + i + 1)
		}
		if searched = len(in.rest); !in.fill(readSize) {
			if searched == 0 {
				return nil
			}
			return in.take(searched)
		}
	}
}

// All returns the rest of the input, which lasts until Close.
func (in *Input) All() []byte {
	if in.Regular() && !in.eof && len(in.rest) == 0 {
		in.takeWhole()
	}
	for more := true; more; {
		more = in.fill(readSize)
	}
	return in.take(len(in.rest))
}
