package guestproto

import "time"

// An Order tells the guest one thing about a job.
type Order struct {
	_     struct{} `cbor:",toarray"`
	Job   uint64
	Start *Start
	// Stdin is acknowledged with Report.TookStdin. None is sent until a first such report says that the job has started.
	Stdin    []byte
	EndStdin bool
	// Ack acknowledges one report of output or changes.
	Ack bool
	// Stop ends the job's processes. Its changes are still reported.
	Stop bool
	// Signal is for all of the job's processes, and Resize for its terminal.
	Signal int
	Resize *Terminal
	Step   *Step
}

// A Step is for a service, which has answered the last one.
type Step struct {
	Do StepKind
	// Changes come with StepApply. Their chunks have data and no hashes.
	Changes []Change
}

// A StepKind says what a service is to do. It starts out paused, and takes no other order while it is.
type StepKind uint8

// The kinds of step.
const (
	// StepPause stops the processes, and reports what they have changed since the last pause.
	StepPause StepKind = iota + 1
	// StepPeek is StepPause, if they have changed anything.
	StepPeek
	// StepApply makes changes to their files.
	StepApply
	// StepResume lets them go on.
	StepResume
	// StepClose ends them, and the job.
	StepClose
)

// A Terminal has a size, and a Name for the variable TERM.
type Terminal struct {
	Rows, Columns uint16
	Name          string
}

// Start describes a job.
type Start struct {
	Command   string
	Cwd       string
	Env       []string
	GitConfig []byte
	KeepShell bool
	// HasStdin asks for a pipe as the job's input, in place of /dev/null.
	HasStdin bool
	// Terminal takes the place of all three streams. Its output is reported as Stdout.
	Terminal *Terminal
	// Proxy asks for the proxy variables. Roots holds certificates, as PEM, to trust beside the image's own.
	Proxy bool
	Roots []byte
	// MayStay lets the processes that the shell leaves go on as a service.
	MayStay bool
	Limits  Limits
	View    View
	// Mounts, if the job has any, is the top directory of their view.
	Mounts *Entry
	// Now is the worker's time, in nanoseconds since 1970. A virtual machine sets its clock by it.
	Now int64
}

// Limits are those that the guest enforces. All are positive.
type Limits struct {
	MemoryBytes  int64
	CPUs         int
	Processes    int
	ScratchBytes int64
}

// A Limit names a bound that a job reached.
type Limit string

// The limits that a guest can name.
const (
	LimitMemory    Limit = "memory"
	LimitProcesses Limit = "processes"
	LimitScratch   Limit = "scratch"
	LimitChanges   Limit = "changes"
)

// A Report tells the worker one thing about a job.
type Report struct {
	_              struct{} `cbor:",toarray"`
	Job            uint64
	Stdout, Stderr []byte
	TookStdin      bool
	Exit           *Exit
	Changes        []Change
	Done           *Done
}

// Exit says that all of a job's processes have ended, or are paused.
type Exit struct {
	// Code is as a shell reports it: 128 plus the signal for a process that was killed.
	Code int
	// Stopped says that an order to stop came before the shell's end.
	Stopped bool
	// NoCode says that a service ended by itself, and that Code is not known.
	NoCode bool
	Shell  *Shell
	// GitConfig is what the job left in ~/.gitconfig, if GitConfigChanged.
	GitConfig        []byte
	GitConfigChanged bool
	Usage            Usage
}

// Usage is what a job's processes took.
type Usage struct {
	CPU       time.Duration
	PeakBytes int64
}

// Shell is a shell's last working directory and exported variables.
type Shell struct {
	Cwd string
	Env []string
}

// Done is a job's last report, unless it Stays. It comes without an Exit if the job could not start.
type Done struct {
	Warnings []string
	// Failure says why the job could not start, or why its changes are incomplete.
	Failure string
	// NoCwd says that the failure is the working directory's.
	NoCwd bool
	// Limit is the limit that the job reached, if any.
	Limit Limit
	// Outgrown says that the changes themselves pass Limit, and so are incomplete.
	Outgrown bool
	// Stays says that the job takes further steps. Paused says that StepPeek found changes.
	Stays, Paused bool
}

// An Op is a kind of change.
type Op uint8

// The kinds of change. A directory's change comes before those inside it.
const (
	// OpRemove removes Path and all below it.
	OpRemove Op = iota + 1
	// OpKeepDir makes Path a directory, which keeps its entries if it is one already.
	OpKeepDir
	// OpNewDir makes Path an empty directory.
	OpNewDir
	// OpMoveDir makes Path a copy of the base's directory From.
	OpMoveDir
	// OpSymlink makes Path a symbolic link to Target.
	OpSymlink
	// OpFile makes Path a file of Size bytes in Chunks. Those without data are in the base's file From.
	OpFile
	// OpAppend adds Chunks to the file of the change before it, which said More.
	OpAppend
)

// A Change is one step from a job's base to what the job left. The root's path is empty.
type Change struct {
	_       struct{} `cbor:",toarray"`
	Op      Op
	Path    string
	From    string
	Perm    uint32
	Owner   Owner // only in a save
	ModTime int64
	Size    int64
	Target  string
	Chunks  []Chunk
	More    bool
}

// A Chunk is a piece of a file. It has no Data if it is a hole or the file's old content holds it, and may lack its Hash if it has Data.
type Chunk struct {
	_    struct{} `cbor:",toarray"`
	Hash Hash
	Data Bytes
}
