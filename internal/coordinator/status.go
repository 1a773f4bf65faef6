package coordinator

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/berth/berth/pkg/api"
)

func (c *Coordinator) status(this *call, _ struct{}) (_ api.Status, err error) {
	status := api.Status{Tenant: this.caller.Tenant, Caller: this.caller.Name, PolicyRevision: c.policy().Revision(), Workers: []api.Worker{}}
	present, _, err := c.workers.read(this.ctx)
	if err != nil {
		return api.Status{}, err
	}
	for _, member := range present {
		worker := member.Worker
		if !this.operator { // The rest tells of other tenants' work, and of the hosts.
			worker = api.Worker{ID: worker.ID, Backend: worker.Backend, Slots: worker.Slots, Problem: worker.Problem, Draining: worker.Draining}
		}
		status.Workers = append(status.Workers, worker)
	}
	whose := ""
	if !this.operator {
		status.Token, whose = &this.token.Token, this.caller.Tenant
	} else if status.Coordinators, err = c.fleet.Roster.Coordinators(this.ctx); err != nil {
		return api.Status{}, err
	}
	status.Queues, err = c.queues(this.ctx, whose)
	return status, err
}

// queues counts a tenant's jobs by backend, or with the empty string everyone's.
func (c *Coordinator) queues(ctx context.Context, tenant string) ([]api.Queue, error) {
	lines, err := c.fleet.Queue.Lines(ctx, tenant)
	if err != nil {
		return nil, err
	}
	workers, sums := c.workers.list(ctx), map[string]api.Queue{}
	for _, member := range workers {
		if member.Problem == "" {
			sums[member.Backend] = api.Queue{}
		}
	}
	for line, jobs := range lines {
		progress, err := c.fleet.Queue.Progress(ctx, line)
		if err != nil {
			return nil, err
		}
		owner, _ := workers.find(line.Lane.Owner())
		if backend := cmp.Or(line.Lane.Backend(), owner.Backend); backend != "" { // Otherwise they are about to move.
			sum, running := sums[backend], min(jobs, progress.Taken)
			sums[backend] = api.Queue{Waiting: sum.Waiting + jobs - running, Running: sum.Running + running}
		}
	}
	queues := []api.Queue{}
	for _, backend := range slices.Sorted(maps.Keys(sums)) {
		queues = append(queues, api.Queue{Backend: backend, Waiting: sums[backend].Waiting, Running: sums[backend].Running})
	}
	return queues, nil
}
