package cli

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/standalone"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

const (
	// A shell is stuck until its completion answers.
	completionPatience = 1500 * time.Millisecond
	maxCandidates      = 1000
	recentRevisions    = 30
)

// A lister yields the candidates for a word, each with a description. It ends at the first error.
type lister func(berth *client.Client, word string) iter.Seq2[string, string]

// addCompletion says what each argument and flag may be. In a list of arguments, the last repeats if the usage has "...".
func (a *app) addCompletion(root *cobra.Command) {
	type arguments = []cobra.CompletionFunc
	one := func(choices ...string) cobra.CompletionFunc {
		return cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
	}
	nothing, local, folder := one(), cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault), cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	path, workspace, job, image := a.remotely(a.paths), a.remotely(a.workspaceNames), a.remotely(a.jobIDs), a.remotely(a.imageNames)
	revision := a.remotely(a.snapshotNames, a.revisionNumbers)
	either := a.remotely(a.snapshotNames, a.revisionNumbers, a.workspaceNames)
	byCommand := map[string]arguments{
		"logs": {job}, "wait": {job}, "kill": {job}, "undo": {a.remotely(a.revisionNumbers, a.committedJobs)},
		"read": {path}, "ls": {path}, "stat": {path}, "find": {path}, "watch": {path}, "write": {path}, "mkdir": {path}, "rm": {path}, "mv": {path}, "cp": {path},
		"publish": {path}, "log": {path}, "symlink": {path, path}, "edit": {path, nothing}, "grep": {nothing, path}, "chmod": {nothing, path},
		"import": {local}, "export": {local}, "apply": {folder}, "nats-config": {folder},
		"diff": {either, either}, "restore": {revision}, "snapshot": {a.remotely(a.snapshotNames)}, "fork": {workspace}, "merge": {workspace},
		"workspace rm": {workspace}, "workspace set": {workspace}, "workspace reset-machine": {workspace}, "workspace label": {workspace, nothing},
		"image rm": {image}, "image import": {nothing, local}, "policy test": {local}, "policy push": {local}, "policy replay": {local},
		"help": {commandNames, commandNames},
	}
	backends := []string{api.BackendIsolate, api.BackendContainer, api.BackendVM}
	byFlag := map[string]cobra.CompletionFunc{
		"workspace": workspace, "workspaces": workspace, "rev": revision, "job": job, "image": image, "cwd": path, "path": path, "import": folder,
		"exec backend": one(append(backends, api.BackendAuto)...), "backend": one(backends...), "lang": one("sh", "js"),
		"type": one(api.TypeFile, api.TypeDir, api.TypeSymlink), "format": one("tar", "tar.gz", "zip"), "signal": one("HUP", "INT", "TERM", "USR1", "USR2"),
		"action": one("exec", "commit", "read", "egress", "publish", "admin"), "outcome": one("allowed", "refused", "escalated", "denied", "unsupported", "failed"),
	}
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	for name, command := range tree(root) {
		if each := byCommand[name]; each != nil {
			command.ValidArgsFunction = func(command *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
				if len(args) >= len(each) && !strings.Contains(command.Use, "...") {
					return nothing(command, args, word)
				}
				return each[min(len(args), len(each)-1)](command, args, word)
			}
		}
		register := func(flag *pflag.Flag) {
			for _, key := range []string{name + " " + flag.Name, flag.Name} {
				if complete := byFlag[key]; complete != nil {
					_ = command.RegisterFlagCompletionFunc(flag.Name, complete) // The first stands.
				}
			}
		}
		command.Flags().VisitAll(register)
		command.PersistentFlags().VisitAll(register)
	}
}

func commandNames(help *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	parent, _, _ := help.Root().Find(args)
	for _, command := range parent.Commands() {
		if command.IsAvailableCommand() {
			names = append(names, cobra.CompletionWithDesc(command.Name(), command.Short))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// inert reports whether a shell takes a character as itself. A job chooses the names, and completion scripts expand what they are given.
func inert(r rune) bool {
	return unicode.In(r, unicode.Letter, unicode.Digit) || strings.ContainsRune(" ._-+@,/", r)
}

// remotely completes from a server that is running. It starts none, and gives what it has when its patience ends.
func (a *app) remotely(listers ...lister) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, word string) (candidates []string, directive cobra.ShellCompDirective) {
		var cancel context.CancelFunc
		a.ctx, cancel = context.WithTimeout(a.ctx, completionPatience)
		defer cancel()
		directive = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
		connected := make(chan *client.Client, 1)
		go func() { connected <- a.connectIfRunning() }()
		var berth *client.Client
		select {
		case berth = <-connected:
		case <-a.ctx.Done():
		}
		if berth == nil {
			return nil, directive
		}
		seen := map[string]bool{}
		for _, list := range listers {
			for name, description := range list(berth, word) {
				if len(candidates) == maxCandidates {
					break
				} else if seen[name] || !strings.HasPrefix(name, word) || strings.HasPrefix(name, "-") || strings.ContainsFunc(name, func(r rune) bool { return !inert(r) }) {
					continue
				}
				if seen[name] = true; strings.HasSuffix(name, "/") {
					directive |= cobra.ShellCompDirectiveNoSpace
				}
				words := strings.FieldsFunc(description, func(r rune) bool { return r == ' ' || !inert(r) })
				candidates = append(candidates, strings.TrimSuffix(fmt.Sprintf("%s\t%.60s", name, strings.Join(words, " ")), "\t"))
			}
		}
		return candidates, directive
	}
}

// connectIfRunning returns nil if there is no server to ask. The process's end closes the connection.
func (a *app) connectIfRunning() *client.Client {
	var address standalone.Address
	if !a.remote() {
		home, err := standalone.DefaultHome()
		running := false
		if err == nil {
			address, running, _ = home.Running()
		}
		if !running {
			return nil
		}
	}
	conn, err := a.dial(address)
	if err != nil {
		return nil
	}
	return client.New(conn)
}

// described turns a listing into candidates. It passes over those with no name.
func described[T any](listing iter.Seq2[T, error], describe func(T) (name, description string)) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for item, err := range listing {
			if err != nil {
				return
			} else if name, description := describe(item); name != "" && !yield(name, description) {
				return
			}
		}
	}
}

func (a *app) paths(berth *client.Client, word string) iter.Seq2[string, string] {
	dir := word[:strings.LastIndex(word, "/")+1]
	return described(berth.Workspace(a.workspace()).List(a.ctx, dir+"."), func(entry api.Entry) (string, string) {
		name := dir + string(entry.Path[strings.LastIndex(string(entry.Path), "/")+1:])
		if entry.Type == api.TypeDir {
			name += "/"
		}
		return name, ""
	})
}

func (a *app) workspaceNames(berth *client.Client, _ string) iter.Seq2[string, string] {
	return described(berth.Workspaces(a.ctx), func(w api.Workspace) (string, string) { return w.Name, "" })
}

func (a *app) imageNames(berth *client.Client, _ string) iter.Seq2[string, string] {
	images, _ := berth.Images(a.ctx)
	return described(each(images), func(image api.Image) (string, string) { return image.Name, "" })
}

func (a *app) snapshotNames(berth *client.Client, _ string) iter.Seq2[string, string] {
	snapshots, _ := berth.Workspace(a.workspace()).Snapshots(a.ctx)
	return described(each(snapshots), func(s api.Snapshot) (string, string) { return s.Name, fmt.Sprint("revision ", s.Revision) })
}

func (a *app) recentLog(berth *client.Client) iter.Seq2[api.Revision, error] {
	var log api.Log
	_ = berth.Call(a.ctx, api.SubjectLog, api.LogRequest{Ref: api.Ref{Workspace: a.workspace()}, Limit: recentRevisions}, &log) // An error leaves it empty.
	return each(log.Revisions)
}

func (a *app) revisionNumbers(berth *client.Client, _ string) iter.Seq2[string, string] {
	return described(a.recentLog(berth), func(r api.Revision) (string, string) { return strings.TrimPrefix(fmt.Sprint(r.Number), "0"), r.Command })
}

func (a *app) committedJobs(berth *client.Client, _ string) iter.Seq2[string, string] {
	return described(a.recentLog(berth), func(r api.Revision) (string, string) { return r.Job, r.Command })
}

// jobIDs yields the jobs that are under way, and then those that lately changed the workspace.
func (a *app) jobIDs(berth *client.Client, word string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for job, err := range berth.Jobs(a.ctx, api.ListJobsRequest{Workspace: cmp.Or(a.workspaceName, os.Getenv("BERTH_WORKSPACE"))}) {
			if err != nil || !yield(job.Job, job.Status+" "+string(job.Command)) {
				return
			}
		}
		a.committedJobs(berth, word)(yield)
	}
}
