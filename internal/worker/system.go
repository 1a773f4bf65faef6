package worker

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/image"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// system says what the attempt's machine has outside the workspace. It holds on to nothing of the attempt.
func (a *attempt) system() (system job.System) {
	if !a.hasMachines() {
		return system
	}
	store, storage, key, id := a.fleet.Store, a.fleet.Storage, a.job.Key(), a.Workspace
	if a.job.Root != nil {
		system.Image = a.job.Root.Name
	}
	// A container and a virtual machine can run at once, so each has a save of its own.
	hash := sha256.Sum256([]byte(system.Image + "\x00" + a.Domain))
	system.SavedAs = fmt.Sprintf("%s-%x", a.Backend, hash[:16])
	system.OpenWorkspace = func(ctx context.Context) (*jetstreamfs.Workspace, error) {
		workspace, err := store.Workspace(ctx, key, jetstreamfs.Existing)
		if err == nil && workspace.Info().ID != id {
			workspace.Close()
			return nil, fmt.Errorf("%w %q", jetstreamfs.ErrNoWorkspace, key.Name)
		}
		return workspace, err
	}
	system.MayGrow = func(ctx context.Context, bytes int64) error {
		veto, err := storage.Veto(ctx, key.Tenant, bytes)
		if veto != "" {
			return errors.New(veto)
		}
		return err
	}
	return withImage(system, store, a.job.Root)
}

func withImage(system job.System, store *jetstreamfs.Store, ref *image.Ref) job.System {
	if ref == nil {
		return system
	}
	system.Version = ref.Version()
	system.OpenImage = func(ctx context.Context) (jetstreamfs.Tree, func(), error) { return ref.Open(ctx, store) }
	system.Latest = func(ctx context.Context) (job.System, error) {
		latest, err := image.Find(ctx, store, ref.Tenant, ref.Name)
		return withImage(system, store, latest), err
	}
	return system
}

// A machineKeeper is a Backend whose machines can be saved, discarded and retired.
type machineKeeper interface {
	Holds(workspace string) bool
	Retire(workspace string)
	Save(ctx context.Context, workspace string) error
	Discard(ctx context.Context, workspace string) error
}

// takeMachineOrders serves coordinators until stop is called.
func (w *Worker) takeMachineOrders(backend Backend) (stop func()) {
	keeper, ok := backend.(machineKeeper)
	if !ok {
		return func() {}
	}
	subscription, err := w.fleet.OnMachineOrder(w.ID, func(order fleet.MachineOrder) error {
		if order.Discard {
			return keeper.Discard(context.WithoutCancel(w.running), order.Workspace)
		}
		return keeper.Save(context.WithoutCancel(w.running), order.Workspace)
	})
	if err != nil {
		w.log.Error("snapshots will lack what this worker's machines have not saved", "error", err)
	}
	return func() { _ = subscription.Unsubscribe() }
}
