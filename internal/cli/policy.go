package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/audit"
	"github.com/berth/berth/internal/policysource"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
	"github.com/berth/berth/pkg/policy"
)

func (a *app) policyCommand() *cobra.Command {
	inForce := func(status api.PolicyStatus, err error) error {
		if err != nil {
			return err
		}
		return a.done(status, "revision %s of the policy is in force", status.PolicyRevision)
	}
	return a.group("policy", "Test, replay and push policies",
		a.command("test [PATH...]", "Run a policy's Rego tests, beside the built-in policy", cobra.ArbitraryArgs, a.testPolicy),
		a.replayCommand(),
		a.clientCommand("push [PATH...]", "Put a policy in force on every coordinator, in place of the last", cobra.ArbitraryArgs, func(berth *client.Client, paths []string) error {
			engine, _, err := a.loadPolicy(paths)
			if err != nil {
				return err
			}
			return inForce(berth.PushPolicy(a.ctx, engine.Archive()))
		}),
		a.clientCommand("reset", "Go back from a pushed policy to BERTH_POLICY's", cobra.NoArgs, func(berth *client.Client, _ []string) error {
			return inForce(berth.ResetPolicy(a.ctx))
		}))
}

// loadPolicy reads files, folders and bundles, or else those of BERTH_POLICY. It returns their tests too.
func (a *app) loadPolicy(paths []string) (*policy.Engine, map[string]string, error) {
	if len(paths) == 0 {
		paths = filepath.SplitList(os.Getenv("BERTH_POLICY"))
	}
	if len(paths) == 0 {
		return nil, nil, invalid("name the policy's files, folders or bundles, or set BERTH_POLICY")
	}
	sources, err := policysource.Read(paths)
	var engine *policy.Engine
	if err == nil {
		archive, _ := json.Marshal(sources) // Its data came from JSON.
		engine, err = policy.Parse(a.ctx, archive, policy.ParseOptions{Upgrade: true})
	}
	if err != nil {
		return nil, nil, invalid("%v", err)
	}
	return engine, sources.Tests, nil
}

func (a *app) testPolicy(paths []string) error {
	engine, tests, err := a.loadPolicy(paths)
	if err != nil {
		return err
	}
	results, err := policysource.Test(a.ctx, engine.Archive(), tests)
	if err != nil {
		return invalid("%v", err)
	} else if len(results) == 0 {
		return invalid("the policy compiles, but has no tests: write rules named test_… in a file whose name ends in _test.rego")
	}
	failed := 0
	for _, result := range results {
		verdict := "ok  "
		if !result.Passed {
			verdict, failed = "FAIL", failed+1
		}
		if err := a.show(result, "%s", strings.TrimSpace(fmt.Sprintf("%s  %s  %s  %s", verdict, safe(result.Name), safe(result.Location), safe(result.Problem)))); err != nil {
			return err
		}
	}
	if a.say("%d passed, %d failed", len(results)-failed, failed); failed > 0 {
		return exitStatus(exitFailure)
	}
	return nil
}

func (a *app) replayCommand() *cobra.Command {
	var filter api.AuditRequest
	command := a.clientCommand("replay [PATH...]", "List the logged decisions that a policy would change", cobra.ArbitraryArgs, func(berth *client.Client, paths []string) error {
		candidate, _, err := a.loadPolicy(paths)
		if err != nil {
			return err
		}
		var replayed, changed, skipped int
		err = eachEvent(a.decisions(berth, filter), func(event *audit.Event) error {
			if !event.Replayable() {
				skipped++
				return nil
			}
			decision, differs, err := event.Replay(a.ctx, candidate)
			if replayed++; err != nil || !differs {
				return err
			}
			changed++
			before, after, why := audit.Outcome(event.Result), audit.Outcome(decision), decision.Reason
			if before == after {
				why = "now " + strings.Join(strings.Fields(strings.Join(grants(decision), "; ")), " ") // Without the columns' padding.
			}
			change := map[string]any{"decision_id": event.DecisionID, "timestamp": event.Timestamp, "input": event.Input, "before": event.Result, "after": decision}
			return a.show(change, "%s", eventLine(event, before+" -> "+after, why))
		})
		if err == nil {
			a.say("%d of %d decisions would change; %d more were not policy's, or are not logged whole. Reads and commits that were allowed are not in the log.", changed, replayed, skipped)
		}
		return err
	})
	filterFlags(command.Flags(), &filter)
	return command
}

// grants words all that a decision gives, but for its backend.
func grants(d policy.Decision) (lines []string) {
	if limits := d.Limits; limits != (policy.Limits{}) {
		line := fmt.Sprintf("%-10s memory %s, output %s", "limits", size(limits.MemoryBytes), size(limits.OutputBytes))
		if d.Backend != api.BackendIsolate {
			line += fmt.Sprintf(", %d CPUs, %d processes, scratch %s", limits.CPUs, limits.Processes, size(limits.ScratchBytes))
		}
		lines = append(lines, line)
	}
	if d.CanEscalate {
		lines = append(lines, "escalates  to Linux, if the isolate declines")
	}
	for _, grant := range []struct {
		name   string
		values []string
	}{{"image", strings.Fields(d.Image)}, {"hidden", d.Hidden}, {"read-only", d.ReadOnly}, {"networks", d.Networks}, {"secrets", d.Secrets}} {
		if len(grant.values) > 0 {
			lines = append(lines, fmt.Sprintf("%-10s %s", grant.name, safe(strings.Join(grant.values, ", "))))
		}
	}
	return lines
}

func (a *app) explainDecision(berth *client.Client, request api.ExecRequest) error {
	explanation, err := berth.Explain(a.ctx, request)
	if err != nil {
		return err
	}
	var input policy.Input
	var decision policy.Decision
	if err := cmp.Or(json.Unmarshal(explanation.Input, &input), json.Unmarshal(explanation.Decision, &decision)); err != nil {
		return err
	}
	lines := append([]string{"decision   " + safe(audit.Outcome(decision)), "reason     " + safe(decision.Reason)}, grants(decision)...)
	if input.Exec != nil && len(input.Exec.Hosts) > 0 {
		lines = append(lines, "asks for   "+strings.Join(input.Exec.Hosts, ", "))
	}
	if err := a.show(explanation, "%s\npolicy     revision %s", strings.Join(lines, "\n"), explanation.PolicyRevision); err != nil || decision.Allow {
		return err
	}
	return exitStatus(exitNotExited)
}
