package view

import (
	"bytes"
	"io"
	"syscall"

	"github.com/berth/berth/internal/mount"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// An inode is a regular file that is open or has been written. Its bytes are those of entry until
// the first write copies them to data, where they stay until Flush: a file that a loop appends to
// is hashed once. The View's lock guards it.
type inode struct {
	// path is empty once the file is removed.
	path  string
	entry jetstreamfs.Entry
	// object, if set, has the bytes in entry's stead, and is never written.
	object *mount.Entry
	opens  int
	dirty  bool
	data   []byte
}

func (v *View) inodeAt(at place) *inode {
	node := v.inodes[at.path]
	if node == nil {
		node = &inode{path: at.path, entry: at.entry, object: at.object}
		v.inodes[at.path] = node
	}
	return node
}

func (n *inode) size() int64 {
	if n.dirty {
		return int64(len(n.data))
	} else if n.object != nil {
		return n.object.Size
	}
	return n.entry.Content.Size()
}

// stored opens the bytes that a file has until it is written.
func (v *View) stored(node *inode) *io.SectionReader {
	if node.object != nil {
		return node.object.Open(v.ctx)
	}
	return v.workspace.Base().Open(v.ctx, node.entry.Content)
}

// release forgets an inode that nothing needs any more.
func (v *View) release(node *inode) {
	if node.opens > 0 || (node.dirty && node.path != "") {
		return
	}
	delete(v.inodes, node.path)
	v.opts.Budget.Release(int64(cap(node.data)))
	node.data = nil
}

// resize makes a file writable and sets its length. New bytes are zero.
func (v *View) resize(node *inode, size int64) error {
	if size > int64(cap(node.data)) {
		room := size
		if node.dirty {
			room = max(size, int64(cap(node.data))*3/2)
		}
		if err := v.charge(room); err != nil {
			return err
		}
		v.opts.Budget.Release(int64(cap(node.data)))
		node.data = append(make([]byte, 0, room), node.data...)
	}
	if kept := min(size, node.size()); !node.dirty && kept > 0 {
		if _, err := v.stored(node).ReadAt(node.data[:kept], 0); err != nil {
			return v.errno(err)
		}
		node.data = node.data[:kept]
	}
	clear(node.data[min(int64(len(node.data)), size):size])
	node.data, node.dirty, node.entry.ModTime = node.data[:size], true, now()
	return nil
}

// store moves an inode's bytes into its Edit.
func (v *View) store(node *inode) (err error) {
	if node.entry.Content, err = v.workspace.WriteContent(v.ctx, bytes.NewReader(node.data), node.entry.Content); err != nil {
		return err
	}
	return v.putClean(node)
}

// putClean puts an inode whose entry has its whole content, and drops its buffer.
func (v *View) putClean(node *inode) error {
	edit, literal := v.locate(node.path)
	if err := edit.Put(v.ctx, literal, node.entry); err != nil {
		return err
	}
	v.opts.Budget.Release(int64(cap(node.data)))
	node.data, node.dirty = nil, false
	return nil
}

// CopyContent makes to hold exactly the bytes of from, in constant time unless they are mounted or this job wrote them.
// Both are open regular files. Neither offset moves.
func (fs *FS) CopyContent(to, from *File) error {
	v := fs.view
	defer v.lock()()
	source, target := from.node, to.node
	switch {
	case source == nil || target == nil || source == target:
		return syscall.EINVAL
	case !from.readable || !to.writable:
		return syscall.EBADF
	case source.object != nil:
		return v.copyMounted(target, source)
	case !source.dirty && target.path != "":
		target.entry.Content, target.entry.ModTime = source.entry.Content, now()
		return v.errno(v.putClean(target))
	}
	if err := v.resize(target, 0); err != nil {
		return err
	}
	if !source.dirty {
		target.entry.Content, target.dirty = source.entry.Content, false
		return nil
	}
	if err := v.resize(target, source.size()); err != nil {
		return err
	}
	copy(target.data, source.data)
	return nil
}

func (v *View) copyMounted(target, source *inode) error {
	err := v.resize(target, 0)
	if err == nil {
		err = v.resize(target, source.size())
	}
	if err != nil {
		return err
	}
	n, err := io.ReadFull(v.stored(source), target.data)
	target.data = target.data[:n] // A job that is stopped here keeps no bytes that were never read.
	return v.errno(err)
}
