package coordinator

import (
	"encoding/json"

	"github.com/berth/berth/internal/coordinator/files"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/policy"
)

func (c *Coordinator) audit(this *call, request api.AuditRequest) (api.Audit, error) {
	if err := c.allowLooking(this, request.Workspace, "audit"); err != nil {
		return api.Audit{}, err
	}
	page, size, last, readable := api.Audit{Events: []json.RawMessage{}}, 0, request.Cursor, map[string]bool{}
	for event, err := range c.fleet.Decisions.Read(this.ctx, this.caller.Tenant, request.Workspace, request.Cursor) {
		if err != nil {
			return api.Audit{}, err
		}
		if size += len(event.Data) + 1; size > files.PageBytes && last != request.Cursor {
			page.Cursor = last
			break
		}
		allowed, known := readable[event.Subject]
		if !known {
			if allowed, err = c.mayAudit(this, event.Data); err != nil {
				return api.Audit{}, err
			}
			readable[event.Subject] = allowed
		}
		if last = event.Sequence; allowed {
			page.Events = append(page.Events, event.Data)
		}
	}
	return page, nil
}

// mayAudit keeps the log of all workspaces from showing one whose own log the caller may not read.
func (c *Coordinator) mayAudit(this *call, event []byte) (bool, error) {
	var logged struct{ Input policy.Input }
	if err := json.Unmarshal(event, &logged); err != nil {
		return false, err
	}
	workspace := logged.Input.Workspace // The labels that it had then serve for a workspace that is gone.
	if info, err := c.fleet.Store.Stat(this.ctx, this.key(workspace.Name)); err == nil && workspace.Name != "" {
		workspace.Labels = info.Settings.Labels
	}
	decision, err := c.policy.Decide(this.ctx, policy.Input{Action: policy.ActionRead, Operation: "audit", Caller: this.caller, Workspace: workspace})
	return decision.Allow, err
}
