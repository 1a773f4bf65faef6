package coordinator

import (
	"errors"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/policy"
)

// dialPort finds the machine through a job: only a job's process can listen, and jobs with another
// image or backend have another machine.
func (c *Coordinator) dialPort(this *call, request api.DialRequest) (api.Connection, error) {
	if request.Port == 0 {
		return api.Connection{}, refuse(api.CodeInvalidRequest, "a port is between 1 and 65535")
	}
	key := this.key(request.Workspace)
	if err := c.allowByName(this, key.Name, policy.Input{Action: policy.ActionAdmin, Operation: "forward"}); err != nil {
		return api.Connection{}, err
	}
	workspace, err := c.fleet.Store.Stat(this.ctx, key)
	if err != nil {
		return api.Connection{}, err
	}
	dial, looked := fleet.Control{Verb: fleet.VerbDial, Caller: this.caller, Workspace: key.Name, WorkspaceID: workspace.ID, Port: request.Port}, 0
	for job, err := range c.fleet.Queue.Jobs(this.ctx, key.Tenant, key.Name, 0) {
		if looked++; err != nil {
			return api.Connection{}, err
		} else if looked > jobsPerPage {
			break
		}
		// Whom policy keeps from another's job, it keeps from that job's machine.
		if seen, err := c.seesJob(this, job.Ticket); err != nil {
			return api.Connection{}, err
		} else if !seen || job.Backend == api.BackendIsolate {
			continue
		}
		answer, err := c.fleet.Control(this.ctx, job.Ref(), dial)
		if refusal, _ := errors.AsType[*api.Error](err); !errors.Is(err, fleet.ErrNotRunning) && (refusal == nil || refusal.Code != api.CodeNoListener) {
			return api.Connection{Workspace: key.Name, ID: answer.Connection}, err
		}
	}
	return api.Connection{}, refuse(api.CodeNoListener, "nothing listens on port %d in the workspace %q: berth jobs shows what runs there", request.Port, key.Name)
}

// relay passes a request on to a connection's worker, which holds it to the caller and the workspace of the dial.
func (c *Coordinator) relay(this *call, verb fleet.Verb, request api.PortRequest) (answer fleet.Answer, err error) {
	key := this.key(request.Workspace)
	if err := c.allowLooking(this, key.Name, "forward"); err != nil {
		return answer, err
	}
	if err = fleet.ErrNotRunning; fleet.ValidConnectionID(request.ID) {
		control := fleet.Control{Verb: verb, Caller: this.caller, Workspace: key.Name, Offset: request.Offset, End: request.End, Data: this.attached}
		answer, err = c.fleet.Control(this.ctx, fleet.JobRef{Tenant: key.Tenant, ID: request.ID}, control)
	}
	if errors.Is(err, fleet.ErrNotRunning) {
		err = refuse(api.CodeNoConnection, "no such connection %.80q: it was closed, was idle for a minute, or its worker is gone", request.ID)
	}
	return answer, err
}

func (c *Coordinator) writePort(this *call, request api.PortRequest) (api.Written, error) {
	answer, err := c.relay(this, fleet.VerbWrite, request)
	return answer.Written, err
}

func (c *Coordinator) readPort(this *call, request api.PortRequest) (api.Received, error) {
	answer, err := c.relay(this, fleet.VerbRead, request)
	this.attach = answer.Data
	return api.Received{End: answer.End}, err
}

func (c *Coordinator) closePort(this *call, request api.PortRequest) (struct{}, error) {
	_, err := c.relay(this, fleet.VerbClose, request)
	return struct{}{}, err
}
