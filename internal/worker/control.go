package worker

import (
	"context"
	"fmt"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/pkg/api"
)

// attend answers the job's controls until stop. A job in the isolate takes only input.
func (c *claim) attend(workspaceID string) (stop func(), err error) {
	c.input = newInput(&c.job, !c.hasMachines())
	if !c.hasMachines() && !c.job.StdinOpen {
		return func() {}, nil
	}
	unsubscribe, err := c.fleet.ServeControls(c.job.Ref(), func(control fleet.Control) (fleet.Answer, error) {
		ctx, cancel := context.WithTimeout(c.running, fleet.ControlWait)
		defer cancel()
		if control.Verb == fleet.VerbDial && control.WorkspaceID != workspaceID { // Another has taken its name.
			return fleet.Answer{}, fleet.ErrNotRunning
		}
		return c.obey(ctx, control)
	})
	return func() {
		unsubscribe()
		c.input.seal()
		c.process.Store(nil)
	}, err
}

func (c *claim) started(process job.Process) { c.process.Store(&process) }

func (c *claim) obey(ctx context.Context, control fleet.Control) (answer fleet.Answer, err error) {
	process := c.process.Load()
	switch {
	case control.Verb == fleet.VerbWrite:
		answer.Written, err = c.input.write(ctx, control)
	case process == nil:
		err = fleet.ErrNotRunning
	case control.Verb == fleet.VerbResize:
		(*process).Resize(control.Terminal)
	case control.Verb == fleet.VerbSignal:
		(*process).Signal(control.Signal)
	case control.Verb == fleet.VerbDial:
		answer.Connection, err = c.dial(ctx, *process, control)
	default:
		err = unknownVerb(control)
	}
	return answer, err
}

func unknownVerb(control fleet.Control) error {
	return &api.Error{Code: api.CodeNoConnection, Message: fmt.Sprintf("there is no such connection to %s", control.Verb)}
}
