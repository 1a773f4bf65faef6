package audit

import (
	"context"
	"reflect"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/policy"
)

// Replayable reports whether policy made the decision, on an input that the log holds whole.
func (e *Event) Replayable() bool {
	return !e.Custom.Veto && e.Erased == nil && e.Custom.Changes == nil
}

// Replay returns what another policy would have decided, and whether that differs in more than its wording.
func (e *Event) Replay(ctx context.Context, candidate *policy.Engine) (decision policy.Decision, differs bool, err error) {
	input := e.Input.Input
	input.Changes = func(yield func(api.Change, error) bool) {
		for _, change := range e.Input.Listed {
			if !yield(change, nil) {
				return
			}
		}
	}
	if input.Exec != nil { // These were the old policy's grants.
		exec := *input.Exec
		exec.Hidden, exec.ReadOnly, input.Exec = nil, nil, &exec
	}
	decision, err = candidate.Decide(ctx, input)
	return decision, !reflect.DeepEqual(substance(decision), substance(e.Result)), err
}

func substance(decision policy.Decision) policy.Decision {
	decision.Reason = ""
	for _, list := range []*[]string{&decision.Hidden, &decision.ReadOnly, &decision.Networks, &decision.Secrets, &decision.Regenerated} {
		if len(*list) == 0 {
			*list = nil
		}
	}
	return decision
}
