package machine

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/pkg/jetstreamfs"
)

const (
	// maxIdleViews is how many views a machine keeps for later jobs.
	maxIdleViews = 2
	// maxViewEntries is how many entries a view may have been sent and still be kept. It bounds
	// computerd's memory.
	maxViewEntries = 300_000
	// Past these, a new view is cheaper than an update.
	maxDifferences = 200_000
	maxUpdates     = 16 << 10
	maxUpdateBytes = 1 << 20
	// maxViewBytes is what a message has left beside the largest Start. One list of updates always fits, but two may not.
	maxViewBytes = guestproto.MaxMessage - maxStartBytes - 256<<10
	// maxReusedPaths bounds the changes of a job whose tree is held until the next, and the time that the guest takes over them.
	maxReusedPaths = 50_000
)

// A view is the worker's record of one of the guest's views.
type view struct {
	id   uint64
	tree jetstreamfs.Tree
	// users are the running jobs whose base it shows. Without one, the guest may not read it.
	users   []*run
	entries int // sent so far
}

// A viewTable decides which view each job gets.
type viewTable struct {
	// choosing is held from a choice until the guest has been sent it.
	choosing sync.Mutex

	mu     sync.Mutex
	views  []*view // the last to be released comes last
	lastID uint64
	// left is what the last job to end has made, until the next starts.
	left *leftTree
}

type leftTree struct {
	job  uint64
	tree jetstreamfs.Tree
}

// offer notes what a job has left, whose changes the guest may still hold.
func (t *viewTable) offer(r *run) {
	if paths := guestproto.MaxChanges - r.changes.paths; paths > 1 && paths <= maxReusedPaths { // The root is always one.
		t.mu.Lock()
		defer t.mu.Unlock()
		t.left = &leftTree{r.id, r.attempt.Edit.Tree()}
	}
}

// reuse tells the guest which of those changes are part of a revision, whether they were committed, merged or dropped.
func (t *viewTable) reuse(ctx context.Context, base jetstreamfs.Tree) *guestproto.Reuse {
	t.mu.Lock()
	left := t.left
	t.left = nil
	t.mu.Unlock()
	if left != nil {
		if updates, ok := updatesBetween(ctx, left.tree, base); ok {
			return &guestproto.Reuse{Job: left.job, Updates: updates}
		}
	}
	return nil
}

// assign finds r a view of its base: one that running jobs share, an idle one brought up to
// date, or a new one. It passes the plan to send, and returns the function that releases the view.
func (t *viewTable) assign(ctx context.Context, r *run, send func(guestproto.View)) (release func()) {
	t.choosing.Lock()
	defer t.choosing.Unlock()
	base := r.attempt.Edit.Base()
	busy, idle, drop := t.survey()
	plan := guestproto.View{Root: wireEntry(base.Root()), Drop: drop}

	var chosen *view
	if at := slices.IndexFunc(busy, func(v *view) bool { return same(ctx, v.tree, base) }); at >= 0 {
		chosen = busy[at]
	} else if plan.Reuse = t.reuse(ctx, base); len(idle) > 0 {
		last := idle[len(idle)-1]
		if updates, ok := updatesBetween(ctx, last.tree, base); ok {
			chosen, plan.Updates = last, updates
		}
	}
	if plan.Reuse != nil && len(plan.Reuse.Updates) > 0 && len(guestproto.Encode(plan)) > maxViewBytes {
		plan.Reuse = nil
	}

	t.mu.Lock()
	if chosen == nil {
		t.lastID++
		chosen = &view{id: t.lastID}
		t.views = append(t.views, chosen)
	}
	chosen.tree, chosen.users, plan.ID = base, append(chosen.users, r), chosen.id
	t.mu.Unlock()
	send(plan)

	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		chosen.users = slices.DeleteFunc(chosen.users, func(user *run) bool { return user == r })
		t.views = append(slices.DeleteFunc(t.views, func(v *view) bool { return v == chosen }), chosen)
	}
}

// survey sorts the views into those in use, those to keep, and those to drop, which it forgets.
func (t *viewTable) survey() (busy, idle []*view, drop []uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, v := range slices.Backward(t.views) {
		switch {
		case len(v.users) > 0:
			busy = append(busy, v)
		case len(idle) < maxIdleViews && v.entries <= maxViewEntries:
			idle = slices.Insert(idle, 0, v)
		default:
			drop = append(drop, v.id)
		}
	}
	t.views = slices.Concat(idle, busy)
	return busy, idle, drop
}

// users returns the running jobs that use a view.
func (t *viewTable) users(id uint64) []*run {
	t.mu.Lock()
	defer t.mu.Unlock()
	if v := t.find(id); v != nil {
		return slices.Clone(v.users)
	}
	return nil
}

// allUsers returns the running jobs.
func (t *viewTable) allUsers() (users []*run) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, v := range t.views {
		users = append(users, v.users...)
	}
	return users
}

func (t *viewTable) countEntries(id uint64, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if v := t.find(id); v != nil {
		v.entries += n
	}
}

func (t *viewTable) find(id uint64) *view {
	if at := slices.IndexFunc(t.views, func(v *view) bool { return v.id == id }); at >= 0 {
		return t.views[at]
	}
	return nil
}

// same reports whether two trees are known to be equal.
func same(ctx context.Context, a, b jetstreamfs.Tree) bool {
	for range jetstreamfs.Diff(ctx, a, b, jetstreamfs.Scope{}) { //nolint:errcheck // A fault counts as a difference.
		return false
	}
	return true
}

// updatesBetween fails if the trees differ too much, or if the older can no longer be read.
func updatesBetween(ctx context.Context, from, to jetstreamfs.Tree) (updates []guestproto.Update, ok bool) {
	differences, bytes := 0, 0
	replaced := "/" // a path, with its slash, below which the guest has nothing left to correct
	for change, err := range jetstreamfs.Diff(ctx, from, to, jetstreamfs.Scope{}) {
		if differences++; err != nil || differences > maxDifferences || len(updates) == maxUpdates || bytes > maxUpdateBytes {
			return nil, false
		}
		if change.Path == "" || strings.HasPrefix(change.Path, replaced) {
			continue
		}
		if change.Old.Kind != change.New.Kind {
			replaced = change.Path + "/"
		}
		update := guestproto.Update{Path: change.Path}
		if change.New.Kind != 0 {
			update.Entry = new(wireEntry(change.New))
		}
		updates, bytes = append(updates, update), bytes+len(change.Path)+len(change.New.Name)+len(change.New.Target)
	}
	return updates, true
}

var wireKinds = map[jetstreamfs.Kind]guestproto.Kind{
	jetstreamfs.File: guestproto.File, jetstreamfs.Dir: guestproto.Dir, jetstreamfs.Symlink: guestproto.Symlink,
}

func wireEntry(e jetstreamfs.Entry) guestproto.Entry {
	return guestproto.Entry{
		Name: e.Name, Kind: wireKinds[e.Kind], Perm: e.Perm, ModTime: e.ModTime, Size: e.Content.Size(), Target: e.Target,
		Owner: guestproto.Owner{User: e.Owner.User, Group: e.Owner.Group},
	}
}
