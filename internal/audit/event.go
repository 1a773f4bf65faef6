// Package audit reads the decision log's events: it filters them, sums them up, and puts them to another policy.
package audit

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/policy"
)

// An Event is what readers use of OPA's decision-log event.
type Event struct {
	DecisionID string    `json:"decision_id"`
	Timestamp  time.Time `json:"timestamp"`
	Input      struct {
		policy.Input
		Listed []api.Change `json:"changes"`
	} `json:"input"`
	Result policy.Decision `json:"result"`
	Erased []string        `json:"erased"`
	Custom struct {
		Veto  bool     `json:"veto"`
		Added []string `json:"added"`
		// Changes counts them, if there were too many to list.
		Changes map[string]int `json:"changes"`
	} `json:"custom"`
}

// Decode parses an event.
func Decode(data []byte) (*Event, error) {
	event := &Event{}
	return event, json.Unmarshal(data, event)
}

// Escalation returns why the isolate gave up, if the event is the decision that followed.
func (e *Event) Escalation() *api.Escalation {
	if exec := e.Input.Exec; exec != nil && e.Input.Action == policy.ActionExec && !exec.Service {
		return exec.Escalation
	}
	return nil
}

// Outcome words a decision in brief: its backend, the status of its refusal, or "allowed".
func Outcome(decision policy.Decision) string {
	return cmp.Or(decision.Backend, decision.Status, "allowed")
}

var choices = map[string][]string{
	"action":  {policy.ActionExec, policy.ActionCommit, policy.ActionRead, policy.ActionEgress, policy.ActionPublish, policy.ActionAdmin},
	"backend": {api.BackendIsolate, api.BackendContainer, api.BackendVM},
	"outcome": {"allowed", "refused", "escalated", api.StatusDenied, api.StatusUnsupported, api.StatusFailed},
}

// CheckFilter refuses a filter that no event could match, since an empty answer would pass for a clean record.
func CheckFilter(filter api.AuditRequest) error {
	for field, value := range map[string]string{"action": filter.Action, "backend": filter.Backend, "outcome": filter.Outcome} {
		if value != "" && !slices.Contains(choices[field], value) {
			return fmt.Errorf("unknown %s %.40q: use %s", field, value, strings.Join(choices[field], ", "))
		}
	}
	if !filter.Until.IsZero() && filter.Until.Before(filter.Since) {
		return errors.New("the span of time ends before it begins")
	}
	return nil
}

// Matches applies a filter, but for its tenant and workspace.
func (e *Event) Matches(filter api.AuditRequest) bool {
	is := func(wanted string, values ...string) bool { return wanted == "" || slices.Contains(values, wanted) }
	outcomes, job := []string{"refused", e.Result.Status}, e.Input.Target
	if e.Result.Allow {
		outcomes = []string{"allowed"}
	}
	if e.Escalation() != nil {
		outcomes = append(outcomes, "escalated")
	}
	if e.Input.Exec != nil {
		job = e.Input.Exec.Job
	}
	return !e.Timestamp.Before(filter.Since) && (filter.Until.IsZero() || e.Timestamp.Before(filter.Until)) &&
		is(filter.Caller, e.Input.Caller.Name, e.Input.Caller.Token) && is(filter.Job, job) && is(filter.Action, e.Input.Action) &&
		is(filter.Backend, e.Result.Backend) && is(filter.Outcome, outcomes...)
}
