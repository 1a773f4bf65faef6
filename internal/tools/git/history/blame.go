package history

import (
	"bytes"
	"slices"

	"github.com/berth/berth/internal/tools/git/diff"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/textdiff"
	"github.com/berth/berth/internal/tools/git/worktree"
)

// An Origin is where a line was last changed. Its Commit is zero for a change that is not committed.
type Origin struct {
	Commit object.ID
	Path   string
}

// A claim says that a line of the final text is some line of an earlier version.
type claim struct{ final, line int }

// A suspect is a version of the file, with the lines that may have come from it.
type suspect struct {
	Origin
	blob   object.ID
	claims []claim
}

// A Blame traces lines back to the commits that made them.
type Blame struct {
	*worktree.Tree
	Whitespace textdiff.Whitespace

	queue    dateQueue
	suspects map[object.ID][]*suspect
}

// Trace returns the origins of the lines [from, to) of text, which is the file at path in the commit
// start or, if uncommitted is set, what has since become of it.
func (b *Blame) Trace(start object.ID, path string, text []byte, uncommitted bool, from, to int) []Origin {
	b.Borrow((to - from) * 128)
	b.suspects = map[object.ID][]*suspect{}
	origins, claims := make([]Origin, to-from), make([]claim, to-from)
	for i := range claims {
		origins[i].Path, claims[i] = path, claim{i, from + i}
	}
	first := b.versionIn(start, path)
	b.DeclineIf(first == nil, "of a file that is not committed")
	if uncommitted {
		b.pass(claims, text, first)
	} else {
		b.accuse(first, claims)
	}
	for b.queue.Len() > 0 {
		c := b.queue.take()
		suspects := b.suspects[c.ID]
		delete(b.suspects, c.ID)
		for _, s := range suspects {
			for _, kept := range b.examine(c, s) {
				origins[kept.final] = s.Origin
			}
		}
	}
	return origins
}

func (b *Blame) versionIn(commit object.ID, path string) *suspect {
	e, ok := b.Lookup(b.TreeOf(commit), path)
	if !ok {
		return nil
	}
	b.DeclineIf(!object.IsFile(e.Mode), "of something that was not always a file")
	return &suspect{Origin: Origin{commit, path}, blob: e.ID}
}

func (b *Blame) accuse(s *suspect, claims []claim) {
	if len(claims) == 0 {
		return
	}
	known := b.suspects[s.Commit]
	if len(known) == 0 {
		b.queue.put(b.Commit(s.Commit))
	}
	if at := slices.IndexFunc(known, func(other *suspect) bool { return other.Path == s.Path }); at >= 0 {
		s = known[at]
	} else {
		b.suspects[s.Commit] = append(known, s)
	}
	s.claims = append(s.claims, claims...)
}

// examine passes on to a commit's parents the lines that they had, and returns the rest.
func (b *Blame) examine(c *object.Commit, s *suspect) []claim {
	defer b.Scope()()
	earlier := make([]*suspect, len(c.Parents))
	// A parent that has the file unchanged takes all. Renames are looked for only after that.
	for _, find := range []func(parent object.ID) *suspect{
		func(parent object.ID) *suspect { return b.versionIn(parent, s.Path) },
		func(parent object.ID) *suspect { return b.renamedFrom(parent, c, s.Path) },
	} {
		for i, parent := range c.Parents {
			if earlier[i] == nil {
				earlier[i] = find(parent)
			}
			if earlier[i] != nil && earlier[i].blob == s.blob {
				b.accuse(earlier[i], s.claims)
				return nil
			}
		}
	}
	claims, text := s.claims, b.Blob(s.blob)
	for _, version := range earlier {
		if version != nil {
			claims = b.pass(claims, text, version)
		}
	}
	return claims
}

func (b *Blame) renamedFrom(parent object.ID, c *object.Commit, path string) *suspect {
	changes := slices.DeleteFunc(diff.Trees(b.Repo, b.TreeOf(parent), c.Tree, nil), func(c diff.Change) bool {
		return c.Status() != 'D' && c.New.Path != path
	})
	for _, change := range diff.FindRenames(b.Tree, changes, diff.DefaultRenameScore) {
		if change.Status() == 'R' {
			return b.versionIn(parent, change.Old.Path)
		}
	}
	return nil
}

// pass hands to an earlier version the claims on the lines of text that it shares, and returns the rest.
func (b *Blame) pass(claims []claim, text []byte, earlier *suspect) (kept []claim) {
	defer b.Scope()()
	before := b.Blob(earlier.blob)
	b.Borrow((bytes.Count(before, []byte{'\n'})+bytes.Count(text, []byte{'\n'}))*textdiff.MemoryPerLine + len(before) + len(text))
	edits := textdiff.Compare(before, text, textdiff.Options{Whitespace: b.Whitespace, Check: b.Check}).Edits
	slices.SortFunc(claims, func(x, y claim) int { return x.line - y.line })
	var passed []claim
	shift := 0
	for _, c := range claims {
		for len(edits) > 0 && edits[0].NewEnd <= c.line {
			shift, edits = edits[0].OldEnd-edits[0].NewEnd, edits[1:]
		}
		if len(edits) > 0 && edits[0].New <= c.line {
			kept = append(kept, c)
		} else {
			passed = append(passed, claim{c.final, c.line + shift})
		}
	}
	b.accuse(earlier, passed)
	return kept
}
