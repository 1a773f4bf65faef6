package git

import (
	"strings"

	"github.com/berth/berth/internal/tools/git/repo"
)

// A refspec says what to fetch, and where to keep it if anywhere.
type refspec struct {
	from, to       string
	force, pattern bool
}

var allTags = refspec{from: repo.TagPrefix + "*", to: repo.TagPrefix + "*", pattern: true}

func parseRefspecs(s *repo.Session, texts []string) (specs []refspec) {
	for _, text := range texts {
		var spec refspec
		text, spec.force = strings.CutPrefix(text, "+")
		spec.from, spec.to, _ = strings.Cut(text, ":")
		spec.pattern = strings.Contains(spec.from, "*")
		valid := func(name string) bool {
			return repo.ValidRefName(strings.Replace(name, "*", "x", 1)) && strings.Contains(name, "*") == spec.pattern &&
				(!spec.pattern || strings.HasPrefix(name, "refs/"))
		}
		s.DeclineIf(text == "tag" || !valid(spec.from) || (spec.to != "" || spec.pattern) && !valid(spec.to), "with an unusual refspec")
		specs = append(specs, spec)
	}
	return specs
}

// prefixes returns how the names that it may mean start.
func (s refspec) prefixes() []string {
	if before, _, _ := strings.Cut(s.from, "*"); s.pattern {
		return []string{before}
	}
	return repo.FullNames(s.from)
}

// destination returns the full name under which a refspec that is no pattern keeps its reference, or "".
func (s refspec) destination() string {
	switch first, _, nested := strings.Cut(s.to, "/"); {
	case s.to == "" || nested && first == "refs":
		return s.to
	case nested && (first == "heads" || first == "tags" || first == "remotes"):
		return "refs/" + s.to
	}
	return repo.BranchPrefix + s.to
}
