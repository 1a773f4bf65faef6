package policy

import (
	"iter"

	"github.com/berth/berth/pkg/api"
)

// The actions that policy is asked about.
const (
	ActionExec    = "exec"
	ActionCommit  = "commit"
	ActionRead    = "read"
	ActionEgress  = "egress"
	ActionPublish = "publish"
	ActionAdmin   = "admin"
)

// Input is what a policy sees as input.
type Input struct {
	Action    string    `json:"action"`
	Caller    Caller    `json:"caller"`
	Workspace Workspace `json:"workspace"`
	// Exec comes with ActionExec, and with a job's commit and egress.
	Exec *Exec `json:"exec,omitempty"`
	// Operation names a file call or an administrative one, such as "write" or "workspace.delete".
	Operation string `json:"operation,omitempty"`
	// Path is what a read asks for, resolved.
	Path string `json:"path,omitempty"`
	// Target names what an administrative call is about, where that is no workspace: a token, a secret, a tenant, an image.
	Target string `json:"target,omitempty"`
	// Host and Port come with ActionEgress. Asked says that one of Exec.Hosts covers them, and Secrets names those bound to them.
	Host    string   `json:"host,omitempty"`
	Port    int      `json:"port,omitempty"`
	Asked   bool     `json:"asked,omitempty"`
	Secrets []string `json:"secrets,omitempty"`
	// Mounts gives each source by its mount's name: those of a job, of a call that reads them, or that a call sets.
	Mounts map[string]string `json:"mounts,omitempty"`
	// Labels are those that an administrative call sets. An empty value removes.
	Labels map[string]string `json:"labels,omitempty"`
	// Settings are the limits that it sets: quota_bytes, expire_after_ms, retain_for_ms, retain_revisions.
	Settings map[string]int64 `json:"settings,omitempty"`
	// Changes comes with ActionCommit. It is read only if the policy refers to it.
	Changes iter.Seq2[api.Change, error] `json:"-"`
}

// A Caller is who asks.
type Caller struct {
	Tenant string `json:"tenant"`
	Name   string `json:"name"`
	// Token is the ID of the caller's token. The operator has none.
	Token string `json:"token,omitempty"`
}

// A Workspace is what is asked about. One that does not exist yet has no labels.
type Workspace struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels"`
}

// Exec describes a job. It never holds the environment's values or the standard input.
type Exec struct {
	Job      string `json:"job"`
	Command  string `json:"command"`
	Language string `json:"language"`
	// Programs are those that the command names. A script can run others, so rules on them only steer.
	Programs []string `json:"programs"`
	// Lacks names what the isolate is known to lack.
	Lacks []string `json:"lacks"`
	// Backend is the one asked for. Available are those that workers offer.
	Backend    string          `json:"backend"`
	Available  []string        `json:"available"`
	TimeoutMS  int64           `json:"timeout_ms"`
	DryRun     bool            `json:"dry_run"`
	Escalation *api.Escalation `json:"escalation,omitempty"`
	// Image and Hosts are what the job or its workspace asks for.
	Image string   `json:"image"`
	Hosts []string `json:"hosts"`
	// Terminal and Detach send a shell job straight to Linux. Service marks the processes that a job left behind.
	Terminal bool `json:"terminal"`
	Detach   bool `json:"detach"`
	Service  bool `json:"service"`
	// Hidden and ReadOnly are what the decision to run the job said. They hold for its commit too.
	Hidden   []string `json:"hidden,omitempty"`
	ReadOnly []string `json:"read_only,omitempty"`
}

// A Decision is the value of data.berth.decision.
type Decision struct {
	Allow  bool   `json:"allow"`
	Reason string `json:"reason,omitempty"`
	// Status is the one that a refused job ends with.
	Status  string `json:"status,omitempty"`
	Backend string `json:"backend,omitempty"`
	// CanEscalate says that a Linux backend would take the job if the isolate declined it.
	CanEscalate bool   `json:"can_escalate,omitempty"`
	Limits      Limits `json:"limits,omitzero"`
	Image       string `json:"image,omitempty"`
	// Hidden are the patterns of the paths that the caller does not see, and ReadOnly of those that it cannot change.
	Hidden   []string `json:"hidden,omitempty"`
	ReadOnly []string `json:"read_only,omitempty"`
	// Networks and Secrets come with ActionEgress: the closed addresses that may be dialled, and the secrets that are sent.
	Networks []string `json:"networks,omitempty"`
	Secrets  []string `json:"secrets,omitempty"`
	// Regenerated comes with a commit. See Regenerates.
	Regenerated []string `json:"regenerated,omitempty"`
}

// Limits bound a job. All but the first two apply only to Linux backends.
type Limits struct {
	MemoryBytes  int64 `json:"memory_bytes"`
	OutputBytes  int64 `json:"output_bytes"`
	CPUs         int   `json:"cpus,omitempty"`
	Processes    int   `json:"processes,omitempty"`
	ScratchBytes int64 `json:"scratch_bytes,omitempty"`
}
