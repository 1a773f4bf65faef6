package mount

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"sync"
)

// dirTime, the start of 2000, stands in for the time that S3 does not keep. tar would warn of 1970.
const dirTime = 946684800e9

// An Entry is a file or a directory of a Tree. What it says never changes.
type Entry struct {
	Name string
	// ModTime counts nanoseconds since 1970.
	Size, ModTime int64

	etag string
	// parent holds the entry, and dir is what the entry holds. Either may be nil.
	parent, dir *directory
}

// A directory holds what has been seen of a prefix. It keeps the first answer about each name.
type directory struct {
	tree *Tree
	self *Entry
	// source is set only at a mount's top, so that a name costs the same however deep it lies.
	source string

	// mu is held while S3 is asked, so that it is asked once.
	mu sync.Mutex
	// known has nil for a name that is known to be absent.
	known map[string]*Entry
	// large says that it has more than a page of names, and complete that sorted has all of them.
	large, complete bool
	sorted          []*Entry
}

// IsDir reports whether the entry is a directory.
func (e *Entry) IsDir() bool { return e.dir != nil }

// Perm returns the mode. It allows writing, as on any file system that is mounted read-only, so that copies are ordinary files.
func (e *Entry) Perm() uint32 {
	if e.IsDir() {
		return 0o755
	}
	return 0o644
}

// Version identifies a file's bytes.
func (e *Entry) Version() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, e.etag, " ", e.Size)))
}

func (e *Entry) url() string { return e.parent.url() + e.Name }

// url ends in a slash.
func (d *directory) url() string {
	if d.source != "" {
		return d.source
	}
	return d.self.url() + "/"
}

// path starts with the name of Root.
func (e *Entry) path() string {
	if e.parent == nil {
		return e.Name
	}
	return e.parent.self.path() + "/" + e.Name
}

// Open returns a file's bytes. They are those of the object that was listed, or else reading gives ErrChanged.
func (e *Entry) Open(ctx context.Context) *io.SectionReader {
	return io.NewSectionReader(content{ctx, e}, 0, e.Size)
}

type content struct {
	ctx  context.Context
	file *Entry
}

// ReadAt is given only ranges within the file.
func (c content) ReadAt(p []byte, offset int64) (n int, _ error) {
	for n < len(p) {
		at := offset + int64(n)
		block, err := c.file.parent.tree.service.block(c.ctx, c.file, at-at%blockBytes)
		if err != nil {
			return n, err
		}
		n += copy(p[n:], block[at%blockBytes:])
	}
	return n, nil
}
