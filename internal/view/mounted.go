package view

import (
	"syscall"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/mount"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// MountedEntry returns what a workspace's entry would say of a mounted one, but for its content.
func MountedEntry(object *mount.Entry) jetstreamfs.Entry {
	entry := jetstreamfs.Entry{Name: object.Name, Kind: KindFile, Perm: object.Perm(), ModTime: object.ModTime}
	if object.IsDir() {
		entry.Kind = KindDir
	}
	return entry
}

// mountedPlace returns a place at or below mount.Root. The object is nil if nothing is there.
func mountedPlace(path string, object *mount.Entry) place {
	if object == nil {
		return place{path: path, readOnly: true}
	}
	return place{path: path, readOnly: true, object: object, entry: MountedEntry(object)}
}

// inMounts reports whether the directory that holds a place's last name is read-only.
func (p place) inMounts() bool { return p.readOnly && (p.path != mount.Root || p.dots != "") }

// WithEROFS returns a copy of the handle for a call whose caller words EROFS as the real program does.
func (fs *FS) WithEROFS() *FS {
	wording := *fs
	wording.DeclineEROFS = false
	return &wording
}

// refuse is the error of a change to a mount. It needs the lock.
func (fs *FS) refuse(at place) error {
	if fs.DeclineEROFS {
		return fs.view.abandon(abandon.Decline(abandon.Path, "this way of changing %q, which is read-only,", at.path))
	}
	return syscall.EROFS
}

// removable is existing for a name that is to go. Linux refuses a read-only one before it looks for it.
func (fs *FS) removable(path string) (place, error) {
	at, err := fs.resolve(path, followNever)
	if err == nil && at.inMounts() && at.dots == "" {
		return place{}, fs.refuse(at)
	}
	return fs.view.found(at, err)
}

func (v *View) mountedListing(dir place) ([]Info, error) {
	objects, err := dir.object.Entries(v.ctx, "")
	if err != nil {
		return nil, v.errno(err)
	}
	size := int64(len(objects) * (entryCost + len(dir.path)))
	if err := v.charge(size); err != nil {
		return nil, err
	}
	defer v.opts.Budget.Release(size)
	infos := make([]Info, len(objects))
	for i, object := range objects {
		infos[i] = v.info(mountedPlace(dir.path+"/"+object.Name, object))
	}
	return infos, nil
}

// LocateMounted is Locate for a path that leads to the mounts. The path that it returns is absolute, and is empty for any other.
func (fs *FS) LocateMounted(path string, followLast bool) (string, *mount.Entry, error) {
	defer fs.view.lock()()
	found, err := fs.resolve(path, lastLink(followLast))
	if err != nil || !found.readOnly {
		return "", nil, err
	}
	_, err = fs.view.found(found, nil)
	return found.path, found.object, err
}
