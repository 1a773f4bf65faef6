package worktree

import (
	"strings"

	"github.com/berth/berth/internal/tools/git/index"
	"github.com/berth/berth/internal/tools/git/object"
)

// Update removes some files and then writes others from their blobs, in place of whatever is in
// their way. The attributes are those of x, the index that is to be saved.
func (t *Tree) Update(x *index.Index, remove []string, write []index.Entry) {
	for _, path := range remove {
		t.DeclineIf(isDir(t.File(path)), "with a directory in place of a file")
	}
	for _, e := range write {
		t.DeclineUnsafe(e.Path)
		t.DeclineCaseClash(e.Path)
		t.DeclineIf(strings.HasPrefix(t.Prefix, e.Path+"/"), "over the working directory")
		if e.Mode != object.Symlink {
			t.declineFilters(x, e.Path)
		}
	}
	for _, path := range remove {
		t.remove(path)
	}
	ready := map[string]bool{"": true}
	for _, e := range write {
		dir, _ := split(e.Path)
		t.makeDir(dir, ready)
		t.write(e)
	}
	t.Forget()
}

// Forget drops what is known of the files, after they were changed.
func (t *Tree) Forget() {
	clear(t.listings)
	clear(t.ignores)
	clear(t.attributes)
}

// remove removes a file, and the directories that this leaves empty but for the working directory.
func (t *Tree) remove(path string) {
	t.Check()
	if blocker, _ := t.Blocker(path); blocker != "" || t.File(path) == nil {
		return
	}
	t.Must(t.FS.Remove(t.Abs(path)))
	t.PruneAbove(path)
}

// PruneAbove removes the empty directories above path, but for the working directory.
func (t *Tree) PruneAbove(path string) {
	for dir, _ := split(path); !strings.HasPrefix(t.Prefix, dir) && t.FS.Rmdir(t.Abs(dir)) == nil; {
		dir = parent(dir)
	}
}

// makeDir makes sure of a real directory, so that nothing is written through a symlink.
func (t *Tree) makeDir(dir string, ready map[string]bool) {
	if ready[dir] {
		return
	}
	t.makeDir(parent(dir), ready)
	path := t.Abs(dir[:len(dir)-1])
	if info, exists := t.Lstat(path); !info.IsDir() {
		if exists {
			t.Must(t.FS.Remove(path))
		}
		t.Must(t.FS.Mkdir(path, 0o777))
	}
	ready[dir] = true
}

func (t *Tree) write(e index.Entry) {
	defer t.Scope()()
	path, data := t.Abs(e.Path), t.Blob(e.ID)
	if t.Exists(path) {
		t.Must(t.FS.RemoveAll(path))
	}
	switch e.Mode {
	case object.Symlink:
		t.Must(t.FS.Symlink(string(data), path))
	case object.Executable:
		t.Must(t.FS.WriteFile(path, data, 0o777))
	default:
		t.Must(t.FS.WriteFile(path, data, 0o666))
	}
	file, _ := t.Lstat(path)
	t.verify(e, &file)
}
