// Package machine runs jobs on Linux machines: a pool of them, and the worker's side of the
// protocol that their computerd speaks. A Driver supplies the machines.
//
// The guest is hostile. It is served only the trees of its running jobs, by path, and whatever
// it sends is checked and bounded. One that breaks the protocol is destroyed.
package machine

import (
	"context"
	"io"

	"github.com/berth/berth/internal/job"
)

// A Driver makes machines of one kind. It is safe for concurrent use.
type Driver interface {
	// Check says quickly what the host lacks for this driver, and what to do about it.
	Check(ctx context.Context) error
	// Size returns the machine that a job needs. All its limits are positive.
	Size(limits job.Limits) Size
	// Start starts a machine, which outlives ctx but not this process. It need not wait for
	// computerd to be ready.
	Start(ctx context.Context, size Size) (Machine, error)
	// Close frees what the driver holds, once its machines have been destroyed.
	Close() error
}

// A Size is the largest limits that a machine's jobs may have. The driver adds what the machine
// needs for itself. A field is zero if it makes no difference to the driver.
type Size struct {
	CPUs                      int
	MemoryBytes, ScratchBytes int64
}

// Holds reports whether a machine of this size can run a job that needs the other.
func (s Size) Holds(need Size) bool {
	return s.CPUs >= need.CPUs && s.MemoryBytes >= need.MemoryBytes && s.ScratchBytes >= need.ScratchBytes
}

// A Machine is a running guest. The byte stream leads to its computerd and is the only way to
// reach it. Reading and writing fail once the machine has died.
type Machine interface {
	io.ReadWriter
	// Kill ends the machine at once, and returns when its processes are gone. It returns the
	// guest's last words, which may say why it died by itself. It may be called again.
	Kill() string
	// Destroy kills the machine and removes all that it left on the host.
	Destroy() error
}
