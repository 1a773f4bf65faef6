package api

import "time"

// The subjects about jobs that have been submitted, and about their machines' ports.
const (
	SubjectJobList   = "berth.v1.job.list"   // ListJobsRequest → Jobs
	SubjectJobInput  = "berth.v1.job.input"  // InputRequest, with the bytes attached → Written
	SubjectJobResize = "berth.v1.job.resize" // ResizeRequest → {}
	SubjectJobSignal = "berth.v1.job.signal" // SignalRequest → {}

	SubjectPortDial  = "berth.v1.port.dial"  // DialRequest → Connection
	SubjectPortWrite = "berth.v1.port.write" // PortRequest, with the bytes attached → Written
	SubjectPortRead  = "berth.v1.port.read"  // PortRequest → Received, with the bytes attached
	SubjectPortClose = "berth.v1.port.close" // PortRequest → {}
)

// A JobRequest names a job.
type JobRequest struct {
	Job string `json:"job"`
}

// A ReadJobRequest says where to read a job's output from.
type ReadJobRequest struct {
	Job string `json:"job"`
	// Cursor is zero at first, and then that of the last JobEvents.
	Cursor uint64 `json:"cursor,omitempty"`
	// Offset leaves out the output before it. It counts the bytes of both streams, in the order given.
	Offset int64 `json:"offset,omitempty"`
	// NoWait has the reply come at once, even if it is empty.
	NoWait bool `json:"no_wait,omitempty"`
}

// JobEvents is the next part of a job's whole output and changes. The reply waits up to ten seconds for one.
type JobEvents struct {
	Workspace string `json:"workspace"`
	// Output says how the attached bytes divide between the streams. Offset is that of the first.
	Output  []OutputRun `json:"output,omitempty"`
	Offset  int64       `json:"offset,omitempty"`
	Changes []Change    `json:"changes,omitempty"`
	Cursor  uint64      `json:"cursor"`
	// Result comes with the last part, and holds no output or changes of its own.
	Result *Result `json:"result,omitempty"`
	// The totals come with it. A reader that got less came after the oldest output had been dropped.
	StdoutBytes int64 `json:"stdout_bytes,omitempty"`
	StderrBytes int64 `json:"stderr_bytes,omitempty"`
}

// An OutputRun is a run of attached bytes, from standard output or standard error.
type OutputRun struct {
	Stderr bool `json:"stderr,omitempty"`
	Bytes  int  `json:"bytes"`
}

// A ListJobsRequest asks for the jobs that are queued or running, in one workspace or in all.
type ListJobsRequest struct {
	Workspace string `json:"workspace,omitempty"`
	// Ended asks instead for those that have ended. That covers services, and jobs that were detached or took over a second.
	Ended  bool   `json:"ended,omitempty"`
	Cursor uint64 `json:"cursor,omitempty"`
}

// Jobs is a page of jobs, oldest first. Cursor is zero on the last.
type Jobs struct {
	Jobs   []Job  `json:"jobs"`
	Cursor uint64 `json:"cursor,omitempty"`
}

// A Job is an entry in a list of jobs.
type Job struct {
	Job       string `json:"job"`
	Workspace string `json:"workspace"`
	Status    string `json:"status"`
	ExitCode  *int   `json:"exit_code,omitempty"`
	Backend   string `json:"backend"`
	Caller    string `json:"caller"`
	// Command is cut to 200 bytes.
	Command   Text      `json:"command"`
	Submitted time.Time `json:"submitted"`
	// ServiceOf names the job that left these processes running.
	ServiceOf string `json:"service_of,omitempty"`
}

// An InputRequest gives more standard input to a job that has StdinOpen.
type InputRequest struct {
	Job string `json:"job"`
	// Offset is that of the first attached byte. It counts the input that came with the ExecRequest too.
	Offset int64 `json:"offset"`
	// End says that the input ends after these bytes.
	End bool `json:"end,omitempty"`
}

// Written says how much of an input has been taken. The reply waits up to ten seconds for room, and
// then the sender repeats the rest. Bytes that come twice count once.
type Written struct {
	Offset int64 `json:"offset"`
	// Closed says that no more is taken: the end has come, or the reader is gone.
	Closed bool `json:"closed,omitempty"`
}

// A ResizeRequest changes the size of a job's terminal.
type ResizeRequest struct {
	Job     string `json:"job"`
	Rows    uint16 `json:"rows"`
	Columns uint16 `json:"columns"`
}

// A SignalRequest sends a signal to all of a Linux job's processes.
type SignalRequest struct {
	Job string `json:"job"`
	// Signal is a name, such as "INT" or "SIGUSR1".
	Signal string `json:"signal"`
}

// A DialRequest connects to a TCP port on the loopback of a workspace's machine.
type DialRequest struct {
	Workspace string `json:"workspace,omitempty"`
	Port      uint16 `json:"port"`
}

// A Connection is its caller's alone. It is closed after a minute without a request.
type Connection struct {
	Workspace string `json:"workspace"`
	ID        string `json:"connection"`
}

// A PortRequest writes to a Connection, reads from it or closes it.
type PortRequest struct {
	Connection
	// Offset counts the bytes that have gone before in the same direction.
	Offset int64 `json:"offset,omitempty"`
	// End says that nothing is written after these bytes.
	End bool `json:"end,omitempty"`
}

// Received comes with the next bytes of a connection. The reply waits up to ten seconds for some.
type Received struct {
	End bool `json:"end,omitempty"`
}
