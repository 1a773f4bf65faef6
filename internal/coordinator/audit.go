package coordinator

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/berth/berth/internal/audit"
	"github.com/berth/berth/internal/coordinator/files"
	"github.com/berth/berth/internal/tenancy"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

const (
	followEvery = 100 * time.Millisecond
	// An event is stored a little after its own time, by another machine's clock.
	clockSlack = time.Minute
)

func (c *Coordinator) audit(this *call, request api.AuditRequest) (_ api.Audit, err error) {
	if err := audit.CheckFilter(request); err != nil {
		return api.Audit{}, refuse(api.CodeInvalidRequest, "%v", err)
	} else if request.Latest < 0 || (request.Latest > 0 && request.Follow) {
		return api.Audit{}, refuse(api.CodeInvalidRequest, "latest is a count of decisions, and does not go with follow")
	}
	tenant := cmp.Or(request.Tenant, this.caller.Tenant)
	if tenant != "*" || !this.operator {
		err = tenancy.CheckTenant(tenant)
	}
	if err == nil && tenant != this.caller.Tenant && !this.operator {
		_, err = c.allowIn(this, tenant, "audit", "")
	}
	if err == nil && request.Workspace != "" {
		err = jetstreamfs.CheckName("workspace", request.Workspace)
	}
	if err == nil {
		err = c.allowLooking(this, request.Workspace, "audit")
	}
	if err == nil && request.Cursor == 0 && request.Latest == 0 && !request.Since.IsZero() {
		request.Cursor, err = c.fleet.Decisions.Seek(this.ctx, request.Since.Add(-clockSlack))
	}
	if err != nil {
		return api.Audit{}, err
	}
	for began := time.Now(); ; time.Sleep(followEvery) {
		page, more, err := c.auditPage(this, tenant, request)
		if request.Cursor = page.Cursor; !more && !request.Follow {
			page.Cursor = 0
		}
		if err != nil || more || !request.Follow || len(page.Events) > 0 || time.Since(began) > longPoll {
			return page, err
		}
	}
}

// auditPage reads on from a cursor, until the page is full, the log ends, or a reply is due.
func (c *Coordinator) auditPage(this *call, tenant string, filter api.AuditRequest) (page api.Audit, more bool, _ error) {
	page = api.Audit{Events: []json.RawMessage{}, Cursor: filter.Cursor}
	size, began, visible := 0, time.Now(), map[[2]string]bool{}
	read, beyond := c.fleet.Decisions.Read, func(at time.Time) bool { return !filter.Until.IsZero() && at.After(filter.Until.Add(clockSlack)) }
	if filter.Latest > 0 {
		read, beyond = c.fleet.Decisions.ReadBack, func(at time.Time) bool { return at.Before(filter.Since.Add(-clockSlack)) }
	}
	for stored, err := range read(this.ctx, tenant, filter.Workspace, filter.Cursor) {
		if err != nil || beyond(stored.Time) {
			return page, false, err
		} else if filter.Latest > 0 && len(page.Events) == filter.Latest {
			return page, true, nil
		} else if page.Cursor != filter.Cursor && (size+len(stored.Data) > files.PageBytes || time.Since(began) > longPoll/2) {
			return page, true, nil
		}
		event, err := audit.Decode(stored.Data)
		if page.Cursor = stored.Sequence; err != nil {
			return page, false, err
		} else if !event.Matches(filter) {
			continue
		}
		key := [2]string{stored.Subject, event.Input.Caller.Name}
		if _, known := visible[key]; !known {
			if visible[key], err = c.mayAudit(this, event); err != nil {
				return page, false, err
			}
		}
		if visible[key] {
			page.Events, size = append(page.Events, stored.Data), size+len(stored.Data)+1
		}
	}
	return page, false, nil
}

// mayAudit keeps the log of all workspaces from showing one whose own log the caller may not read.
func (c *Coordinator) mayAudit(this *call, event *audit.Event) (bool, error) {
	logged, owner := event.Input.Workspace, event.Input.Caller
	if logged.Name == "" && this.token != nil && this.token.Limited() {
		return owner.Name == this.caller.Name, nil
	}
	workspace, err := c.fleet.Store.Stat(this.ctx, jetstreamfs.Key{Tenant: owner.Tenant, Name: logged.Name})
	if err != nil { // The labels that it had then serve for a workspace that is gone.
		workspace = jetstreamfs.Info{Name: logged.Name, Settings: jetstreamfs.Settings{Labels: logged.Labels}}
	}
	return c.sees(this, workspace, owner, "audit")
}

func (c *Coordinator) startLog(ctx context.Context) error {
	if c.settings.AuditDays > 0 {
		if err := c.fleet.Decisions.Retain(ctx, time.Duration(c.settings.AuditDays)*24*time.Hour); err != nil {
			return fmt.Errorf("set the decision log's retention: %w", err)
		}
	}
	if c.settings.receiver != nil {
		c.tasks.Go(func() { c.settings.receiver.Ship(c.ctx, c.fleet.Decisions.Shipments, c.fleet.Log) })
	}
	return nil
}
