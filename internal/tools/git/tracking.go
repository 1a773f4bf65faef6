package git

import (
	"fmt"
	"strings"

	"github.com/berth/berth/internal/tools/git/config"
	"github.com/berth/berth/internal/tools/git/diff"
	"github.com/berth/berth/internal/tools/git/history"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/repo"
)

// tracking is how a branch stands to its upstream.
type tracking struct {
	// upstream is a short name, or "" if there is none.
	upstream      string
	gone          bool
	ahead, behind int
}

func trackingOf(r *repo.Repo, branch string) (t tracking) {
	name := r.Upstream(branch)
	if name == "" {
		return t
	}
	ours, born := r.Ref(repo.BranchPrefix + branch)
	theirs, exists := r.Ref(name)
	if t.upstream, t.gone = r.ShortName(name), !born || !exists; !t.gone && ours.ID != theirs.ID {
		t.ahead, t.behind = history.Divergence(r, ours.ID, r.PeelTo(theirs.ID, object.CommitType))
	}
	return t
}

func (t tracking) distance() string {
	switch {
	case t.gone:
		return "gone"
	case t.ahead > 0 && t.behind > 0:
		return fmt.Sprintf("ahead %d, behind %d", t.ahead, t.behind)
	case t.ahead > 0:
		return fmt.Sprint("ahead ", t.ahead)
	case t.behind > 0:
		return fmt.Sprint("behind ", t.behind)
	}
	return ""
}

func (t tracking) advice() string {
	var state, hint string
	switch name := "'" + t.upstream + "'"; {
	case t.upstream == "":
		return ""
	case t.gone:
		state, hint = "is based on "+name+", but the upstream is gone", `"git branch --unset-upstream" to fixup`
	case t.ahead > 0 && t.behind > 0:
		state = fmt.Sprintf("and %s have diverged,\nand have %d and %d different commits each, respectively", name, t.ahead, t.behind)
		hint = `"git pull" to merge the remote branch into yours`
	case t.ahead > 0:
		state, hint = "is ahead of "+name+" by "+diff.Plural(t.ahead, "commit"), `"git push" to publish your local commits`
	case t.behind > 0:
		state, hint = "is behind "+name+" by "+diff.Plural(t.behind, "commit")+", and can be fast-forwarded", `"git pull" to update your local branch`
	default:
		return "Your branch is up to date with " + name + ".\n"
	}
	return "Your branch " + state + ".\n  (use " + hint + ")\n"
}

// A trackMode says whether a new branch follows the one that it starts from.
type trackMode int

const (
	trackRemotes trackMode = iota
	trackAlways
	trackNever
)

// track makes a branch follow the reference that start names, if the mode and that reference allow it.
func track(r *repo.Repo, branch, start string, mode trackMode, quiet bool) {
	if mode == trackNever {
		return
	}
	ref, _ := r.FindRef(start)
	remote, merge := ".", ref.FullName()
	for _, name := range r.Remotes() {
		if source := r.MapFetched(name, ref.FullName(), true); source != "" {
			r.DeclineIf(remote != ".", "with a branch that several remotes fetch")
			remote, merge = name, source
		}
	}
	if remote == "." && mode == trackRemotes {
		return
	}
	section := "branch." + branch
	r.DeclineIf(!strings.HasPrefix(merge, repo.BranchPrefix) || remote == "." && merge == repo.BranchPrefix+branch ||
		len(r.Values(section+".merge")) > 1 || len(r.Values(section+".remote")) > 1, "with that upstream")
	r.EditConfig(func(f *config.File) string {
		text := unsetIn(r, r.ParseConfig(f.Set(section+".remote", remote)), section+".merge")
		return r.ParseConfig(text).Add(section+".merge", merge)
	})
	if !quiet {
		r.Printf("branch '%s' set up to track '%s%s'.\n", branch, choose(remote == ".", "", remote+"/"), strings.TrimPrefix(merge, repo.BranchPrefix))
	}
}
