package image

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/berth/berth/pkg/jetstreamfs"
)

// A copy that has not been asked for in this long is of no machine that is still starting.
const staleCopy = time.Hour

// Checkout returns a directory below cacheDir with the files and directories of one of the
// operator's images, such as the kernel. It writes each version once, so it is cheap to call for every machine.
func Checkout(ctx context.Context, store *jetstreamfs.Store, name, cacheDir string) (string, error) {
	ref, err := Find(ctx, store, Operator, name)
	if err != nil {
		return "", err
	}
	dir, now := filepath.Join(cacheDir, name+"-"+ref.Version()), time.Now()
	if err := os.Chtimes(dir, now, now); !errors.Is(err, fs.ErrNotExist) {
		return dir, err
	}
	files, release, err := ref.Open(ctx, store)
	if err != nil {
		return "", err
	}
	defer release()
	if err := os.MkdirAll(cacheDir, 0o755); err != nil {
		return "", err
	}
	removeStale(cacheDir, name+"-")
	draft, err := os.MkdirTemp(cacheDir, name+"-draft-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(draft) //nolint:errcheck // The next checkout tries again.
	if err := errors.Join(os.Chmod(draft, 0o755), writeDir(ctx, files, files.Root(), draft)); err != nil {
		return "", fmt.Errorf("copy the image %q: %w", name, err)
	}
	if err := os.Rename(draft, dir); err != nil && !errors.Is(err, fs.ErrExist) { // Another call may have been quicker.
		return "", err
	}
	return dir, nil
}

func removeStale(dir, prefix string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), prefix) && time.Since(info.ModTime()) > staleCopy {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name())) // The next checkout tries again.
		}
	}
}

func writeDir(ctx context.Context, tree jetstreamfs.Tree, dir jetstreamfs.Entry, to string) error {
	for entry, err := range tree.Entries(ctx, dir, "") {
		path := filepath.Join(to, entry.Name)
		if err == nil && entry.Kind == jetstreamfs.Dir {
			if err = os.Mkdir(path, 0o755); err == nil {
				err = writeDir(ctx, tree, entry, path)
			}
		} else if err == nil && entry.Kind == jetstreamfs.File {
			err = writeFile(ctx, tree, entry, path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func writeFile(ctx context.Context, tree jetstreamfs.Tree, entry jetstreamfs.Entry, path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(tree.Copy(ctx, file, entry.Content), file.Sync(), file.Close())
}
