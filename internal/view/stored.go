package view

import (
	"io"
	"syscall"

	"github.com/berth/berth/pkg/chunks"
)

// OpenStored opens the bytes whose hash an earlier Info holds. No later write shows in them, so
// what is computed from them may be cached under that hash. Errors: ESTALE if the Info has no
// hash, or its path now has other content.
func (fs *FS) OpenStored(info Info) (io.ReaderAt, error) {
	v := fs.view
	defer v.lock()()
	found, err := fs.existing(info.Path, followNever)
	if err != nil {
		return nil, err
	}
	content := found.entry.Content
	if info.Hash == (chunks.Hash{}) || content.Hash() != info.Hash {
		return nil, syscall.ESTALE
	}
	return storedReader{v, v.workspace.Base().Open(v.ctx, content)}, nil
}

type storedReader struct {
	view    *View
	content io.ReaderAt
}

func (r storedReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.content.ReadAt(p, offset)
	if err != nil && err != io.EOF { //nolint:errorlint // A wrapped EOF is a storage fault.
		defer r.view.lock()()
		err = r.view.errno(err)
	}
	return n, err
}

// Seal stores what the job has written to a regular file, and describes it. It then has a hash,
// unless it is empty, and takes none of the job's memory.
func (fs *FS) Seal(path string) (Info, error) {
	v := fs.view
	unlock := v.lock()
	found, err := fs.existing(path, followNever)
	if node := v.inodes[found.path]; err == nil && node != nil && node.dirty {
		err = v.errno(v.store(node))
		v.release(node)
	}
	if unlock(); err != nil {
		return Info{}, err
	}
	return fs.Lstat(path)
}
