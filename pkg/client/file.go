package client

import (
	"context"
	"io"
	"sync"
	"syscall"

	"github.com/berth/berth/pkg/api"
)

// A File reads one version of a file, whatever is committed meanwhile. It needs no closing.
// ReadAt is safe for concurrent use.
type File struct {
	// Entry describes the file, and says which revision it is of.
	Entry api.Stat

	ctx       context.Context
	workspace Workspace
	offset    int64

	// The last part that was fetched.
	mu    sync.Mutex
	start int64
	part  []byte
}

// Open opens a file for reading. The context covers all reads.
func (w Workspace) Open(ctx context.Context, path string) (*File, error) {
	const firstPart = 64 << 10 // Most files end within it, and it wastes little if the reader wants another range.
	f := &File{ctx: ctx}
	var err error
	body := api.ReadRequest{Ref: w.ref, Path: api.Text(path), Length: firstPart}
	if f.part, err = w.client.send(ctx, request{subject: api.SubjectRead, body: body}, &f.Entry); err != nil {
		return nil, err
	}
	f.workspace, f.Entry.Attached = w.At(number(f.Entry.Revision)), 0
	return f, nil
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, syscall.EINVAL
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for n < len(p) {
		at := offset + int64(n)
		if at >= f.Entry.Size {
			return n, io.EOF
		}
		if at < f.start || at >= f.start+int64(len(f.part)) {
			var stat api.Stat
			body := api.ReadRequest{Ref: f.workspace.ref, Path: f.Entry.Path, Offset: at}
			part, err := f.workspace.client.send(f.ctx, request{subject: api.SubjectRead, body: body}, &stat)
			if err != nil {
				return n, err
			} else if stat.Version != f.Entry.Version || len(part) == 0 {
				return n, &api.Error{Code: api.CodeChanged, Message: "the file changed while it was being read: it is mounted, or the workspace was deleted and made again"}
			}
			f.start, f.part = at, part
		}
		n += copy(p[n:], f.part[at-f.start:])
	}
	return n, nil
}

// Read implements io.Reader.
func (f *File) Read(p []byte) (int, error) {
	n, err := f.ReadAt(p, f.offset)
	if f.offset += int64(n); n > 0 && err == io.EOF { //nolint:errorlint // Readers return it bare.
		err = nil
	}
	return n, err
}

// Seek implements io.Seeker.
func (f *File) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekCurrent:
		offset += f.offset
	case io.SeekEnd:
		offset += f.Entry.Size
	}
	if offset < 0 {
		return 0, syscall.EINVAL
	}
	f.offset = offset
	return offset, nil
}
