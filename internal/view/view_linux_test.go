package view_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/berth/berth/internal/errno"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/view"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// A twin does each call on the view and on a real directory.
type twin struct {
	random *rand.Rand
	fs     *view.FS
	// The real directory is a few levels down, so that ".." and symlinks stay within both.
	real  string
	ours  []*view.File
	their []*os.File
}

const pad = "p/p/p/p/p/p/p/p/p/p/p/p/"

func (w *twin) path() string {
	names := make([]string, 1+w.random.IntN(3))
	for i := range names {
		names[i] = []string{"a", "b", "c", "a", "b", "c", "a", "b", "\xff n", "."}[w.random.IntN(10)]
	}
	if len(names) > 1 && names[0] != "." && w.random.IntN(6) == 0 {
		names[1] = ".."
	}
	return strings.Join(names, "/") + []string{"/", "", "", "", "", "", "", ""}[w.random.IntN(8)]
}

func outcome(value any, err error) string {
	if err != nil && !errors.Is(err, io.EOF) {
		return errno.Name(err)
	}
	return fmt.Sprintf("%q", value)
}

func (w *twin) step() (call, ours, theirs string) {
	path, other := w.path(), w.path()
	at, real := pad+path, w.real+path
	switch w.random.IntN(13) {
	case 0, 1:
		return "mkdir " + path, outcome(nil, w.fs.Mkdir(at, 0o777)), outcome(nil, syscall.Mkdir(real, 0o777))
	case 2:
		return "unlink " + path, outcome(nil, w.fs.Remove(at)), outcome(nil, syscall.Unlink(real))
	case 3:
		return "rmdir " + path, outcome(nil, w.fs.Rmdir(at)), outcome(nil, syscall.Rmdir(real))
	case 4, 5:
		ours, theirs = outcome(nil, w.fs.Rename(at, pad+other)), outcome(nil, syscall.Rename(real, w.real+other))
		if slashed := strings.HasSuffix(path, "/") || strings.HasSuffix(other, "/"); slashed && ours == "ENOTDIR" && theirs == "ENOTEMPTY" {
			ours = theirs // Of these two faults in one call, kernels differ in which they report.
		}
		return "rename " + path + " " + other, ours, theirs
	case 6:
		return "symlink " + other + " " + path, outcome(nil, w.fs.Symlink(other, at)), outcome(nil, syscall.Symlink(other, real))
	case 7:
		mode := 0o700 | w.random.Uint32N(0o100)
		return "chmod " + path, outcome(nil, w.fs.Chmod(at, mode)), outcome(nil, syscall.Chmod(real, mode))
	case 8:
		return "read " + path, outcome(w.fs.ReadFile(at)), outcome(os.ReadFile(real))
	case 9, 10:
		flags := []int{os.O_RDONLY, os.O_RDWR, os.O_WRONLY | os.O_CREATE | os.O_TRUNC, os.O_RDWR | os.O_CREATE | os.O_EXCL, os.O_RDWR | os.O_CREATE | os.O_APPEND}[w.random.IntN(5)]
		ourFile, ourErr := w.fs.OpenFile(at, flags, 0o666)
		theirFile, theirErr := os.OpenFile(real, flags, 0o666)
		if ourErr == nil && theirErr == nil {
			w.ours, w.their = append(w.ours, ourFile), append(w.their, theirFile)
		}
		return fmt.Sprint("open ", path, " ", flags), outcome(nil, ourErr), outcome(nil, theirErr)
	}
	if len(w.ours) == 0 {
		return "nothing", "", ""
	}
	return w.stepOpenFile(w.random.IntN(len(w.ours)))
}

// stepOpenFile uses a file that may have been renamed, replaced or removed since it was opened.
func (w *twin) stepOpenFile(i int) (call, ours, theirs string) {
	ourFile, theirFile, n := w.ours[i], w.their[i], w.random.IntN(20)
	switch w.random.IntN(5) {
	case 0:
		return "truncate", outcome(nil, ourFile.Truncate(int64(n))), outcome(nil, theirFile.Truncate(int64(n)))
	case 1:
		a, b := make([]byte, n+1), make([]byte, n+1)
		an, aErr := ourFile.Read(a)
		bn, bErr := theirFile.Read(b)
		return "read of an open file", outcome(a[:an], aErr), outcome(b[:bn], bErr)
	case 2:
		w.ours, w.their = append(w.ours[:i], w.ours[i+1:]...), append(w.their[:i], w.their[i+1:]...)
		return "close", outcome(nil, ourFile.Close()), outcome(nil, theirFile.Close())
	}
	text := []byte(fmt.Sprint("text", n))
	return "write", outcome(ourFile.Write(text)), outcome(theirFile.Write(text))
}

func TestAgainstARealDirectory(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o022))
	for seed := range uint64(60) {
		ctx, dir := t.Context(), t.TempDir()
		if err := os.MkdirAll(dir+"/"+pad, 0o777); err != nil {
			t.Fatal(err)
		}
		edit := testenv.EditFromDir(t, dir)
		w := twin{random: rand.New(rand.NewPCG(seed, 0)), real: dir + "/" + pad}
		for range 3 { // Later rounds start from stored content.
			v := view.New(ctx, edit, view.Options{})
			w.fs = v.FS("/workspace")
			for range 300 {
				if call, ours, theirs := w.step(); ours != theirs {
					t.Fatalf("seed %d: %q gave %s, and Linux %s", seed, call, ours, theirs)
				}
			}
			if err := v.Flush(ctx); err != nil {
				t.Fatal(err)
			}
			for _, file := range w.their {
				_ = file.Close()
			}
			w.ours, w.their = nil, nil
			for change, err := range jetstreamfs.Diff(ctx, edit.Tree(), testenv.EditFromDir(t, dir).Tree(), jetstreamfs.Scope{}) {
				if err != nil || !change.Old.Equal(change.New) {
					t.Fatalf("seed %d: the trees differ at %q (%v)", seed, change.Path, err)
				}
			}
		}
	}
}
