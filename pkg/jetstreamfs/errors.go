package jetstreamfs

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"
)

// Errors about paths are bare syscall.Errno values. These are the others.
var (
	// ErrStorage matches every fault of JetStream or of the chunk store.
	ErrStorage = errors.New("storage failed")
	// ErrNoWorkspace says that a workspace does not exist, or was deleted under an Edit.
	ErrNoWorkspace = errors.New("no such workspace")
	// ErrWorkspaceExists says that a fork's name is taken.
	ErrWorkspaceExists = errors.New("the workspace exists")
	// ErrSnapshotExists says that a snapshot's name is taken.
	ErrSnapshotExists = errors.New("the snapshot exists")
	// ErrNoRevision says that a revision, snapshot or job is not in the retained history.
	ErrNoRevision = errors.New("no such revision")
	// ErrInvalid matches a bad name, label or note.
	ErrInvalid = errors.New("invalid")
	// ErrQuota says that a commit would take a workspace past its quota.
	ErrQuota = errors.New("over quota")
	// ErrAborted says that the job was declared lost, and so may not commit.
	ErrAborted = errors.New("the job was declared lost")
	// ErrExpired says that garbage collection ran while a Workspace could not renew its pin.
	ErrExpired = errors.New("garbage collection overtook the transaction")
)

// storageError does not unwrap to fs.ErrNotExist or an errno: a missing pack is not a missing file.
type storageError struct{ cause error }

func (e storageError) Error() string { return "storage failed: " + e.cause.Error() }

func (e storageError) Is(target error) bool {
	return target == ErrStorage || (!isPathError(target) && errors.Is(e.cause, target)) //nolint:errorlint // This is the comparison.
}

// A ConflictError names the paths that both sides changed. Nothing was committed.
type ConflictError struct {
	// Paths holds at most the first thousand.
	Paths []string
}

const maxConflictPaths = 1000

func (e *ConflictError) Error() string {
	const shown = 10
	quoted := make([]string, 0, shown+1)
	for _, path := range e.Paths[:min(shown, len(e.Paths))] {
		quoted = append(quoted, fmt.Sprintf("%q", path))
	}
	if len(e.Paths) > shown {
		quoted = append(quoted, "and more")
	}
	return "both sides changed " + strings.Join(quoted, ", ")
}

func isPathError(err error) bool {
	_, isErrno := err.(syscall.Errno) //nolint:errorlint // A target of errors.Is is never wrapped.
	return isErrno || slices.Contains([]error{fs.ErrNotExist, fs.ErrExist, fs.ErrPermission}, err)
}
