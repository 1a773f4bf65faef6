package api

import (
	"encoding/json"
	"time"
)

// The subjects for policy.
const (
	SubjectExplain     = "berth.v1.explain"      // ExecRequest → Explanation
	SubjectPolicyPush  = "berth.v1.policy.push"  // {}, with a policy's archive attached in gzip → PolicyStatus
	SubjectPolicyReset = "berth.v1.policy.reset" // {} → PolicyStatus
)

// An Explanation is what policy would be told of a job, and what it would decide.
type Explanation struct {
	PolicyRevision string          `json:"policy_revision"`
	Input          json.RawMessage `json:"input"`
	Decision       json.RawMessage `json:"decision"`
}

// PolicyStatus names the policy that is now in force.
type PolicyStatus struct {
	PolicyRevision string `json:"policy_revision"`
}

// An AuditRequest asks for the decisions that match all that it names, oldest first.
type AuditRequest struct {
	Workspace string `json:"workspace,omitempty"`
	// Tenant is for the operator, to whom "*" gives all.
	Tenant  string    `json:"tenant,omitempty"`
	Since   time.Time `json:"since,omitzero"`
	Until   time.Time `json:"until,omitzero"`
	Caller  string    `json:"caller,omitempty"`
	Job     string    `json:"job,omitempty"`
	Action  string    `json:"action,omitempty"`
	Backend string    `json:"backend,omitempty"`
	// Outcome is "allowed", "refused", "escalated", or the status of a refusal, such as "denied".
	Outcome string `json:"outcome,omitempty"`
	// Follow has the reply wait up to ten seconds for an event, and always say that more follow.
	Follow bool `json:"follow,omitempty"`
	// Latest asks instead for pages of at most so many, newest first.
	Latest int    `json:"latest,omitempty"`
	Cursor uint64 `json:"cursor,omitempty"`
}

// Audit is a page of the decision log, in OPA's event format. More follow if Cursor is set, even after an empty page.
type Audit struct {
	Events []json.RawMessage `json:"events"`
	Cursor uint64            `json:"cursor,omitempty"`
}
