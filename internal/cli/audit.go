package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/audit"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

func (a *app) auditCommand() *cobra.Command {
	var filter api.AuditRequest
	var summary bool
	command := a.clientCommand("audit", "Show why each job went where it did, and every refusal", cobra.NoArgs, func(berth *client.Client, _ []string) error {
		if summary {
			return a.sumUp(a.decisions(berth, filter))
		} else if !filter.Follow {
			_, err := showAll(a, a.decisions(berth, filter), auditLine)
			return err
		}
		for event, err := range a.decisions(berth, filter) { // Each line is shown as it comes.
			if a.ctx.Err() != nil {
				return nil
			} else if err != nil {
				return err
			} else if err := a.show(event, "%s", auditLine(event)); err != nil {
				return err
			}
		}
		return nil
	})
	command.Long = "Show the decision log, oldest first, of one workspace or of all. With --json, the lines are OPA's decision-log events."
	filterFlags(command.Flags(), &filter)
	command.Flags().BoolVarP(&filter.Follow, "follow", "f", false, "go on as decisions are made")
	command.Flags().BoolVar(&summary, "summary", false, "sum up: the share of each backend, the causes of escalation, refusals and hosts")
	command.MarkFlagsMutuallyExclusive("follow", "summary")
	return command
}

func filterFlags(flags *pflag.FlagSet, filter *api.AuditRequest) {
	flags.Func("since", "from this `time` on: a date, a time as the log shows it or in RFC 3339, or how long ago, such as 2h or 7d", moment(&filter.Since))
	flags.Func("until", "up to this `time`", moment(&filter.Until))
	flags.StringVar(&filter.Caller, "caller", "", "only of the caller with this `name` or token ID")
	flags.StringVar(&filter.Job, "job", "", "only about this `job`")
	flags.StringVar(&filter.Action, "action", "", "only this `action`: exec, commit, read, egress, publish or admin")
	flags.StringVar(&filter.Backend, "backend", "", "only jobs sent to this `backend`: isolate, container or vm")
	flags.StringVar(&filter.Outcome, "outcome", "", "only this `outcome`: allowed, refused, escalated, denied, unsupported or failed")
	flags.StringVar(&filter.Tenant, "tenant", "", "for the operator: this `tenant`'s, or with '*' all")
}

func moment(into *time.Time) func(string) error {
	return func(text string) (err error) {
		var ago *int64
		if milliseconds(&ago)(text) == nil {
			*into = time.Now().Add(-time.Duration(*ago) * time.Millisecond)
			return nil
		}
		for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", "2006-01-02T15:04", time.DateOnly} {
			if *into, err = time.ParseInLocation(layout, text, time.Local); err == nil {
				return nil
			}
		}
		return errors.New("not a time such as 2h, 7d, 2026-01-31 or '2026-01-31 14:00'")
	}
}

func (a *app) decisions(berth *client.Client, filter api.AuditRequest) iter.Seq2[json.RawMessage, error] {
	filter.Workspace = cmp.Or(a.workspaceName, os.Getenv("BERTH_WORKSPACE"))
	return berth.Audit(a.ctx, filter)
}

func eachEvent(events iter.Seq2[json.RawMessage, error], use func(*audit.Event) error) error {
	for raw, err := range events {
		var event *audit.Event
		if err == nil {
			event, err = audit.Decode(raw)
		}
		if err == nil {
			err = use(event)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func auditLine(raw json.RawMessage) string {
	event, err := audit.Decode(raw)
	if err != nil {
		return safe(string(raw))
	}
	reason := event.Result.Reason
	if escalation := event.Escalation(); escalation != nil {
		reason = "the " + escalation.From + " gave up: " + reason
	}
	if len(event.Custom.Added) > 0 {
		reason += "; adds " + strings.Join(event.Custom.Added, ", ")
	}
	if len(event.Result.Secrets) > 0 {
		reason += "; sends the secret " + strings.Join(event.Result.Secrets, ", ")
	}
	if mounts := event.Input.Mounts; len(mounts) > 0 && event.Result.Allow {
		reason = strings.TrimPrefix(reason+"; mounts "+strings.Join(slices.Sorted(maps.Values(mounts)), ", "), "; ")
	}
	return eventLine(event, audit.Outcome(event.Result), reason)
}

func eventLine(event *audit.Event, outcome, reason string) string {
	input := event.Input
	what := strings.Join(strings.Fields(input.Operation+" "+safe(input.Target)), " ")
	if input.Host != "" {
		what = input.Exec.Job + "  " + safe(net.JoinHostPort(input.Host, strconv.Itoa(input.Port)))
	} else if input.Exec != nil {
		what = input.Exec.Job + "  " + brief(input.Exec.Command)
	} else if input.Path != "" {
		what += " " + safe(input.Path)
	}
	line := fmt.Sprintf("%s  %s/%s  %s  %-6s  %-11s  %s", clock(event.Timestamp), input.Caller.Tenant, input.Caller.Name,
		safe(cmp.Or(input.Workspace.Name, "-")), input.Action, safe(outcome), what)
	if reason != "" {
		line += "  (" + safe(reason) + ")"
	}
	return line
}

func (a *app) sumUp(events iter.Seq2[json.RawMessage, error]) error {
	summary := audit.NewSummary()
	if err := eachEvent(events, func(event *audit.Event) error { summary.Add(event); return nil }); err != nil {
		return err
	}
	return a.show(summary, "%d decisions%s%s%s%s%s", summary.Decisions, table("Jobs", summary.Jobs), table("Escalations by cause", summary.Escalations),
		table("Escalations by reason", summary.EscalationReasons), table("Refusals", summary.Refusals), table("Hosts", summary.Hosts))
}

// table shows the largest counts, each with its share.
func table(title string, counts map[string]int) string {
	const rows = 10
	if len(counts) == 0 {
		return ""
	}
	text, total := "\n\n"+title, 0
	for _, count := range counts {
		total += count
	}
	keys := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	for _, key := range keys[:min(len(keys), rows)] {
		text += fmt.Sprintf("\n%8d  %5.1f%%  %s", counts[key], 100*float64(counts[key])/float64(total), safe(key))
	}
	if len(keys) > rows {
		text += fmt.Sprintf("\n                  and %d more, which --json shows", len(keys)-rows)
	}
	return text
}
