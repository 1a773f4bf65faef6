package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

func (a *app) historyCommands() []*cobra.Command {
	return []*cobra.Command{
		a.logCommand(), a.diffCommand(), a.snapshotCommand(),
		a.workspaceAction("restore REV", "Make the files what they were at a revision or a snapshot", cobra.ExactArgs(1), func(w client.Workspace, args []string) error {
			return a.rewrote(w.Restore(a.ctx, args[0]))
		}),
		a.workspaceAction("undo JOB|REV", "Revert one job or revision alone", cobra.ExactArgs(1), func(w client.Workspace, args []string) error {
			return a.rewrote(w.Undo(a.ctx, args[0]))
		}),
		a.forkCommand(), a.mergeCommand(),
	}
}

// brief returns a command's start, as one safe line.
func brief(command string) string {
	const shown = 100
	if runes := []rune(command); len(runes) > shown {
		command = string(runes[:shown]) + "…"
	}
	return safe(command)
}

func (a *app) logCommand() *cobra.Command {
	var limit int
	command := a.readingAction("log [PATH]", "Show who made each revision, newest first", cobra.MaximumNArgs(1), func(w client.Workspace, args []string) error {
		limited := func(yield func(api.Revision, error) bool) {
			count := 0
			for revision, err := range w.Log(a.ctx, api.LogRequest{Path: api.Text(strings.Join(args, ""))}) {
				// Revision 0 is the empty start, which nobody made.
				if count++; (err == nil && revision.Number == 0) || !yield(revision, err) || count == limit {
					return
				}
			}
		}
		_, err := showAll(a, limited, func(r api.Revision) string {
			return fmt.Sprintf("%-4d %s  %-25s  %-9s  %s  %s", r.Number, clock(r.Time), cmp.Or(r.Job, "-"), cmp.Or(r.Backend, "file call"), safe(r.Caller), brief(r.Command))
		})
		return err
	})
	command.Flags().IntVarP(&limit, "limit", "n", 0, "show at most this many `revisions`")
	return command
}

// parseRef reads REV, of the chosen workspace, or NAME@REV, or NAME@ for another's latest.
func (a *app) parseRef(berth *client.Client, text string) api.Ref {
	if name, revision, ok := strings.Cut(text, "@"); ok {
		return api.Ref{Workspace: cmp.Or(name, a.workspace()), Revision: revision}
	}
	// A bare word is a snapshot's name if the workspace has one, and otherwise a workspace's.
	own := api.Ref{Workspace: a.workspace(), Revision: text}
	if strings.Trim(text, "0123456789") == "" {
		return own
	} else if _, err := berth.Workspace(own.Workspace).At(text).Stat(a.ctx, "."); err == nil {
		return own
	} else if _, err := berth.Workspace(text).Info(a.ctx); err == nil {
		return api.Ref{Workspace: text}
	}
	return own
}

func (a *app) diffCommand() *cobra.Command {
	var list bool
	var path string
	command := a.clientCommand("diff [[FROM] TO]", "Show what differs between revisions or workspaces", cobra.MaximumNArgs(2), func(berth *client.Client, args []string) error {
		request, to := api.DiffRequest{Path: api.Text(path)}, api.Ref{Workspace: a.workspace()}
		if len(args) > 0 {
			to = a.parseRef(berth, args[len(args)-1])
		}
		if len(args) == 2 {
			request.From = a.parseRef(berth, args[0])
		} else if to.Workspace != a.workspace() {
			request.From = api.Ref{Workspace: a.workspace()}
		}
		if a.concerned = to.Workspace; request.From.Revision != "" && request.From.Workspace != to.Workspace {
			a.concerned = "WORKSPACE" // Either may lack its revision.
		}
		w := berth.Workspace(to.Workspace).At(to.Revision)
		if !list && !a.json {
			return w.Patch(a.ctx, request, a.patchOutput())
		}
		_, err := showAll(a, w.Diff(a.ctx, request), func(difference api.Difference) string {
			if cmp.Or(difference.New, difference.Old).Type == api.TypeDir {
				difference.Path += "/"
			}
			return changeLine(difference.Change)
		})
		return err
	})
	command.Long = "Show what differs, as a unified diff. Each side is a revision's number, a snapshot, a workspace, or WORKSPACE@REV.\n" +
		"One revision alone shows what it changed, and none the latest. One workspace alone is compared with the chosen one."
	command.Flags().BoolVar(&list, "list", false, "list the paths only")
	command.Flags().StringVar(&path, "path", "", "keep to this `path` and what is below it")
	return command
}

func (a *app) snapshotCommand() *cobra.Command {
	var remove bool
	command := a.readingAction("snapshot [NAME]", "Keep a revision by name, or list the names", cobra.MaximumNArgs(1), func(w client.Workspace, args []string) error {
		switch {
		case remove && len(args) == 0:
			return invalid("name the snapshot to delete")
		case remove:
			return w.DeleteSnapshot(a.ctx, args[0])
		case len(args) == 1:
			snapshot, err := w.Snapshot(a.ctx, args[0])
			if err != nil {
				return err
			}
			if snapshot.Warning != "" {
				a.say("%s", safe(snapshot.Warning))
			}
			return a.done(snapshot, "%s is revision %d", snapshot.Name, snapshot.Revision)
		}
		all, err := w.Snapshots(a.ctx)
		if err == nil {
			_, err = showAll(a, each(all), func(s api.Snapshot) string { return fmt.Sprintf("%-4d %s  %s", s.Revision, clock(s.Time), s.Name) })
		}
		return err
	})
	command.Flags().BoolVarP(&remove, "delete", "d", false, "remove the name")
	return command
}

func (a *app) forkCommand() *cobra.Command {
	var revision string
	command := a.clientCommand("fork SRC[@REV] DST", "Make a new workspace from another, in constant time", cobra.ExactArgs(2), func(berth *client.Client, args []string) error {
		source, at, _ := strings.Cut(args[0], "@")
		if source == "" {
			return &api.Error{Code: api.CodeInvalidName, Message: "name the workspace to fork"}
		}
		a.concerned = source
		fork, err := berth.Workspace(source).At(cmp.Or(at, revision)).Fork(a.ctx, api.ForkRequest{Name: args[1]})
		if err != nil {
			return err
		}
		if fork.Warning != "" {
			a.say("%s", safe(fork.Warning))
		}
		return a.done(fork, "forked %s at revision %d as %s", source, fork.Revision, fork.Name)
	})
	command.Flags().StringVar(&revision, "rev", "", "`revision`: a number or a snapshot's name (default: the latest)")
	return command
}

func (a *app) mergeCommand() *cobra.Command {
	var ours, theirs bool
	command := a.workspaceAction("merge SRC", "Take in what a fork changed", cobra.ExactArgs(1), func(w client.Workspace, args []string) error {
		request := api.MergeRequest{Source: args[0]}
		if ours {
			request.Prefer = "ours"
		} else if theirs {
			request.Prefer = "theirs"
		}
		return a.rewrote(w.Merge(a.ctx, request))
	})
	command.Long = "Take in what a fork, or another relative, changed: three-way, by path. If both changed a path, nothing is merged, and it is named."
	command.Flags().BoolVar(&ours, "ours", false, "where both changed a path, keep this workspace's")
	command.Flags().BoolVar(&theirs, "theirs", false, "where both changed a path, take the fork's")
	command.MarkFlagsMutuallyExclusive("ours", "theirs")
	return command
}
