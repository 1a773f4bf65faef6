package view

import (
	"cmp"
	"errors"
	"path"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/devpath"
	"github.com/berth/berth/pkg/chunks"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// A Kind is the type of a file.
type Kind = jetstreamfs.Kind

// The kinds. Devices and pipes exist only below /dev.
const (
	KindFile    = jetstreamfs.File
	KindDir     = jetstreamfs.Dir
	KindSymlink = jetstreamfs.Symlink
	KindDevice  = Kind(0x80)
	KindPipe    = Kind(0x81)
)

// Info describes a file. It belongs to root and, unless it is a directory, has one link.
type Info struct {
	// Path is absolute and resolved, so two Infos with one Path describe one file.
	// It is empty for an open file that has been removed.
	Path string
	Name string
	Kind Kind
	// Perm holds the low twelve bits of the mode.
	Perm uint32
	// Size is 4096 for a directory, and the target's length for a symlink.
	Size int64
	// ModTime counts nanoseconds since 1970.
	ModTime int64
	Target  string
	// Hash identifies a file's bytes. It is zero if the file is empty, or this job has written to it.
	Hash chunks.Hash
	// ReadOnly marks what is mounted, which has no Hash.
	ReadOnly bool
}

// IsDir reports whether the file is a directory.
func (i Info) IsDir() bool { return i.Kind == KindDir }

// An FS is one process's handle on a View. Copy the struct to give another process its own.
type FS struct {
	// Umask applies to what OpenFile and Mkdir create.
	Umask uint32
	// Descriptor backs /dev/stdin, /dev/stdout, /dev/stderr and /dev/fd/N. It returns the process's
	// *File, or the io.Reader or io.Writer of its pipe, or nil. It must not call the View.
	Descriptor func(n int) any
	// DeclineEROFS has a change to a mount decline the job. It is for utilities, which take many a call to be unable to fail.
	DeclineEROFS bool

	view    *View
	cwd     string
	entered int
}

// FS returns a handle whose working directory is cwd, which is absolute and free of symlinks.
// For a directory that a user names, start from job.Root and call Chdir.
func (v *View) FS(cwd string) *FS {
	defer v.lock()()
	return &FS{Umask: 0o022, view: v, cwd: cwd, entered: v.clock}
}

func (v *View) lock() (unlock func()) {
	v.mu.Lock()
	return v.mu.Unlock
}

// Cwd returns the working directory, resolved.
func (fs *FS) Cwd() string { return fs.cwd }

// Chdir returns a copy of the handle in another working directory.
func (fs *FS) Chdir(path string) (*FS, error) {
	defer fs.view.lock()()
	found, err := fs.existing(path, followAlways)
	if err != nil {
		return nil, err
	} else if !found.isDir() {
		return nil, syscall.ENOTDIR
	} else if found.path == "/dev/fd" {
		return nil, fs.view.outside(found.path)
	}
	moved := *fs
	moved.cwd, moved.entered = cmp.Or(found.path, "/"), fs.view.clock
	return &moved, nil
}

func (v *View) info(p place) Info {
	info := Info{
		Path: cmp.Or(p.path, "/"), Name: p.entry.Name, Kind: p.entry.Kind, Perm: p.entry.Perm, ModTime: p.entry.ModTime,
		Size: p.entry.Content.Size(), Target: p.entry.Target, Hash: p.entry.Content.Hash(), ReadOnly: p.readOnly,
	}
	switch p.entry.Kind {
	case KindDir:
		if info.Size = 4096; info.Name == "" {
			info.Name = path.Base(info.Path)
		}
		if p.path == "" {
			info.ModTime = v.workspace.Base().Root().ModTime
		}
	case KindSymlink:
		info.Size = int64(len(info.Target))
	case KindFile:
		if p.readOnly {
			info.Size = p.object.Size
		} else if node := v.inodes[p.path]; node != nil && node.dirty {
			info.Size, info.ModTime, info.Hash = int64(len(node.data)), node.entry.ModTime, chunks.Hash{}
		}
	}
	return info
}

// Stat describes what a path leads to.
func (fs *FS) Stat(path string) (Info, error) { return fs.stat(path, followAlways) }

// Lstat describes a symlink itself.
func (fs *FS) Lstat(path string) (Info, error) { return fs.stat(path, followIfSlashed) }

func (fs *FS) stat(path string, follow following) (Info, error) {
	defer fs.view.lock()()
	found, err := fs.existing(path, follow)
	if err != nil {
		return Info{}, err
	}
	if found.entry.Kind != KindPipe && found.path != "/dev/fd" {
		return fs.view.info(found), nil
	}
	if follow != followAlways || found.isDir() { // On Linux these are symlinks into /proc.
		return Info{}, fs.view.outside(found.path)
	}
	switch open := fs.descriptor(found.path).(type) {
	case nil:
		return Info{}, syscall.ENOENT
	case *File:
		return open.stat(), nil
	}
	return fs.view.info(found), nil
}

func (fs *FS) descriptor(path string) any {
	if n, ok := devpath.Descriptor(path); ok && fs.Descriptor != nil {
		return fs.Descriptor(n)
	}
	return nil
}

// Readlink returns a symlink's target. Errors: EINVAL for anything else.
func (fs *FS) Readlink(path string) (string, error) {
	info, err := fs.Lstat(path)
	if err == nil && info.Kind != KindSymlink {
		err = syscall.EINVAL
	}
	return info.Target, err
}

// RealPath returns a path's absolute form, free of symlinks. Its last name need not exist.
func (fs *FS) RealPath(path string) (string, error) {
	defer fs.view.lock()()
	found, err := fs.resolve(path, followAlways)
	switch {
	case err != nil:
		return "", err
	case found.unknown || found.entry.Kind == KindPipe || found.path == "/dev/fd":
		return "", fs.view.outside(found.path)
	case found.exists() && found.mustBeDir && !found.isDir():
		return "", syscall.ENOTDIR
	}
	return cmp.Or(found.path, "/"), nil
}

// Locate returns the entry that a path leads to, and its literal path in the workspace's tree.
// If only the last name is missing, the entry has no Kind. Unflushed writes do not show in it.
func (fs *FS) Locate(path string, followLast bool) (string, jetstreamfs.Entry, error) {
	defer fs.view.lock()()
	found, err := fs.resolve(path, lastLink(followLast))
	if err != nil {
		return "", jetstreamfs.Entry{}, err
	}
	edit, literal := fs.view.locate(found.path)
	if edit != fs.view.workspace {
		return "", jetstreamfs.Entry{}, fs.view.outside(cmp.Or(found.path, "/"))
	} else if found.exists() && found.mustBeDir && !found.isDir() {
		return "", jetstreamfs.Entry{}, syscall.ENOTDIR
	}
	return literal, found.entry, nil
}

// ReadDir returns a directory's entries in byte order, as Lstat would describe them, without "." and "..".
func (fs *FS) ReadDir(path string) ([]Info, error) {
	v := fs.view
	defer v.lock()()
	dir, err := fs.existing(path, followAlways)
	if err != nil {
		return nil, err
	} else if !dir.isDir() {
		return nil, syscall.ENOTDIR
	} else if dir.readOnly {
		return v.mountedListing(dir)
	}
	if edit, _ := v.locate(dir.path); edit == nil || dir.path == tmpRoot {
		return nil, v.outside(cmp.Or(dir.path, "/"))
	}
	listing, err := v.listing(dir)
	return listing.Infos, err
}

// MkdirAll makes a directory and the parents that it lacks.
func (fs *FS) MkdirAll(dir string, perm uint32) error {
	err := fs.Mkdir(dir, perm)
	if parent, _ := path.Split(strings.TrimRight(dir, "/")); errors.Is(err, syscall.ENOENT) && parent != "" {
		if err = fs.MkdirAll(parent, perm); err == nil {
			err = fs.Mkdir(dir, perm)
		}
	}
	if errors.Is(err, syscall.EEXIST) {
		if info, statErr := fs.Stat(dir); statErr == nil && info.IsDir() {
			return nil
		}
	}
	return err
}
