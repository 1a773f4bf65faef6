package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/pkg/api"
)

// A heldMachine is one whose lease the worker has, with the image of its latest job.
type heldMachine struct {
	fleet.Machine
	image string
}

// lease takes the workspace's machine, or hands the job to the worker that has it.
func (c *claim) lease() (here bool, err error) {
	held := heldMachine{Machine: fleet.Machine{Tenant: c.job.Caller.Tenant, Workspace: c.workspace.Info().ID, Backend: c.Backend}}
	if c.job.Root != nil {
		held.image = c.job.Root.Name
	}
	held.image = cmp.Or(held.image, api.ImageHost)
	c.mu.Lock()
	c.machine = held.Machine
	c.mu.Unlock()
	holder, err := c.fleet.Leases.Acquire(c.running, held.Machine, c.ID)
	if err != nil {
		return false, err
	} else if holder != c.ID {
		return false, c.fleet.Queue.Add(c.traced(), fleet.OwnLane(holder), &c.job, "forwarded."+rand.Text())
	}
	c.fleet.Queue.Wake(fleet.Line{Lane: fleet.OwnLane(c.ID), Tenant: held.Tenant}) // The workspace's next job comes that way.
	c.mu.Lock()
	defer c.mu.Unlock()
	c.machines[held.Workspace] = held
	return true, nil
}

func (w *Worker) heldMachines() map[string]heldMachine {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.machines)
}

// inUse reports whether a job or a service is on a workspace's machine, or about to be.
func (w *Worker) inUse(workspaceID string) bool {
	if w.services.any(workspaceID) {
		return true
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.claimsMachine(workspaceID)
}

// claimsMachine needs the lock.
func (w *Worker) claimsMachine(workspaceID string) bool {
	for _, c := range w.claims {
		if c.machine.Workspace == workspaceID {
			return true
		}
	}
	return false
}

// MachineRetired ends the lease of a workspace whose machine is gone.
func (w *Worker) MachineRetired(workspaceID string) {
	w.services.forget(workspaceID)
	w.mu.Lock()
	held, ok := w.machines[workspaceID]
	if ok = ok && !w.claimsMachine(workspaceID); ok { // Such a job is about to get a new machine here.
		delete(w.machines, workspaceID)
	}
	w.mu.Unlock()
	if ok {
		if err := w.fleet.Leases.Release(w.running, held.Machine, w.ID); err != nil && w.running.Err() == nil {
			w.log.Warn("ending a lease failed; the workspace's jobs keep coming here", "error", err)
		}
	}
}

// dropLostMachines destroys, unsaved, the machines whose leases went to others while the worker was away.
func (w *Worker) dropLostMachines(ctx context.Context) error {
	for workspace, held := range w.heldMachines() {
		holder, err := w.fleet.Leases.Holder(ctx, held.Machine)
		if err != nil {
			return err
		}
		if keeper, ok := w.runner.(machineKeeper); ok && holder != w.ID {
			w.mu.Lock()
			delete(w.machines, workspace)
			w.mu.Unlock()
			go func() { _ = keeper.Discard(w.running, workspace) }() // The error is only that of the wait.
		}
	}
	return nil
}
