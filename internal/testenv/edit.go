package testenv

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/berth/berth/pkg/jetstreamfs"
)

// Edit returns an Edit of an empty tree.
func Edit(t testing.TB) *jetstreamfs.Edit {
	t.Helper()
	return jetstreamfs.NewScratch(ChunkStore(t))
}

// EditFromDir returns an Edit whose base is a copy of a directory. Use its Branch for further ones.
func EditFromDir(t testing.TB, dir string) *jetstreamfs.Edit {
	t.Helper()
	edit, ctx := Edit(t), t.Context()
	err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		entry := jetstreamfs.Entry{Perm: uint32(info.Sys().(*syscall.Stat_t).Mode), ModTime: info.ModTime().UnixNano()} //nolint:unconvert // It has 16 bits on macOS.
		relative, _ := filepath.Rel(dir, path)
		switch {
		case relative == ".":
			return edit.SetAttr(ctx, "", entry.Perm, entry.ModTime)
		case info.IsDir():
			entry.Kind = jetstreamfs.Dir
		case info.Mode().IsRegular():
			file, err := os.Open(path)
			if err != nil {
				return err
			}
			defer file.Close()
			entry.Kind = jetstreamfs.File
			if entry.Content, err = edit.WriteContent(ctx, file, jetstreamfs.Content{}); err != nil {
				return err
			}
		default:
			entry.Kind = jetstreamfs.Symlink
			if entry.Target, err = os.Readlink(path); err != nil {
				return err
			}
		}
		return edit.Put(ctx, relative, entry)
	})
	if err != nil {
		t.Fatal(err)
	}
	return edit.Tree().Edit()
}
