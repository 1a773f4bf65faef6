package repo

import (
	"strings"

	"github.com/berth/berth/internal/tools/git/index"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/pathspec"
)

const maxTagChain = 64

func (r *Repo) readAs(id object.ID, want object.Type) []byte {
	kind, data := r.Read(id)
	if kind != want {
		r.Decline("where a %s is no %s", kind, want)
	}
	return data
}

// TypeOf returns the type of an object.
func (r *Repo) TypeOf(id object.ID) object.Type {
	if r.commits[id] != nil {
		return object.CommitType
	}
	defer r.Scope()()
	kind, _ := r.Read(id)
	return kind
}

// Blob returns a blob, which it borrows.
func (r *Repo) Blob(id object.ID) []byte { return r.readAs(id, object.BlobType) }

// Tree returns the entries of a tree, which it borrows. The zero ID is an empty tree.
func (r *Repo) Tree(id object.ID) []object.TreeEntry {
	if id.IsZero() {
		return nil
	}
	data := r.readAs(id, object.TreeType)
	r.Borrow(4 * len(data))
	entries, err := object.ParseTree(data)
	r.Must(err)
	return entries
}

// Commit returns a commit. At the edge of a shallow clone it has no parents.
func (r *Repo) Commit(id object.ID) *object.Commit {
	if c := r.commits[id]; c != nil {
		return c
	}
	defer r.Scope()()
	data := r.readAs(id, object.CommitType)
	// The charge also covers what the history's walkers keep about each commit and parent.
	r.Charge(int64(3*len(data)) + 512)
	c, err := object.ParseCommit(id, data)
	r.Must(err)
	if r.IsShallow(id) {
		c.Parents = nil
	}
	r.commits[id] = c
	return c
}

// HasRead reports whether this command has read a commit.
func (r *Repo) HasRead(id object.ID) bool { return r.commits[id] != nil }

// TreeOf returns the tree of a commit, and zero for zero.
func (r *Repo) TreeOf(commit object.ID) object.ID {
	if commit.IsZero() {
		return commit
	}
	return r.Commit(commit).Tree
}

// Tag returns an annotated tag, which it borrows.
func (r *Repo) Tag(id object.ID) *object.Tag {
	data := r.readAs(id, object.TagType)
	r.Borrow(2 * len(data))
	tag, err := object.ParseTag(data)
	r.Must(err)
	return tag
}

// Peel follows tags to an object of another type.
func (r *Repo) Peel(id object.ID) (object.ID, object.Type) {
	defer r.Scope()()
	for range maxTagChain {
		if kind := r.TypeOf(id); kind != object.TagType {
			return id, kind
		}
		id = r.Tag(id).Target
	}
	r.Decline("with an endless chain of tags")
	return id, 0
}

// PeelTo follows tags, and a commit's tree, to an object of some type.
func (r *Repo) PeelTo(id object.ID, want object.Type) object.ID {
	id, kind := r.Peel(id)
	if kind == object.CommitType && want == object.TreeType {
		return r.Commit(id).Tree
	} else if kind != want {
		r.Decline("where a %s is no %s", kind, want)
	}
	return id
}

// Lookup finds a path in a tree. A final slash demands a directory.
func (r *Repo) Lookup(tree object.ID, path string) (object.TreeEntry, bool) {
	defer r.Scope()()
	found := object.TreeEntry{Mode: object.Dir, ID: tree}
	for path != "" {
		name, rest, isDir := strings.Cut(path, "/")
		entries := r.Tree(found.ID)
		found, path = object.TreeEntry{}, rest
		for _, e := range entries {
			if e.Name == name {
				found = e
			}
		}
		if found.Mode == 0 || isDir && found.Mode != object.Dir {
			return object.TreeEntry{}, false
		}
	}
	return found, true
}

// Descend guards a walk's step into dir. A forged tree can hold itself.
func (r *Repo) Descend(dir string) {
	r.DeclineIf(len(dir) > index.MaxPath, "with a very long path")
}

// Files returns the selected files of a tree, in order, as entries of an index.
func (r *Repo) Files(tree object.ID, spec pathspec.Spec) []index.Entry {
	return r.appendFiles(nil, tree, "", spec)
}

func (r *Repo) appendFiles(files []index.Entry, tree object.ID, dir string, spec pathspec.Spec) []index.Entry {
	defer r.Scope()()
	r.Descend(dir)
	for _, e := range r.Tree(tree) {
		r.Check()
		if path := dir + e.Key(); e.Mode == object.Dir && spec.Reaches(path) {
			files = r.appendFiles(files, e.ID, path, spec)
		} else if e.Mode != object.Dir && spec.Match(path) {
			r.DeclineIf(e.Mode == object.Submodule, "with submodules")
			r.Charge(int64(len(path)) + 256)
			files = append(files, index.Entry{Path: path, Mode: e.Mode, ID: e.ID})
		}
	}
	return files
}
