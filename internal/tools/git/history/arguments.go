// Package history walks commits in git's order and prints them in git's formats.
package history

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/pathspec"
	"github.com/berth/berth/internal/tools/git/repo"
	"github.com/berth/berth/internal/tools/proc"
)

// A Tip is an object that an argument names.
type Tip struct {
	Name string
	ID   object.ID
	// Hidden excludes the history of the tip, as ^A does.
	Hidden bool
}

// Arguments are the revisions and paths of a command such as log or diff.
type Arguments struct {
	*repo.Repo
	Tips  []Tip
	Paths pathspec.Spec
	// Given says that a revision or a set of references was named, even an empty one.
	Given bool
	// Symmetric counts the ranges A...B. Each adds its merge bases, hidden, and then A and B.
	Symmetric int

	negate bool
}

// DeclareSets declares the options that stand for sets of revisions.
func (a *Arguments) DeclareSets(f *proc.Flags) {
	for name, prefix := range map[string]string{"--all": "refs/", "--branches": repo.BranchPrefix, "--tags": repo.TagPrefix, "--remotes": repo.RemotePrefix} {
		f.On(name, func() {
			a.Given = true
			for _, ref := range a.Refs(prefix) {
				a.add(ref.Name, ref.ID, false)
			}
			if head := a.Head(); name == "--all" && !head.ID.IsZero() {
				a.DeclineOtherWorktrees()
				a.add(head.Name, head.ID, false)
			}
		})
	}
	f.On("--not", func() { a.negate = !a.negate })
}

// shortOption matches the short options that take no cluster's place: these commands allow none.
var shortOption = regexp.MustCompile(`(?s)^-(?:-.*|.|\d+|[nUMSG].*)$`)

// Parse reads options, revisions and paths in order.
func (a *Arguments) Parse(f *proc.Flags, args []string) {
	var paths []string
	dashes := slices.Index(args, "--")
	if dashes >= 0 {
		args, paths = args[:dashes], args[dashes+1:]
	}
	f.InOrder = true
	f.IsOperand = func(arg string) bool {
		if !shortOption.MatchString(arg) {
			a.Decline("%s", arg)
		}
		return false
	}
	for args = f.Parse(args); len(args) > 0; args = f.Parse(args[1:]) {
		if a.addRevision(args[0]) {
			if dashes < 0 {
				a.VerifyNotPath(strings.TrimPrefix(args[0], "^"))
			}
			continue
		}
		if dashes >= 0 || strings.HasPrefix(args[0], "^") {
			a.Die("bad revision '%s'", args[0])
		}
		paths = args
		a.VerifyPaths(paths, true)
		break
	}
	a.Paths = a.Pathspec(paths)
}

func (a *Arguments) add(name string, id object.ID, hidden bool) {
	if !a.HasObject(id) && id != object.EmptyTree {
		a.Die("bad object %s", name)
	}
	a.Given = true
	a.Tips = append(a.Tips, Tip{name, id, hidden != a.negate})
}

func (a *Arguments) addRevision(arg string) bool {
	a.DeclineIf(arg == "" || arg == "-", "with an empty revision")
	if left, right, isRange := strings.Cut(arg, ".."); isRange && arg != ".." && a.addRange(left, right) {
		return true
	}
	name, hidden := strings.CutPrefix(arg, "^")
	id, ok := a.Resolve(name)
	if ok {
		a.add(name, id, hidden)
	}
	return ok
}

func (a *Arguments) addRange(left, right string) bool {
	right, symmetric := strings.CutPrefix(right, ".")
	left, right = cmp.Or(left, "HEAD"), cmp.Or(right, "HEAD")
	from, ok := a.Resolve(left)
	if !ok {
		return false
	}
	to, ok := a.Resolve(right)
	if !ok {
		return false
	}
	a.DeclineIf(!a.HasObject(from) || !a.HasObject(to), "with a range of missing objects")
	if symmetric {
		a.Symmetric++
		for _, base := range MergeBases(a.Repo, a.PeelTo(from, object.CommitType), a.PeelTo(to, object.CommitType)) {
			a.add(base.String(), base, true)
		}
	}
	a.add(left, from, !symmetric)
	a.add(right, to, false)
	return true
}

// DefaultToHead adds HEAD if no revision was named.
func (a *Arguments) DefaultToHead() {
	if a.Given {
		return
	}
	head := a.Head()
	if head.ID.IsZero() {
		a.Die("your current branch '%s' does not have any commits yet", head.Branch())
	}
	a.Tips = []Tip{{Name: "HEAD", ID: head.ID}}
}
