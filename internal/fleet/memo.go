package fleet

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/berth/berth/internal/changes"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// MemoOutputBytes is how much of each stream a receipt holds. Every commit rewrites the head, so it is little.
const MemoOutputBytes = 512

// Memo returns an ending as it goes in the job's receipt, from which Recall can tell it should the worker
// die between its commit and its record. Output beyond MemoOutputBytes is marked as cut.
func (e Ending) Memo() []byte {
	stdout, stderr := e.Output()
	e.StdoutTruncated = e.StdoutTruncated || len(stdout) > MemoOutputBytes
	e.StderrTruncated = e.StderrTruncated || len(stderr) > MemoOutputBytes
	e.SetOutput(stdout[:min(len(stdout), MemoOutputBytes)], stderr[:min(len(stderr), MemoOutputBytes)])
	e.Changes, e.Warnings, e.StoredChanges, e.Hosts = nil, nil, 0, nil
	if len(e.Value) > MemoOutputBytes {
		e.Value, e.Warnings = nil, []string{"the module's value was lost with its worker, after its changes were committed"}
	}
	memo, _ := json.Marshal(e)
	if len(memo) > 8<<10 { // Only the reasons can be this long.
		e.Reason, e.Escalation = "", nil
		memo, _ = json.Marshal(e)
	}
	return memo
}

// Recall returns the ending of a job that has committed.
func Recall(ctx context.Context, workspace *jetstreamfs.Workspace, receipt jetstreamfs.Receipt) (ending Ending, err error) {
	if err := json.Unmarshal(receipt.Memo, &ending); err != nil {
		return Ending{}, err
	}
	if ending.Revision, ending.Changes = receipt.Revision, []api.Change{}; !receipt.Changed {
		return ending, nil
	}
	if workspace, err = workspace.Latest(ctx); err != nil {
		return Ending{}, err
	}
	_, before, beforeErr := workspace.At(ctx, receipt.Revision-1)
	_, after, err := workspace.At(ctx, receipt.Revision)
	if err = errors.Join(beforeErr, err); errors.Is(err, jetstreamfs.ErrNoRevision) {
		ending.ChangesTruncated, ending.MoreChanges = true, true
		return ending, nil
	} else if err != nil {
		return Ending{}, err
	}
	ending.Changes, ending.ChangesTruncated, err = changes.First(changes.Between(ctx, before, after, ""))
	ending.MoreChanges = ending.ChangesTruncated
	return ending, err
}
