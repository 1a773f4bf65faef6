package view_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/view"
)

// storedFixture holds the file d/f and a symlink to d.
func storedFixture(t *testing.T) *view.FS {
	dir := t.TempDir()
	if err := errors.Join(os.Mkdir(filepath.Join(dir, "d"), 0o755), os.WriteFile(filepath.Join(dir, "d/f"), []byte("old"), 0o644),
		os.Symlink("d", filepath.Join(dir, "link"))); err != nil {
		t.Fatal(err)
	}
	return view.New(t.Context(), testenv.EditFromDir(t, dir), view.Options{}).FS(job.Root)
}

func TestAListingAgreesWithReadDirAndFollowsNoSymlink(t *testing.T) {
	fs := storedFixture(t)
	writeErr := fs.WriteFile("d/unflushed", []byte("new"), 0o644)
	root, listErr := fs.List(".")
	want, readErr := fs.ReadDir("d")
	if err := errors.Join(writeErr, listErr, readErr); err != nil {
		t.Fatal(err)
	}
	if got, err := root.Enter(0); err != nil || !slices.Equal(got.Infos, want) {
		t.Errorf("got %v and %v, want %v", got.Infos, err, want)
	}
	if _, err := root.Enter(1); !errors.Is(err, syscall.ENOTDIR) {
		t.Errorf("entering a symlink gave %v", err)
	}
}

func TestStoredBytesNeverShowALaterWrite(t *testing.T) {
	fs := storedFixture(t)
	info, statErr := fs.Stat("d/f")
	stored, openErr := fs.OpenStored(info)
	if err := errors.Join(statErr, openErr, fs.Remove("d/f"), fs.WriteFile("d/f", []byte("new"), 0o644)); err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(io.NewSectionReader(stored, 0, info.Size)); err != nil || string(got) != "old" {
		t.Errorf("got %q and %v", got, err)
	}
	if _, err := fs.OpenStored(info); !errors.Is(err, syscall.ESTALE) {
		t.Errorf("opening a replaced file gave %v", err)
	}
}
