//go:build linux

package lower

import (
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/guestproto"
)

const (
	forever  = 10 * 365 * 24 * time.Hour
	pageSize = 4096
	nameMax  = 255
	stale    = fuse.Status(unix.ESTALE)
)

// handler answers the kernel. What it does not define fails with ENOSYS, and is not asked again.
// It ignores interrupts, since programs do not expect EINTR from a local file.
type handler struct {
	fuse.RawFileSystem
	fs *FS
}

func (h *handler) Lookup(_ <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	parent := h.fs.node(in.NodeId)
	if parent == nil {
		return stale
	}
	if len(name) > nameMax {
		return fuse.Status(unix.ENAMETOOLONG)
	}
	n, err := h.fs.child(parent, name)
	if err != nil {
		return fuse.EIO
	}
	h.describe(n, out)
	return fuse.OK
}

// describe fills in a lookup's answer. For a nil node, that is a cached absence.
func (h *handler) describe(n *node, out *fuse.EntryOut) {
	*out = fuse.EntryOut{}
	out.SetEntryTimeout(forever)
	if n != nil {
		out.NodeId, out.Attr = n.id, h.attr(n)
		out.SetAttrTimeout(forever)
	}
}

func (h *handler) attr(n *node) fuse.Attr {
	entry := h.fs.entry(n)
	mode, size := uint32(unix.S_IFREG), entry.Size
	switch entry.Kind {
	case guestproto.Dir:
		mode, size = unix.S_IFDIR, pageSize
	case guestproto.Symlink:
		mode, size = unix.S_IFLNK, int64(len(entry.Target))
		if entry.Target == guestproto.Whiteout && n.view.id == guestproto.SavedView {
			mode, size = unix.S_IFCHR, 0 // To an overlay, that is the device 0:0.
		}
	case guestproto.File:
	}
	modTime := time.Unix(0, entry.ModTime)
	sec, nsec := uint64(modTime.Unix()), uint32(modTime.Nanosecond())
	attr := fuse.Attr{
		Ino: n.id, Mode: mode | entry.Perm, Size: uint64(size), Blksize: pageSize,
		// For a directory, one link says that its subdirectories are not counted.
		Nlink: 1,
		Atime: sec, Mtime: sec, Ctime: sec, Atimensec: nsec, Mtimensec: nsec, Ctimensec: nsec,
	}
	if h.fs.hasUsers {
		attr.Uid, attr.Gid = uint32(entry.Owner.User), uint32(entry.Owner.Group)
	}
	if entry.Kind != guestproto.Symlink {
		attr.Blocks = (attr.Size + pageSize - 1) / pageSize * (pageSize / 512)
	}
	return attr
}

func (h *handler) GetAttr(_ <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	n := h.fs.node(in.NodeId)
	if n == nil {
		return stale
	}
	out.Attr = h.attr(n)
	out.SetTimeout(forever)
	return fuse.OK
}

func (h *handler) Readlink(_ <-chan struct{}, in *fuse.InHeader) ([]byte, fuse.Status) {
	n := h.fs.node(in.NodeId)
	if n == nil {
		return nil, stale
	}
	return []byte(h.fs.entry(n).Target), fuse.OK
}

func (h *handler) Open(<-chan struct{}, *fuse.OpenIn, *fuse.OpenOut) fuse.Status { return fuse.ENOSYS }

func (h *handler) OpenDir(<-chan struct{}, *fuse.OpenIn, *fuse.OpenOut) fuse.Status {
	return fuse.ENOSYS
}

func (h *handler) Flush(<-chan struct{}, *fuse.FlushIn) fuse.Status { return fuse.ENOSYS }

func (h *handler) Read(_ <-chan struct{}, in *fuse.ReadIn, buf []byte) (fuse.ReadResult, fuse.Status) {
	n := h.fs.node(in.NodeId)
	if n == nil {
		return nil, stale
	}
	read, err := h.fs.read(n, buf[:min(len(buf), int(in.Size))], int64(in.Offset))
	if err != nil {
		return nil, fuse.EIO
	}
	return fuse.ReadResultData(buf[:read]), fuse.OK
}

// ReadDirPlus lists ".", ".." and the children. An offset counts the entries before it.
func (h *handler) ReadDirPlus(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	dir := h.fs.node(in.NodeId)
	if dir == nil || dir.dir == nil || dir.parent == nil {
		return stale
	}
	children, err := h.fs.list(dir)
	if err != nil {
		return fuse.EIO
	}
	dots := []fuse.DirEntry{
		{Name: ".", Mode: unix.S_IFDIR, Ino: dir.id, Off: 1},
		{Name: "..", Mode: unix.S_IFDIR, Ino: dir.parent.id, Off: 2},
	}
	at := in.Offset
	for ; at < 2; at++ {
		slot := out.AddDirLookupEntry(dots[at])
		if slot == nil {
			return fuse.OK
		}
		*slot = fuse.EntryOut{}
	}
	for ; at-2 < uint64(len(children)); at++ {
		n := children[at-2]
		var entry fuse.EntryOut
		h.describe(n, &entry)
		slot := out.AddDirLookupEntry(fuse.DirEntry{Name: n.name, Mode: entry.Mode, Ino: n.id, Off: at + 1})
		if slot == nil {
			break
		}
		*slot = entry
	}
	return fuse.OK
}

func (h *handler) StatFs(_ <-chan struct{}, _ *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	*out = fuse.StatfsOut{Bsize: pageSize, Frsize: pageSize, NameLen: nameMax}
	return fuse.OK
}
