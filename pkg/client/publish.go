package client

import (
	"context"

	"github.com/berth/berth/pkg/api"
)

// Publish returns a link to a copy of a file of this handle's revision.
func (w Workspace) Publish(ctx context.Context, request api.PublishRequest) (link api.Link, err error) {
	request.Ref = w.ref
	err = w.client.Call(ctx, api.SubjectPublish, request, &link)
	return link, err
}

// Unpublish ends all the workspace's links, even if it has been deleted, and removes their copies.
func (w Workspace) Unpublish(ctx context.Context) (api.Unpublished, error) {
	return call[api.Unpublished](ctx, w.client, api.SubjectUnpublish, api.WorkspaceRequest{Workspace: w.ref.Workspace})
}
