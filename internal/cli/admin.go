package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

func (a *app) fsckCommand() *cobra.Command {
	return a.clientCommand("fsck", "Verify every stored byte, and name the damaged paths", cobra.NoArgs, func(berth *client.Client, _ []string) error {
		report, err := berth.Fsck(a.ctx, api.FsckRequest{Workspace: a.workspaceName})
		if err == nil && !a.json {
			_, err = showAll(a, each(report.Problems), func(p api.Problem) string {
				return strings.Join(slices.DeleteFunc([]string{p.Workspace, p.Where, safe(p.Path), p.Message}, func(s string) bool { return s == "" }), ": ")
			})
		}
		if err != nil {
			return err
		}
		verdict := "all is sound"
		if report.ProblemsTruncated {
			verdict = fmt.Sprintf("more than %d problems", len(report.Problems))
		} else if len(report.Problems) > 0 {
			verdict = fmt.Sprintf("%d damaged; to repair a file, write it again or use berth import --resend", len(report.Problems))
		}
		err = a.done(report, "checked %s workspaces, %s chunks, %s: %s", humanize.Comma(report.Workspaces), humanize.Comma(report.Chunks), size(report.Bytes), verdict)
		if err == nil && len(report.Problems) > 0 {
			return exitStatus(exitFailure)
		}
		return err
	})
}

// partly ends a command that went on past a problem.
func (a *app) partly(problem string, err error) error {
	if err != nil || problem == "" {
		return err
	}
	a.say("%s", problem)
	return exitStatus(exitFailure)
}

func (a *app) gcCommand() *cobra.Command {
	return a.clientCommand("gc", "Collect garbage now", cobra.NoArgs, func(berth *client.Client, _ []string) error {
		report, err := berth.GC(a.ctx)
		if err != nil {
			return err
		}
		if len(report.Deferred) > 0 {
			a.say("left for a later run, since they are in use: %s", strings.Join(report.Deferred, ", "))
		}
		return a.partly(report.Problem, a.done(report, "freed %s; deleted %d packs and %d expired workspaces; pruned %d revisions",
			size(report.DeletedBytes-report.RewrittenBytes), report.DeletedPacks, report.ExpiredWorkspaces, report.PrunedRevisions))
	})
}

func (a *app) recoverCommand() *cobra.Command {
	return a.clientCommand("recover", "Rebuild the workspaces that JetStream lost, from their backups", cobra.NoArgs, func(berth *client.Client, _ []string) error {
		report, err := berth.Recover(a.ctx)
		if err == nil && !a.json {
			_, err = showAll(a, each(report.Workspaces), workspaceLine)
		}
		if err != nil {
			return err
		} else if report.Count == 0 {
			return a.partly(report.Problem, a.done(report, "no workspace with a backup is missing"))
		}
		return a.partly(report.Problem, a.done(report, "recovered %d workspaces, each as of the time shown; the newest change is of %s, %s",
			report.Count, clock(report.Newest), humanize.Time(report.Newest)))
	})
}
