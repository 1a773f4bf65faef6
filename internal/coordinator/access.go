package coordinator

import (
	"cmp"
	"errors"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/pathrule"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
	"github.com/berth/berth/pkg/policy"
)

// allow asks policy about a call, and turns a refusal into an error.
func (c *Coordinator) allow(this *call, workspace jetstreamfs.Info, input policy.Input) (policy.Decision, error) {
	return c.decide(this, workspace, fleet.Question{Input: input})
}

func subjectOf(workspace jetstreamfs.Info) policy.Workspace {
	return policy.Workspace{Name: workspace.Name, Labels: workspace.Settings.Labels}
}

func (c *Coordinator) decide(this *call, workspace jetstreamfs.Info, q fleet.Question) (policy.Decision, error) {
	if workspace.Name != "" { // It becomes part of a subject.
		if err := jetstreamfs.CheckName("workspace", workspace.Name); err != nil {
			return policy.Decision{}, err
		}
	}
	// What a token was refused is logged briefly and apart from the workspace's events, so that it can crowd none out.
	if veto := this.veto(workspace.Name, q.Input); veto != "" {
		q, workspace = fleet.Question{Input: policy.Input{Action: q.Action, Operation: q.Operation, Target: cmp.Or(workspace.Name, q.Target)}, Veto: veto}, jetstreamfs.Info{}
	}
	q.Caller, q.Workspace = this.caller, subjectOf(workspace)
	decision, _, err := c.fleet.Decisions.Decide(this.ctx, c.policy(), q)
	if err == nil && q.Veto != "" {
		err = refuse(api.CodeDenied, "denied: %s", decision.Reason)
	} else if err == nil && !decision.Allow {
		err = refuse(api.CodeDenied, "denied by policy: %s", decision.Reason)
	}
	return decision, err
}

// checkToken refuses what the caller's token does not allow, before anything is looked up or stored for it.
func (c *Coordinator) checkToken(this *call, workspace string, input policy.Input) (err error) {
	if this.veto(workspace, input) != "" {
		_, err = c.allow(this, jetstreamfs.Info{Name: workspace}, input)
	}
	return err
}

// hidden returns the paths of a workspace that the caller does not see.
func (c *Coordinator) hidden(this *call, workspace jetstreamfs.Info) (pathrule.Set, error) {
	patterns, err := c.policy().HiddenPaths(this.ctx, this.caller, subjectOf(workspace))
	var hidden pathrule.Set
	if err == nil {
		hidden, err = pathrule.Compile(patterns)
	}
	if err != nil && this.ctx.Err() == nil {
		_, err = c.decide(this, workspace, fleet.Question{Input: policy.Input{Action: policy.ActionRead}, Veto: err.Error()})
	}
	return hidden, err
}

// describe returns what policy is told of a workspace that may not exist.
func (c *Coordinator) describe(this *call, name string) (workspace jetstreamfs.Info, err error) {
	if name != "" {
		if workspace, err = c.fleet.Store.Stat(this.ctx, this.key(name)); errors.Is(err, jetstreamfs.ErrNoWorkspace) {
			err = nil
		}
	}
	workspace.Name = name
	return workspace, err
}

// othersVeto keeps a caller from whom paths are hidden away from others' jobs, whose commands and output may show them.
func (c *Coordinator) othersVeto(this *call, workspace jetstreamfs.Info, owner policy.Caller) (string, error) {
	if owner.Name == this.caller.Name || this.operator {
		return "", nil
	} else if hidden, err := c.hidden(this, workspace); err != nil || len(hidden) == 0 {
		return "", err
	}
	return "a caller from whom paths are hidden sees only its own jobs", nil
}

// allowJob is allow for a call about one job.
func (c *Coordinator) allowJob(this *call, job fleet.Ticket, action, operation string) error {
	q := fleet.Question{Input: policy.Input{Action: action, Operation: operation, Target: job.ID}}
	workspace, err := c.describe(this, job.Workspace)
	if err == nil {
		q.Veto, err = c.othersVeto(this, workspace, job.Caller)
	}
	if err == nil {
		_, err = c.decide(this, workspace, q)
	}
	return err
}

// sees reports whether a listing may show something of a workspace's, which a given caller did. It logs nothing.
func (c *Coordinator) sees(this *call, workspace jetstreamfs.Info, owner policy.Caller, operation string) (bool, error) {
	input := policy.Input{Action: policy.ActionRead, Operation: operation, Caller: this.caller, Workspace: subjectOf(workspace)}
	if this.veto(workspace.Name, input) != "" {
		return false, nil
	} else if veto, err := c.othersVeto(this, workspace, owner); err != nil || veto != "" {
		return false, err
	}
	decision, err := c.policy().Decide(this.ctx, input)
	return decision.Allow, err
}

func (c *Coordinator) seesJob(this *call, job fleet.Ticket) (bool, error) {
	workspace, err := c.describe(this, job.Workspace)
	if err != nil {
		return false, err
	}
	return c.sees(this, workspace, job.Caller, "job.list")
}

// allowByName is allow for a workspace that may not exist. An empty name stands for all of them.
func (c *Coordinator) allowByName(this *call, name string, input policy.Input) error {
	workspace, err := c.describe(this, name)
	if err == nil {
		_, err = c.allow(this, workspace, input)
	}
	return err
}

func (c *Coordinator) allowRead(this *call, workspace *jetstreamfs.Workspace, operation string, path api.Text) error {
	_, err := c.allow(this, workspace.Info(), policy.Input{Action: policy.ActionRead, Operation: operation, Path: string(path)})
	return err
}

func (c *Coordinator) allowAdmin(this *call, workspace, operation string) error {
	return c.allowByName(this, workspace, policy.Input{Action: policy.ActionAdmin, Operation: operation})
}

func (c *Coordinator) allowLooking(this *call, workspace, operation string) error {
	return c.allowByName(this, workspace, policy.Input{Action: policy.ActionRead, Operation: operation})
}

// allowKeeping asks policy about a write that changes no file. Its answer also says which paths are regenerated.
func (c *Coordinator) allowKeeping(this *call, workspace jetstreamfs.Info, operation string) (policy.Decision, error) {
	return c.allow(this, workspace, policy.Input{Action: policy.ActionCommit, Operation: operation})
}
