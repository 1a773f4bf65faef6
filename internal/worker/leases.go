package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"time"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/pkg/api"
)

// A worker whose machines are all at work looks at another job this often.
const roomPause = 100 * time.Millisecond

var errNoRoom = errors.New("every machine of the worker is at work for another workspace")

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
	if !c.reserve(held.Machine) {
		return false, errNoRoom
	}
	defer c.leasing.take(c.running, held.Workspace)()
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

// reserve reports false if the job would have to wait for a machine, which it had better do in the queue.
func (c *claim) reserve(machine fleet.Machine) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.allAtWork() && !c.claimsMachine(machine.Workspace) {
		return false
	}
	c.machine = machine
	return true
}

func (w *Worker) crowded() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.allAtWork()
}

// allAtWork needs the lock. A machine that is idle, or has only services, makes room for another.
func (w *Worker) allAtWork() bool {
	if w.Machines == 0 || len(w.claims) < w.Machines {
		return false
	}
	working := map[fleet.Machine]bool{}
	for _, c := range w.claims {
		working[c.machine] = true
	}
	delete(working, fleet.Machine{})
	return len(working) >= w.Machines
}

// leaveMachine ends the lease of a job that is over, if it never got a machine or has lost it.
func (c *claim) leaveMachine() {
	c.mu.Lock()
	_, held := c.machines[c.machine.Workspace]
	c.mu.Unlock()
	if keeper, ok := c.runner.(machineKeeper); ok && held && !keeper.Holds(c.machine.Workspace) {
		c.MachineRetired(c.machine.Workspace)
	}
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
	defer w.leasing.take(w.running, workspaceID)()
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
