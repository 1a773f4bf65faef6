package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/hostrule"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

func (a *app) workspaceCommand() *cobra.Command {
	return a.group("workspace", "List, label, limit and delete workspaces; a first job or import creates one",
		a.clientCommand("ls", "List workspaces", cobra.NoArgs, func(berth *client.Client, _ []string) error {
			count, err := showAll(a, berth.Workspaces(a.ctx), workspaceLine)
			if err == nil && count == 0 {
				a.aside("there are no workspaces yet: berth import -w NAME DIR makes one")
			}
			return err
		}),
		a.clientCommand("rm NAME...", "Delete workspaces, with their history", cobra.MinimumNArgs(1), func(berth *client.Client, args []string) error {
			return eachPath(args, func(name string) error { return berth.Workspace(name).Delete(a.ctx) })
		}),
		a.clientCommand("label NAME K=V...", "Set labels, which policy sees; K= removes one", cobra.MinimumNArgs(2), func(berth *client.Client, args []string) error {
			request := api.ConfigureWorkspaceRequest{Labels: map[string]string{}}
			for _, label := range args[1:] {
				key, value, ok := strings.Cut(label, "=")
				if request.Labels[key] = value; !ok {
					return invalid("the label %q is not K=V", label)
				}
			}
			return a.configure(berth, args[0], request)
		}),
		a.setCommand(), a.resetMachineCommand(),
	)
}

func workspaceLine(w api.Workspace) string {
	line := fmt.Sprintf("%-24s revision %-5d %9s entries %9s  %s", w.Name, w.Revision, humanize.Comma(w.Entries), size(w.Bytes), clock(w.Updated))
	for _, key := range slices.Sorted(maps.Keys(w.Labels)) {
		line += "  " + key + "=" + safe(w.Labels[key])
	}
	return line
}

func (a *app) configure(berth *client.Client, name string, request api.ConfigureWorkspaceRequest) error {
	if name == "" {
		return &api.Error{Code: api.CodeInvalidName, Message: "invalid workspace name: it is empty"}
	}
	_, before := berth.Workspace(name).Info(a.ctx)
	workspace, err := berth.Workspace(name).Configure(a.ctx, request)
	if err == nil && errors.Is(before, fs.ErrNotExist) {
		a.say("created the workspace %s", name)
	}
	if err != nil || !a.json {
		return err
	}
	return writeJSON(a.stdout, workspace)
}

func (a *app) setCommand() *cobra.Command {
	var request api.ConfigureWorkspaceRequest
	command := a.clientCommand("set NAME", "Set a workspace's hosts, quota, expiry and retention", cobra.ExactArgs(1), func(berth *client.Client, args []string) error {
		return a.configure(berth, args[0], request)
	})
	flags := command.Flags()
	flags.Func("net", "the `hosts` that all its jobs ask for, in place of those before ('': none)", func(text string) error {
		hosts, err := hostrule.Parse(request.Labels[hostrule.Label], text)
		request.Labels = map[string]string{hostrule.Label: strings.Join(hosts, ",")}
		return err
	})
	flags.Func("quota", "the most that the files may add up to, as a `size` such as 10GiB (0: no limit)", byteCount(&request.QuotaBytes))
	flags.Func("expire-after", "delete the workspace once it has not changed for this `duration`, such as 12h or 7d (0: never)", milliseconds(&request.ExpireAfterMS))
	flags.Func("retain-for", "keep history for this `duration` (0: 30d)", milliseconds(&request.RetainForMS))
	flags.Func("retain-revisions", "keep at most this `number` of revisions (0: no limit)", func(text string) error {
		count, err := strconv.ParseUint(text, 10, 64)
		request.RetainRevisions = &count
		return err
	})
	command.MarkFlagsOneRequired("net", "quota", "expire-after", "retain-for", "retain-revisions")
	return command
}

func byteCount(into **int64) func(string) error {
	return func(text string) error {
		bytes, err := humanize.ParseBytes(text)
		if err != nil || bytes > math.MaxInt64 || strings.Contains(text, ",") { // Some write 1,5 where others write 1.5.
			return errors.New("not a size such as 500MB or 1.5GiB")
		}
		*into = new(int64(bytes))
		return nil
	}
}

// milliseconds parses Go's durations, and whole days.
func milliseconds(into **int64) func(string) error {
	return func(text string) error {
		duration, err := time.ParseDuration(text)
		if days, ok := strings.CutSuffix(text, "d"); ok {
			var count uint64
			count, err = strconv.ParseUint(days, 10, 16)
			duration = time.Duration(count) * 24 * time.Hour
		}
		if err != nil || (duration != 0 && duration < time.Millisecond) {
			return errors.New("not a duration such as 90m, 12h or 7d")
		}
		*into = new(duration.Milliseconds())
		return nil
	}
}
