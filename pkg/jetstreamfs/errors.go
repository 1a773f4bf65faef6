package jetstreamfs

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/berth/berth/pkg/chunks"
)

// Errors about paths are bare syscall.Errno values. These are the others.
var (
	// ErrStorage matches every fault of JetStream or of the chunk store.
	ErrStorage = errors.New("storage failed")
	// ErrUnconfirmed is the one fault of storage after which the outcome is not known.
	ErrUnconfirmed = errors.New("the write of the workspace's head was not confirmed, and may or may not have happened")
	// ErrNoWorkspace says that a workspace does not exist, or was deleted under an Edit.
	ErrNoWorkspace = errors.New("no such workspace")
	// ErrWorkspaceExists says that a fork's name is taken.
	ErrWorkspaceExists = errors.New("the workspace exists")
	// ErrSnapshotExists says that a snapshot's name is taken.
	ErrSnapshotExists = errors.New("the snapshot exists")
	// ErrNoRevision says that a revision, snapshot or job is not in the retained history.
	ErrNoRevision = errors.New("no such revision")
	// ErrInvalid matches a bad argument, and ErrInvalidName those that are names.
	ErrInvalid     = errors.New("invalid")
	ErrInvalidName = fmt.Errorf("%w", ErrInvalid)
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

// Transient reports whether an error is a fault of storage that may pass, rather than damage or a full disk.
func Transient(err error) bool {
	stored, ok := errors.AsType[storageError](err)
	if !ok || stored == errStaleUpdate {
		return false
	}
	if inner, ok := errors.AsType[storageError](stored.cause); ok {
		return Transient(inner)
	}
	lasting := []error{chunks.ErrCorrupt, fs.ErrNotExist, syscall.ENOSPC, syscall.EDQUOT, errNewerFormat}
	return !slices.ContainsFunc(lasting, func(target error) bool { return errors.Is(stored.cause, target) })
}

var errNewerFormat = errors.New("upgrade Berth")
