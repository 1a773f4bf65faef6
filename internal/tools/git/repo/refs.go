package repo

import (
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/view"
)

// Where references live.
const (
	BranchPrefix = "refs/heads/"
	TagPrefix    = "refs/tags/"
	RemotePrefix = "refs/remotes/"
)

// A Ref is a reference that leads to an object.
type Ref struct {
	Name string
	ID   object.ID
	// Target is the reference at which a symbolic one ends up.
	Target string
}

// ValidRefName applies the rules of git check-ref-format --allow-onelevel.
func ValidRefName(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part[0] == '.' || strings.HasSuffix(part, ".lock") {
			return false
		}
	}
	return name != "@" && !strings.HasSuffix(name, ".") && !strings.Contains(name, "..") && !strings.Contains(name, "@{") &&
		!strings.ContainsFunc(name, func(c rune) bool { return c <= ' ' || strings.ContainsRune("~^:?*[\\\x7f", c) })
}

// packedRefs is the file packed-refs, in order.
type packedRefs struct{ refs []Ref }

func parsePackedRefs(data []byte) *packedRefs {
	packed := &packedRefs{}
	for line := range strings.Lines(string(data)) {
		if line[0] == '^' || strings.HasPrefix(line, "# pack-refs with:") {
			continue
		}
		line, whole := strings.CutSuffix(line, "\n")
		digits, name, _ := strings.Cut(line, " ")
		id, ok := object.ParseID(digits)
		if n := len(packed.refs); !ok || !whole || !ValidRefName(name) || n > 0 && packed.refs[n-1].Name >= name {
			return nil
		}
		packed.refs = append(packed.refs, Ref{Name: name, ID: id})
	}
	return packed
}

// packedFrom returns the packed references from name on.
func (r *Repo) packedFrom(name string) []Ref {
	if r.packed == nil {
		r.packed = &packedRefs{}
		if file, ok := r.RegularFile(r.Path("packed-refs")); ok {
			r.packed = Parsed(r.Session, file, "packed-refs", 4, parsePackedRefs)
			r.DeclineIf(r.packed == nil, "with unusual packed references")
		}
	}
	refs := r.packed.refs
	return refs[sort.Search(len(refs), func(i int) bool { return refs[i].Name >= name }):]
}

// readRef returns what a reference holds: another's name, or an id.
func (r *Repo) readRef(name string) (target string, id object.ID, ok bool) {
	defer r.Scope()()
	if !ValidRefName(name) {
		return "", id, false
	}
	file, exists := r.Lstat(r.Path(name))
	if !exists || file.IsDir() {
		if packed := r.packedFrom(name); len(packed) > 0 && packed[0].Name == name {
			return "", packed[0].ID, true
		}
		return "", id, false
	}
	r.DeclineIf(file.Kind != view.KindFile, "with a symlink among its references")
	text := strings.TrimRight(r.ReadText(file.Path), object.Spaces)
	if target, symbolic := strings.CutPrefix(text, "ref:"); symbolic {
		target = strings.TrimLeft(target, object.Spaces)
		r.DeclineIf(!ValidRefName(target) || !strings.HasPrefix(target, "refs/"), "with a broken reference")
		return target, id, true
	}
	if end := strings.IndexAny(text, object.Spaces); end >= 0 {
		text = text[:end]
	}
	id, ok = object.ParseID(text)
	// Files such as config lie beside HEAD, and are simply no references.
	r.DeclineIf(ok && id.IsZero() || !ok && strings.Contains(name, "/"), "with a broken reference")
	if !ok {
		id = object.ID{}
	}
	return "", id, ok
}

// Ref resolves a reference by its full name.
func (r *Repo) Ref(name string) (Ref, bool) {
	const maxDepth = 5
	ref := Ref{Name: name}
	for range maxDepth {
		target, id, ok := r.readRef(name)
		if target == "" {
			ref.ID = id
			return ref, ok
		}
		ref.Target, name = target, target
	}
	r.Decline("with a loop of references")
	return ref, false
}

// HasRef reports whether a reference exists.
func (r *Repo) HasRef(name string) bool {
	_, ok := r.Ref(name)
	return ok
}

// Head returns HEAD. Its ID is zero on an unborn branch, and it has no Target when it is detached.
func (r *Repo) Head() Ref {
	head, _ := r.Ref("HEAD")
	return head
}

// Branch returns the short name of the branch that a symbolic reference is on, or "".
func (ref Ref) Branch() string { return strings.TrimPrefix(ref.Target, BranchPrefix) }

// Refs returns the references below prefix, which ends in a slash, in order.
func (r *Repo) Refs(prefix string) []Ref {
	found := map[string]Ref{}
	add := func(ref Ref) {
		r.Charge(int64(len(ref.Name)+len(ref.Target)) + 256)
		found[ref.Name] = ref
	}
	for _, ref := range r.packedFrom(prefix) {
		if !strings.HasPrefix(ref.Name, prefix) {
			break
		}
		add(ref)
	}
	for dirs := []string{prefix}; len(dirs) > 0; dirs = dirs[1:] {
		for _, info := range r.ReadDir(r.Path(dirs[0])) {
			if name := dirs[0] + info.Name; info.IsDir() {
				r.Charge(int64(len(name)) + 32)
				dirs = append(dirs, name+"/")
			} else if name[len(dirs[0])] != '.' && !strings.HasSuffix(name, ".lock") {
				ref, ok := r.Ref(name)
				r.DeclineIf(!ok, "with a broken reference")
				add(ref)
			}
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b Ref) int { return strings.Compare(a.Name, b.Name) })
}

// searchRules are the places in which a short name is looked for, as what comes before and after it.
var searchRules = [][2]string{{"", ""}, {"refs/", ""}, {TagPrefix, ""}, {BranchPrefix, ""}, {RemotePrefix, ""}, {RemotePrefix, "/HEAD"}}

// FullNames returns the names that a short one may stand for, the likeliest first.
func FullNames(short string) (names []string) {
	for _, rule := range searchRules {
		names = append(names, rule[0]+short+rule[1])
	}
	return names
}

func (r *Repo) candidates(short string) []Ref {
	var refs []Ref
	for _, name := range FullNames(short) {
		ref, ok := r.Ref(name)
		r.DeclineIf(!ok && ref.Target != "" && ref.Name != "HEAD", "with a broken reference")
		if ok {
			refs = append(refs, ref)
		}
	}
	return refs
}

// FindRef resolves a reference by a short name, by @, or by a name with @{upstream} or @{-N}.
func (r *Repo) FindRef(name string) (Ref, bool) {
	refs := r.candidates(r.ExpandBranch(name))
	if len(refs) == 0 {
		return Ref{}, false
	}
	r.DeclineIf(len(refs) > 1, "with an ambiguous reference")
	return refs[0], true
}

// FullName returns the name of the reference at which ref ends up.
func (ref Ref) FullName() string {
	if ref.Target != "" {
		return ref.Target
	}
	return ref.Name
}

// StripRefPrefix returns the name of a branch, tag or remote branch without its place.
func StripRefPrefix(name string) string {
	for _, prefix := range []string{BranchPrefix, TagPrefix, RemotePrefix} {
		if short, ok := strings.CutPrefix(name, prefix); ok {
			return short
		}
	}
	return name
}

// ShortName returns the shortest name that means a reference.
func (r *Repo) ShortName(name string) string {
	short := strings.TrimPrefix(StripRefPrefix(name), "refs/")
	for _, other := range r.candidates(short) {
		r.DeclineIf(other.Name != name, "with an ambiguous reference")
	}
	return short
}
