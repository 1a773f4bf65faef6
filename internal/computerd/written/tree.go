//go:build linux

package written

import (
	"errors"
	"path/filepath"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/dirfd"
	"github.com/berth/berth/internal/guestproto"
)

// maxPath keeps every path of a tree short enough to be spelled out. Once pruned, a tree has no symlink that could lead one astray.
const maxPath = 1024

var (
	errTooLarge = errors.New("the files are too large to keep")
	errInexact  = errors.New("the filesystem cannot hold a directory's mode or time")
)

// A tree is a directory that only this package changes.
type tree struct {
	layer *Layer
	dir   string
	// bytes is at least the room that it takes.
	bytes atomic.Int64
}

func (t *tree) discard() { go remove(t.dir) }

// remove leaves what it cannot remove to the machine's end.
func remove(path string) { _ = dirfd.RemoveAll(unix.AT_FDCWD, path) }

// prune removes from a directory of an upper layer all that a commit would not keep as it is, and what only an overlay understands.
func (t *tree) prune(dir string, maxBytes int64) error {
	fd, names, err := dirfd.List(unix.AT_FDCWD, dir)
	if err != nil {
		return err
	}
	dirfd.Close(fd)
	return keepingTime(dir, func() error {
		for _, name := range names {
			path := dir + "/" + name
			stat, err := dirfd.Stat(unix.AT_FDCWD, path)
			switch {
			case err != nil:
			case len(path) > maxPath || !isPlain(&stat) || removeAttributes(path) != nil:
				err = dirfd.RemoveAll(unix.AT_FDCWD, path)
			case t.bytes.Add(dirfd.Cost(&stat)) > maxBytes:
				err = errTooLarge
			case dirfd.IsDir(&stat):
				err = t.prune(path, maxBytes)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func isPlain(stat *unix.Stat_t) bool {
	return stat.Uid == 0 && stat.Gid == 0 && (dirfd.IsDir(stat) || stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Nlink == 1)
}

func removeAttributes(path string) error {
	var list [256]byte
	n, err := unix.Llistxattr(path, list[:])
	for name := range strings.SplitSeq(string(list[:max(n, 0)]), "\x00") {
		if err == nil && name != "" && name != "security.selinux" { // Where that exists, every file has it.
			err = unix.Lremovexattr(path, name)
		}
	}
	return err
}

// keepingTime lets change add and remove a directory's entries.
func keepingTime(dir string, change func() error) error {
	before, err := dirfd.Stat(unix.AT_FDCWD, dir)
	if err == nil {
		err = change()
	}
	if err == nil {
		err = unix.UtimesNano(dir, []unix.Timespec{before.Mtim, before.Mtim})
	}
	return err
}

// update drops what differs in another revision, and gives the directories that stay their modes and times.
func (t *tree) update(updates []guestproto.Update) error {
	for _, update := range updates {
		path := t.dir + "/" + update.Path
		stat, err := dirfd.Stat(unix.AT_FDCWD, path)
		switch entry := update.Entry; {
		case errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ENAMETOOLONG):
			continue
		case err != nil:
		case dirfd.IsDir(&stat) && entry != nil && entry.Kind == guestproto.Dir:
			err = setAttributes(path, entry)
		default:
			err = keepingTime(filepath.Dir(path), func() error { return t.drop(path) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func setAttributes(dir string, entry *guestproto.Entry) error {
	modTime := unix.NsecToTimespec(entry.ModTime)
	changed := errors.Join(unix.Chmod(dir, entry.Perm), unix.UtimesNano(dir, []unix.Timespec{modTime, modTime}))
	stat, err := dirfd.Stat(unix.AT_FDCWD, dir)
	if stat.Mtim != modTime || stat.Mode&^unix.S_IFMT != entry.Perm {
		return errInexact
	}
	return errors.Join(changed, err)
}

// drop takes a path out at once, and frees it in the background.
func (t *tree) drop(path string) error {
	aside := t.layer.newPath()
	if err := unix.Rename(path, aside); err != nil {
		return err
	}
	go func() {
		t.bytes.Add(-dirfd.DiskUse(aside))
		remove(aside)
	}()
	return nil
}

// absorb moves in the files of another tree of the same revision.
func (t *tree) absorb(other *tree) error {
	t.bytes.Add(other.bytes.Load())
	return t.merge(other.dir, t.dir)
}

func (t *tree) merge(from, to string) error {
	dir, names, err := dirfd.List(unix.AT_FDCWD, from)
	if err != nil {
		return err
	}
	defer dirfd.Close(dir)
	return keepingTime(to, func() error {
		for _, name := range names {
			err := unix.Renameat2(dir, name, unix.AT_FDCWD, to+"/"+name, unix.RENAME_NOREPLACE)
			if errors.Is(err, unix.EEXIST) {
				var twin unix.Stat_t
				if twin, err = dirfd.Stat(dir, name); err == nil {
					t.bytes.Add(-dirfd.Cost(&twin))
				}
				if dirfd.IsDir(&twin) {
					err = t.merge(from+"/"+name, to+"/"+name)
				}
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
