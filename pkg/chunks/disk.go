package chunks

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"time"
)

// Objects are written here and then renamed, so that a crash leaves no partial one.
const incomingFolder = ".incoming"

// No write takes this long, so an older incoming file was left by a crash.
const abandonedAfter = time.Hour

type diskStore struct{ root string }

// NewDiskStore returns a Store that keeps each object as a file below dir.
func NewDiskStore(dir string) (Store, error) {
	root, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	incoming := filepath.Join(root, incomingFolder)
	if err := makeDurableFolder(incoming); err != nil {
		return nil, fmt.Errorf("open the chunk store: %w", err)
	}
	leftovers, _ := os.ReadDir(incoming)
	for _, leftover := range leftovers {
		if info, err := leftover.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.Remove(filepath.Join(incoming, leftover.Name()))
		}
	}
	return diskStore{root}, nil
}

func (s diskStore) path(ctx context.Context, name string) (string, error) {
	if !fs.ValidPath(name) || name == "." {
		return "", fmt.Errorf("object name %q: %w", name, fs.ErrInvalid)
	}
	return filepath.Join(s.root, filepath.FromSlash(name)), ctx.Err()
}

func (s diskStore) Put(ctx context.Context, name string, data []byte) error {
	path, err := s.path(ctx, name)
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Join(s.root, incomingFolder), "")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close(), makeDurableFolder(filepath.Dir(path))); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
		return err
	}
	return syncFolder(filepath.Dir(path))
}

func (s diskStore) Get(ctx context.Context, name string, offset int64, length int) ([]byte, error) {
	path, err := s.path(ctx, name)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, length)
	n, err := file.ReadAt(data, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return data[:n], nil
}

func (s diskStore) Delete(ctx context.Context, name string) error {
	path, err := s.path(ctx, name)
	if err != nil {
		return err
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (s diskStore) List(ctx context.Context, folder string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		if _, err := s.path(ctx, folder); err != nil {
			yield(Object{}, err)
			return
		}
		err := fs.WalkDir(os.DirFS(s.root), folder, func(name string, entry fs.DirEntry, err error) error {
			var info fs.FileInfo
			if err == nil && !entry.IsDir() {
				info, err = entry.Info()
			}
			switch {
			case errors.Is(err, fs.ErrNotExist): // Never made, or deleted meanwhile.
			case err != nil:
				return err
			case info != nil && !yield(Object{Name: name, Size: info.Size()}, nil):
				return fs.SkipAll
			}
			return ctx.Err()
		})
		if err != nil {
			yield(Object{}, err)
		}
	}
}

// makeDurableFolder is os.MkdirAll, with each new name synced into its parent.
func makeDurableFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeDurableFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
