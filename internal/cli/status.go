package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/standalone"
	"github.com/berth/berth/pkg/api"
)

type status struct {
	Running bool   `json:"running"`
	Home    string `json:"home,omitempty"`
	PID     int    `json:"pid,omitempty"`
	NATSURL string `json:"nats_url,omitempty"`
	*api.Status
}

// look returns the fleet's status, and starts nothing.
func (a *app) look() (s status, err error) {
	if !a.remote() {
		home, err := standalone.DefaultHome()
		if err != nil {
			return s, err
		}
		address, running, err := home.Running()
		if s.Home, s.PID = string(home), address.PID; !running {
			return s, err
		}
	}
	berth, err := a.connect()
	if err != nil {
		return s, err
	}
	fleet, err := berth.Status(a.ctx)
	s.Running, s.NATSURL, s.Status = err == nil, a.conn.ConnectedUrlRedacted(), &fleet
	return s, err
}

func workerLine(w api.Worker) string {
	if w.Problem != "" {
		return fmt.Sprintf("worker   %s: %s is unavailable: %s", w.ID, w.Backend, safe(w.Problem))
	}
	facts := []string{w.Backend, fmt.Sprint(w.Slots, " slots")}
	if w.Protocol != 0 { // Only the operator is told the rest.
		facts = append(facts, fmt.Sprint(w.Running, " running"))
	}
	if w.Driver != "" {
		machines := fmt.Sprintf("%d of %d machines by %s", w.Workspaces, w.Machines, w.Driver)
		if w.Accelerator != "" {
			machines += " (" + w.Accelerator + ")"
		}
		facts = append(facts, machines)
	}
	if len(w.Images) > 0 {
		facts = append(facts, "images "+strings.Join(w.Images, " "))
	}
	for _, name := range slices.Sorted(maps.Keys(w.Labels)) {
		facts = append(facts, name+"="+w.Labels[name])
	}
	if w.Draining {
		facts = append(facts, "draining")
	}
	return fmt.Sprintf("worker   %s: %s", w.ID, safe(strings.Join(facts, ", ")))
}

func (a *app) statusCommand() *cobra.Command {
	return a.command("status", "Show the server, its workers and its queues", cobra.NoArgs, func([]string) error {
		s, err := a.look()
		if err != nil {
			return err
		} else if !s.Running {
			return cmp.Or(a.show(s, "no server is running in %s; berth up, or any command, starts it", s.Home), error(exitStatus(exitFailure)))
		}
		text := "server   running, at " + s.NATSURL
		if s.PID != 0 {
			text += fmt.Sprintf("\nprocess  %d\nhome     %s", s.PID, s.Home)
		}
		text += fmt.Sprintf("\ncaller   %s, of the tenant %s\npolicy   revision %s", s.Caller, s.Tenant, s.PolicyRevision)
		for _, c := range s.Coordinators {
			text += fmt.Sprintf("\napi      %s: protocol %d, %d requests in hand", safe(c.ID), c.Protocol, c.Requests)
		}
		for _, worker := range s.Workers {
			text += "\n" + workerLine(worker)
		}
		for _, queue := range s.Queues {
			text += fmt.Sprintf("\nqueue    %s: %d waiting, %d running", queue.Backend, queue.Waiting, queue.Running)
		}
		return a.show(s, "%s", text)
	})
}
