//go:build linux

package lower

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/pkg/chunks"
)

// Lseek finds data and holes, so that an overlay keeps a file sparse when it copies it up.
func (h *handler) Lseek(_ <-chan struct{}, in *fuse.LseekIn, out *fuse.LseekOut) fuse.Status {
	n := h.fs.node(in.NodeId)
	if n == nil {
		return stale
	}
	holes, err := h.fs.holes(n)
	if err != nil {
		return fuse.EIO
	}
	from, size := int64(in.Offset), h.fs.entry(n).Size
	next := guestproto.Span{Offset: size} // A file's end counts as a hole.
	for _, hole := range holes {
		if hole.Offset+hole.Length > from {
			next = hole
			break
		}
	}
	found := max(from, next.Offset)
	if in.Whence == unix.SEEK_DATA {
		if found = from; next.Offset <= from {
			found = next.Offset + next.Length
		}
	}
	if from < 0 || from >= size || (in.Whence == unix.SEEK_DATA && found >= size) {
		return fuse.Status(unix.ENXIO)
	}
	out.Offset = uint64(found)
	return fuse.OK
}

func (fs *FS) holes(n *node) ([]guestproto.Span, error) {
	fs.mu.RLock()
	known, size := n.holes, n.entry.Size
	fs.mu.RUnlock()
	if known != nil {
		return *known, nil
	} else if size <= 2*chunks.MaxSize { // It is not worth asking.
		return nil, nil
	}
	answer, err := fs.ask(guestproto.Query{View: n.view.id, Ask: guestproto.AskHoles, Path: n.path()})
	if err == nil {
		fs.mu.Lock()
		defer fs.mu.Unlock()
		n.holes = &answer.Holes
	}
	return answer.Holes, err
}
