package audit

import "github.com/berth/berth/pkg/policy"

// Each table of a Summary keeps this many rows apart, and counts the rest together.
const maxRows = 10_000

// A Summary counts events.
type Summary struct {
	Decisions int `json:"decisions"`
	// Jobs counts each job once, by where it ended up: a backend, or the status of its refusal.
	Jobs counts `json:"jobs"`
	// Escalations counts them by cause, and EscalationReasons by what the isolate said.
	Escalations       counts `json:"escalations"`
	EscalationReasons counts `json:"escalation_reasons"`
	Refusals          counts `json:"refusals"`
	Hosts             counts `json:"hosts"`
}

type counts map[string]int

func (c counts) add(key string) {
	if c[key] == 0 && len(c) >= maxRows {
		key = "(others)"
	}
	c[key]++
}

// NewSummary returns an empty one.
func NewSummary() *Summary { return &Summary{0, counts{}, counts{}, counts{}, counts{}, counts{}} }

// Add counts the next event.
func (s *Summary) Add(e *Event) {
	s.Decisions++
	if !e.Result.Allow {
		s.Refusals.add(e.Result.Reason)
	} else if e.Input.Action == policy.ActionEgress {
		s.Hosts.add(e.Input.Host)
	}
	if e.Input.Action == policy.ActionExec {
		s.Jobs.add(Outcome(e.Result))
	}
	if escalation := e.Escalation(); escalation != nil {
		s.Escalations.add(escalation.Cause)
		s.EscalationReasons.add(escalation.Reason)
		if s.Jobs[escalation.From]--; s.Jobs[escalation.From] <= 0 { // The first decision may have been filtered out.
			delete(s.Jobs, escalation.From)
		}
	}
}
