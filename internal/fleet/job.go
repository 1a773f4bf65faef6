package fleet

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/berth/berth/internal/image"
	"github.com/berth/berth/internal/mount"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
	"github.com/berth/berth/pkg/policy"
)

const (
	// MaxQueueWait is how long a job may wait for a worker before it fails.
	MaxQueueWait = time.Hour
	// MaxTimeout is the longest that a job may run, and how long a service does.
	MaxTimeout = 24 * time.Hour
	// Grace is how long a worker gets to commit a job after its timeout. A coordinator then declares it lost.
	Grace = 15 * time.Minute
)

// The reasons of jobs that ended in the queue.
const (
	KilledWaiting = "the job was killed before it started"
	WaitedTooLong = "the job reached the limit of an hour in the queue"
)

// A Ticket is what any process needs in order to end a job.
type Ticket struct {
	ID        string        `json:"id"`
	Caller    policy.Caller `json:"caller"`
	Workspace string        `json:"workspace"`
	Submitted time.Time     `json:"submitted"`
	Timeout   time.Duration `json:"timeout"`
	// Summary is the start of the command.
	Summary api.Text `json:"summary,omitempty"`
	// StdinOpen says that more input follows, as controls.
	StdinOpen bool `json:"stdin_open,omitempty"`
	// ServiceOf names the job that left this one's processes running.
	ServiceOf string `json:"service_of,omitempty"`

	// These are of the latest decision.
	Backend    string          `json:"backend"`
	Reason     string          `json:"reason"`
	DecisionID string          `json:"decision_id"`
	Escalation *api.Escalation `json:"escalation,omitempty"`
}

// A Job is a decided request, as it travels to a worker.
type Job struct {
	// Protocol is the version that a process must know to handle the job.
	Protocol int `json:"protocol"`
	Ticket
	// Keyed says that its caller may submit it again, so the queue may have a second copy.
	Keyed bool `json:"keyed,omitempty"`
	// Exec is what policy was told. Its Command is left out on the way, since it may not be UTF-8.
	Exec    policy.Exec `json:"exec"`
	Command []byte      `json:"command"`
	// Cwd is absolute, or empty for the default.
	Cwd    api.Text `json:"cwd,omitempty"`
	Env    [][]byte `json:"env,omitempty"`
	Stdin  []byte   `json:"stdin,omitzero"`
	Shell  string   `json:"shell,omitempty"`
	Atomic bool     `json:"atomic,omitempty"`
	Input  []byte   `json:"input,omitempty"`
	Args   [][]byte `json:"args,omitempty"`

	Terminal *api.Terminal `json:"terminal,omitempty"`

	PolicyRevision string        `json:"policy_revision"`
	CanEscalate    bool          `json:"can_escalate,omitempty"`
	Limits         policy.Limits `json:"limits"`
	// Mounts are the workspace's, as policy was told of them.
	Mounts mount.Set `json:"mounts,omitempty"`
	// Labels is the digest of the workspace's labels that policy was told.
	Labels string `json:"labels,omitempty"`
	// Reached holds the hosts of the attempts that were abandoned.
	Reached []api.HostUse `json:"reached,omitempty"`
	// Image is what policy decided.
	Image string `json:"image,omitempty"`
	// Root is what the coordinator found Image to be. It is nil for the host's software.
	Root *image.Ref `json:"root,omitempty"`
}

// MaxJobBytes bounds a job's Size, so that it fits one NATS message with its decision.
const MaxJobBytes = 680 << 10

// Size adds up the command, its arguments, the environment and the input.
func (j *Job) Size() int {
	size := len(j.Command) + len(j.Stdin) + len(j.Input)
	for _, word := range slices.Concat(j.Env, j.Args) {
		size += len(word) + 4
	}
	return size
}

// A Listed is a job in a listing.
type Listed struct {
	Ticket
	// Delivered says that the queue has given it to a worker.
	Delivered bool `json:"-"`
	// Cursor is for listing on from there.
	Cursor uint64 `json:"-"`

	header nats.Header
	data   []byte
}

// Taken reports whether an isolate worker has the job. No start is recorded for such a job.
func (l Listed) Taken(state State) bool {
	return l.Delivered && l.Backend == api.BackendIsolate && !state.GivenBack()
}

// Key names the job's workspace.
func (t Ticket) Key() jetstreamfs.Key {
	return jetstreamfs.Key{Tenant: t.Caller.Tenant, Name: t.Workspace}
}

// Ref names the job.
func (t Ticket) Ref() JobRef { return JobRef{t.Caller.Tenant, t.ID} }

// Deadline is when a job that has not ended is given up: it has had time to queue, run and commit on two backends.
func (t Ticket) Deadline() time.Time {
	return t.Submitted.Add(MaxQueueWait + 2*(t.Timeout+Grace))
}

// Result returns a result with all that is known before the job runs. An empty reason is the decision's.
func (t Ticket) Result(status, reason string) api.Result {
	if reason == "" {
		reason = t.Reason
	}
	return api.Result{
		Job: t.ID, Workspace: t.Workspace, Status: status, Backend: t.Backend, Reason: reason, DecisionID: t.DecisionID,
		Escalation: t.Escalation, Changes: []api.Change{}, DurationMS: float64(time.Since(t.Submitted).Microseconds()) / 1000,
	}
}

// Ending is Result as the ledger keeps it.
func (t Ticket) Ending(status, reason string) Ending {
	return Ending{Result: t.Result(status, reason), Caller: t.Caller.Name}
}

// PolicyInput returns what policy is told about the job.
func (j *Job) PolicyInput(action string, labels map[string]string) policy.Input {
	exec := j.Exec
	exec.Command, exec.Escalation = string(j.Command), j.Escalation
	return policy.Input{Action: action, Caller: j.Caller, Workspace: policy.Workspace{Name: j.Workspace, Labels: labels}, Exec: &exec, Mounts: j.Mounts}
}

// A JobRef names a job. Both parts have been checked.
type JobRef struct{ Tenant, ID string }

func (r JobRef) key() string { return token(r.Tenant) + "." + r.ID }

// token fits a checked name into one token of a subject.
func token(name string) string { return strings.ReplaceAll(name, ".", "=") }

func untoken(token string) string { return strings.ReplaceAll(token, "=", ".") }

var (
	idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)
	validJobID = regexp.MustCompile(`^j[0-9a-z]{24}$`)
)

// NewJobID returns an ID. They sort by time, so that a workspace's receipts grow at one end.
func NewJobID() string {
	var id [15]byte
	binary.BigEndian.PutUint64(id[:], uint64(time.Now().UnixMilli())<<16)
	rand.Read(id[6:])
	return "j" + idEncoding.EncodeToString(id[:])
}

// KeyedJobID returns the ID that a caller's key always gives in a workspace.
func KeyedJobID(workspaceID, key string) string {
	hash := sha256.Sum256([]byte(workspaceID + "\x00" + key))
	return "j" + idEncoding.EncodeToString(hash[:15])
}

// ValidJobID reports whether a string has the form of a job's ID.
func ValidJobID(id string) bool { return validJobID.MatchString(id) }

// NewConnectionID returns the ID of a connection to a port. It is never that of a job.
func NewConnectionID() string { return "c" + strings.ToLower(rand.Text()[:24]) }

// ValidConnectionID reports whether a string has the form of a connection's ID.
func ValidConnectionID(id string) bool { return strings.HasPrefix(id, "c") && ValidJobID("j"+id[1:]) }
