package git

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/git/diff"
	"github.com/berth/berth/internal/tools/git/pathspec"
	"github.com/berth/berth/internal/tools/git/repo"
	"github.com/berth/berth/internal/tools/git/worktree"
)

// A report is what status finds.
type report struct {
	*worktree.Tree
	worktree.Others
	head             repo.Ref
	staged, unstaged []diff.Change

	spec pathspec.Spec
	// untracked is "no", "normal" or "all".
	untracked          string
	ignored, noRenames bool
}

func status(t *worktree.Tree, args []string) int {
	r, f := report{Tree: t, untracked: "normal"}, t.Flags()
	var format string
	var withBranch, nul bool
	f.On("-s --short", func() { format = "short" })
	f.On("--long", func() { format = "long" })
	f.Optional("--porcelain", func(version string, given bool) {
		t.DeclineIf(given && version != "v1" && version != "1", "--porcelain="+version)
		format = "porcelain"
	})
	f.Bool("-b --branch", &withBranch)
	f.Bool("-z --null", &nul)
	f.Optional("-u --untracked-files", func(mode string, given bool) {
		r.untracked = choose(given, mode, "all")
		t.DeclineIf(r.untracked != "no" && r.untracked != "normal" && r.untracked != "all", "-u"+mode)
	})
	f.Bool("--ignored", &r.ignored)
	f.Bool("--no-renames", &r.noRenames)
	r.spec = t.Pathspec(f.Parse(args))
	t.DeclineIf(nul && format == "long" || r.ignored && (r.untracked == "no" || len(r.spec) > 0), "with those options")
	r.collect()
	if format == "long" || format == "" && !nul {
		r.printLong("No commits yet")
		return 0
	}
	short := shortStatus{report: &r, nul: nul, relative: format == "short" && !nul}
	if withBranch {
		short.printBranch()
	}
	short.printPaths()
	return 0
}

func (r *report) collect() {
	r.DeclineUnfinished()
	r.head = r.Head()
	r.staged, r.unstaged = diff.Staged(r.Repo, r.TreeOf(r.head.ID), r.Index(), r.spec), diff.Unstaged(r.Tree, r.spec)
	if !r.noRenames {
		r.staged = diff.FindRenames(r.Tree, r.staged, diff.DefaultRenameScore)
		r.unstaged = diff.FindRenames(r.Tree, r.unstaged, diff.DefaultRenameScore)
	}
	if r.untracked != "no" {
		r.Others = r.Tree.Others(worktree.Search{Spec: r.spec, Collapse: r.untracked == "normal", Ignored: r.ignored})
	}
}

var changeLabels = map[byte]string{'A': "new file:", 'D': "deleted:", 'M': "modified:", 'R': "renamed:", 'T': "typechange:"}

// printLong prints the long format. The notice is for a branch without commits.
func (r *report) printLong(unbornNotice string) {
	unborn := r.head.ID.IsZero()
	if r.head.Target != "" {
		r.Printf("On branch %s\n", r.head.Branch())
	} else if place := detachedPlace(r.Repo); place != "" {
		r.Print(place, "\n")
	} else {
		r.Print("Not currently on any branch.\n")
	}
	if unborn {
		r.Printf("\n%s\n\n", unbornNotice)
	} else if text := trackingOf(r.Repo, r.head.Branch()).advice(); text != "" {
		r.Print(text, "\n")
	}
	r.printChanges(r.staged, "Changes to be committed", choose(unborn, `"git rm --cached <file>..." to unstage`, `"git restore --staged <file>..." to unstage`))
	anyDeleted := slices.ContainsFunc(r.unstaged, func(c diff.Change) bool { return c.Status() == 'D' })
	r.printChanges(r.unstaged, "Changes not staged for commit", `"git `+choose(anyDeleted, "add/rm", "add")+` <file>..." to update what will be committed`,
		`"git restore <file>..." to discard changes in working directory`)
	r.printOthers(r.Untracked, "Untracked files", "add")
	r.printOthers(r.Ignored, "Ignored files", "add -f")
	switch {
	case len(r.staged) > 0:
		if r.untracked == "no" {
			r.Print("Untracked files not listed (use -u option to show untracked files)\n")
		}
	case len(r.unstaged) > 0:
		r.Print("no changes added to commit (use \"git add\" and/or \"git commit -a\")\n")
	case len(r.Untracked) > 0:
		r.Print("nothing added to commit but untracked files present (use \"git add\" to track)\n")
	case unborn:
		r.Print("nothing to commit (create/copy files and use \"git add\" to track)\n")
	case r.untracked == "no":
		r.Print("nothing to commit (use -u to show untracked files)\n")
	default:
		r.Print("nothing to commit, working tree clean\n")
	}
}

func (r *report) printChanges(changes []diff.Change, title string, hints ...string) {
	if len(changes) == 0 {
		return
	}
	r.Print(title, ":\n")
	for _, hint := range hints {
		r.Printf("  (use %s)\n", hint)
	}
	for _, c := range changes {
		if r.Printf("\t%-12s", changeLabels[c.Status()]); c.Status() == 'R' {
			r.Print(r.Display(c.Old.Path), " -> ")
		}
		r.Print(r.Display(c.New.Path), "\n")
	}
	r.Print("\n")
}

func (r *report) printOthers(paths []string, title, command string) {
	if len(paths) == 0 {
		return
	}
	r.Printf("%s:\n  (use \"git %s <file>...\" to include in what will be committed)\n", title, command)
	for _, path := range paths {
		r.Print("\t", r.Display(path), "\n")
	}
	r.Print("\n")
}

// detachedPlace says where HEAD was detached, going by its log, or is "".
func detachedPlace(r *repo.Repo) string {
	for _, e := range slices.Backward(r.Log("HEAD")) {
		_, name, isSwitch := e.Switch()
		if !isSwitch {
			continue
		}
		place := r.Abbrev(e.New)
		if ref, ok := r.FindRef(name); ok && name != "HEAD" {
			if id, _ := r.Peel(ref.ID); id == e.New {
				place = choose(strings.HasPrefix(ref.FullName(), repo.BranchPrefix), ref.FullName(), repo.StripRefPrefix(ref.FullName()))
			}
		}
		return fmt.Sprintf("HEAD detached %s %s", choose(r.Head().ID == e.New, "at", "from"), place)
	}
	return ""
}

type shortStatus struct {
	*report
	nul, relative bool
}

func (s shortStatus) printBranch() {
	line := choose(s.head.ID.IsZero(), "No commits yet on ", "") + s.head.Branch()
	if s.head.Target == "" {
		line = "HEAD (no branch)"
	}
	if t := trackingOf(s.Repo, s.head.Branch()); t.upstream != "" {
		if line += "..." + t.upstream; t.distance() != "" {
			line += " [" + t.distance() + "]"
		}
	}
	s.Print("## ", line, choose(s.nul, "\x00", "\n"))
}

func (s shortStatus) printPaths() {
	type line struct {
		codes [2]byte
		from  string
	}
	lines := map[string]line{}
	for column, changes := range [][]diff.Change{s.staged, s.unstaged} {
		for _, c := range changes {
			l := lines[c.New.Path]
			if l.codes[column] = c.Status(); c.Status() == 'R' {
				l.from = c.Old.Path
			}
			lines[c.New.Path] = l
		}
	}
	for _, path := range slices.Sorted(maps.Keys(lines)) {
		l := lines[path]
		s.printLine(string([]byte{max(l.codes[0], ' '), max(l.codes[1], ' ')}), l.from, path)
	}
	for _, path := range s.Untracked {
		s.printLine("??", "", path)
	}
	for _, path := range s.Ignored {
		s.printLine("!!", "", path)
	}
}

func (s shortStatus) printLine(codes, from, path string) {
	switch s.Print(codes, " "); {
	case s.nul && from != "":
		s.Print(path, "\x00", from, "\x00")
	case s.nul:
		s.Print(path, "\x00")
	case from != "":
		s.Print(s.name(from), " -> ", s.name(path), "\n")
	default:
		s.Print(s.name(path), "\n")
	}
}

func (s shortStatus) name(path string) string {
	if s.relative {
		path = pathspec.Relative(s.Prefix, path)
	}
	if quoted := s.Quote(path); quoted != path || !strings.Contains(path, " ") {
		return quoted
	}
	return `"` + path + `"`
}
