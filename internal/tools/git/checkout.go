package git

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/git/history"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/repo"
	"github.com/berth/berth/internal/tools/git/worktree"
	"github.com/berth/berth/internal/tools/proc"
)

// A switcher moves HEAD, for checkout and switch.
type switcher struct {
	*worktree.Tree
	// name is where to go as the user gave it, and "" for nowhere. It is a branch if onBranch is set.
	name     string
	commit   object.ID
	onBranch bool

	create, recreate     string
	mode                 trackMode
	quiet, force, detach bool
	// keepFiles skips looking at the index and the files when there is nowhere to go.
	keepFiles bool
}

func (s *switcher) declare(f *proc.Flags, create, recreate string) {
	for names, field := range map[string]*string{create: &s.create, recreate: &s.recreate} {
		f.Value(names, func(name string) {
			s.DeclineIf(name == "", "with an empty name")
			*field = name
		})
	}
	f.Bool("-q --quiet", &s.quiet)
	f.Bool("-f --force", &s.force)
	f.Bool("-d --detach", &s.detach)
	f.On("-t --track", func() { s.mode = trackAlways })
	f.On("--no-track", func() { s.mode = trackNever })
}

func (s *switcher) newBranch() string { return s.create + s.recreate }

// isPlain reports whether no option asks for a new branch or a detached HEAD.
func (s *switcher) isPlain() bool { return s.newBranch() == "" && !s.detach && s.mode == trackRemotes }

func checkout(t *worktree.Tree, args []string) int {
	s, f := switcher{Tree: t, keepFiles: len(args) == 2 && args[0] == "-b"}, t.Flags()
	s.declare(f, "-b", "-B")
	operands := f.Parse(args)
	t.DeclineIf(f.BeforeDashes > 1, "with several revisions")
	dashes, source := f.BeforeDashes >= 0, ""
	if len(operands) > 0 && f.BeforeDashes != 0 {
		if s.aim(operands[0], len(operands) == 1, dashes) {
			source, operands = s.name, operands[1:]
		} else if dashes {
			t.Die("invalid reference: %s", operands[0])
		}
	}
	if len(operands) == 0 {
		return s.run()
	}
	t.DeclineIf(!s.isPlain(), "with both a branch and paths")
	r := restorer{Tree: t, source: source, overlay: true, toFiles: true, toIndex: source != "", report: !dashes && !s.quiet}
	if source != "" && !dashes {
		t.VerifyNotPath(source)
	}
	return r.run(operands)
}

func switchBranch(t *worktree.Tree, args []string) int {
	s, f := switcher{Tree: t, keepFiles: true}, t.Flags()
	s.declare(f, "-c --create", "-C --force-create")
	f.Bool("--discard-changes", &s.force)
	operands := f.Parse(args)
	t.DeclineIf(len(operands) > 1 || f.BeforeDashes >= 0 || len(operands) == 0 && s.isPlain(), "with those arguments")
	if len(operands) == 1 && !s.aim(operands[0], true, true) {
		t.Die("invalid reference: %s", operands[0])
	}
	t.DeclineIf(s.isPlain() && !s.onBranch, "to something other than a branch")
	return s.run()
}

// aim takes an operand for the place to go to, if it is one. If it stands alone it may name a
// remote's branch, which then gets a local one.
func (s *switcher) aim(name string, alone, notPath bool) bool {
	if name == "-" {
		name = "@{-1}"
	}
	s.DeclineIf(strings.Contains(name, "..."), "of a merge base")
	if s.mode != trackRemotes && s.newBranch() == "" {
		_, s.create, _ = strings.Cut(strings.TrimPrefix(strings.TrimPrefix(name, "refs/"), "remotes/"), "/")
	}
	id, ok := s.Resolve(name)
	if !ok {
		remote := ""
		if alone && s.isPlain() {
			remote = s.remoteBranch(name)
		}
		if remote == "" {
			return false
		}
		s.DeclineIf(!notPath && s.NamesFile(name), "of a name that is both a file and a remote's branch")
		s.create, name = name, remote
		id, _ = s.Resolve(name)
	}
	if s.name, s.commit = name, id; previousBranch.MatchString(name) {
		s.name = s.ExpandBranch(name)
	}
	s.DeclineIf(s.name == "@" || strings.Contains(s.name, "@{u"), "of that revision")
	s.onBranch = s.HasRef(repo.BranchPrefix + s.name)
	s.DeclineIf(s.name != name && !s.onBranch, "of an earlier detached HEAD")
	return true
}

var previousBranch = regexp.MustCompile(`^@\{-\d+\}$`)

func (s *switcher) remoteBranch(name string) (found string) {
	for _, remote := range s.Remotes() {
		if ref := s.MapFetched(remote, repo.BranchPrefix+name, false); ref != "" && s.HasRef(ref) {
			s.DeclineIf(found != "", "of a branch that several remotes have")
			found = ref
		}
	}
	return found
}

func (s *switcher) run() int {
	branch := s.newBranch()
	s.DeclineIf(count(s.create != "", s.recreate != "", s.detach) > 1 || branch == "" && s.mode != trackRemotes, "with those options")
	s.DeclineUnfinished()
	s.DeclineOtherWorktrees()
	s.DeclineHooks("post-checkout", "reference-transaction")
	existed := branch != "" && checkNewBranch(s.Repo, branch, s.recreate != "")
	old := s.Head()
	if s.name == "" && old.ID.IsZero() {
		s.DeclineIf(branch == "" || existed, "on an unborn branch")
		s.AttachHead(repo.BranchPrefix+branch, "")
		s.say("Switched to a new branch '%s'", branch)
		return 0
	}
	if s.keepFiles = s.keepFiles && s.name == ""; s.name == "" {
		s.name, s.commit = "HEAD", old.ID
	}
	s.commit = s.PeelTo(s.commit, object.CommitType)
	if !s.keepFiles {
		s.moveFiles(old.ID)
	}
	if old.Target == "" && old.ID != s.commit && !s.quiet {
		s.DeclineIf(!s.staysReachable(old.ID), "that leaves commits behind")
		s.say("Previous HEAD position was %s", summary(s.Repo, old.ID))
	}
	s.moveHead(old, existed)
	s.Discard("AUTO_MERGE")
	return 0
}

func (s *switcher) say(format string, args ...any) {
	if !s.quiet {
		s.Warn(format, args...)
	}
}

func (s *switcher) staysReachable(commit object.ID) bool {
	w := history.NewWalk(s.Repo)
	w.Tips = []history.Tip{{ID: commit}, {ID: s.commit, Hidden: true}}
	for _, ref := range s.Refs("refs/") {
		w.Tips = append(w.Tips, history.Tip{ID: ref.ID, Hidden: true})
	}
	return !slices.ContainsFunc(w.Limited(), func(c *object.Commit) bool { return c.ID == commit })
}

func (s *switcher) moveHead(old repo.Ref, existed bool) {
	created := s.newBranch() != ""
	followed := !created || s.Upstream(s.newBranch()) != ""
	if created {
		upstream := s.Upstream(s.newBranch())
		createBranch(s.Repo, s.newBranch(), s.name, s.commit, s.mode, s.quiet)
		s.DeclineIf(followed && s.Upstream(s.newBranch()) != upstream, "that changes an upstream")
		s.name, s.onBranch = s.newBranch(), true
	}
	message := "checkout: moving from " + cmp.Or(old.Branch(), old.ID.String()) + " to " + s.name
	switch {
	case s.name == "HEAD" && !s.detach:
	case s.detach || !s.onBranch:
		s.DetachHead(s.commit, message)
		if old.Target != "" && !s.detach && s.Bool("advice.detachedhead", true) {
			s.say(detachAdvice, s.name)
		}
		s.say("HEAD is now at %s", summary(s.Repo, s.commit))
		followed = s.onBranch
	default:
		s.AttachHead(repo.BranchPrefix+s.name, message)
		if old.Branch() == s.name {
			s.say(choose(s.recreate != "", "Reset branch '%s'", "Already on '%s'"), s.name)
		} else {
			s.say("Switched to %s '%s'", choose(existed, "and reset branch", choose(created, "a new branch", "branch")), s.name)
		}
	}
	if followed && !s.quiet {
		s.Print(trackingOf(s.Repo, choose(s.onBranch, s.name, old.Branch())).advice())
	}
}

const detachAdvice = `Note: switching to '%s'.

You are in 'detached HEAD' state. You can look around, make experimental
changes and commit them, and you can discard any commits you make in this
state without impacting any branches by switching back to a branch.

If you want to create a new branch to retain commits you create, you may
do so (now or later) by using -c with the switch command. Example:

  git switch -c <new-branch-name>

Or undo this operation with:

  git switch -

Turn off this advice by setting config variable advice.detachedHead to false
`
