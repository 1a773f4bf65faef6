package coordinator

import (
	"cmp"
	"context"

	"github.com/berth/berth/internal/coordinator/files"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
	"github.com/berth/berth/pkg/policy"
)

func (c *Coordinator) change(this *call, request api.ChangeRequest) (api.Commit, error) {
	if err := c.checkToken(this, this.key(request.Workspace).Name, policy.Input{Action: policy.ActionCommit, Operation: "batch"}); err != nil {
		return api.Commit{}, err
	}
	u := &upload{message: request.Message, checkout: request.Checkout, caller: this.caller}
	if request.Checkout != "" {
		if err := jetstreamfs.CheckName("checkout", request.Checkout); err != nil {
			return api.Commit{}, err
		}
	}
	var err error
	if u.workspace, err = c.fleet.Store.Workspace(this.ctx, this.key(request.Workspace), jetstreamfs.CreateOnCommit); err != nil {
		return api.Commit{}, err
	}
	var room int64
	var lasting context.Context
	lasting, u.cancel = context.WithCancel(c.ctx)
	if u.hidden, err = c.hidden(this, u.workspace.Info()); err == nil {
		room, err = c.fleet.Storage.Quota(this.ctx, this.caller.Tenant)
	}
	if err == nil {
		u.batch, err = files.NewBatch(lasting, u.workspace, u.hidden, room)
	}
	if err != nil {
		u.close()
		return api.Commit{}, err
	}
	u.add = u.batch.Add
	return c.advance(this, u, request)
}

func (c *Coordinator) continueChange(this *call, request api.ChangeRequest) (api.Commit, error) {
	u := c.uploads.take(this.subject, this.caller)
	if u == nil {
		return api.Commit{}, refuse(api.CodeUnavailable, "the upload is over, and nothing of it was committed: it failed, or was idle for %v", uploadIdleLimit)
	}
	return c.advance(this, u, request)
}

// advance adds a request to an upload that the caller holds, and then parks it or ends it.
func (c *Coordinator) advance(this *call, u *upload, request api.ChangeRequest) (api.Commit, error) {
	defer context.AfterFunc(this.ctx, u.cancel)()
	parked := false
	defer func() {
		if !parked {
			c.uploads.forget(u)
			u.close()
		}
	}()
	if request.Abort {
		return api.Commit{Changes: []api.Change{}}, nil
	} else if request.Part != u.parts {
		return api.Commit{}, refuse(api.CodeInvalidRequest, "the upload expected part %d and got part %d, so nothing of it was committed", u.parts, request.Part)
	}
	if request.More || u.parts > 0 {
		if err := c.uploads.charge(u, files.Cost(request.Ops)); err != nil {
			return api.Commit{}, err
		}
	}
	if err := u.add(request.Ops, this.attached); err != nil {
		return api.Commit{}, err
	}
	if u.parts++; request.More {
		parked = true
		return api.Commit{Changes: []api.Change{}, Continue: c.uploads.park(u)}, nil
	} else if u.finish != nil {
		return u.finish(this)
	}
	w := write{operation: u.batch.Operation(), summary: cmp.Or(u.message, u.batch.Summary()), edit: u.batch.Edit, hidden: u.hidden, masked: true}
	if u.checkout != "" {
		w.operation = "import"
		w.marks = func(on *jetstreamfs.Workspace) (map[string]jetstreamfs.Tree, error) { return importMarks(this, on, u) }
	}
	return c.commit(this, u.workspace, w)
}
