package job

import (
	"context"
	"errors"
	"io"

	"github.com/berth/berth/pkg/jetstreamfs"
)

// ErrEvicted says that a service must end, so that its machine can.
var ErrEvicted = errors.New("its machine was needed for another workspace, or was retired")

// A Service is the processes that an attempt left running. It starts out paused, with its files as the attempt's
// Edit has them. Only the methods of Process are safe for concurrent use, and after an error only Close is of use.
type Service interface {
	Process
	// Redirect says where the output goes from now on.
	Redirect(stdout, stderr io.Writer)
	// Rebase gives the tree that the attempt began from once more, as a workspace that was opened later has it.
	Rebase(jetstreamfs.Tree)

	// Pause stops the processes, and puts in edit what they have written since the last pause. Edit must
	// hold their files as they were then. Unless always is set, processes that wrote nothing go on.
	Pause(edit *jetstreamfs.Edit, always bool) (paused bool, err error)
	// Resume changes their files from one tree to another, and lets them go on.
	Resume(from, to jetstreamfs.Tree) error
	// Wait passes output on until the context ends, or the processes do. It may give ErrEvicted, and can go on after that.
	Wait(ctx context.Context) (ended bool, err error)
	// Stop ends the processes. A last Pause gives their last writes.
	Stop() error

	// Outcome says how they ended. One that has neither Exited nor Stopped has no exit code that is known.
	Outcome() Outcome
	// Close ends the processes if need be, and frees what the service holds.
	Close()
}
