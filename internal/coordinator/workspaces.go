package coordinator

import (
	"cmp"
	"math"
	"time"

	"github.com/berth/berth/internal/coordinator/files"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/hiding"
	"github.com/berth/berth/internal/hostrule"
	"github.com/berth/berth/internal/tenancy"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
	"github.com/berth/berth/pkg/policy"
)

func describeWorkspace(info jetstreamfs.Info) api.Workspace {
	settings := info.Settings
	if settings.Labels == nil {
		settings.Labels = map[string]string{}
	}
	return api.Workspace{
		Name: info.Name, Revision: info.Revision, Created: info.Created, Updated: info.Updated, Entries: info.Usage.Entries, Bytes: info.Usage.Bytes,
		Labels: settings.Labels, QuotaBytes: settings.QuotaBytes, ExpireAfterMS: settings.ExpireAfter.Milliseconds(),
		RetainForMS: cmp.Or(settings.RetainFor, jetstreamfs.DefaultRetention).Milliseconds(), RetainRevisions: settings.RetainRevisions,
	}
}

func workspaceSize(workspace api.Workspace) int {
	size := 500
	for key, value := range workspace.Labels {
		size += 6 + len(key) + files.TextSize(value)
	}
	return size
}

func (c *Coordinator) getWorkspace(this *call, request api.WorkspaceRequest) (api.Workspace, error) {
	key := this.key(request.Workspace)
	if err := c.allowLooking(this, key.Name, "workspace.get"); err != nil {
		return api.Workspace{}, err
	}
	info, err := c.fleet.Store.Stat(this.ctx, key)
	return describeWorkspace(info), err
}

func (c *Coordinator) listWorkspaces(this *call, request api.ListWorkspacesRequest) (api.Workspaces, error) {
	if err := c.allowLooking(this, "", "workspace.list"); err != nil {
		return api.Workspaces{}, err
	}
	page, room := api.Workspaces{Workspaces: []api.Workspace{}}, files.PageBytes
	for info, err := range c.fleet.Store.List(this.ctx, jetstreamfs.Key{Tenant: this.caller.Tenant, Name: request.Cursor}) {
		if err != nil {
			return api.Workspaces{}, err
		}
		if visible, err := c.sees(this, info, this.caller, "workspace.list"); err != nil {
			return api.Workspaces{}, err
		} else if !visible {
			continue
		}
		workspace := describeWorkspace(info)
		if room -= workspaceSize(workspace); room < 0 {
			page.Cursor = page.Workspaces[len(page.Workspaces)-1].Name
			break
		}
		page.Workspaces = append(page.Workspaces, workspace)
	}
	return page, nil
}

func (c *Coordinator) configureWorkspace(this *call, request api.ConfigureWorkspaceRequest) (api.Workspace, error) {
	for _, milliseconds := range []*int64{request.ExpireAfterMS, request.RetainForMS} {
		if milliseconds != nil && (*milliseconds < 0 || *milliseconds > math.MaxInt64/int64(time.Millisecond)) {
			return api.Workspace{}, refuse(api.CodeInvalidRequest, "a duration is between zero and 292 years")
		}
	}
	if err := (jetstreamfs.Settings{Labels: request.Labels}).Check(); err != nil { // Before they go in the log.
		return api.Workspace{}, err
	}
	if _, err := hostrule.Parse(request.Labels[hostrule.Label]); err != nil {
		return api.Workspace{}, refuse(api.CodeInvalidRequest, "the label %s: %v", hostrule.Label, err)
	} else if err := hiding.CheckLabel(request.Labels[hiding.Label]); err != nil {
		return api.Workspace{}, refuse(api.CodeInvalidRequest, "the label %s: %v", hiding.Label, err)
	}
	key, limits := this.key(request.Workspace), map[string]int64{}
	for name, value := range map[string]*int64{"quota_bytes": request.QuotaBytes, "expire_after_ms": request.ExpireAfterMS, "retain_for_ms": request.RetainForMS} {
		if value != nil {
			limits[name] = *value
		}
	}
	if request.RetainRevisions != nil {
		limits["retain_revisions"] = int64(min(*request.RetainRevisions, math.MaxInt64))
	}
	if err := c.allowConfiguring(this, key.Name, policy.Input{Action: policy.ActionAdmin, Operation: "workspace.configure", Labels: request.Labels, Settings: limits}); err != nil {
		return api.Workspace{}, err
	}
	workspace, err := c.fleet.Store.Workspace(this.ctx, key, jetstreamfs.CreateOnCommit)
	if err != nil {
		return api.Workspace{}, err
	}
	defer workspace.Close()
	info, err := workspace.Configure(this.ctx, func(settings *jetstreamfs.Settings) {
		for key, value := range request.Labels {
			if settings.Labels[key] = value; value == "" {
				delete(settings.Labels, key)
			}
		}
		if request.QuotaBytes != nil {
			settings.QuotaBytes = *request.QuotaBytes
		}
		if request.ExpireAfterMS != nil {
			settings.ExpireAfter = time.Duration(*request.ExpireAfterMS) * time.Millisecond
		}
		if request.RetainForMS != nil {
			settings.RetainFor = time.Duration(*request.RetainForMS) * time.Millisecond
		}
		if request.RetainRevisions != nil {
			settings.RetainRevisions = *request.RetainRevisions
		}
	})
	return describeWorkspace(info), err
}

func (c *Coordinator) deleteWorkspace(this *call, request api.WorkspaceRequest) (struct{}, error) {
	if request.Workspace == "" {
		return struct{}{}, refuse(api.CodeInvalidRequest, "name the workspace to delete")
	}
	q := fleet.Question{Input: policy.Input{Action: policy.ActionAdmin, Operation: "workspace.delete"}}
	workspace, err := c.describe(this, request.Workspace)
	if err == nil && this.token != nil && this.token.Limited() && tenancy.ConflictOrigin(workspace.Name) == "" {
		// Deleting it, and forking an older copy back into its name, would be a way round those rules.
		var writing policy.Decision
		writing, err = c.policy().Decide(this.ctx, policy.Input{Action: policy.ActionCommit, Operation: "remove", Caller: this.caller, Workspace: subjectOf(workspace)})
		if !writing.Allow || len(writing.Hidden)+len(writing.ReadOnly) > 0 {
			q.Veto = "a limited token may not delete a workspace that has paths which it cannot change"
		}
	}
	if err == nil {
		_, err = c.decide(this, workspace, q)
	}
	if err != nil {
		return struct{}{}, err
	}
	return struct{}{}, c.fleet.Store.Delete(this.ctx, this.key(request.Workspace))
}
