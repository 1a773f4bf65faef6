package policy

import (
	"context"
	"fmt"

	"github.com/berth/berth/internal/pathrule"
	"github.com/berth/berth/pkg/api"
)

// HiddenPaths returns the patterns of the paths that a caller does not see in a workspace. After an error it may see nothing.
func (e *Engine) HiddenPaths(ctx context.Context, caller Caller, workspace Workspace) (patterns []string, err error) {
	if e.hides || workspace.Labels["hidden"] != "" {
		err = e.hidden.evaluate(ctx, Input{Action: ActionRead, Caller: caller, Workspace: workspace}.value(), timeLimit, &patterns)
	}
	return patterns, err
}

// completePaths closes the ways round a rule: what the caller may not read, its job may not see, and what a job was denied, its commit is.
func (e *Engine) completePaths(ctx context.Context, input Input, decision *Decision) error {
	unreadable, err := e.HiddenPaths(ctx, input.Caller, input.Workspace)
	if err != nil {
		return err
	}
	var granted Exec
	if input.Exec != nil {
		granted = *input.Exec
	}
	hidden, err := pathrule.Compile(decision.Hidden, unreadable, granted.Hidden)
	if err != nil {
		return fmt.Errorf("policy gave a malformed decision: hidden: %w", err)
	}
	readOnly, err := pathrule.Compile(decision.ReadOnly, granted.ReadOnly)
	if err != nil {
		return fmt.Errorf("policy gave a malformed decision: read_only: %w", err)
	}
	decision.Hidden, decision.ReadOnly = hidden.Texts(), readOnly.Texts()
	return nil
}

// guardPaths refuses a commit that changes a hidden or read-only path. It never names a hidden one.
func guardPaths(input Input, decision Decision) (Decision, error) {
	if input.Changes == nil || len(decision.Hidden)+len(decision.ReadOnly) == 0 {
		return decision, nil
	}
	hidden, _ := pathrule.Compile(decision.Hidden) // completePaths has checked both.
	readOnly, _ := pathrule.Compile(decision.ReadOnly)
	for change, err := range input.Changes {
		if err != nil {
			return Decision{}, err
		}
		path := string(change.Path)
		if pattern := hidden.Covering(path); pattern != "" {
			return refusal("the commit changes a path that the rule hidden[%q] covers", pattern), nil
		} else if pattern := readOnly.Covering(path); pattern != "" {
			return refusal("%.200q cannot be changed, by the rule read_only[%q]", path, pattern), nil
		} else if pattern := readOnly.Through(path); pattern != "" && change.Op != api.ChangeDelete {
			return refusal("%.200q cannot be changed, since the rule read_only[%q] leads through it", path, pattern), nil
		}
	}
	return decision, nil
}
