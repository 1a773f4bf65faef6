package client

import (
	"cmp"
	"context"
	"iter"

	"github.com/berth/berth/pkg/api"
)

// Log yields the history, newest first. Limit is the size of the first page that it asks for.
func (w Workspace) Log(ctx context.Context, request api.LogRequest) iter.Seq2[api.Revision, error] {
	request.Ref, request.Limit = w.ref, cmp.Or(request.Limit, 50) // Most callers want the latest few.
	return pages(request, func(request *api.LogRequest) ([]api.Revision, bool, error) {
		page, err := call[api.Log](ctx, w.client, api.SubjectLog, request)
		request.Revision, request.Limit = page.Next, 0
		return page.Revisions, page.Next != "", err
	})
}

// Diff yields what differs between the request's From and this handle's revision.
func (w Workspace) Diff(ctx context.Context, request api.DiffRequest) iter.Seq2[api.Difference, error] {
	return w.diff(ctx, request, &api.Diff{})
}

// diff leaves each page in seen, whose From and To are the trees' numbers.
func (w Workspace) diff(ctx context.Context, request api.DiffRequest, seen *api.Diff) iter.Seq2[api.Difference, error] {
	request.To = w.ref
	return pages(request, func(request *api.DiffRequest) (_ []api.Difference, more bool, err error) {
		*seen, err = call[api.Diff](ctx, w.client, api.SubjectDiff, request)
		request.From, request.To, request.Cursor = seen.From, seen.To, seen.Cursor
		return seen.Differences, seen.Cursor != "", err
	})
}

// Snapshots lists the workspace's snapshots.
func (w Workspace) Snapshots(ctx context.Context) ([]api.Snapshot, error) {
	return w.snapshot(ctx, api.SnapshotRequest{})
}

// Snapshot keeps this handle's revision under a name.
func (w Workspace) Snapshot(ctx context.Context, name string) (api.Snapshot, error) {
	all, err := w.snapshot(ctx, api.SnapshotRequest{Name: name})
	for _, snapshot := range all {
		if snapshot.Name == name {
			return snapshot, nil
		}
	}
	if err == nil {
		err = &api.Error{Code: api.CodeInvalidName, Message: "a snapshot needs a name"}
	}
	return api.Snapshot{}, err
}

// DeleteSnapshot removes a snapshot's name.
func (w Workspace) DeleteSnapshot(ctx context.Context, name string) error {
	_, err := w.snapshot(ctx, api.SnapshotRequest{Name: name, Delete: true})
	return err
}

func (w Workspace) snapshot(ctx context.Context, request api.SnapshotRequest) ([]api.Snapshot, error) {
	request.Ref = w.ref
	reply, err := call[api.Snapshots](ctx, w.client, api.SubjectSnapshot, request)
	return reply.Snapshots, err
}

// Fork makes a new workspace from this handle's revision, in constant time.
func (w Workspace) Fork(ctx context.Context, request api.ForkRequest) (api.Workspace, error) {
	request.Ref = w.ref
	return call[api.Workspace](ctx, w.client, api.SubjectFork, request)
}

// Restore makes the files what they were at a revision or a snapshot, as a new revision.
func (w Workspace) Restore(ctx context.Context, revision string) (api.Commit, error) {
	return w.commit(ctx, api.SubjectRestore, w.At(revision).ref)
}

// Undo reverts one job, or one revision by its number. If later changes block it, the error's Paths names them.
func (w Workspace) Undo(ctx context.Context, job string) (api.Commit, error) {
	return w.commit(ctx, api.SubjectUndo, api.UndoRequest{Workspace: w.ref.Workspace, Job: job})
}

// Merge takes in what a fork, or another relative, changed. On a conflict nothing changes, and the error's Paths names it.
func (w Workspace) Merge(ctx context.Context, request api.MergeRequest) (api.Commit, error) {
	request.Workspace = w.ref.Workspace
	return w.commit(ctx, api.SubjectMerge, request)
}

func (w Workspace) commit(ctx context.Context, subject string, body any) (api.Commit, error) {
	if err := w.writable(); err != nil {
		return api.Commit{}, err
	}
	return call[api.Commit](ctx, w.client, subject, body)
}
