package tooltest

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/view"
)

// A Fixture is the workspace that every case starts from.
type Fixture struct {
	// Files maps paths to contents. A path that ends in a slash is a directory.
	Files map[string]string
	// Setup is a bash script that then runs in the sandbox, for links, modes, times and the like.
	Setup string
}

// Epoch is the modification time of whatever a fixture gives no other.
var Epoch = time.Date(2020, time.January, 2, 3, 4, 5, 0, time.UTC)

// New builds a fixture.
func New(t testing.TB, tools Tools, fixture Fixture) *Harness {
	t.Helper()
	testenv.Need(t, "bwrap")
	root := t.TempDir()
	h := &Harness{tools: tools, pristine: filepath.Join(root, "pristine"), scratch: filepath.Join(root, "scratch")}
	must(t, os.Mkdir(h.pristine, 0o755))
	for name, content := range fixture.Files {
		dir, base := filepath.Split(name)
		must(t, os.MkdirAll(filepath.Join(h.pristine, dir), 0o755))
		if base != "" {
			must(t, os.WriteFile(filepath.Join(h.pristine, name), []byte(content), 0o644))
		}
	}
	if setup := sandbox(t, h.pristine, Case{Args: []string{"bash", "-ec", fixture.Setup}}); setup.Status != 0 {
		t.Fatalf("setting up the fixture: %s", setup.Stderr)
	}
	must(t, filepath.Walk(h.pristine, func(path string, info fs.FileInfo, err error) error {
		if err != nil || !isRecent(info.ModTime().UnixNano()) {
			return err
		}
		epoch := unix.NsecToTimeval(Epoch.UnixNano())
		return unix.Lutimes(path, []unix.Timeval{epoch, epoch})
	}))
	h.initial, h.base = describeDir(t, h.pristine), testenv.EditFromDir(t, h.pristine)
	return h
}

// NeedExt4Sizes skips a test that shows the sizes or link counts of directories, unless the
// real programs run on a file system that counts as the isolate does.
func (h *Harness) NeedExt4Sizes(t testing.TB) {
	t.Helper()
	var stat syscall.Stat_t
	must(t, syscall.Stat(t.TempDir(), &stat))
	if stat.Size != 4096 || stat.Blocks != 8 || stat.Nlink != 2 {
		testenv.Missing(t, "the temporary directory is not on ext4")
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// isRecent reports whether a time was set by the running test.
func isRecent(nanoseconds int64) bool {
	return time.Since(time.Unix(0, nanoseconds)).Abs() < time.Minute
}

func describe(kind view.Kind, perm uint32, modTime int64, content string) string {
	when := "now"
	if !isRecent(modTime) {
		when = time.Unix(0, modTime).UTC().Format(time.RFC3339Nano)
	}
	switch kind {
	case view.KindDir:
		return fmt.Sprintf("directory %04o %s", perm, when)
	case view.KindSymlink:
		return fmt.Sprintf("symlink %s -> %s", when, content)
	default:
		return fmt.Sprintf("file %04o %s: %s", perm, when, content)
	}
}

func describeDir(t testing.TB, root string) map[string]string {
	t.Helper()
	tree := map[string]string{}
	must(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		kind, content := view.KindDir, ""
		if info.Mode()&fs.ModeSymlink != 0 {
			kind = view.KindSymlink
			content, err = os.Readlink(path)
		} else if !info.IsDir() {
			var data []byte
			data, err = os.ReadFile(path)
			kind, content = view.KindFile, string(data)
		}
		perm := uint32(info.Sys().(*syscall.Stat_t).Mode) & 0o7777 //nolint:unconvert // It has 16 bits on macOS.
		tree["."+strings.TrimPrefix(path, root)] = describe(kind, perm, info.ModTime().UnixNano(), content)
		return err
	}))
	return tree
}

func describeView(t testing.TB, files *view.FS, path string, tree map[string]string) {
	t.Helper()
	info, err := files.Lstat(path)
	must(t, err)
	content := info.Target
	switch info.Kind {
	case view.KindFile:
		data, err := files.ReadFile(path)
		must(t, err)
		content = string(data)
	case view.KindDir:
		entries, err := files.ReadDir(path)
		must(t, err)
		for _, entry := range entries {
			describeView(t, files, path+"/"+entry.Name, tree)
		}
	}
	tree[path] = describe(info.Kind, info.Perm, info.ModTime, content)
}
