package repo

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/git/object"
)

func (r *Repo) shallowSet() map[object.ID]bool {
	if r.shallow == nil {
		r.shallow = map[object.ID]bool{}
		for line := range strings.FieldsSeq(r.ReadText(r.Path("shallow"))) {
			edge, ok := object.ParseID(line)
			r.DeclineIf(!ok, "with a malformed .git/shallow")
			r.Charge(2 * object.HexSize)
			r.shallow[edge] = true
		}
	}
	return r.shallow
}

// IsShallow reports whether a shallow clone's history ends at a commit.
func (r *Repo) IsShallow(id object.ID) bool { return r.shallowSet()[id] }

// ShallowEdges returns the commits at which history ends, in order.
func (r *Repo) ShallowEdges() []object.ID {
	return slices.SortedFunc(maps.Keys(r.shallowSet()), func(a, b object.ID) int { return bytes.Compare(a[:], b[:]) })
}

// MoveShallowEdges says of some commits whether history ends there. It is recorded once receive has brought what that takes.
func (r *Repo) MoveShallowEdges(isEdge map[object.ID]bool, receive func()) {
	edges := r.shallowSet()
	maps.Copy(edges, isEdge)
	maps.DeleteFunc(edges, func(_ object.ID, is bool) bool { return !is })
	clear(r.commits)
	if receive(); len(isEdge) == 0 {
		return
	}
	for id := range isEdge {
		for _, parent := range r.Commit(id).Parents {
			r.Commit(parent)
		}
	}
	var text []byte
	for _, id := range r.ShallowEdges() {
		text = append(text, id.String()+"\n"...)
	}
	if len(text) == 0 {
		r.Discard("shallow")
	} else {
		r.replace("shallow", text, nil)
	}
}
