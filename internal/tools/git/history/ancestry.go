package history

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/repo"
)

// commonAncestors returns commits that both a and b reach, newest first. The best ones are among them.
func commonAncestors(r *repo.Repo, a, b object.ID) []object.ID {
	if a == b {
		return []object.ID{a}
	}
	const fromA, fromB, superseded = 1, 2, 4
	marks := map[object.ID]int{a: fromA, b: fromB}
	var queue dateQueue
	queue.put(r.Commit(a))
	queue.put(r.Commit(b))
	var found []object.ID
	for queue.any(func(id object.ID) bool { return marks[id]&superseded == 0 }) {
		r.Check()
		c := queue.take()
		passed := marks[c.ID]
		if passed == fromA|fromB {
			if passed |= superseded; !slices.Contains(found, c.ID) {
				found = append(found, c.ID)
			}
		}
		for _, parent := range c.Parents {
			if marks[parent]&passed != passed {
				marks[parent] |= passed
				queue.put(r.Commit(parent))
			}
		}
	}
	found = slices.DeleteFunc(found, func(id object.ID) bool { return marks[id]&superseded != 0 })
	slices.SortStableFunc(found, func(x, y object.ID) int { return cmp.Compare(dateOf(r.Commit(y)), dateOf(r.Commit(x))) })
	return found
}

// IsAncestor reports whether the commit descendant is, or comes from, ancestor.
func IsAncestor(r *repo.Repo, ancestor, descendant object.ID) bool {
	return slices.Contains(commonAncestors(r, ancestor, descendant), ancestor)
}

// MergeBases returns the best common ancestors of two commits, newest first.
func MergeBases(r *repo.Repo, a, b object.ID) []object.ID {
	all := commonAncestors(r, a, b)
	return slices.DeleteFunc(slices.Clone(all), func(id object.ID) bool {
		return slices.ContainsFunc(all, func(other object.ID) bool { return other != id && IsAncestor(r, id, other) })
	})
}

// Divergence counts the commits that only ours has, and those that only theirs has.
func Divergence(r *repo.Repo, ours, theirs object.ID) (ahead, behind int) {
	count := func(tip, other object.ID) (n int) {
		w := NewWalk(r)
		w.Tips = []Tip{{ID: other, Hidden: true}, {ID: tip}}
		for range w.Commits() {
			n++
		}
		return n
	}
	return count(ours, theirs), count(theirs, ours)
}
