package git

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/repo"
	"github.com/berth/berth/internal/tools/git/smart"
)

// A mention says how FETCH_HEAD lists a reference. Git handles the references in this order.
type mention int

const (
	forMerge mention = iota
	notForMerge
	unmentioned
)

// A fetched reference is one of the server's, and where it goes.
type fetched struct {
	smart.Ref
	// local is "" if only FETCH_HEAD gets it.
	local   string
	force   bool
	mention mention
}

// match returns those of the server's references that a refspec means.
func (f *fetcher) match(spec refspec, refs []smart.Ref, how mention) (matches []fetched) {
	if f.Check(); !spec.pattern {
		ref, found := findRemoteRef(refs, repo.FullNames(spec.from)...)
		if id, isID := object.ParseID(spec.from); isID {
			ref, found = smart.Ref{Ref: repo.Ref{Name: spec.from, ID: id}}, true
		}
		if found {
			matches = append(matches, fetched{ref, spec.destination(), spec.force, how})
		}
		return matches
	}
	for _, ref := range refs {
		if local := repo.MapName(spec.from, spec.to, ref.Name); local != "" {
			f.Charge(int64(len(local)) + 512)
			matches = append(matches, fetched{ref, local, spec.force, how})
		}
	}
	return matches
}

func (f *fetcher) mustMatch(spec refspec, how mention) []fetched {
	matches := f.match(spec, f.refs, how)
	if len(matches) == 0 && !spec.pattern {
		f.Die("couldn't find remote ref %s", spec.from)
	}
	return matches
}

// plan returns all that is to be fetched, but for the tags that only show once it is here.
func (f *fetcher) plan() []fetched {
	var plan, alongside []fetched
	for _, spec := range f.specs() {
		plan = append(plan, f.mustMatch(spec, choose(len(f.asked) > 0, forMerge, notForMerge))...)
		f.followTags = f.followTags || spec.to != "" && f.tags == tagsFollow
	}
	switch {
	case len(f.asked) > 0:
		// What is asked for by name also moves its remote-tracking branch.
		var asked []smart.Ref
		for _, ref := range plan {
			asked = append(asked, ref.Ref)
		}
		for _, spec := range f.configured {
			alongside = append(alongside, f.match(spec, asked, unmentioned)...)
		}
	case len(f.merges) > 0:
		plan = f.markMerges(plan)
	case !f.configured[0].pattern && !f.hasUpstream:
		plan[0].mention = forMerge
	}
	if f.tags == tagsAll {
		plan = append(plan, f.match(allTags, f.refs, notForMerge)...)
	} else if f.followTags {
		plan = append(plan, f.newTags(plan)...)
	}
	return f.withoutDuplicates(append(plan, alongside...))
}

// markMerges marks the current branch's upstream for git pull, and adds it if the refspecs left it out.
func (f *fetcher) markMerges(plan []fetched) []fetched {
	for _, merge := range f.merges {
		if i := slices.IndexFunc(plan, func(ref fetched) bool { return ref.Name == merge }); i >= 0 {
			plan[i].mention = forMerge
		} else {
			plan = append(plan, f.match(refspec{from: merge}, f.refs, forMerge)...)
		}
	}
	return plan
}

// newTags returns the tags that are not here, of objects that are or soon will be.
func (f *fetcher) newTags(coming []fetched) (tags []fetched) {
	soon := map[object.ID]bool{}
	for _, ref := range coming {
		soon[ref.ID] = true
	}
	has := func(id object.ID) bool { return !id.IsZero() && (soon[id] || f.HasObject(id)) }
	for _, tag := range f.match(allTags, f.refs, notForMerge) {
		if !f.HasRef(tag.Name) && (has(tag.ID) || has(tag.Peeled)) {
			tags = append(tags, tag)
		}
	}
	return tags
}

func (f *fetcher) withoutDuplicates(plan []fetched) []fetched {
	sources, current := map[string]string{}, f.Head().Target
	return slices.DeleteFunc(plan, func(ref fetched) bool {
		if ref.local == "" {
			return false
		}
		source, again := sources[ref.local]
		f.DeclineIf(again && source != ref.Name || !repo.ValidRefName(ref.local), "with refspecs that clash")
		f.DeclineIf(ref.local == current, "into the current branch")
		sources[ref.local] = ref.Name
		return again
	})
}

// stale returns the references here that the refspecs would fill, if the server still had them.
func (f *fetcher) stale(plan []fetched) (refs []repo.Ref) {
	alive := map[string]bool{}
	for _, ref := range plan {
		alive[ref.Name] = true
	}
	for _, ref := range f.Refs("refs/") {
		f.Check()
		var sources []string
		for _, spec := range f.specs() {
			if source := repo.MapName(spec.to, spec.from, ref.Name); source != "" {
				f.DeclineIf(!spec.pattern && !strings.HasPrefix(source, "refs/"), "--prune with a short name")
				sources = append(sources, source)
			}
		}
		if ref.Target == "" && len(sources) > 0 && !slices.ContainsFunc(sources, func(name string) bool { return alive[name] }) {
			refs = append(refs, ref)
		}
	}
	return refs
}
