//go:build linux

package lower

import (
	"iter"
	"slices"

	"github.com/berth/berth/internal/guestproto"
)

// A round trip to the worker costs far more than a small file or directory does. So when a job
// scans the tree, as find, grep and git do, what follows in depth-first order is asked for too.
const (
	smallFile = 128 << 10
	// maxSteps bounds the search for what to ask for.
	maxSteps = 512
	// entriesPerListing is the budget that each listing earns the next.
	entriesPerListing = 16
)

// A viewState holds what a view's nodes share. FS.mu guards its counts, which start anew with each job.
type viewState struct {
	id  uint64
	top *node
	// listings counts the directories that had to be asked for.
	listings int
	// credit is how many files may be fetched on a guess. A miss earns one and a right guess
	// two, so a scan speeds up while scattered reads waste little.
	credit int
}

// isMounts reports whether the view is of S3, where one page of a directory costs all of it, and a guess is never quick.
func (v *viewState) isMounts() bool { return v.id >= guestproto.MountViews }

// after yields the known nodes that follow n in depth-first order, n's own children excepted.
// The caller holds fs.mu for writing.
func (n *node) after() iter.Seq[*node] {
	return func(yield func(*node) bool) {
		steps := 0
		var visit func(nodes []*node) bool
		visit = func(nodes []*node) bool {
			for _, next := range nodes {
				if steps++; steps > maxSteps || !yield(next) || next.dir != nil && next.dir.complete && !visit(next.dir.byName()) {
					return false
				}
			}
			return true
		}
		for at := n; at != n.view.top && at.parent.dir.complete; at = at.parent {
			siblings := at.parent.dir.byName()
			i, found := slices.BinarySearchFunc(siblings, at, compareNames)
			if !found || !visit(siblings[i+1:]) {
				return
			}
		}
	}
}

// dirsAhead picks directories to list along with n, and how many entries they may have.
func (fs *FS) dirsAhead(n *node) (paths []string, budget int) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	budget = n.view.listings * entriesPerListing
	n.view.listings++
	for next := range n.after() {
		if len(paths) == min(budget, guestproto.MaxPaths) {
			break
		}
		if next.dir != nil && !next.dir.complete && next.dir.listedTo == "" {
			paths = append(paths, next.path())
		}
	}
	return paths, budget
}

// filesAhead picks small files to fetch along with n.
func (fs *FS) filesAhead(n *node) (picked []*node) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if n.entry.Size > smallFile || n.view.isMounts() {
		return nil
	}
	n.fetched = true
	want, room := min(n.view.credit, guestproto.MaxPaths-1), guestproto.MaxRead/2-n.entry.Size
	for next := range n.after() {
		size := next.entry.Size
		if next.entry.Kind != guestproto.File || next.fetched || size == 0 || size > smallFile {
			continue
		}
		if len(picked) == want || size > room {
			break
		}
		next.fetched, room, picked = true, room-size, append(picked, next)
	}
	n.view.credit += 1 - len(picked)
	return picked
}

func (fs *FS) guessedRight(n *node) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	n.view.credit = min(n.view.credit+2, 4*guestproto.MaxPaths)
}

// notFetched takes back a guess that the worker did not get to.
func (fs *FS) notFetched(n *node) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	n.fetched = false
	n.view.credit++
}
