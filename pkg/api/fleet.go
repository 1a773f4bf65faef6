package api

import "time"

// Status describes the fleet. The operator sees all of it. A token sees what the workers offer, and its own tenant's jobs.
type Status struct {
	// Tenant and Caller say who asked, and Token with what, unless that is the operator.
	Tenant         string   `json:"tenant"`
	Caller         string   `json:"caller"`
	Token          *Token   `json:"token,omitempty"`
	PolicyRevision string   `json:"policy_revision"`
	Workers        []Worker `json:"workers"`
	// Queues has an entry for each backend that has a worker or a job.
	Queues       []Queue       `json:"queues"`
	Coordinators []Coordinator `json:"coordinators,omitempty"`
}

// A Worker runs jobs on one backend. What it says of itself is up to two seconds old.
type Worker struct {
	ID      string `json:"id"`
	Backend string `json:"backend"`
	Slots   int    `json:"slots"`
	// Problem, if set, says why the worker takes no jobs, and what to do about it.
	Problem string `json:"problem,omitempty"`
	// Draining says that it is ending the jobs that it has, and takes no more.
	Draining bool `json:"draining,omitempty"`

	// The rest is for the operator alone.

	// Driver makes its Linux machines. Accelerator is what its virtual ones run on: kvm, tcg, or auto until one has started.
	Driver      string            `json:"driver,omitempty"`
	Accelerator string            `json:"accelerator,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	// Protocol is the version of the fleet's messages that it knows.
	Protocol int       `json:"protocol,omitempty"`
	Started  time.Time `json:"started,omitzero"`
	// Running counts the slots in use.
	Running int `json:"running,omitempty"`
	// Workspaces counts those that have a machine here. It has room for Machines.
	Workspaces int `json:"workspaces,omitempty"`
	Machines   int `json:"machines,omitempty"`
	// Images are those that its machines have now. It can run any other too.
	Images []string `json:"images,omitempty"`
	// Ended counts the jobs that it has ended since it started, and EndedMS adds up how long they ran.
	Ended   int64   `json:"ended,omitempty"`
	EndedMS float64 `json:"ended_ms,omitempty"`
}

// A Queue counts one backend's jobs that have not ended. Services are among the running.
type Queue struct {
	Backend string `json:"backend"`
	Waiting int    `json:"waiting"`
	Running int    `json:"running"`
}

// A Coordinator serves the API.
type Coordinator struct {
	ID       string    `json:"id"`
	Protocol int       `json:"protocol"`
	Started  time.Time `json:"started"`
	// Requests counts those that it has in hand.
	Requests int `json:"requests"`
}
