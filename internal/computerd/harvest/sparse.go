//go:build linux

package harvest

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/dirfd"
	"github.com/berth/berth/pkg/chunks"
)

// contentOf reads a newly opened file. The kernel would fill its cache with a large one's holes, so those are skipped.
func contentOf(fd int, size int64) io.Reader {
	if size <= chunks.MaxSize {
		return dirfd.Reader(fd)
	}
	return &sparseReader{fd: fd}
}

type sparseReader struct {
	fd     int
	offset int64
}

func (r *sparseReader) Read(p []byte) (n int, err error) {
	data, err := unix.Seek(r.fd, r.offset, unix.SEEK_DATA)
	if errors.Is(err, unix.ENXIO) {
		data, err = unix.Seek(r.fd, 0, io.SeekEnd)
	}
	if err == nil && data > r.offset {
		n = int(min(int64(len(p)), data-r.offset))
		clear(p[:n])
	} else if n, err = unix.Pread(r.fd, p, r.offset); err != nil {
		return 0, err
	} else if n == 0 && len(p) > 0 {
		return 0, io.EOF
	}
	r.offset += int64(n)
	return n, nil
}
