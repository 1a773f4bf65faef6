// Package git is git 2.39 for the isolate. It shares repositories with the real one, and gives what
// that would give or declines the job.
//
// This package holds the subcommands. Beneath it, history walks and prints commits, diff finds and
// prints changes, worktree handles the files, and repo everything in the git directory.
package git

import (
	"strings"

	"github.com/berth/berth/internal/tools/git/config"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/repo"
	"github.com/berth/berth/internal/tools/git/worktree"
	"github.com/berth/berth/internal/tools/proc"
)

// A command is a subcommand. It returns its exit status.
type command func(s *repo.Session, args []string) int

// inRepo makes a command of one that needs a repository.
func inRepo(run func(t *worktree.Tree, args []string) int) command {
	return func(s *repo.Session, args []string) int {
		// Asking for help works anywhere.
		s.DeclineIf(len(args) == 1 && args[0] == "-h" || len(args) > 0 && strings.HasPrefix(args[0], "--help"), "--help")
		return run(worktree.New(repo.Open(s)), args)
	}
}

var commands = map[string]command{
	"add":          inRepo(add),
	"blame":        inRepo(blame),
	"branch":       inRepo(branch),
	"cat-file":     inRepo(catFile),
	"check-ignore": inRepo(checkIgnore),
	"checkout":     inRepo(checkout),
	"clean":        inRepo(clean),
	"clone":        clone,
	"commit":       inRepo(commit),
	"config":       configure,
	"diff":         compare,
	"fetch":        inRepo(fetch),
	"for-each-ref": inRepo(forEachRef),
	"grep":         inRepo(grep),
	"init":         initialize,
	"log":          inRepo(log),
	"ls-files":     inRepo(lsFiles),
	"ls-remote":    lsRemote,
	"ls-tree":      inRepo(lsTree),
	"merge-base":   inRepo(mergeBase),
	"mv":           inRepo(move),
	"reflog":       inRepo(reflog),
	"remote":       inRepo(remote),
	"reset":        inRepo(reset),
	"restore":      inRepo(restore),
	"rev-list":     inRepo(revList),
	"rev-parse":    revParse,
	"rm":           inRepo(remove),
	"show":         inRepo(show),
	"show-ref":     inRepo(showRef),
	"stash":        inRepo(stash),
	"status":       inRepo(status),
	"switch":       inRepo(switchBranch),
	"symbolic-ref": inRepo(symbolicRef),
	"tag":          inRepo(tag),
}

// Main runs git.
func Main(p *proc.Proc) int {
	s := repo.NewSession(p)
	args := globalOptions(s, p.Args[1:])
	s.DeclineIf(len(args) == 0, "without a subcommand")
	s.Command = args[0]
	run, known := commands[s.Command]
	s.DeclineIf(!known, "")
	s.CheckEnvironment()
	status := run(s, args[1:])
	s.Flush()
	return status
}

// globalOptions handles what precedes the subcommand. Git takes these only as whole words.
func globalOptions(s *repo.Session, args []string) []string {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		switch option := args[0]; {
		case option == "--no-pager" || option == "-P" || option == "--no-optional-locks":
			args = args[1:]
		case option == "-C" && len(args) > 1:
			changeDir(s, args[1])
			args = args[2:]
		case option == "-c" && len(args) > 1:
			name, value, assigned := strings.Cut(args[1], "=")
			key, ok := config.Canonical(name)
			s.DeclineIf(!ok, "-c with a malformed key")
			s.Overrides = append(s.Overrides, config.Entry{Key: key, Value: value, Bare: !assigned})
			args = args[2:]
		default:
			s.Decline("%s", option)
		}
	}
	return args
}

func changeDir(s *repo.Session, dir string) {
	if dir == "" {
		return
	}
	moved, err := s.FS.Chdir(dir)
	if err != nil {
		s.Die("cannot change to '%s': %s", dir, proc.Strerror(err))
	}
	s.FS = moved
}

// resolveAs finds the object of some type that a revision leads to. Git words each failure in
// its own way, so a caller that wants the message resolves the name itself.
func resolveAs(r *repo.Repo, revision string, kind object.Type) object.ID {
	id, ok := r.Resolve(revision)
	if !ok {
		r.Decline("with the unknown revision %q", revision)
	}
	return r.PeelTo(id, kind)
}

// summary returns a commit's short id and subject.
func summary(r *repo.Repo, id object.ID) string { return r.Abbrev(id) + " " + r.Commit(id).Subject() }

// count returns how many of the conditions hold.
func count(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}

// choose returns one of two values.
func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

// printPath prints a path as a record: as it is before a zero byte, or else quoted on a line.
func printPath(r *repo.Repo, path string, nul bool) {
	if nul {
		r.Print(path, "\x00")
	} else {
		r.Print(r.Quote(path), "\n")
	}
}
