package coordinator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// saveMachines has a workspace's running machines saved, and brings an open revision of it up to date with that.
// The files never depend on the machine, so a save that fails is only a warning.
func (c *Coordinator) saveMachines(this *call, at *revision) (warning string, err error) {
	const patience = 100 * time.Second // A client waits for two minutes.
	ctx, cancel := context.WithTimeout(this.ctx, patience)
	defer cancel()
	err = c.fleet.OrderMachines(ctx, this.caller.Tenant, fleet.MachineOrder{Workspace: at.Info().ID})
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("it takes more than %v", patience)
	}
	if err != nil {
		warning = fmt.Sprintf("the workspace's machine could not be saved now, so its last save stands: %v", err)
	}
	latest, err := at.Latest(this.ctx)
	if err == nil {
		at.Workspace = latest
	}
	return warning, err
}

func (c *Coordinator) resetMachine(this *call, request api.WorkspaceRequest) (struct{}, error) {
	key := this.key(request.Workspace)
	if err := c.allowAdmin(this, key.Name, "machine.reset"); err != nil {
		return struct{}{}, err
	}
	workspace, err := c.fleet.Store.Workspace(this.ctx, key, jetstreamfs.Existing)
	if err != nil {
		return struct{}{}, err
	}
	defer workspace.Close()
	ctx, cancel := context.WithTimeout(this.ctx, time.Minute)
	defer cancel()
	order := fleet.MachineOrder{Workspace: workspace.Info().ID, Discard: true}
	if err := c.fleet.OrderMachines(ctx, key.Tenant, order); err != nil {
		return struct{}{}, fmt.Errorf("end the workspace's machine: %w", err)
	}
	if err := workspace.ForgetMachines(ctx); err != nil {
		return struct{}{}, err
	}
	// A job may have started a machine from the old save in between.
	return struct{}{}, c.fleet.OrderMachines(ctx, key.Tenant, order)
}
