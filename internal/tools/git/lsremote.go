package git

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/repo"
	"github.com/berth/berth/internal/tools/git/smart"
	"github.com/berth/berth/internal/tools/gitignore"
)

const statusNoMatchingRef = 2

func lsRemote(s *repo.Session, args []string) int {
	f := s.Flags()
	var prefixes []string
	var onlyRefs, symbolic, quiet, exitCode bool
	f.On("--heads", func() { prefixes = append(prefixes, repo.BranchPrefix) })
	f.On("-t --tags", func() { prefixes = append(prefixes, repo.TagPrefix) })
	f.Bool("--refs", &onlyRefs)
	f.Bool("--symref", &symbolic)
	f.Bool("-q --quiet", &quiet)
	f.Bool("--exit-code", &exitCode)
	f.InOrder = true
	operands := f.Parse(args)
	r := repo.Find(s)
	unnamed := len(operands) == 0
	if s.CheckSettings(); unnamed {
		s.DeclineIf(r == nil, "without a remote")
		operands = []string{defaultRemote(r)}
	}
	var patterns []*gitignore.Glob
	for _, text := range operands[1:] {
		patterns = append(patterns, gitignore.Compile("*/"+text, 0))
	}
	status := choose(exitCode, statusNoMatchingRef, 0)
	show := func(id object.ID, name, target string) {
		if id.IsZero() || onlyRefs && (name == "HEAD" || !repo.ValidRefName(name)) ||
			len(prefixes) > 0 && !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) ||
			len(patterns) > 0 && !slices.ContainsFunc(patterns, func(g *gitignore.Glob) bool { return g.Match("/" + name) }) {
			return
		}
		if status = 0; symbolic && target != "" {
			s.Printf("ref: %s\t%s\n", target, name)
		}
		s.Printf("%s\t%s\n", id, name)
	}
	url := urlOf(s, operands[0])
	refs := smart.Connect(s, url, false).Refs(prefixes...)
	if unnamed && !quiet {
		s.Warn("From %s", url)
	}
	for _, ref := range refs {
		s.Check()
		show(ref.ID, ref.Name, ref.Target)
		show(ref.Peeled, ref.Name+"^{}", "")
	}
	return status
}
