package client

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"strconv"

	"github.com/berth/berth/pkg/api"
)

// A Workspace is a handle on a workspace, which need not exist yet. Reads see its latest revision,
// unless At has chosen another. Paths are relative to /workspace, which may be spelled out.
//
// Where a method takes a request, it fills in the workspace and the revision itself.
type Workspace struct {
	client *Client
	ref    api.Ref
}

// Workspace returns a handle. An empty name is "default".
func (c *Client) Workspace(name string) Workspace { return Workspace{c, api.Ref{Workspace: name}} }

// At returns a handle that reads a revision, by number or by a snapshot's name, and refuses to write. Empty is the latest.
func (w Workspace) At(revision string) Workspace {
	w.ref.Revision = revision
	return w
}

func number(revision uint64) string { return strconv.FormatUint(revision, 10) }

func (w Workspace) writable() error {
	if w.ref.Revision != "" {
		return &api.Error{Code: api.CodeInvalidRequest, Message: "a past revision cannot be changed: fork or restore it"}
	}
	return nil
}

// Info describes the workspace.
func (w Workspace) Info(ctx context.Context) (api.Workspace, error) {
	return call[api.Workspace](ctx, w.client, api.SubjectWorkspaceGet, api.WorkspaceRequest{Workspace: w.ref.Workspace})
}

// Configure changes labels and limits.
func (w Workspace) Configure(ctx context.Context, request api.ConfigureWorkspaceRequest) (api.Workspace, error) {
	request.Workspace = w.ref.Workspace
	return call[api.Workspace](ctx, w.client, api.SubjectWorkspaceConfigure, request)
}

// Delete deletes the workspace with its history. Its forks stay.
func (w Workspace) Delete(ctx context.Context) error {
	if err := w.writable(); err != nil {
		return err
	}
	_, err := call[struct{}](ctx, w.client, api.SubjectWorkspaceDelete, api.WorkspaceRequest{Workspace: w.ref.Workspace})
	return err
}

// Stat describes what a path leads to.
func (w Workspace) Stat(ctx context.Context, path string) (api.Stat, error) {
	return call[api.Stat](ctx, w.client, api.SubjectStat, api.StatRequest{Ref: w.ref, Path: api.Text(path)})
}

// Lstat describes a symlink itself.
func (w Workspace) Lstat(ctx context.Context, path string) (api.Stat, error) {
	return call[api.Stat](ctx, w.client, api.SubjectStat, api.StatRequest{Ref: w.ref, Path: api.Text(path), NoFollow: true})
}

// List yields a directory's entries in byte order.
func (w Workspace) List(ctx context.Context, path string) iter.Seq2[api.Entry, error] {
	return w.Find(ctx, api.FindRequest{Path: api.Text(path), Depth: 1})
}

// Find yields what is below a directory, all of one revision. Limit is the size of the pages that it asks for.
func (w Workspace) Find(ctx context.Context, request api.FindRequest) iter.Seq2[api.Entry, error] {
	request.Ref, request.Contents = w.ref, false
	return pages(request, func(request *api.FindRequest) ([]api.Entry, bool, error) {
		page, err := call[api.Listing](ctx, w.client, api.SubjectFind, request)
		request.Revision, request.Cursor = number(page.Revision), page.Cursor
		return page.Entries, page.Cursor != "", err
	})
}

// Grep yields the lines that match, and their context, all of one revision.
func (w Workspace) Grep(ctx context.Context, request api.GrepRequest) iter.Seq2[api.Line, error] {
	request.Ref = w.ref
	return pages(request, func(request *api.GrepRequest) ([]api.Line, bool, error) {
		page, err := call[api.Matches](ctx, w.client, api.SubjectGrep, request)
		request.Revision, request.Cursor = number(page.Revision), page.Cursor
		return page.Lines, page.Cursor != "", err
	})
}

// Watch yields each revision after the request's, as it lands, until the context ends. To resume, pass the number of the last event.
func (w Workspace) Watch(ctx context.Context, first api.WatchRequest) iter.Seq2[api.Event, error] {
	first.Workspace = w.ref.Workspace
	return pages(first, func(body *api.WatchRequest) ([]api.Event, bool, error) {
		var page api.Events
		_, err := w.client.send(ctx, request{subject: api.SubjectWatch, body: body, timeout: eventsTimeout}, &page)
		body.After = page.After
		return page.Events, true, err
	})
}

// ReadFile returns a whole file.
func (w Workspace) ReadFile(ctx context.Context, path string) ([]byte, error) {
	file, err := w.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	data := make([]byte, file.Entry.Size)
	if _, err := file.ReadAt(data, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return data, nil
}

// WriteFile sets a file's content, and makes its missing parents. For the other ways to write, see Write and Change.
func (w Workspace) WriteFile(ctx context.Context, path string, data []byte) (api.Commit, error) {
	return w.Write(ctx, api.Op{Path: api.Text(path)}, bytes.NewReader(data))
}

// Write streams content of any size to the operation's path, as its Append, Exclusive, IfVersion and Mode say.
// If the reader fails, nothing changes.
func (w Workspace) Write(ctx context.Context, op api.Op, content io.Reader) (api.Commit, error) {
	op.Do = api.DoWrite
	batch := w.Batch(ctx, "")
	defer batch.Abort()
	if err := batch.Add(op, content); err != nil {
		return api.Commit{}, err
	}
	return batch.Commit()
}

// Change makes operations one commit: edits, moves, copies and the rest that package api lists.
func (w Workspace) Change(ctx context.Context, ops ...api.Op) (api.Commit, error) {
	batch := w.Batch(ctx, "")
	defer batch.Abort()
	for _, op := range ops {
		if err := batch.Add(op, nil); err != nil {
			return api.Commit{}, err
		}
	}
	return batch.Commit()
}
