package git

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/git/diff"
	"github.com/berth/berth/internal/tools/git/history"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/repo"
	"github.com/berth/berth/internal/tools/git/worktree"
)

// compare is git diff.
func compare(s *repo.Session, args []string) int {
	r := repo.Find(s)
	s.DeclineIf(r == nil, "outside a repository")
	s.CheckSettings()
	t := worktree.New(r)
	f, printer, operands := t.Flags(), diff.NewPrinter(t), history.Arguments{Repo: r}
	var staged, quiet, exitCode bool
	printer.Declare(f)
	f.Bool("--cached --staged", &staged)
	f.Bool("--quiet", &quiet)
	f.Bool("--exit-code", &exitCode)
	f.Ignore("--oneline")
	// Two paths of which one lies outside the work tree would mean --no-index.
	t.Pathspec(slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return !strings.HasPrefix(arg, "/") && !strings.HasPrefix(arg, "../") }))
	operands.Parse(f, args)
	printer.Settle(diff.Patch)
	t.DeclineIf((quiet || exitCode) && (printer.IgnoresSpace() || printer.Format == diff.Check), "with an exit code that depends on white space")

	t.Index() // Attributes may come from it.
	var changes []diff.Change
	switch trees := treesToCompare(&operands); {
	case len(trees) == 2 && !staged:
		changes = diff.Trees(r, trees[0], trees[1], operands.Paths)
	case len(trees) < 2 && staged:
		changes = diff.Staged(r, append(trees, t.TreeOf(t.Head().ID))[0], t.Index(), operands.Paths)
	case len(trees) > 1 || printer.Format&diff.Raw != 0:
		t.Decline("with those revisions")
	case len(trees) == 1:
		changes = diff.Uncommitted(t, trees[0], operands.Paths)
	default:
		changes = diff.Unstaged(t, operands.Paths)
	}
	changes = printer.Select(changes)
	if !quiet && printer.Show(changes) {
		return 2
	}
	return count((quiet || exitCode) && len(changes) > 0)
}

func treesToCompare(a *history.Arguments) []object.ID {
	tips := a.Tips
	if a.Symmetric > 0 {
		a.DeclineIf(a.Symmetric > 1 || len(tips) != 3 || !tips[0].Hidden, "without a single merge base")
		tips = []history.Tip{tips[0], tips[2]}
	}
	var trees []object.ID
	for i, tip := range tips {
		a.DeclineIf(tip.Hidden && i == len(tips)-1, "with those revisions")
		trees = append(trees, a.PeelTo(tip.ID, object.TreeType))
	}
	return trees
}
