package git

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/git/diff"
	"github.com/berth/berth/internal/tools/git/index"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/pathspec"
	"github.com/berth/berth/internal/tools/git/worktree"
)

// A restorer copies paths from a tree or the index, for restore and checkout.
type restorer struct {
	*worktree.Tree
	// source is a revision, or "" for the index.
	source           string
	toIndex, toFiles bool
	// overlay leaves alone the paths that the source lacks.
	overlay bool
	report  bool
}

func restore(t *worktree.Tree, args []string) int {
	r, f := restorer{Tree: t}, t.Flags()
	f.Value("-s --source", func(source string) {
		t.DeclineIf(source == "", "with an empty source")
		r.source = source
	})
	f.Bool("-S --staged", &r.toIndex)
	f.Bool("-W --worktree", &r.toFiles)
	f.Ignore("-q --quiet")
	operands := f.Parse(args)
	if r.toFiles = r.toFiles || !r.toIndex; r.toIndex && r.source == "" {
		r.source = "HEAD"
	}
	if _, ok := t.Resolve(r.source); r.source != "" && !ok {
		t.DeclineIf(strings.Contains(r.source, "..."), "from a merge base")
		t.Die("could not resolve %s", r.source)
	}
	if len(operands) == 0 {
		t.Die("you must specify path(s) to restore")
	}
	return r.run(operands)
}

func (r *restorer) run(operands []string) int {
	r.DeclineLockedIndex()
	r.DeclineHooks("post-checkout")
	spec, origin := r.Pathspec(operands), "the index"
	wanted := tracked(r.Tree, spec)
	if r.source != "" {
		tree := resolveAs(r.Repo, r.source, object.TreeType)
		wanted, origin = r.fromTree(tree, spec, wanted), r.Abbrev(tree)
	}
	requireMatches(r.Tree, spec, wanted, "")
	x := r.Index().With(wanted)
	if r.toFiles {
		stale := slices.DeleteFunc(wanted, func(e index.Entry) bool {
			r.DeclineIf(e.IntentToAdd, "of a path that is only meant to be added")
			r.DeclineIf(e.Mode != 0 && len(r.Index().Obstacles(e.Path)) > 0, "with a directory in place of a file")
			return e.Mode != 0 && e.Stat != index.Stat{} && r.Untouched(&e, r.File(e.Path))
		})
		if checkOut(r.Tree, stale); r.report {
			r.Warn("Updated %s from %s", diff.Plural(len(stale), "path"), origin)
		}
		if len(stale) == 0 {
			return 0
		}
	}
	if r.toIndex || r.source == "" {
		r.Save(x)
	}
	return 0
}

// fromTree returns a tree's selected files, as the index has them where that agrees, and removals
// for the current entries that the tree lacks.
func (r *restorer) fromTree(tree object.ID, spec pathspec.Spec, current []index.Entry) []index.Entry {
	var wanted []index.Entry
	for _, e := range choose(r.overlay, nil, current) {
		wanted = append(wanted, index.Entry{Path: e.Path})
	}
	for _, e := range r.Files(tree, spec) {
		if old := r.Index().Find(e.Path); old != nil && old.ID == e.ID && old.Mode == e.Mode && !old.IntentToAdd {
			e = *old
		}
		wanted = append(wanted, e)
	}
	return lastOfEach(wanted)
}
