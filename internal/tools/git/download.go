package git

import (
	"slices"
	"strconv"

	"github.com/berth/berth/internal/tools/git/history"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/repo"
	"github.com/berth/berth/internal/tools/git/smart"
)

// recentHaves is how many commits a server is told of besides the references' own, in case it has dropped those.
const recentHaves = 256

// A download brings objects from a server, for clone and fetch.
type download struct {
	*repo.Repo
	server *smart.Remote
	// depth is zero for whole histories.
	depth                int
	followTags, keepPack bool
}

func parseDepth(s *repo.Session, text string) int {
	depth, err := strconv.ParseUint(text, 10, 31)
	s.DeclineIf(err != nil || text[0] == '0', "with that depth")
	return int(depth)
}

// get makes sure of all that some objects lead to. Only what a reference leads to counts as
// present, since a transfer that was stopped may have left a commit without its files.
func (d *download) get(ids []object.ID) {
	request := smart.Request{Shallow: d.ShallowEdges(), Depth: d.depth, FollowTags: d.followTags}
	local, skip := d.Refs("refs/"), map[object.ID]bool{}
	for _, ref := range local {
		skip[ref.ID] = d.depth == 0
	}
	for _, id := range ids {
		if !skip[id] {
			request.Wants, skip[id] = append(request.Wants, id), true
		}
	}
	if len(request.Wants) == 0 {
		return
	}
	request.Haves = d.haves(local)
	defer d.Scope()()
	delivery := d.server.Fetch(request)
	d.MoveShallowEdges(delivery.Shallow, func() { d.Receive(delivery.Pack, d.keepPack) })
	d.DeclineIf(slices.ContainsFunc(request.Wants, func(id object.ID) bool { return !d.HasObject(id) }), "from a server that left objects out")
}

func (d *download) haves(local []repo.Ref) (ids []object.ID) {
	w, told := history.NewWalk(d.Repo), map[object.ID]bool{}
	for _, ref := range local {
		if id, kind := d.Peel(ref.ID); kind == object.CommitType && !told[id] {
			w.Tips, ids, told[id] = append(w.Tips, history.Tip{ID: id}), append(ids, id), true
		}
	}
	for c := range w.Commits() {
		if len(ids) >= len(told)+recentHaves {
			break
		} else if !told[c.ID] {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

func findRemoteRef(refs []smart.Ref, names ...string) (smart.Ref, bool) {
	for _, name := range names {
		if i := slices.IndexFunc(refs, func(ref smart.Ref) bool { return ref.Name == name && !ref.ID.IsZero() }); i >= 0 {
			return refs[i], true
		}
	}
	return smart.Ref{}, false
}
