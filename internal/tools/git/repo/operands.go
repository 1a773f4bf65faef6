package repo

import (
	"regexp"
	"strings"
)

const dashesAdvice = "\nUse '--' to separate paths from revisions, like this:\n'git <command> [<revision>...] -- [<file>...]'"

var wildcard = regexp.MustCompile(`^(?:[^\\]|\\.)*[*?[]`)

// NamesFile reports whether an argument, without any short pathspec magic, is a file that exists.
func (r *Repo) NamesFile(arg string) bool {
	if len(arg) >= 2 && arg[0] == ':' && strings.ContainsAny(arg[1:2], "/!^") {
		if arg[1] == '/' {
			return r.Exists(r.Top + arg[1:])
		}
		return arg[2:] == "" || r.Exists(arg[2:])
	}
	return r.Exists(arg)
}

// VerifyNotPath ends the command if a revision that no "--" follows is also a file.
func (r *Repo) VerifyNotPath(arg string) {
	if r.NamesFile(arg) {
		r.Die("ambiguous argument '%s': both revision and filename"+dashesAdvice, arg)
	}
}

// VerifyPaths ends the command unless arguments that no "--" precedes are plainly paths.
// The first may have been meant as a revision.
func (r *Repo) VerifyPaths(args []string, firstMayBeRevision bool) {
	for i, arg := range args {
		r.DeclineIf(strings.HasPrefix(arg, "-"), "with an option after a path")
		switch {
		case wildcard.MatchString(arg) || strings.HasPrefix(arg, ":(") || r.NamesFile(arg):
		case i > 0 || !firstMayBeRevision:
			r.Die("%s: no such path in the working tree.\nUse 'git <command> -- <path>...' to specify paths that do not exist locally.", arg)
		default:
			r.ExplainMissingPath(arg)
			r.Die("ambiguous argument '%s': unknown revision or path not in the working tree."+dashesAdvice, arg)
		}
	}
}

// ExplainMissingPath ends the command if a name that did not resolve has the form REVISION:PATH.
func (r *Repo) ExplainMissingPath(arg string) {
	revision, path, hasPath := strings.Cut(arg, ":")
	if !hasPath {
		return
	}
	r.DeclineIf(revision == "", "with a path that the index lacks")
	if _, ok := r.Resolve(revision); !ok {
		r.Die("invalid object name '%s'.", revision)
	}
	if path = r.RevisionPath(path); r.Exists(path) {
		r.DeclineIf(r.Prefix != "", "with a path that the revision lacks")
		r.Die("path '%s' exists on disk, but not in '%s'", path, revision)
	}
	_, nearby := r.Resolve(revision + ":" + r.Prefix + path)
	r.DeclineIf(nearby, "with a path that the revision lacks")
	r.Die("path '%s' does not exist in '%s'", path, revision)
}
