package client

import (
	"context"
	"encoding/json"
	"iter"

	"github.com/berth/berth/pkg/api"
)

// Status describes the fleet.
func (c *Client) Status(ctx context.Context) (api.Status, error) {
	return call[api.Status](ctx, c, api.SubjectStatus, struct{}{})
}

// Workspaces yields the workspaces in order of name.
func (c *Client) Workspaces(ctx context.Context) iter.Seq2[api.Workspace, error] {
	return pages(api.ListWorkspacesRequest{}, func(request *api.ListWorkspacesRequest) ([]api.Workspace, bool, error) {
		page, err := call[api.Workspaces](ctx, c, api.SubjectWorkspaceList, request)
		request.Cursor = page.Cursor
		return page.Workspaces, page.Cursor != "", err
	})
}

// Audit yields the decision log, oldest first, as OPA's events. With Follow it ends only with the context.
func (c *Client) Audit(ctx context.Context, request api.AuditRequest) iter.Seq2[json.RawMessage, error] {
	return pages(request, func(request *api.AuditRequest) ([]json.RawMessage, bool, error) {
		page, err := call[api.Audit](ctx, c, api.SubjectAudit, request)
		request.Cursor = page.Cursor
		return page.Events, page.Cursor != 0 || request.Follow, err
	})
}

func administer[Reply any](ctx context.Context, c *Client, subject string, body any) (reply Reply, err error) {
	_, err = c.send(ctx, request{subject: subject, body: body, timeout: adminTimeout}, &reply)
	return reply, err
}

// Fsck verifies every stored byte.
func (c *Client) Fsck(ctx context.Context, request api.FsckRequest) (api.Fsck, error) {
	return administer[api.Fsck](ctx, c, api.SubjectFsck, request)
}

// GC collects garbage now.
func (c *Client) GC(ctx context.Context) (api.GC, error) {
	return administer[api.GC](ctx, c, api.SubjectGC, struct{}{})
}

// Recover rebuilds, from their backups in the chunk store, the workspaces that JetStream has lost.
func (c *Client) Recover(ctx context.Context) (api.Recovery, error) {
	return administer[api.Recovery](ctx, c, api.SubjectRecover, struct{}{})
}
