package coordinator

import (
	"github.com/berth/berth/internal/activity"
	"github.com/berth/berth/pkg/api"
)

// Each job that is under way takes two reads to count.
const maxCountedUnderWay = 2000

// activity names no workspace and no command, so policy is asked once, and not about each.
func (c *Coordinator) activity(this *call, _ struct{}) (api.Activity, error) {
	if err := c.allowLooking(this, "", "activity"); err != nil {
		return api.Activity{}, err
	}
	wanted := func(workspace string) bool { return this.token == nil || this.token.Covers(workspace, true) }
	tenant := this.caller.Tenant
	if this.operator {
		tenant = "*"
	}
	var underWay []activity.Job
	var capped bool
	seen := map[string]bool{} // A job that moves is in two lanes for a moment.
	for listed, err := range c.fleet.Queue.Jobs(this.ctx, tenant, "", 0) {
		if err != nil {
			return api.Activity{}, err
		} else if seen[listed.ID] || !wanted(listed.Workspace) {
			continue
		} else if capped = len(seen) == maxCountedUnderWay; capped {
			break
		}
		seen[listed.ID] = true
		if state, err := c.fleet.Ledger.State(this.ctx, listed.Ref()); err != nil {
			return api.Activity{}, err
		} else if state.Ending == nil {
			underWay = append(underWay, activity.UnderWay(listed.Ticket, listed.Taken(state), state.Started))
		}
	}
	sum, err := c.recent.Sum(this.ctx, tenant, underWay, wanted)
	sum.Partial = sum.Partial || capped
	return sum, err
}
