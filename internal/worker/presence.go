package worker

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/micro"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/pkg/api"
)

// maxListedImages keeps an entry in the roster small.
const maxListedImages = 32

// describe returns the worker's entry in the roster as it is now.
func (w *Worker) describe() fleet.Member {
	entry := w.Worker
	entry.Protocol, entry.Started, entry.Running, entry.Draining = fleet.Protocol, w.joined, len(w.slots), w.draining.Load()
	entry.Ended, entry.EndedMS = w.endedJobs.Load(), float64(w.endedMicroseconds.Load())/1000
	if w.CurrentAccelerator != nil {
		entry.Accelerator = w.CurrentAccelerator()
	}
	for _, held := range w.heldMachines() {
		entry.Workspaces, entry.Images = entry.Workspaces+1, append(entry.Images, held.image)
	}
	slices.Sort(entry.Images)
	entry.Images = slices.Compact(entry.Images)
	entry.Images = entry.Images[:min(len(entry.Images), maxListedImages)]
	return fleet.Member{Worker: entry, Incarnation: w.incarnation}
}

// advertise makes the worker a NATS micro service. Only the fleet's and the operator's accounts can discover those.
// What changes as it works is in the service's statistics.
func (w *Worker) advertise() (micro.Service, error) {
	description := fmt.Sprintf("%s: %s, %d slots", w.ID, w.Backend, w.Slots)
	metadata := map[string]string{"id": w.ID, "backend": w.Backend, "slots": strconv.Itoa(w.Slots), "protocol": strconv.Itoa(fleet.Protocol)}
	if w.Driver != "" {
		description += fmt.Sprintf(", %d machines by %s", w.Machines, w.Driver)
		metadata["driver"], metadata["machines"] = w.Driver, strconv.Itoa(w.Machines)
	}
	for _, name := range slices.Sorted(maps.Keys(w.Labels)) {
		description += ", " + name + "=" + w.Labels[name]
		metadata["label."+name] = w.Labels[name]
	}
	if w.Problem != "" {
		description = fmt.Sprintf("%s: %s is unavailable", w.ID, w.Backend)
		metadata["problem"] = w.Problem
	}
	now := func() api.Worker { return w.describe().Worker }
	return micro.AddService(w.fleet.Conn, micro.Config{
		Name: "berth-worker", Version: "1.0.0", Description: description, Metadata: metadata,
		StatsHandler: func(*micro.Endpoint) any { return now() },
		Endpoint: &micro.EndpointConfig{
			Subject: fleet.WorkerSubject(w.ID), Handler: micro.HandlerFunc(func(r micro.Request) { _ = r.RespondJSON(now()) }),
		},
	})
}

// beat renews the worker's place and its claims, and looks for kills whose notices it missed. It beats once more when the drain begins.
func (w *Worker) beat(ctx context.Context, drainBegins <-chan struct{}) {
	ticker := time.NewTicker(fleet.HeartbeatEvery)
	defer ticker.Stop()
	for renewed, wasAway := time.Now(), false; ; {
		announce := false
		select {
		case <-ctx.Done():
			return
		case <-drainBegins:
			w.draining.Store(true)
			drainBegins, announce = nil, true
		case <-ticker.C:
		}
		claims := w.renewClaims()
		round, cancel := context.WithTimeout(ctx, fleet.HeartbeatEvery)
		away := time.Since(renewed) > fleet.MaxHeartbeatGap
		if err := w.fleet.Roster.Renew(round, w.describe(), announce || away); err == nil {
			renewed, wasAway = time.Now(), (wasAway || away) && w.dropLostMachines(round) != nil
		} else if !away && ctx.Err() == nil {
			w.log.Warn("heartbeats are failing", "error", err)
		}
		for _, c := range claims {
			if round.Err() == nil && time.Since(c.taken) > fleet.HeartbeatEvery {
				c.checkKilled(round)
			}
		}
		cancel()
	}
}

func (w *Worker) renewClaims() []*claim {
	w.mu.Lock()
	claims := slices.Collect(maps.Values(w.claims))
	w.mu.Unlock()
	for _, c := range claims {
		if c.message != nil {
			_ = c.message.InProgress()
		}
	}
	return claims
}
