package api

import "time"

// SubjectActivity sums up the jobs of the last 15 minutes: those of the caller's tenant, in the workspaces that its token is for.
// The operator gets those of all tenants.
const SubjectActivity = "berth.v1.activity" // {} → Activity

// Activity is the same at every coordinator. Its own Period has what ended in all the steps, and what is under way now.
type Activity struct {
	Period
	// Steps follow each other from Start. The last is not over.
	Start  time.Time `json:"start"`
	StepMS int64     `json:"step_ms"`
	Steps  []Period  `json:"steps"`
	// Partial says that not all jobs were counted: more than 200,000 ended or 2,000 are under way,
	// or their records took too long to read. Only in the last case does asking again count on.
	Partial bool `json:"partial,omitempty"`
}

// A Period has the jobs that ended in it, by backend, and the most that were queued, and running, at once.
type Period struct {
	Ended   map[string]EndedJobs `json:"ended,omitempty"`
	Queued  int                  `json:"queued"`
	Running int                  `json:"running"`
}

// EndedJobs sums up jobs that ran. Failed counts those of any status but StatusExited. The times are of Result.DurationMS.
type EndedJobs struct {
	Jobs     int     `json:"jobs"`
	Failed   int     `json:"failed"`
	MedianMS float64 `json:"median_ms"`
	P95MS    float64 `json:"p95_ms"`
}
