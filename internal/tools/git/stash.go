package git

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/git/diff"
	"github.com/berth/berth/internal/tools/git/index"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/repo"
	"github.com/berth/berth/internal/tools/git/worktree"
)

func stash(t *worktree.Tree, args []string) int {
	verb := "push"
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		verb, args = args[0], args[1:]
	}
	switch t.Command += " " + verb; verb {
	case "push", "save":
		return stashPush(t, args, verb == "save")
	case "pop", "apply", "drop":
		return stashTake(t, args, verb)
	case "show":
		return stashShow(t, args)
	}
	t.DeclineIf(verb != "list" && verb != "clear" || len(args) > 0, "")
	if verb == "clear" {
		t.DeleteRef(repo.StashRef)
	}
	for i, e := range stashes(t.Repo) {
		t.Printf("stash@{%d}: %s\n", i, e.Message)
	}
	return 0
}

// stashes returns the stashes, newest first.
func stashes(r *repo.Repo) []repo.LogEntry {
	ref, exists := r.Ref(repo.StashRef)
	log := r.Log(repo.StashRef)
	slices.Reverse(log)
	r.DeclineIf(exists != (len(log) > 0) || exists && log[0].New != ref.ID, "with a broken list of stashes")
	return log
}

func stashPush(t *worktree.Tree, args []string, operandsAreMessage bool) int {
	f, head := t.Flags(), t.Head()
	var message string
	var quiet, withUntracked bool
	f.Bool("-u --include-untracked", &withUntracked)
	f.String("-m --message", &message)
	f.Bool("-q --quiet", &quiet)
	if operands := f.Parse(args); len(operands) > 0 {
		t.DeclineIf(!operandsAreMessage, "with paths")
		message = strings.Join(operands, " ")
	}
	t.DeclineUnfinished()
	t.DeclineLockedIndex()
	t.DeclineIf(head.ID.IsZero() || slices.ContainsFunc(t.Index().Entries, func(e index.Entry) bool { return e.IntentToAdd }), "before a first commit or after add -N")
	staged, modified := diff.Staged(t.Repo, t.TreeOf(head.ID), t.Index(), nil), stageModified(t, nil)
	untracked := &index.Index{}
	if withUntracked {
		for _, path := range t.Others(worktree.Search{}).Untracked {
			t.DeclineIf(!t.Bool("core.filemode", true) || strings.HasSuffix("/"+path, "/.gitignore"), "-u with those files")
			untracked.Entries = append(untracked.Entries, t.Stage(path, t.File(path)))
		}
	}
	if len(staged)+len(modified)+len(untracked.Entries) == 0 {
		t.Print(choose(quiet, "", "No local changes to save\n"))
		return 0
	}
	for _, c := range slices.Concat(staged, diff.Unstaged(t, nil)) {
		_, blocker := t.Blocker(c.New.Path)
		t.DeclineIf(c.New.Mode == 0 && (blocker != nil || t.File(c.New.Path) != nil), "with a file in place of a deleted one")
	}
	place := cmp.Or(head.Branch(), "(no branch)")
	about := place + ": " + summary(t.Repo, head.ID)
	message = choose(message == "", "WIP on "+about, "On "+place+": "+message)
	t.DeclineIf(!repo.IsUTF8(message+about), "with a message that is not UTF-8")
	store := func(x *index.Index, message string, parents ...object.ID) object.ID {
		c := object.Commit{Parents: parents, Author: t.Identity("author"), Committer: t.Identity("committer"), Message: message}
		c.Tree, _ = x.WriteTrees(storeTree(t.Repo))
		return t.Store(object.CommitType, c.Encode())
	}
	parents := []object.ID{head.ID, store(t.Index(), "index on "+about+"\n", head.ID)}
	if withUntracked {
		parents = append(parents, store(untracked, "untracked files on "+about+"\n"))
	}
	t.UpdateRef(repo.StashRef, store(t.Index().With(modified), message, parents...), message)
	if !quiet {
		t.Printf("Saved working directory and index state %s\n", message)
	}
	if withUntracked {
		t.Sweep(t.Litter("", true, false))
	}
	resetHard(t, t.TreeOf(head.ID))
	recordReset(t, head.ID, "HEAD")
	return 0
}

var stashName = regexp.MustCompile(`^(?:stash@\{(\d+)\}|(\d{1,3}))$`)

// pickStash returns the position of the stash that the operands name, and its name in messages.
func pickStash(t *worktree.Tree, operands []string) (position int, name string, c *object.Commit) {
	all := stashes(t.Repo)
	if len(operands) == 0 && len(all) == 0 {
		t.Warn("No stash entries found.")
		t.Exit(1)
	}
	m := stashName.FindStringSubmatch(append(operands, "0")[0])
	t.DeclineIf(m == nil || len(operands) > 1, "with those arguments")
	position = t.Number(m[1] + m[2])
	t.DeclineIf(position >= len(all), "of a stash that does not exist")
	c = t.Commit(all[position].New)
	t.DeclineIf(len(c.Parents) < 2, "of something that is no stash")
	return position, fmt.Sprintf("%sstash@{%d}", choose(m[1] == "", "refs/", ""), position), c
}

func stashShow(t *worktree.Tree, args []string) int {
	f, printer := t.Flags(), diff.NewPrinter(t)
	printer.Declare(f)
	t.DeclineIf(slices.ContainsFunc(args, func(arg string) bool {
		return strings.HasPrefix(arg, "-") && !slices.Contains([]string{"-p", "--patch", "--stat", "--name-only", "--name-status", "--numstat"}, arg)
	}), "with those options")
	_, _, c := pickStash(t, f.Parse(args))
	printer.Settle(diff.Stat)
	printer.Show(printer.Select(diff.Trees(t.Repo, t.TreeOf(c.Parents[0]), c.Tree, nil)))
	return 0
}

func stashTake(t *worktree.Tree, args []string, verb string) int {
	f := t.Flags()
	var quiet bool
	f.Bool("-q --quiet", &quiet)
	position, name, c := pickStash(t, f.Parse(args))
	if verb != "drop" {
		if applyStash(t, c, quiet); !quiet {
			status(t, nil)
		}
	}
	if verb != "apply" {
		if dropStash(t.Repo, position); !quiet {
			t.Printf("Dropped %s (%s)\n", name, c.ID)
		}
	}
	return 0
}

// applyStash applies a stash that needs no merging: none of its files has changed since.
func applyStash(t *worktree.Tree, c *object.Commit, quiet bool) {
	t.DeclineUnfinished()
	t.DeclineLockedIndex()
	base := t.TreeOf(c.Parents[0])
	theirs, ours := diff.Trees(t.Repo, base, c.Tree, nil), diff.Staged(t.Repo, base, t.Index(), nil)
	has := func(changes []diff.Change, status byte) bool {
		return slices.ContainsFunc(changes, func(c diff.Change) bool { return c.Status() == status })
	}
	plan := planMove(t, theirs)
	t.DeclineIf(len(theirs) == 0 && quiet || len(plan.changes) < len(theirs) || has(theirs, 'A') && has(ours, 'D') || has(theirs, 'D') && has(ours, 'A') ||
		slices.ContainsFunc(t.Index().Entries, func(e index.Entry) bool { return e.IntentToAdd }), "that needs a merge")
	var added []index.Entry
	for _, change := range theirs {
		if path := change.New.Path; change.Status() == 'A' {
			t.DeclineIf(t.File(path) != nil || len(t.Index().Obstacles(path)) > 0, "over an existing file")
			added = append(added, change.New.Entry())
		}
	}
	t.Index().WriteTrees(storeTree(t.Repo))
	if len(theirs) == 0 {
		t.Print("Already up to date.\n")
	} else {
		merged, _ := checkOut(t, plan.changes).WriteTrees(storeTree(t.Repo))
		t.CreateRef("AUTO_MERGE", merged)
		t.Save(t.Index().With(added))
	}
	if len(c.Parents) > 2 {
		untracked := t.Files(t.TreeOf(c.Parents[2]), nil)
		for _, e := range untracked {
			_, blocker := t.Blocker(e.Path)
			t.DeclineIf(blocker != nil || t.File(e.Path) != nil, "over an existing file")
		}
		t.Update(&index.Index{Entries: untracked}, nil, untracked)
	}
}

func dropStash(r *repo.Repo, position int) {
	log := slices.Delete(stashes(r), position, position+1)
	if r.DeleteRef(repo.StashRef); len(log) == 0 {
		return
	}
	slices.Reverse(log)
	var previous object.ID
	for i := range log {
		log[i].Old, previous = previous, log[i].New
	}
	r.CreateRef(repo.StashRef, previous)
	r.WriteLog(repo.StashRef, log)
}
