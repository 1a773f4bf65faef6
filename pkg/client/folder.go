package client

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// A folder is a local directory that takes a workspace's entries. Hostile code may have written those,
// so nothing done through it can follow a symlink out.
type folder struct {
	*os.Root
	buffer []byte
}

func openFolder(dir string) (folder, error) {
	root, err := os.OpenRoot(dir)
	return folder{root, make([]byte, 256<<10)}, err
}

// put makes an entry, in place of any file or symlink. A directory's attributes are left for setAttributes.
func (f folder) put(entry api.Entry, content io.Reader) error {
	name := string(entry.Path)
	err := f.create(name, entry, content)
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	if entry.Type == api.TypeDir {
		if info, err := f.Lstat(name); err != nil || info.IsDir() {
			return err
		} else if err := f.Remove(name); err != nil {
			return err
		}
		return f.create(name, entry, content)
	}
	// The old file stays whole until the new one is.
	staged, err := f.stage(path.Dir(name), entry, content)
	if err == nil {
		if err = f.Rename(staged, name); err != nil {
			_ = f.Remove(staged)
		}
	}
	return err
}

// stage makes a file or a symlink in a directory, under a name of its own.
func (f folder) stage(dir string, entry api.Entry, content io.Reader) (string, error) {
	staged := path.Join(dir, ".berth-"+rand.Text())
	return staged, f.create(staged, entry, content)
}

func (f folder) create(name string, entry api.Entry, content io.Reader) error {
	switch entry.Path = api.Text(name); entry.Type {
	case api.TypeDir:
		return f.Mkdir(name, 0o700)
	case api.TypeSymlink:
		if err := f.Symlink(string(entry.Target), name); err != nil {
			return err
		}
		return f.setTime(entry)
	}
	file, err := f.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, content, f.buffer)
	if err = errors.Join(err, file.Chmod(fileMode(entry)), file.Close()); err != nil {
		_ = f.Remove(name)
		return err
	}
	return f.setTime(entry)
}

func (f folder) setAttributes(entry api.Entry) error {
	if err := f.setTime(entry); err != nil {
		return err
	}
	return f.Chmod(string(entry.Path), fileMode(entry))
}

// setTime sets a symlink's own time too, which package os cannot.
func (f folder) setTime(entry api.Entry) error {
	name := string(entry.Path)
	parent, err := f.Open(path.Dir(name))
	if err != nil {
		return err
	}
	defer parent.Close()
	at := unix.NsecToTimespec(entry.ModTime.UnixNano())
	if err := unix.UtimesNanoAt(int(parent.Fd()), path.Base(name), []unix.Timespec{at, at}, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return &fs.PathError{Op: "set the time of", Path: name, Err: err}
	}
	return nil
}

// inspect describes what is at a name, or returns nil. Below a symlink or a file there is nothing, and blocked is set.
func (f folder) inspect(name string) (_ *api.Entry, blocked bool, _ error) {
	var info fs.FileInfo
	for i := range len(name) + 1 {
		if i < len(name) && name[i] != '/' {
			continue
		}
		var err error
		if info, err = f.Lstat(name[:i]); errors.Is(err, fs.ErrNotExist) {
			return nil, false, nil
		} else if err != nil {
			return nil, false, err
		} else if i < len(name) && !info.IsDir() {
			return nil, true, nil
		}
	}
	entry := describe(name, info)
	switch entry.Type {
	case api.TypeSymlink:
		target, err := f.Readlink(name)
		entry.Target = api.Text(target)
		return &entry, false, err
	case api.TypeFile:
		file, err := f.Open(name)
		if err != nil {
			return nil, false, err
		}
		defer file.Close()
		hash, err := jetstreamfs.HashContent(file)
		entry.Version = hash.String()
		return &entry, false, err
	}
	return &entry, false, nil
}
