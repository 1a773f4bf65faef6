package repo

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/tools/git/config"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/pathspec"
)

var (
	// suffixStep matches the first of the steps that may follow a revision's name.
	suffixStep = regexp.MustCompile(`^(?:\^\{[^}]*\}|[~^]\d*)`)
	// described matches what git describe prints.
	described = regexp.MustCompile(`.-g([0-9a-fA-F]{4,})$`)
)

// Resolve finds the object that a revision names. It need not exist if it is named in full.
func (r *Repo) Resolve(revision string) (object.ID, bool) {
	name, path, hasPath := strings.Cut(revision, ":")
	if !hasPath {
		return r.resolveSteps(revision)
	}
	r.DeclineIf(strings.Count(name, "{") != strings.Count(name, "}") || name == "" && strings.HasPrefix(path, "/") && path != "/", "with a search for a revision")
	if name == "" {
		if e := r.Index().Find(r.RevisionPath(strings.TrimPrefix(path, "0:"))); e != nil {
			return e.ID, true
		}
		return object.ID{}, false
	}
	id, ok := r.resolveSteps(name)
	if !ok {
		return id, false
	}
	e, ok := r.Lookup(r.PeelTo(id, object.TreeType), r.RevisionPath(path))
	return e.ID, ok
}

// RevisionPath makes the path after a revision's colon relative to the top.
func (r *Repo) RevisionPath(path string) string {
	if !strings.HasPrefix(path, "./") && !strings.HasPrefix(path, "../") {
		return path
	}
	resolved, inside := pathspec.Resolve(r.Top, r.Prefix, path)
	r.DeclineIf(!inside, "with a path outside the repository")
	return resolved
}

func (r *Repo) resolveSteps(revision string) (object.ID, bool) {
	end := strings.IndexAny(revision+"^", "~^")
	id, ok := r.resolveName(revision[:end])
	for steps := revision[end:]; ok && steps != ""; {
		step := suffixStep.FindString(steps)
		r.DeclineIf(step == "", "with an unusual revision")
		id, ok = r.follow(id, step)
		steps = steps[len(step):]
	}
	return id, ok
}

func (r *Repo) follow(id object.ID, step string) (object.ID, bool) {
	if !r.HasObject(id) && id != object.EmptyTree {
		return id, false
	}
	if name, peels := strings.CutPrefix(step, "^{"); peels {
		switch kind, known := object.ParseType(name[:len(name)-1]); {
		case name == "}":
			id, _ = r.Peel(id)
		case name == "object}" || known && r.TypeOf(id) == kind:
		case known:
			id = r.PeelTo(id, kind)
		default:
			r.Decline("with the revision suffix %s", step)
		}
		return id, true
	}
	n := 1
	if len(step) > 1 {
		n = r.Number(step[1:])
	}
	id = r.PeelTo(id, object.CommitType)
	generations, parent := n, 0
	if step[0] == '^' {
		generations, parent = min(n, 1), n-1
	}
	for range generations {
		r.Check()
		parents := r.Commit(id).Parents
		if parent >= len(parents) {
			return id, false
		}
		id = parents[parent]
	}
	return id, true
}

// Number reads a count in plain decimal.
func (s *Session) Number(text string) int {
	n, err := strconv.ParseUint(text, 10, 30)
	if err != nil || len(text) > 1 && text[0] == '0' {
		s.Decline("with the number %q", text)
	}
	return int(n)
}

func (r *Repo) resolveName(name string) (object.ID, bool) {
	if id, full := object.ParseID(name); full {
		r.DeclineIf(len(r.candidates(name)) > 0, "with an ambiguous reference")
		return id, true
	}
	if base, selector, ok := cutSelector(name); ok && selector != "" && selector[0] != '-' && selector[0] <= '9' {
		return r.resolveLogged(base, r.Number(selector))
	}
	name = r.ExpandBranch(name)
	ref, isRef := r.FindRef(name)
	id, isObject := object.ParseID(name)
	if m := described.FindStringSubmatch(name); m != nil && !isRef {
		name = m[1]
	}
	if !isObject {
		id, isObject = r.expand(name)
	}
	if isRef {
		r.DeclineIf(isObject, "with an ambiguous reference")
		return ref.ID, true
	}
	return id, isObject
}

func cutSelector(name string) (base, selector string, ok bool) {
	at := strings.LastIndex(name, "@{")
	if at < 0 || !strings.HasSuffix(name, "}") {
		return name, "", false
	}
	return name[:at], name[at+2 : len(name)-1], true
}

// resolveLogged finds where a reference was so many moves ago.
func (r *Repo) resolveLogged(name string, moves int) (object.ID, bool) {
	if name == "" {
		name = r.Head().FullName()
	}
	ref, ok := r.FindRef(name)
	if !ok {
		return ref.ID, false
	}
	log := r.Log(ref.Name)
	r.DeclineIf(moves >= len(log), "beyond the end of a reflog")
	at := len(log) - 1 - moves
	r.DeclineIf(moves > 0 && log[at].New != log[at+1].Old || moves == 0 && log[at].New != ref.ID, "with a gap in a reflog")
	return log[at].New, true
}

// ExpandBranch replaces @, @{-N} and NAME@{upstream} by the names that they stand for.
func (r *Repo) ExpandBranch(name string) string {
	base, selector, ok := cutSelector(name)
	switch {
	case name == "@":
		return "HEAD"
	case !strings.Contains(name, "@{"):
		return name
	case ok && base == "" && strings.HasPrefix(selector, "-"):
		n := r.Number(selector[1:])
		for _, e := range slices.Backward(r.Log("HEAD")) {
			if from, _, isSwitch := e.Switch(); isSwitch && !strings.Contains(from, "@{") {
				if n--; n == 0 {
					return from
				}
			}
		}
	case ok && (selector == "u" || selector == "upstream") && !strings.Contains(base, "@{"):
		return r.upstreamName(base)
	}
	r.Decline("with the revision %s", name)
	return ""
}

// Switch returns the two names in the entry of a checkout.
func (e LogEntry) Switch() (from, to string, ok bool) {
	names, isCheckout := strings.CutPrefix(e.Message, "checkout: moving from ")
	from, to, ok = strings.Cut(names, " to ")
	return from, to, ok && isCheckout
}

func (r *Repo) upstreamName(branch string) string {
	if branch == "" || branch == "HEAD" || branch == "@" {
		if branch = r.Head().Branch(); branch == "" {
			r.Die("HEAD does not point to a branch")
		}
	}
	upstream := r.Upstream(branch)
	if upstream == "" {
		r.DeclineIf(r.Text("branch."+branch+".merge") != "", "with an upstream that is not fetched")
		if !r.HasRef(BranchPrefix + branch) {
			r.Die("no such branch: '%s'", branch)
		}
		r.Die("no upstream configured for branch '%s'", branch)
	}
	return r.ShortName(upstream)
}

// Upstream returns the full name of the reference that a branch follows, or "".
func (r *Repo) Upstream(branch string) string {
	remote, merges := r.Text("branch."+branch+".remote"), r.Values("branch."+branch+".merge")
	if remote == "" || len(merges) == 0 {
		return ""
	}
	if remote == "." {
		r.DeclineIf(!strings.HasPrefix(merges[0], "refs/"), "with an unusual upstream")
		return merges[0]
	}
	return r.MapFetched(remote, merges[0], false)
}

// MapFetched returns where a remote's reference is kept here, or the reverse, or "".
func (r *Repo) MapFetched(remote, name string, reverse bool) string {
	mapped := ""
	for _, refspec := range slices.Backward(r.Values("remote." + remote + ".fetch")) {
		from, to, ok := strings.Cut(strings.TrimPrefix(refspec, "+"), ":")
		stars := strings.Count(from, "*")
		r.DeclineIf(!ok || from == "" || from[0] == '^' || stars > 1 || stars != strings.Count(to, "*"), "with an unusual refspec")
		if reverse {
			from, to = to, from
		}
		mapped = cmp.Or(MapName(from, to, name), mapped)
	}
	return mapped
}

// MapName takes a name from one side of a refspec to the other. It returns "" if the name does not match.
func MapName(from, to, name string) string {
	before, after, isPattern := strings.Cut(from, "*")
	if middle, starts := strings.CutPrefix(name, before); name == from || isPattern && starts && strings.HasSuffix(middle, after) {
		return strings.Replace(to, "*", strings.TrimSuffix(middle, after), 1)
	}
	return ""
}

// Remotes returns the names of the remotes in the order of their first settings.
func (r *Repo) Remotes() []string {
	r.DeclineIf(len(r.ReadDir(r.Path("remotes")))+len(r.ReadDir(r.Path("branches"))) > 0, "with remotes in old formats")
	var names []string
	seen := map[string]bool{}
	for _, setting := range r.settings {
		if section, subsection, _ := config.SplitKey(setting.Key); section == "remote" && subsection != "" && !seen[subsection] {
			names, seen[subsection] = append(names, subsection[1:]), true
		}
	}
	return names
}
