package history

import (
	"iter"
	"math"
	"slices"

	"github.com/berth/berth/internal/tools/git/diff"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/repo"
)

// An order is how a walk's commits are sorted.
type order int

const (
	newestFirst order = iota
	// childrenFirst is newestFirst, but with no parent before its children.
	childrenFirst
	// lineByLine has no parent before its children, and keeps each line of development together.
	lineByLine
)

// A Walk lists the commits that its tips reach.
type Walk struct {
	Arguments
	// Limit is the most commits to show, or negative. Commits leaves it to its caller, which may drop some.
	Limit       int
	Reverse     bool
	FirstParent bool

	filter
	order order
	skip  int
	queue dateQueue
	nodes map[object.ID]*node
}

// A node is what a walk knows of a commit.
type node struct {
	// parents are those that the walk follows. They are nil until the commit is loaded.
	parents []object.ID
	loaded  bool
	queued  bool
	hidden  bool
	// isTip keeps a hidden commit relevant when history is simplified.
	isTip bool
	// unchanged says that the commit does not touch the paths.
	unchanged bool
}

func (n *node) isRelevant() bool { return !n.hidden || n.isTip }

// NewWalk returns a walk without tips or limits.
func NewWalk(r *repo.Repo) *Walk {
	return &Walk{
		Arguments: Arguments{Repo: r}, Limit: -1, nodes: map[object.ID]*node{},
		filter: filter{until: math.MaxInt64, maxParents: math.MaxInt},
	}
}

func (w *Walk) node(id object.ID) *node {
	n := w.nodes[id]
	if n == nil {
		n = &node{}
		w.nodes[id] = n
	}
	return n
}

func (w *Walk) load(id object.ID) *node {
	n := w.node(id)
	if !n.loaded {
		n.loaded, n.parents = true, w.Commit(id).Parents
	}
	return n
}

func (w *Walk) enqueue(id object.ID) {
	if n := w.load(id); !n.queued {
		n.queued = true
		w.queue.put(w.Commit(id))
	}
}

// hideAncestors hides what lies behind a commit, as far as that has been loaded.
func (w *Walk) hideAncestors(of *node) {
	for pending := slices.Clone(of.parents); len(pending) > 0; {
		id := pending[len(pending)-1]
		n := w.node(id)
		if w.HasRead(id) {
			w.load(id)
		}
		if pending = pending[:len(pending)-1]; !n.hidden {
			n.hidden = true
			pending = append(pending, n.parents...)
		}
	}
}

// Commits yields the commits to show, in order. It may be used once.
func (w *Walk) Commits() iter.Seq[*object.Commit] {
	w.compile(w.Repo)
	// Which parents count as hidden would depend on the order of git's search for the merge bases.
	w.DeclineIf(w.Symmetric > 0 && len(w.Paths) > 0, "with both A...B and paths")
	anyHidden := false
	for _, tip := range w.Tips {
		if id, kind := w.Peel(tip.ID); kind == object.CommitType {
			w.enqueue(id)
			if n := w.node(id); tip.Hidden {
				n.hidden, n.isTip, anyHidden = true, true, true
			}
		}
	}
	for _, item := range slices.Clone(w.queue.items) {
		if n := w.node(item.commit.ID); n.isTip {
			w.hideAncestors(n)
		}
	}
	candidates := w.stream
	if anyHidden || w.order != newestFirst {
		candidates = slices.Values(w.sorted(w.collect()))
	}
	return func(yield func(*object.Commit) bool) {
		for c := range candidates {
			if !w.Shows(c.ID) {
				continue
			}
			if w.skip > 0 {
				w.skip--
			} else if !yield(c) {
				return
			}
		}
	}
}

// Limited is Commits with the limit and the reversal applied.
func (w *Walk) Limited() []*object.Commit {
	var commits []*object.Commit
	for c := range w.Commits() {
		if len(commits) == w.Limit {
			break
		}
		if commits = append(commits, c); len(commits) == w.Limit {
			break
		}
	}
	if w.Reverse {
		slices.Reverse(commits)
	}
	return commits
}

// Shows reports whether a commit that the walk has reached passes its filters.
func (w *Walk) Shows(id object.ID) bool {
	n := w.load(id)
	return !n.hidden && !n.unchanged && w.accepts(w.Commit(id), len(n.parents))
}

// Touches reports whether log would show a commit for the paths.
func (w *Walk) Touches(c *object.Commit) bool {
	w.compile(w.Repo)
	w.simplify(c, w.load(c.ID))
	return w.Shows(c.ID)
}

func (w *Walk) stream(yield func(*object.Commit) bool) {
	for w.queue.Len() > 0 {
		if c := w.queue.take(); dateOf(c) >= w.since {
			if w.visit(c); !yield(c) {
				return
			}
		}
	}
}

// collect walks until nothing but hidden history is left. As in git, a few more steps allow for wrong clocks.
func (w *Walk) collect() []*object.Commit {
	const allowance = 5
	var commits []*object.Commit
	spare, oldest := allowance, int64(math.MaxInt64)
	for w.queue.Len() > 0 && spare > 0 {
		c := w.queue.take()
		n := w.node(c.ID)
		n.hidden = n.hidden || dateOf(c) < w.since
		switch w.visit(c); {
		case !n.hidden:
			if dateOf(c) <= w.until {
				commits, oldest = append(commits, c), dateOf(c)
			}
		case w.queue.Len() > 0 && oldest <= dateOf(w.queue.items[0].commit), w.queue.any(func(id object.ID) bool { return !w.node(id).hidden }):
			spare = allowance
		default:
			spare--
		}
	}
	return commits
}

func (w *Walk) visit(c *object.Commit) {
	w.Check()
	n := w.node(c.ID)
	if n.hidden {
		for _, parent := range n.parents {
			w.node(parent).hidden = true
			w.hideAncestors(w.load(parent))
			w.enqueue(parent)
		}
		return
	}
	w.simplify(c, n)
	for _, parent := range w.followed(n.parents) {
		w.enqueue(parent)
	}
}

func (w *Walk) followed(parents []object.ID) []object.ID {
	if w.FirstParent {
		return parents[:min(len(parents), 1)]
	}
	return parents
}

// simplify finds whether a commit touches the paths. A merge that took them from one parent
// leads on to that parent alone.
func (w *Walk) simplify(c *object.Commit, n *node) {
	if len(w.Paths) == 0 {
		return
	}
	if len(n.parents) == 0 {
		n.unchanged = !diff.TreesDiffer(w.Repo, object.ID{}, c.Tree, w.Paths)
		return
	}
	anyRelevant, anyDiffers := false, false
	for _, id := range w.followed(n.parents) {
		relevant, differs := w.load(id).isRelevant(), diff.TreesDiffer(w.Repo, w.Commit(id).Tree, c.Tree, w.Paths)
		if relevant && !differs {
			n.parents, n.unchanged = []object.ID{id}, true
			return
		}
		anyRelevant, anyDiffers = anyRelevant || relevant, anyDiffers || differs
	}
	// A change from a hidden parent counts only if no parent is relevant, not even an unfollowed second one.
	n.unchanged = !anyRelevant && (!anyDiffers || w.FirstParent && len(n.parents) > 1 && w.node(n.parents[1]).isRelevant())
}

// sorted puts children before their parents, if the order asks for that.
func (w *Walk) sorted(commits []*object.Commit) []*object.Commit {
	if w.order == newestFirst {
		return commits
	}
	// With a commit-graph file git sorts as it walks, and these options then work differently.
	w.DeclineIf((w.FirstParent || w.since > 0 || w.until < math.MaxInt64) && (w.Has("objects/info/commit-graph") || w.Has("objects/info/commit-graphs")),
		"in topological order with --first-parent, --since or --until")
	waiting := map[object.ID]int{}
	for _, c := range commits {
		waiting[c.ID]++
		for _, parent := range w.node(c.ID).parents {
			waiting[parent] += 2
		}
	}
	// A commit is ready at a count of one: it is in the list, and no child of it is still to come.
	var byDate dateQueue
	var stack, result []*object.Commit
	for _, c := range commits {
		if waiting[c.ID] == 1 {
			stack = append(stack, c)
		}
	}
	if w.order == lineByLine {
		slices.Reverse(stack)
	}
	for len(stack)+byDate.Len() > 0 {
		if w.order == childrenFirst {
			for _, c := range stack {
				byDate.put(c)
			}
			stack = append(stack[:0], byDate.take())
		}
		c := stack[len(stack)-1]
		stack, result = stack[:len(stack)-1], append(result, c)
		for _, parent := range w.node(c.ID).parents {
			if waiting[parent] -= 2; waiting[parent] == 1 {
				stack = append(stack, w.Commit(parent))
			}
		}
	}
	return result
}

// Slices reports whether options other than the limit reorder the walk or cut it short.
func (w *Walk) Slices() bool { return w.order != newestFirst || w.Reverse || w.skip > 0 || w.since > 0 }
