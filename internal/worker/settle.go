package worker

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/berth/berth/internal/changes"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/telemetry"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

var errRerun = errors.New("the attempt met a conflict, and can be repeated unseen")

// settle commits the attempt's changes, or says in its ending why it did not. An error leaves the job unended.
func (a *attempt) settle() (committed bool, err error) {
	var changed bool
	if err := a.persist(storagePatience, func() (err error) {
		if changed, err = changes.Any(a.running, a.Edit.Base(), a.Edit.Tree()); changed {
			a.ending.Changes, a.ending.ChangesTruncated, err = changes.First(a.changes())
		}
		return err
	}); err != nil {
		a.ending.Changes = []api.Change{}
		return false, a.fail(err)
	}
	succeeded := a.ending.Status == api.StatusExited && a.outcome.ExitCode == 0
	if a.job.Exec.DryRun || (a.job.Atomic && !succeeded) {
		return false, nil
	}
	notes := a.notes()
	if !changed && len(notes) == 0 {
		return true, nil
	}
	decision, id, err := a.judgeCommit(a.base, a.Edit)
	if err != nil {
		return false, a.fail(err)
	} else if _, configured := notes[gitConfigNote]; !decision.Allow && (changed || configured) {
		a.ending.Status, a.ending.Reason, a.ending.DecisionID = api.StatusDenied, decision.Reason, id
		return false, nil
	} else if !decision.Allow { // Other callers run in a named shell too, so setting one is a write.
		a.ending.Warnings = append(a.ending.Warnings, "the shell's directory and variables were not kept: "+decision.Reason)
		return true, nil
	}
	if a.hasMachines() { // Nothing will be run again, so the output may as well outlast this worker.
		a.output.keepAtMost(fleet.MemoOutputBytes)
	}
	opts := jetstreamfs.CommitOptions{
		Job: a.job.ID, Caller: a.job.Caller.Name, Backend: a.Backend, Command: a.Command,
		Regenerated: decision.Regenerates, Notes: notes, SpareNotes: shellNotePrefix + "mcp-", Memo: a.output.describe(a.ending).Memo(),
	}
	if !a.hasMachines() {
		opts.Claim = fleet.ClaimName(a.job.ID, a.number)
	}
	return a.commit(opts)
}

func (a *attempt) changes() func(func(api.Change, error) bool) {
	return changes.Between(a.running, a.Edit.Base(), a.Edit.Tree(), "")
}

func (a *attempt) commit(opts jetstreamfs.CommitOptions) (committed bool, err error) {
	defer a.ended(telemetry.Commit, time.Now())
	var receipt jetstreamfs.Receipt
	unclear := false
	err = a.persist(storagePatience, func() (err error) {
		receipt, err = a.base.Commit(a.running, a.Edit, opts)
		unclear = unclear || errors.Is(err, jetstreamfs.ErrUnconfirmed)
		return err
	})
	conflict, conflicted := errors.AsType[*jetstreamfs.ConflictError](err)
	if conflicted {
		telemetry.Conflicted(a.Backend)
	}
	switch {
	case err == nil && bytes.Equal(receipt.Memo, opts.Memo):
		a.ending.Revision, a.committed = receipt.Revision, true
		return true, nil
	case conflicted && a.mayRerun && a.repeatable():
		return false, errRerun
	case conflicted:
		return false, a.keepInFork(conflict, opts)
	case err != nil && !unclear && !errors.Is(err, jetstreamfs.ErrAborted):
		return false, a.fail(err)
	}
	if err := a.persist(storagePatience, a.checkClaim); err != nil {
		return false, err
	}
	// Another delivery committed, or the job was declared lost, or a swap may yet land. The head decides.
	if err := a.abandon(fmt.Sprintf("the job's commit could not be confirmed: %v", err)); err != nil {
		return false, err
	}
	a.state.Ending = &fleet.Ending{}
	return false, nil
}

// keepInFork commits the changes to a fork of the revision that the job saw, where they cannot conflict.
func (a *attempt) keepInFork(conflict *jetstreamfs.ConflictError, opts jetstreamfs.CommitOptions) error {
	name := fmt.Sprintf("%.60s-conflict-%s", a.job.Workspace, a.job.ID)
	a.ending.Status, a.ending.Reason = api.StatusConflict, conflict.Error()
	err := a.persist(storagePatience, func() error {
		fork, err := a.fork(a.base, name, a.ending.Base)
		if errors.Is(err, jetstreamfs.ErrWorkspaceExists) { // From the try before.
			fork, err = a.fleet.Store.Workspace(a.running, jetstreamfs.Key{Tenant: a.job.Caller.Tenant, Name: name}, jetstreamfs.Existing)
		}
		if err != nil {
			return err
		}
		defer fork.Close()
		_, err = fork.Commit(a.running, a.Edit, opts)
		return err
	})
	if err != nil {
		return a.fail(fmt.Errorf("%w, and keeping the job's changes in a fork failed: %w", conflict, err))
	}
	a.ending.KeptIn = name
	return nil
}

// fail words an ending in which nothing was committed. A worker that is stopping leaves the job unended instead.
func (a *attempt) fail(err error) error {
	if a.running.Err() != nil {
		return errShutdown
	} else if a.outdatedBy(err) {
		return errOutdated
	}
	a.ending.Status, a.ending.Reason = api.StatusFailed, "nothing was committed: "+err.Error()
	return nil
}

// maxStoredChanges bounds the list that can be fetched whole. A committed job's is in the history at any length.
const maxStoredChanges = 200_000

// finish stores what is too long for the result, and records the ending.
func (a *attempt) finish() error {
	if a.state.Ending != nil {
		return nil
	}
	const inlineOutputBytes = 32 << 10
	a.output.keepAtMost(inlineOutputBytes)
	if a.ending.ChangesTruncated {
		a.storeChanges()
	}
	return a.end(a.output.describe(a.ending))
}

func (a *attempt) storeChanges() {
	var part fleet.Part
	size, stored := 0, 0
	flush := func() bool {
		ok := a.output.store(part)
		if ok {
			stored += len(part.Changes)
		}
		part, size = fleet.Part{}, 0
		return ok
	}
	whole := true
	for change, err := range a.changes() {
		size += fleet.ChangeSize(change)
		if whole = err == nil && stored < maxStoredChanges; !whole {
			break
		}
		if part.Changes = append(part.Changes, change); size > fleet.MaxPartBytes-16<<10 {
			if whole = flush(); !whole {
				break
			}
		}
	}
	if len(part.Changes) > 0 {
		whole = flush() && whole
	}
	a.ending.StoredChanges, a.ending.MoreChanges = stored, !whole
}
