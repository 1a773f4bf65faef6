// Package hiding takes the paths that policy hides out of a workspace's trees. Jobs on every backend and
// file calls are given only what is left, so that no later code has to remember the rule.
package hiding

import (
	"context"
	"fmt"
	"maps"
	"path"
	"strings"

	"github.com/berth/berth/internal/lru"
	"github.com/berth/berth/internal/pathrule"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// Label holds patterns, with commas between, that the built-in policy hides in a workspace.
const Label = "hidden"

// CheckLabel refuses a value that would have policy deny all use of the workspace.
func CheckLabel(value string) error {
	for pattern := range strings.SplitSeq(value, ",") {
		if pattern = strings.TrimSpace(pattern); pattern != "" {
			if _, err := pathrule.Compile([]string{pattern}); err != nil {
				return err
			}
		}
	}
	return nil
}

// ForkLabels returns the labels that keep paths hidden in a fork, whatever its name.
func ForkLabels(hidden pathrule.Set) map[string]string {
	if len(hidden) == 0 {
		return nil
	}
	return map[string]string{Label: strings.Join(hidden.Texts(), ",")}
}

// A survey lists the topmost hidden paths of a tree. It is never changed once it is shared.
type survey struct {
	tree  jetstreamfs.Tree
	paths map[string]bool
}

const (
	// A survey keeps its tree's latest commits in memory, which count as this many paths.
	surveyCost = 2000
	surveyRoom = 500 * surveyCost
)

// surveys holds the last of each workspace and set of patterns, so that the next costs only what changed since.
var surveys = lru.New[string, survey](surveyRoom)

func hiddenPaths(ctx context.Context, workspace string, tree jetstreamfs.Tree, hidden pathrule.Set) (map[string]bool, error) {
	key := workspace + "\x00" + strings.Join(hidden.Texts(), "\x00")
	last, known := surveys.Get(key)
	next := survey{tree, maps.Clone(last.paths)}
	if !known || next.update(ctx, last.tree, hidden) != nil { // Garbage collection may have taken the last tree.
		next.paths = map[string]bool{}
		if err := next.walk(ctx, "", tree.Root(), hidden); err != nil {
			return nil, err
		}
	}
	surveys.Put(key, next, int64(surveyCost+len(next.paths)))
	return next.paths, nil
}

func (s survey) walk(ctx context.Context, dir string, entry jetstreamfs.Entry, hidden pathrule.Set) error {
	for child, err := range s.tree.Entries(ctx, entry, "") {
		if literal := path.Join(dir, child.Name); err == nil && hidden.Covers(literal) {
			s.paths[literal] = true
		} else if err == nil && child.Kind == jetstreamfs.Dir && hidden.MayMatchBelow(literal) {
			err = s.walk(ctx, literal, child, hidden)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s survey) update(ctx context.Context, from jetstreamfs.Tree, hidden pathrule.Set) error {
	for change, err := range jetstreamfs.Diff(ctx, from, s.tree, jetstreamfs.Scope{}) {
		if err != nil {
			return err
		} else if change.New.Kind == 0 {
			delete(s.paths, change.Path)
		} else if hidden.Covers(change.Path) && !hidden.Covers(parent(change.Path)) {
			s.paths[change.Path] = true
		}
	}
	return nil
}

func parent(literal string) string { return literal[:max(strings.LastIndexByte(literal, '/'), 0)] }

// Mask returns an Edit whose base is a tree of the workspace, named by its ID, without its hidden paths.
// Committing the Edit leaves them as they are, since a commit is a merge.
func Mask(ctx context.Context, workspace string, tree jetstreamfs.Tree, hidden pathrule.Set) (*jetstreamfs.Edit, error) {
	edit := tree.Edit()
	if len(hidden) == 0 {
		return edit, nil
	}
	paths, err := hiddenPaths(ctx, workspace, tree, hidden)
	if err != nil {
		return nil, err
	}
	for literal := range paths {
		if err := edit.Remove(ctx, literal); err != nil {
			return nil, err
		}
	}
	return edit.Tree().Edit(), nil
}

// Touched says why a change from one whole tree to another must be refused: it reaches a hidden path, which it does not name.
// It returns the empty string if it reaches none.
func Touched(ctx context.Context, from, to jetstreamfs.Tree, hidden pathrule.Set) (string, error) {
	if len(hidden) == 0 {
		return "", nil
	}
	for change, err := range jetstreamfs.Diff(ctx, from, to, jetstreamfs.Scope{}) {
		if err != nil {
			return "", err
		} else if pattern := hidden.Covering(change.Path); pattern != "" {
			return fmt.Sprintf("the commit changes a path that the rule hidden[%q] covers", pattern), nil
		}
	}
	return "", nil
}

// Uprooted says why an Edit from Mask must be refused: it removes or moves a directory that holds hidden paths.
// It returns the empty string if there is no such directory.
func Uprooted(ctx context.Context, workspace string, tree jetstreamfs.Tree, hidden pathrule.Set, edit *jetstreamfs.Edit) (string, error) {
	if len(hidden) == 0 {
		return "", nil
	}
	paths, err := hiddenPaths(ctx, workspace, tree, hidden)
	if err != nil {
		return "", err
	}
	topmost, checked := "", map[string]bool{"": true}
	for literal := range paths {
		for dir := parent(literal); !checked[dir]; dir = parent(dir) {
			checked[dir] = true
			if replaced, err := edit.Replaced(ctx, dir); err != nil {
				return "", err
			} else if replaced && (topmost == "" || dir < topmost) {
				topmost = dir
			}
		}
	}
	if topmost == "" {
		return "", nil
	}
	return fmt.Sprintf("%.200q holds paths that policy hides, so it cannot be removed or moved", topmost), nil
}
