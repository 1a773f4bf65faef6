package git

import "github.com/berth/berth/internal/tools/git/worktree"

func clean(t *worktree.Tree, args []string) int {
	f := t.Flags()
	var force, dryRun, dirs, ignoredToo, quiet bool
	f.Bool("-f --force", &force)
	f.Bool("-n --dry-run", &dryRun)
	f.Bool("-d", &dirs)
	f.Bool("-x", &ignoredToo)
	f.Bool("-q --quiet", &quiet)
	t.DeclineIf(len(f.Parse(args)) > 0, "with paths")
	if !force && !dryRun {
		t.Die("clean.requireForce defaults to true and neither -i, -n, nor -f given; refusing to clean")
	}
	litter := t.Litter(t.Prefix, dirs, ignoredToo)
	if !dryRun {
		t.Sweep(litter)
	}
	for _, path := range choose(quiet, nil, litter) {
		t.Print(choose(dryRun, "Would remove ", "Removing "), t.Display(path), "\n")
	}
	return 0
}
