package client

import (
	"context"
	"time"

	"github.com/berth/berth/pkg/api"
)

// Publish returns a link to a copy of a file of this handle's revision. A lifetime of zero is an hour.
func (w Workspace) Publish(ctx context.Context, path string, lifetime time.Duration) (link api.Link, err error) {
	body := api.PublishRequest{Ref: w.ref, Path: api.Text(path), TTLMS: lifetime.Milliseconds()}
	if lifetime > 0 {
		body.TTLMS = max(body.TTLMS, 1)
	}
	err = w.client.Call(ctx, api.SubjectPublish, body, &link)
	return link, err
}

// Unpublish ends all the workspace's links, even if it has been deleted, and removes their copies.
func (w Workspace) Unpublish(ctx context.Context) (api.Unpublished, error) {
	return call[api.Unpublished](ctx, w.client, api.SubjectUnpublish, api.WorkspaceRequest{Workspace: w.ref.Workspace})
}
