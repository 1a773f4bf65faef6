package coordinator

import (
	"cmp"
	"io"
	"path"
	"time"

	"github.com/berth/berth/internal/changes"
	"github.com/berth/berth/internal/coordinator/files"
	"github.com/berth/berth/internal/publish"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
	"github.com/berth/berth/pkg/policy"
)

// A presigned URL can last no longer.
const maxLinkTTL = 7 * 24 * time.Hour

// publish reads as any call does, so a path that is hidden from the caller does not exist, and policy sees where a symlink leads.
func (c *Coordinator) publish(this *call, request api.PublishRequest) (link api.Link, err error) {
	if request.TTLMS < 0 || request.TTLMS > maxLinkTTL.Milliseconds() {
		return link, refuse(api.CodeInvalidRequest, "a link lasts from a second to seven days")
	}
	ttl := cmp.Or(time.Duration(request.TTLMS)*time.Millisecond, time.Hour)
	if link.Expires = time.Now().Add(max(ttl, time.Second)); this.token != nil && !this.token.Expires.IsZero() && this.token.Expires.Before(link.Expires) {
		link.Expires = this.token.Expires
	}
	link.Expires = link.Expires.UTC().Truncate(time.Second)
	key := this.key(request.Workspace)
	link.Revision, err = c.reading(this, request.Ref, lookup{"read", request.Path, true, false}, func(at files.Place) error {
		if at.Mounted != nil {
			return refuse(api.CodeOutsideWorkspace, "%q is mounted: copy it into the workspace, and publish that", at.Path)
		}
		if link.Path, link.Size = changes.Path(at.Path), at.Entry.Content.Size(); at.Entry.Kind != jetstreamfs.File {
			return refuse("EISDIR", "%q: Is a directory: pack it with tar, and publish that", link.Path)
		}
		err := c.allowByName(this, key.Name, policy.Input{Action: policy.ActionPublish, Operation: "publish", Path: string(link.Path)})
		if err == nil {
			content := io.NewSectionReader(at.Tree.Open(this.ctx, at.Entry.Content), 0, link.Size)
			link.URL, err = c.settings.Shelf.Put(this.ctx, publish.File{Tenant: key.Tenant, Workspace: key.Name, Name: path.Base(at.Path), Content: content, Expires: link.Expires})
		}
		return err
	})
	return link, err
}

func (c *Coordinator) unpublish(this *call, request api.WorkspaceRequest) (reply api.Unpublished, err error) {
	key := this.key(request.Workspace)
	if err = c.allowByName(this, key.Name, policy.Input{Action: policy.ActionAdmin, Operation: "unpublish"}); err == nil {
		reply.Links, err = c.settings.Shelf.Withdraw(this.ctx, key.Tenant, key.Name)
	}
	return reply, err
}
