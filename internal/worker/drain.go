package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/telemetry/tracing"
)

const drainStep = 250 * time.Millisecond

// drain gives the jobs in hand so long to end, and the services half of that.
func (w *Worker) drain(patience time.Duration) {
	defer time.AfterFunc(patience, w.Abort).Stop()
	stopServices := func() { w.stopServing(errors.New("its worker was stopped")) }
	defer time.AfterFunc(patience/2, stopServices).Stop()
	ctx, drained := context.WithCancel(w.running)
	var handing sync.WaitGroup
	handing.Go(func() { w.handOver(ctx) })
	w.jobs.Wait()
	stopServices()
	w.serviceJobs.Wait()
	drained()
	handing.Wait()
}

// handOver lets each workspace go as soon as it has nothing running here, so that its next job need not wait for the whole drain.
func (w *Worker) handOver(ctx context.Context) {
	keeper, ok := w.runner.(machineKeeper)
	if !ok || !sleep(ctx, drainStep) {
		return
	}
	in, _ := w.openIntake(ctx, (*intake).passOn, fleet.OwnLane(w.ID)) // Failing that, coordinators move the jobs once it has left.
	defer in.close()
	for more := true; more; more = sleep(ctx, drainStep) {
		for workspace := range w.heldMachines() {
			if !w.inUse(workspace) {
				keeper.Retire(workspace)
			}
		}
	}
}

// passOn moves the jobs of the workspaces that have no machine here any more to the shared lane.
func (in *intake) passOn(_ fleet.Line, consumer jetstream.Consumer) (came bool, err error) {
	const atOnce = 16
	return in.fetch(consumer, atOnce, func(c *claim) {
		workspace, _ := c.fleet.Store.Stat(in.ctx, c.job.Key()) // If it moves too soon, it is sent back.
		_, held := c.heldMachines()[workspace.ID]
		if c.drop(c); held || c.fleet.Queue.Add(tracing.Continue(in.ctx, c.message.Headers()), fleet.SharedLane(c.Backend), &c.job, "passed."+rand.Text()) != nil {
			c.giveBack(2 * drainStep)
			return
		}
		c.acknowledge(nil)
	})
}
