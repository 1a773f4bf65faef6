package api

import (
	"encoding/json"
	"unicode/utf8"
)

// The backends, and the request to let policy choose.
const (
	BackendAuto      = "auto"
	BackendIsolate   = "isolate"
	BackendContainer = "container"
	BackendVM        = "vm"
)

// Limits of an ExecRequest. A command can be as long as Linux lets one argument be. More input can follow: see StdinOpen.
const (
	MaxCommandBytes = 128<<10 - 1
	MaxEnvBytes     = 128 << 10
	MaxStdinBytes   = 512 << 10
)

// An ExecRequest submits a job. Only Command is required.
type ExecRequest struct {
	// Workspace defaults to "default". Its first job creates it.
	Workspace string `json:"workspace,omitempty"`
	Command   Text   `json:"command"`
	Backend   string `json:"backend,omitempty"`
	// Language is "sh", the default, or "js", whose module gets Input.
	Language string          `json:"language,omitempty"`
	Input    json.RawMessage `json:"input,omitempty"`
	// Args follow the program and the module in a JavaScript job's process.argv.
	Args []string `json:"args,omitempty"`
	// Image takes the place of the workspace's label "image".
	Image string `json:"image,omitempty"`
	// Net asks for hosts, besides those of the workspace's label "net". Each is HOST or HOST:PORT, and may start with "*.".
	Net []string `json:"net,omitempty"`
	// TimeoutMS defaults to ten minutes, and is at most 24 hours.
	TimeoutMS int64           `json:"timeout_ms,omitempty"`
	Cwd       Text            `json:"cwd,omitempty"`
	Env       map[string]Text `json:"env,omitempty"`
	// At most one of Stdin and StdinBase64 is set.
	Stdin       Text   `json:"stdin,omitempty"`
	StdinBase64 []byte `json:"stdin_base64,omitzero"`
	// StdinOpen says that more input follows, through SubjectJobInput. The reply then comes at once, as for Detach.
	StdinOpen bool `json:"stdin_open,omitempty"`
	// Terminal gives the job one for all three streams. Its output comes as standard output.
	Terminal *Terminal `json:"terminal,omitempty"`
	// Shell names a working directory and exported variables that last from job to job.
	Shell string `json:"shell,omitempty"`
	// DryRun reports the changes and commits nothing. Atomic commits only on exit 0.
	DryRun bool `json:"dry_run,omitempty"`
	Atomic bool `json:"atomic,omitempty"`
	// ID makes the request safe to repeat: within a workspace, the same ID gives the same job.
	ID string `json:"id,omitempty"`
	// Detach has the reply come at once, with StatusRunning. Stream has it come so unless the job
	// ends quickly with little output. SubjectJobRead then gives the rest.
	Detach bool `json:"detach,omitempty"`
	Stream bool `json:"stream,omitempty"`
}

// A Terminal is 24 by 80 and of the type "xterm", unless it says otherwise.
type Terminal struct {
	Rows    uint16 `json:"rows,omitempty"`
	Columns uint16 `json:"columns,omitempty"`
	// Type is the value of TERM.
	Type string `json:"type,omitempty"`
}

// The statuses of a job.
const (
	StatusExited      = "exited"
	StatusTimeout     = "timeout"
	StatusKilled      = "killed"
	StatusDenied      = "denied"
	StatusUnsupported = "unsupported"
	StatusConflict    = "conflict"
	StatusLost        = "lost"
	StatusFailed      = "failed"
	// StatusRunning comes only in answer to Detach, Stream or StdinOpen, and in a list of jobs.
	StatusRunning = "running"
	// StatusQueued comes only in a list of jobs.
	StatusQueued = "queued"
)

// A Result says how a job ended.
type Result struct {
	Job       string `json:"job"`
	Workspace string `json:"workspace"`
	Status    string `json:"status"`
	// ExitCode is nil unless the command ran to its end.
	ExitCode *int   `json:"exit_code,omitempty"`
	Backend  string `json:"backend,omitempty"`
	// Reason says why the job went to its backend or, under any status but StatusExited, why it ended so.
	Reason     string      `json:"reason"`
	DecisionID string      `json:"decision_id"`
	Escalation *Escalation `json:"escalation,omitempty"`
	// Limit names the limit that the job, or one of its processes, reached.
	Limit string `json:"limit,omitempty"`
	// NewMachine says that the job was the first on its Linux machine, so no process of an earlier job still runs there.
	NewMachine bool     `json:"new_machine,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`

	// Base is the revision that the job saw. Revision is the one that it made, or else Base.
	Base     uint64 `json:"base"`
	Revision uint64 `json:"revision"`
	// Changes are the job's, whether or not they were committed.
	Changes          []Change `json:"changes"`
	ChangesTruncated bool     `json:"changes_truncated,omitempty"`
	// KeptIn names the fork that holds the changes of a job that met a conflict.
	KeptIn string `json:"kept_in,omitempty"`
	// Service is the job that the processes became which this one left running.
	Service string `json:"service,omitempty"`

	// Output that is not UTF-8 is in the Base64 field instead. Use Output to get either.
	Stdout          string `json:"stdout"`
	Stderr          string `json:"stderr"`
	StdoutBase64    []byte `json:"stdout_base64,omitempty"`
	StderrBase64    []byte `json:"stderr_base64,omitempty"`
	StdoutTruncated bool   `json:"stdout_truncated,omitempty"`
	StderrTruncated bool   `json:"stderr_truncated,omitempty"`

	// Value is what a JavaScript module returned.
	Value json.RawMessage `json:"value,omitempty"`

	DurationMS float64 `json:"duration_ms"`
	// Usage comes from the Linux backends.
	Usage Usage `json:"usage,omitzero"`
	// Hosts are those that the job reached.
	Hosts []HostUse `json:"hosts,omitempty"`
}

// Usage is what a job took of its machine.
type Usage struct {
	CPUMS           float64 `json:"cpu_ms"`
	PeakMemoryBytes int64   `json:"peak_memory_bytes"`
	// SyncedInBytes is the content that crossed into Linux, and SyncedOutBytes what came back.
	SyncedInBytes  int64 `json:"synced_in_bytes"`
	SyncedOutBytes int64 `json:"synced_out_bytes"`
}

// A HostUse sums up a job's traffic with one HOST:PORT.
type HostUse struct {
	Host          string `json:"host"`
	SentBytes     int64  `json:"sent_bytes"`
	ReceivedBytes int64  `json:"received_bytes"`
}

// Output returns the bytes of both streams.
func (r *Result) Output() (stdout, stderr []byte) {
	return append([]byte(r.Stdout), r.StdoutBase64...), append([]byte(r.Stderr), r.StderrBase64...)
}

// SetOutput sets both streams, each in the field that suits it.
func (r *Result) SetOutput(stdout, stderr []byte) {
	r.Stdout, r.StdoutBase64 = textOrBytes(stdout)
	r.Stderr, r.StderrBase64 = textOrBytes(stderr)
}

func textOrBytes(data []byte) (string, []byte) {
	if utf8.Valid(data) {
		return string(data), nil
	}
	return "", data
}

// An Escalation is an attempt that was abandoned.
type Escalation struct {
	From string `json:"from"`
	// Cause is one of program, flag, syntax, path, size, slow, fault and limit.
	Cause  string `json:"cause"`
	Reason string `json:"reason"`
}

// The operations of a Change.
const (
	ChangeAdd    = "add"
	ChangeModify = "modify"
	ChangeDelete = "delete"
)

// A Change is a path that was written. A directory is listed only if it is empty or its mode changed.
type Change struct {
	Path Text   `json:"path"`
	Op   string `json:"op"`
}
