// Package worktree compares a repository's files with its index, and changes them.
package worktree

import (
	"bytes"
	"slices"
	"sort"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/berth/berth/internal/lru"
	"github.com/berth/berth/internal/tools/git/index"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/pathspec"
	"github.com/berth/berth/internal/tools/git/repo"
	"github.com/berth/berth/internal/tools/gitignore"
	"github.com/berth/berth/internal/view"
	"github.com/berth/berth/pkg/chunks"
)

// A Tree is a repository with its files. Paths are relative to its top; a directory's is "" or ends in a slash.
type Tree struct {
	*repo.Repo

	trustMode  bool
	matchFlags gitignore.Flags
	listings   map[string]*view.Listing
	ignores    map[string]gitignore.Stack
	attributes map[attributeKey][]*attributeFile
	// verified holds the entries whose files were found, in this command, to have their content.
	verified map[string]index.Entry
	// folded holds the tracked paths and directories in lower case, where case is ignored.
	folded map[string]string
}

// New returns the work tree of a repository.
func New(r *repo.Repo) *Tree {
	t := &Tree{
		Repo: r, trustMode: r.Bool("core.filemode", true), listings: map[string]*view.Listing{},
		ignores: map[string]gitignore.Stack{}, attributes: map[attributeKey][]*attributeFile{}, verified: map[string]index.Entry{},
	}
	if r.Bool("core.ignorecase", false) {
		t.matchFlags = gitignore.FoldCase
	}
	return t
}

// Abs returns a path's absolute form.
func (t *Tree) Abs(path string) string { return t.Top + "/" + path }

func split(path string) (dir, name string) {
	at := strings.LastIndexByte(path, '/') + 1
	return path[:at], path[at:]
}

func parent(dir string) string {
	dir, _ = split(dir[:len(dir)-1])
	return dir
}

// list returns what is in a directory. As for git, there is nothing beyond a symlink.
func (t *Tree) list(dir string) []view.Info { return t.listing(dir).Infos }

func (t *Tree) listing(dir string) *view.Listing {
	if known := t.listings[dir]; known != nil {
		return known
	}
	t.Check()
	t.Descend(dir)
	var l view.Listing
	var err error
	if dir == "" {
		l, err = t.FS.List(t.Top)
	} else {
		above, name := split(dir[:len(dir)-1])
		siblings := t.listing(above)
		if at, found := search(siblings.Infos, name); found && siblings.Infos[at].IsDir() {
			l, err = siblings.Enter(at)
		}
	}
	t.Must(err)
	t.Charge(int64((cap(l.Infos) + 2) * (len(dir) + 192)))
	t.listings[dir] = &l
	return &l
}

func isDir(info *view.Info) bool { return info != nil && info.IsDir() }

// search is a binary search that, unlike the library's, copies no Info.
func search(infos []view.Info, name string) (at int, found bool) {
	at = sort.Search(len(infos), func(i int) bool { return infos[i].Name >= name })
	return at, at < len(infos) && infos[at].Name == name
}

func find(infos []view.Info, name string) *view.Info {
	if at, found := search(infos, name); found {
		return &infos[at]
	}
	return nil
}

// File describes what was at path when the command first looked at the work tree, or is nil.
func (t *Tree) File(path string) *view.Info {
	dir, name := split(path)
	return find(t.list(dir), name)
}

// Mode returns the mode that a file would get in the index, where it has the entry e or none.
func (t *Tree) Mode(file *view.Info, e *index.Entry) object.Mode {
	switch {
	case file == nil || file.IsDir():
		return 0
	case file.Kind == view.KindSymlink:
		return object.Symlink
	case !t.trustMode && e != nil && object.IsFile(e.Mode):
		return e.Mode
	case t.trustMode && file.Perm&0o100 != 0:
		return object.Executable
	}
	return object.Regular
}

// A digest is what we need to know of a file's bytes.
type digest struct {
	id      object.ID
	endings endings
}

// digests saves hashing the files whose entries are racy, or whose times an import has changed.
var digests = lru.New[chunks.Hash, digest](48 << 20)

const digestCost = 200

// ID returns the id of the blob that a file would become.
func (t *Tree) ID(path string, file *view.Info) object.ID {
	d, known := digests.Get(file.Hash)
	if !known {
		end := t.Scope()
		data := t.ReadFile(*file)
		d = digest{plumbing.ComputeHash(object.BlobType, data), endingsOf(data)}
		end()
		if file.Hash != (chunks.Hash{}) {
			digests.Put(file.Hash, d, digestCost)
		}
	}
	t.declineConversion(path, file, d.endings)
	return d.id
}

// Content returns, borrowed, the content of the blob that a file would become.
func (t *Tree) Content(path string, file *view.Info) []byte {
	data := t.ReadFile(*file)
	t.declineConversion(path, file, endingsOf(data))
	return data
}

// endings is what decides whether git would convert a text's line endings.
type endings struct{ hasCRLF, hasNUL bool }

func endingsOf(data []byte) endings {
	return endings{bytes.Contains(data, []byte("\r\n")), bytes.IndexByte(data, 0) >= 0}
}

func sameStat(e *index.Entry, file *view.Info) bool {
	now := index.NewStat(file.ModTime, file.Size)
	// A size of zero also marks an entry that was racy when it was written.
	return e.Stat.Seconds == now.Seconds && e.Stat.Size == now.Size && (now.Size != 0 || e.ID == object.EmptyBlob)
}

// Matches reports whether a file, which may be nil, has an entry's mode and content. Like git, it
// believes an unchanged size and time, unless the entry is racy.
func (t *Tree) Matches(e *index.Entry, file *view.Info) bool {
	switch {
	case e.IntentToAdd || t.Mode(file, e) != e.Mode:
		return false
	case sameStat(e, file) && !t.IsRacy(e):
		return true
	case e.Stat.Size != 0 && e.Stat.Size != uint32(file.Size), t.ID(e.Path, file) != e.ID:
		return false
	}
	t.verify(*e, file)
	return true
}

// Untouched reports whether a file still has its entry's size and time, as well as its content.
func (t *Tree) Untouched(e *index.Entry, file *view.Info) bool {
	return t.Matches(e, file) && sameStat(e, file)
}

func (t *Tree) verify(e index.Entry, file *view.Info) index.Entry {
	if !sameStat(&e, file) {
		e.Stat = index.NewStat(file.ModTime, file.Size)
	}
	t.verified[e.Path] = e
	return e
}

// A Modification is an entry whose file differs from it.
type Modification struct {
	Entry *index.Entry
	// File is nil if the file is gone, or a directory has taken its place.
	File *view.Info
}

// Modified returns the selected entries whose files differ from them, in order.
func (t *Tree) Modified(spec pathspec.Spec) []Modification {
	return t.appendModified(nil, "", t.Index().Entries, spec)
}

func (t *Tree) appendModified(found []Modification, dir string, entries []index.Entry, spec pathspec.Spec) []Modification {
	infos := t.list(dir)
	for len(entries) > 0 {
		t.Check()
		path, own, rest := index.NextChild(entries, dir)
		if entries = rest; path[len(path)-1] == '/' {
			if spec.Reaches(path) {
				found = t.appendModified(found, path, own, spec)
			}
		} else if file := find(infos, path[len(dir):]); spec.Match(path) && !t.Matches(&own[0], file) {
			if isDir(file) {
				t.DeclineIf(t.File(path+"/.git") != nil, "with a nested repository")
				file = nil
			}
			found = append(found, Modification{&own[0], file})
		}
	}
	return found
}

// Stage stores a file as a blob and returns its entry.
func (t *Tree) Stage(path string, file *view.Info) index.Entry {
	defer t.Scope()()
	t.DeclineUnsafe(path)
	id := t.Store(object.BlobType, t.Content(path, file))
	return t.verify(index.Entry{Path: path, ID: id, Mode: t.Mode(file, t.Index().Find(path))}, file)
}

// DeclineUnsafe declines a path that git might refuse to track.
func (t *Tree) DeclineUnsafe(path string) {
	if _, name := split(path); !index.SafePath(path) || strings.Contains(strings.ToLower(name), "gitmod") {
		t.Decline("with the path %q", path)
	}
}

// Save writes an index, with the times of the files that were verified. It marks the entries that
// are racy and stale, since the new index's later time would make git believe them.
func (t *Tree) Save(x *index.Index) {
	t.Index()
	saved := *x
	saved.Entries = slices.Clone(x.Entries)
	for i := range saved.Entries {
		e := &saved.Entries[i]
		if known, ok := t.verified[e.Path]; ok && known.ID == e.ID && known.Mode == e.Mode && !e.IntentToAdd {
			e.Stat = known.Stat
		} else if t.IsRacy(e) && e.Stat.Size != 0 {
			if file := t.File(e.Path); t.Mode(file, e) != 0 && sameStat(e, file) && t.ID(e.Path, file) != e.ID {
				e.Stat.Size = 0
			}
		}
	}
	t.WriteIndex(&saved)
	t.folded = nil
}
