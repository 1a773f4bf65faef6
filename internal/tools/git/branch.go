package git

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/git/config"
	"github.com/berth/berth/internal/tools/git/diff"
	"github.com/berth/berth/internal/tools/git/history"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/repo"
	"github.com/berth/berth/internal/tools/git/worktree"
)

type brancher struct {
	refList
	head repo.Ref
	// scope is "local", "remotes" or "all".
	scope        string
	verbosity    int
	force, quiet bool
}

func branch(t *worktree.Tree, args []string) int {
	b, f := brancher{refList: refList{Repo: t.Repo}, head: t.Head(), scope: "local"}, t.Flags()
	var list, current, deleting, moving bool
	var upstream string
	var mode trackMode
	f.On("-a --all", func() { b.scope = "all" })
	f.On("-r --remotes", func() { b.scope = "remotes" })
	f.On("-v --verbose", func() { b.verbosity++ })
	f.Bool("-l --list", &list)
	f.Bool("--show-current", &current)
	f.Bool("-d --delete", &deleting)
	f.On("-D", func() { deleting, b.force = true, true })
	f.Bool("-m --move", &moving)
	f.On("-M", func() { moving, b.force = true, true })
	f.Bool("-f --force", &b.force)
	f.Bool("-q --quiet", &b.quiet)
	f.Value("-u --set-upstream-to", func(name string) {
		t.DeclineIf(name == "", "with an empty upstream")
		upstream = name
	})
	f.On("-t --track", func() { mode = trackAlways })
	f.On("--no-track", func() { mode = trackNever })
	diff.DeclareNoColor(t, f)
	names := b.parse(f, args)
	list = list || len(b.tests) > 0 || len(names) == 0 && count(current, deleting, moving, upstream != "") == 0
	t.DeclineIf(count(list, current, deleting, moving, upstream != "") > 1 || !list && (b.scope != "local" || len(b.declared) > 0), "with those options")
	if current {
		t.Print(b.head.Branch(), choose(b.head.Target == "", "", "\n"))
		return 0
	}
	t.DeclineOtherWorktrees()
	t.DeclineIf(t.Has("rebase-merge") || t.Has("rebase-apply") || t.Has("BISECT_LOG"), "during a rebase or a bisection")
	t.DeclineIf(!list && slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, "@") }), "with @ in a name")
	switch {
	case list:
		b.list(names)
	case deleting:
		return b.delete(names)
	case moving:
		b.rename(names)
	case upstream != "":
		name := append(names, b.head.Branch())[0]
		ref, _ := t.FindRef(upstream)
		t.DeclineIf(len(names) > 1 || !t.HasRef(repo.BranchPrefix+name) || ref.Name == "", "with that upstream")
		track(t.Repo, name, upstream, trackAlways, b.quiet)
	default:
		b.create(names, mode)
	}
	return 0
}

// checkNewBranch ends the command unless a branch may get a name. It reports whether one has it.
func checkNewBranch(r *repo.Repo, name string, force bool) (exists bool) {
	r.DeclineIf(strings.Contains(name, "@"), "with @ in a name")
	if !repo.ValidRefName(repo.BranchPrefix+name) || name == "HEAD" || name[0] == '-' {
		r.Die("'%s' is not a valid branch name", name)
	}
	if exists = r.HasRef(repo.BranchPrefix + name); exists && !force {
		r.Die("a branch named '%s' already exists", name)
	}
	return exists
}

func createBranch(r *repo.Repo, name, start string, commit object.ID, mode trackMode, quiet bool) {
	// The start may mean something else once the branch exists.
	track(r, name, start, mode, quiet)
	ref := repo.BranchPrefix + name
	r.UpdateRef(ref, commit, choose(r.HasRef(ref), "branch: Reset to ", "branch: Created from ")+start)
}

func (b *brancher) create(names []string, mode trackMode) {
	b.DeclineIf(len(names) > 2, "with too many names")
	name, start := names[0], append(names, choose(b.head.Target == "", "HEAD", b.head.Branch()))[1]
	b.DeclineIf(checkNewBranch(b.Repo, name, b.force) && name == b.head.Branch() || strings.Contains(start, "..."), "with those names")
	id, ok := b.Resolve(start)
	if !ok {
		b.Die("not a valid object name: '%s'", start)
	}
	createBranch(b.Repo, name, start, b.PeelTo(id, object.CommitType), mode, b.quiet)
}

func (b *brancher) delete(names []string) (status int) {
	b.DeclineIf(len(names) == 0, "-d without a name")
	var doomed []repo.Ref
	for _, name := range names {
		ref, exists := b.Ref(repo.BranchPrefix + name)
		b.DeclineIf(ref.Target != "" || slices.Contains(doomed, ref), "-d of a symbolic reference, or of one twice")
		switch {
		case ref.Name == b.head.Target:
			b.Warn("error: Cannot delete branch '%s' checked out at '%s'", name, b.Top)
		case !exists:
			b.Warn("error: branch '%s' not found.", name)
		case !b.force && !b.isMerged(name, ref.ID):
			b.Warn("error: The branch '%s' is not fully merged.\nIf you are sure you want to delete it, run 'git branch -D %[1]s'.", name)
		default:
			doomed = append(doomed, ref)
		}
	}
	for _, ref := range doomed {
		name := repo.StripRefPrefix(ref.Name)
		b.DeleteRef(ref.Name)
		if b.renameSettings(name, ""); !b.quiet {
			b.Printf("Deleted branch %s (was %s).\n", name, b.Abbrev(ref.ID))
		}
	}
	return count(len(doomed) < len(names))
}

func (b *brancher) isMerged(name string, tip object.ID) bool {
	b.DeclineIf(b.head.ID.IsZero(), "-d on an unborn branch")
	merged := history.IsAncestor(b.Repo, tip, b.head.ID)
	if upstream, exists := b.Ref(b.Upstream(name)); exists {
		b.DeclineIf(history.IsAncestor(b.Repo, tip, upstream.ID) != merged, "-d of a branch that only one of HEAD and its upstream has")
	}
	return merged
}

func (b *brancher) renameSettings(from, to string) {
	if slices.ContainsFunc(b.Settings(), func(s repo.Setting) bool { return strings.HasPrefix(s.Key, "branch."+from+".") }) {
		b.EditConfig(func(f *config.File) string {
			return f.RenameSection("branch."+from, choose(to == "", "", "branch."+to))
		})
	}
}

func (b *brancher) rename(names []string) {
	if len(names) == 1 {
		names = []string{b.head.Branch(), names[0]}
	}
	b.DeclineIf(len(names) != 2, "-m with those names")
	old, exists := b.Ref(repo.BranchPrefix + names[0])
	target, isCurrent := repo.BranchPrefix+names[1], old.Name == b.head.Target
	b.DeclineIf(!exists && !isCurrent || old.Target != "", "-m of a branch that does not exist")
	same := old.Name == target
	b.DeclineIf(checkNewBranch(b.Repo, names[1], b.force || same) && !same, "-M over another branch")
	message := "Branch: renamed " + old.Name + " to " + target
	if exists {
		log, hadLog := b.Log(old.Name), b.Has("logs/"+old.Name)
		if b.DeleteRef(old.Name); isCurrent {
			b.AppendLog("HEAD", old.ID, object.ID{}, message)
		}
		if b.CreateRef(target, old.ID); hadLog {
			b.WriteLog(target, log)
		}
		b.AppendLog(target, old.ID, old.ID, message)
	}
	if isCurrent {
		b.AttachHead(target, message)
	}
	b.renameSettings(names[0], names[1])
}

func (b *brancher) list(patterns []string) {
	var refs []repo.Ref
	if b.scope != "remotes" {
		refs = b.Refs(repo.BranchPrefix)
	}
	if b.scope != "local" {
		refs = append(refs, b.Refs(repo.RemotePrefix)...)
	}
	b.matchShortNames(patterns)
	if refs = b.pick(refs); b.head.Target == "" && b.scope != "remotes" && b.accepts(b.head) {
		b.DeclineIf(b.format != "", "--format with a detached HEAD")
		refs = slices.Insert(refs, 0, b.head)
	}
	if b.format != "" {
		b.printFormatted(refs)
		return
	}
	width := 0
	for _, ref := range choose(b.verbosity > 0, refs, nil) {
		b.DeclineIf(!history.IsPlain(b.label(ref)), "-v with names that are not ASCII")
		width = max(width, len(b.label(ref)))
	}
	for _, ref := range refs {
		b.Printf("%s %-*s", choose(ref.Name == b.head.FullName(), "*", " "), width, b.label(ref))
		if ref.Target != "" {
			b.Print(" -> ", b.ShortName(ref.Target))
		} else if b.verbosity > 0 {
			b.Print(" ", b.Abbrev(ref.ID), " ", b.trackingNote(ref), b.subject(ref.ID))
		}
		b.Print("\n")
	}
}

func (b *brancher) label(ref repo.Ref) string {
	switch {
	case ref.Name == "HEAD":
		return "(" + cmp.Or(detachedPlace(b.Repo), "no branch") + ")"
	case b.scope == "all" && strings.HasPrefix(ref.Name, repo.RemotePrefix):
		return strings.TrimPrefix(ref.Name, "refs/")
	}
	return repo.StripRefPrefix(ref.Name)
}

func (b *brancher) trackingNote(ref repo.Ref) string {
	name, isLocal := strings.CutPrefix(ref.Name, repo.BranchPrefix)
	if !isLocal {
		return ""
	}
	t := trackingOf(b.Repo, name)
	note := t.distance()
	if b.verbosity > 1 {
		note = strings.TrimSuffix(t.upstream+": "+note, ": ")
	}
	return choose(note == "", "", "["+note+"] ")
}
