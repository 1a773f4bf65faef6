package view

import (
	"cmp"
	"path"
	"syscall"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// entryCost is what a new name takes in an Edit's memory, roughly.
const entryCost = 256

const setgid = 0o2000

// Mkdir makes a directory.
func (fs *FS) Mkdir(path string, perm uint32) error {
	v := fs.view
	defer v.lock()()
	at, err := fs.resolve(path, followNever)
	if err != nil {
		return err
	} else if at.exists() {
		return syscall.EEXIST
	} else if at.readOnly {
		return fs.refuse(at)
	}
	edit, literal := v.locate(at.parent())
	parent, err := edit.Tree().Lookup(v.ctx, literal)
	if err != nil {
		return v.errno(err)
	}
	return v.link(at, jetstreamfs.Entry{Kind: KindDir, Perm: perm&0o1777&^fs.Umask | parent.Perm&setgid, ModTime: now()})
}

// Symlink makes path a symlink to target.
func (fs *FS) Symlink(target, path string) error {
	defer fs.view.lock()()
	if target == "" {
		return syscall.ENOENT
	}
	at, err := fs.resolve(path, followNever)
	switch {
	case err != nil:
		return err
	case at.exists():
		return syscall.EEXIST
	case at.mustBeDir:
		return syscall.ENOENT
	case at.readOnly:
		return fs.refuse(at)
	}
	return fs.view.link(at, jetstreamfs.Entry{Kind: KindSymlink, Target: target, ModTime: now()})
}

// Put sets a path to an entry of the workspace's tree, in place of anything that is there.
// It is for file calls, which copy trees and stream large files past the view's buffers.
func (fs *FS) Put(path string, entry jetstreamfs.Entry) error {
	defer fs.view.lock()()
	at, err := fs.resolve(path, followNever)
	switch {
	case err != nil:
		return err
	case at.readOnly:
		return fs.refuse(at)
	case at.dots != "" || at.parent() == "":
		return syscall.EBUSY
	case at.mustBeDir && entry.Kind != KindDir:
		return syscall.ENOTDIR
	case at.entry.Kind == KindFile && entry.Kind == KindFile: // A write, which leaves the directory's time alone.
		fs.view.orphan(at)
		edit, literal := fs.view.locate(at.path)
		return fs.view.errno(edit.Put(fs.view.ctx, literal, entry))
	}
	return fs.view.link(at, entry)
}

// Remove is unlink: it removes anything but a directory.
func (fs *FS) Remove(path string) error {
	defer fs.view.lock()()
	at, err := fs.removable(path)
	if err != nil {
		return err
	} else if at.isDir() {
		return syscall.EISDIR
	}
	return fs.view.unlink(at)
}

// Rmdir removes an empty directory.
func (fs *FS) Rmdir(path string) error {
	defer fs.view.lock()()
	at, err := fs.removable(path)
	switch {
	case err != nil:
		return err
	case at.dots == ".":
		return syscall.EINVAL
	case !at.isDir():
		return syscall.ENOTDIR
	case at.dots == "..":
		return syscall.ENOTEMPTY
	case at.path != "" && at.parent() != "" && at.entry.Usage().Entries > 0:
		return syscall.ENOTEMPTY
	}
	return fs.view.unlink(at)
}

// RemoveAll removes a path and all below it, in constant time. A missing path gives ENOENT.
func (fs *FS) RemoveAll(path string) error {
	defer fs.view.lock()()
	at, err := fs.existing(path, followNever)
	if err != nil {
		return err
	} else if at.dots != "" {
		return syscall.EINVAL
	} else if at.readOnly {
		return fs.refuse(at)
	}
	return fs.view.unlink(at)
}

// Rename is rename(2). Between the workspace, /tmp and the mounts it gives EXDEV.
func (fs *FS) Rename(oldPath, newPath string) error {
	v := fs.view
	defer v.lock()()
	from, err := fs.resolve(oldPath, followNever)
	if err != nil {
		return err
	}
	to, err := fs.resolve(newPath, followNever)
	if err != nil {
		return err
	}
	switch {
	case from.inMounts() != to.inMounts():
		return syscall.EXDEV
	case from.dots != "" || to.dots != "":
		return syscall.EBUSY
	case from.inMounts():
		return fs.refuse(from)
	}
	fromEdit, _, err := v.changeable(from)
	if err != nil {
		return err
	}
	toEdit, _, err := v.changeable(to)
	if err != nil {
		return err
	}
	_, intoItself := within(to.path, from.path)
	_, overAncestor := within(from.path, to.path)
	switch {
	case fromEdit != toEdit:
		return syscall.EXDEV
	case !from.exists():
		return v.absent(from)
	case !from.isDir() && (from.mustBeDir || to.mustBeDir):
		return syscall.ENOTDIR
	case from.path == to.path:
		return nil
	case intoItself:
		return syscall.EINVAL
	case overAncestor:
		return syscall.ENOTEMPTY
	case to.exists() && from.isDir() && !to.isDir():
		return syscall.ENOTDIR
	case to.isDir() && !from.isDir():
		return syscall.EISDIR
	case to.entry.Usage().Entries > 0:
		return syscall.ENOTEMPTY
	}
	if err := v.link(to, from.entry); err != nil {
		return err
	}
	for _, node := range v.inodesAt(from) {
		delete(v.inodes, node.path)
		node.path = to.path + node.path[len(from.path):]
		v.inodes[node.path] = node
	}
	return v.unlink(from)
}

// Chmod sets the low twelve bits of the mode of what a path leads to.
func (fs *FS) Chmod(path string, perm uint32) error {
	return fs.setAttr(path, followAlways, func(entry *jetstreamfs.Entry) { entry.Perm = perm & 0o7777 })
}

// Chtimes sets the modification time, in nanoseconds since 1970, of what a path leads to.
func (fs *FS) Chtimes(path string, modTime int64) error {
	return fs.setAttr(path, followAlways, func(entry *jetstreamfs.Entry) { entry.ModTime = modTime })
}

// Lchtimes is Chtimes for a symlink itself.
func (fs *FS) Lchtimes(path string, modTime int64) error {
	return fs.setAttr(path, followIfSlashed, func(entry *jetstreamfs.Entry) { entry.ModTime = modTime })
}

func (fs *FS) setAttr(path string, follow following, set func(*jetstreamfs.Entry)) error {
	v := fs.view
	defer v.lock()()
	at, err := fs.existing(path, follow)
	if err != nil {
		return err
	} else if at.readOnly {
		return fs.refuse(at)
	}
	edit, literal := v.locate(at.path)
	if edit == nil || at.path == tmpRoot {
		return v.outside(cmp.Or(at.path, "/"))
	}
	if node := v.inodes[at.path]; node != nil {
		set(&node.entry)
	}
	set(&at.entry)
	return v.errno(edit.SetAttr(v.ctx, literal, at.entry.Perm, at.entry.ModTime))
}

// changeable returns the Edit in which a name can be added or removed. Mount points and devices cannot.
func (v *View) changeable(at place) (*jetstreamfs.Edit, string, error) {
	edit, literal := v.locate(at.path)
	if literal == "" {
		return nil, "", v.outside(cmp.Or(at.path, "/"))
	}
	return edit, literal, nil
}

// link puts an entry at a place, in the stead of what was there.
func (v *View) link(at place, entry jetstreamfs.Entry) error {
	edit, literal, err := v.changeable(at)
	if err == nil && !at.exists() {
		err = v.charge(int64(entryCost + len(at.path)))
	}
	if err != nil {
		return err
	}
	if err := edit.Put(v.ctx, literal, entry); err == syscall.ENAMETOOLONG && !v.opts.WorkspaceOnly { //nolint:errorlint // It is bare.
		return v.abandon(abandon.Decline(abandon.Size, "a path this long"))
	} else if err != nil {
		return v.errno(err)
	}
	if at.unknown {
		v.tmpNames[path.Base(at.path)] = true
	}
	return v.changed(at)
}

func (v *View) unlink(at place) error {
	edit, literal, err := v.changeable(at)
	if err != nil {
		return err
	}
	if err := edit.Remove(v.ctx, literal); err != nil {
		return v.errno(err)
	}
	return v.changed(at)
}

// changed does what follows from a place's losing its old entry.
func (v *View) changed(at place) error {
	v.orphan(at)
	if at.isDir() {
		if v.clock++; v.vacated == nil {
			v.vacated = map[string]int{}
		}
		v.vacated[at.path] = v.clock
	}
	edit, literal := v.locate(at.parent())
	parent, err := edit.Tree().Lookup(v.ctx, literal)
	if err == nil {
		err = edit.SetAttr(v.ctx, literal, parent.Perm, now())
	}
	return v.errno(err)
}

// orphan cuts the files at and below a place from their names. Open ones live on until they are closed.
func (v *View) orphan(at place) {
	for _, node := range v.inodesAt(at) {
		delete(v.inodes, node.path)
		node.path = ""
		v.release(node)
	}
}

func (v *View) inodesAt(at place) (nodes []*inode) {
	if at.entry.Usage().Entries == 0 {
		if node := v.inodes[at.path]; node != nil {
			nodes = append(nodes, node)
		}
		return nodes
	}
	for path, node := range v.inodes {
		if _, ok := within(path, at.path); ok {
			nodes = append(nodes, node)
		}
	}
	return nodes
}
