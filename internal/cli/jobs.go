package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

func (a *app) jobCommands() []*cobra.Command {
	return []*cobra.Command{a.execCommand(), a.jobsCommand(), a.logsCommand(), a.waitCommand(), a.killCommand(), a.forwardCommand()}
}

func (a *app) jobsCommand() *cobra.Command {
	var all bool
	command := a.clientCommand("jobs", "List the jobs and services that are running or queued", cobra.NoArgs, func(berth *client.Client, _ []string) error {
		jobs, err := a.findJobs(berth, all)
		if err != nil {
			return err
		} else if a.json {
			_, err = showAll(a, each(jobs), nil)
			return err
		}
		if len(jobs) == 0 && !all {
			a.aside("no job is running or queued; berth audit shows those that have been")
		}
		table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
		for _, job := range jobs {
			status, kind := job.Status, "job"
			if job.Status == api.StatusExited && job.ExitCode != nil {
				status = fmt.Sprint(status, " ", *job.ExitCode)
			}
			if job.ServiceOf != "" {
				kind = "service"
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", job.Job, job.Workspace, kind, status, job.Backend, clock(job.Submitted), safe(job.Command))
		}
		return table.Flush()
	})
	command.Long = "List the jobs and services that are running or queued: in the workspace, if one is named, and otherwise in all."
	command.Flags().BoolVarP(&all, "all", "a", false, "add those of the last four days that were services, were detached or took over a second")
	return command
}

func (a *app) findJobs(berth *client.Client, all bool) (jobs []api.Job, err error) {
	kinds, index := []bool{false}, map[string]int{}
	if all {
		kinds = append(kinds, true)
	}
	for _, ended := range kinds {
		for job, err := range berth.Jobs(a.ctx, api.ListJobsRequest{Workspace: cmp.Or(a.workspaceName, os.Getenv("BERTH_WORKSPACE")), Ended: ended}) {
			if err != nil {
				return nil, err
			} else if at, listed := index[job.Job]; listed { // It has ended meanwhile.
				jobs[at] = job
			} else {
				index[job.Job], jobs = len(jobs), append(jobs, job)
			}
		}
	}
	slices.SortStableFunc(jobs, func(a, b api.Job) int { return a.Submitted.Compare(b.Submitted) })
	return jobs, nil
}

func (a *app) logsCommand() *cobra.Command {
	var follow bool
	var offset int64
	command := a.clientCommand("logs [-f] JOB", "Show a job's output so far", cobra.ExactArgs(1), func(berth *client.Client, args []string) error {
		for log, err := range berth.Logs(a.ctx, args[0], client.LogsOptions{Offset: offset, Follow: follow}) {
			if a.ctx.Err() != nil {
				a.say("to go on from here: berth logs -f --offset %d %s", offset, args[0])
				return exitStatus(exitFailure)
			} else if err != nil {
				return err
			}
			if log.Offset > offset {
				a.say("%s of output were dropped, to make room for newer", size(log.Offset-offset))
			}
			if err := a.showLog(log); err != nil {
				return err
			}
			offset = log.Offset + int64(len(log.Data))
		}
		return nil
	})
	command.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the job ends")
	command.Flags().Int64Var(&offset, "offset", 0, "leave out so many `bytes`, counting both streams")
	return command
}

func (a *app) showLog(log client.Output) (err error) {
	switch {
	case a.json && log.Result != nil:
		err = writeJSON(a.stdout, map[string]any{"offset": log.Offset, "result": log.Result})
	case a.json && log.Stderr:
		err = writeJSON(a.stdout, map[string]any{"offset": log.Offset, "stderr": api.Text(log.Data)})
	case a.json:
		err = writeJSON(a.stdout, map[string]any{"offset": log.Offset, "stdout": api.Text(log.Data)})
	case log.Result != nil:
		a.explainEnding(log.Result)
	case log.Stderr:
		_, err = a.stderr.Write(log.Data)
	default:
		_, err = a.stdout.Write(log.Data)
	}
	return err
}

func (a *app) waitCommand() *cobra.Command {
	command := a.clientCommand("wait JOB", "Show a job's output, and wait for its end", cobra.ExactArgs(1), func(berth *client.Client, args []string) error {
		return a.attend(func(stdout, stderr io.Writer) (*api.Result, error) {
			return berth.Follow(a.ctx, args[0], stdout, stderr)
		})
	})
	command.Annotations = map[string]string{passesExitCode: "yes"}
	return command
}

func (a *app) killCommand() *cobra.Command {
	var signal string
	command := a.clientCommand("kill JOB", "Stop a job or a service, keeping its changes so far", cobra.ExactArgs(1), func(berth *client.Client, args []string) error {
		if signal != "" {
			return berth.Signal(a.ctx, args[0], signal)
		}
		return berth.Kill(a.ctx, args[0])
	})
	command.Flags().StringVarP(&signal, "signal", "s", "", "only send its processes the signal of this `name`, such as INT or HUP")
	return command
}
