package coordinator

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/berth/berth/internal/tenancy"
	"github.com/berth/berth/pkg/policy"
)

// admit finds who sent a request, and takes its turn within the tenant's quotas. Leave ends the turn.
//
// Which subject it came on is the NATS server's doing, and no client's: only the operator's account reaches the public ones.
func (c *Coordinator) admit(ctx context.Context, request *nats.Msg) (this *call, leave func(), err error) {
	rest, byToken := strings.CutPrefix(request.Subject, tenancy.TokenPrefix)
	if !byToken {
		operator := policy.Caller{Tenant: tenancy.Default, Name: tenancy.Operator}
		return &call{ctx: ctx, caller: operator, operator: true, subject: request.Subject}, func() {}, nil
	}
	var connection struct {
		User string `json:"user"`
	}
	_ = json.Unmarshal([]byte(request.Header.Get("Nats-Request-Info")), &connection) // An error leaves no user.
	this = &call{ctx: ctx, subject: tenancy.PublicPrefix + rest}
	if this.token, err = c.fleet.Tenants.Identify(ctx, connection.User); err != nil {
		return nil, nil, err
	}
	this.caller = policy.Caller{Tenant: this.token.Tenant, Name: this.token.Name, Token: this.token.ID}
	leave, err = c.enter(this)
	return this, leave, err
}

// What concerns every tenant is the operator's alone. Of all administration, a limited token may do only what goes with its work.
var (
	operatorsOperations = []string{"policy.push", "policy.reset", "tenant.configure", "tenant.list"}
	workersOperations   = []string{"job.kill", "job.signal", "forward", "machine.reset", "unpublish", "snapshot.delete", "workspace.delete"}
)

// veto says why the caller's token does not allow a call, whatever policy would say. It returns the empty string if it does.
func (c *call) veto(workspace string, input policy.Input) string {
	switch token, admin := c.token, input.Action == policy.ActionAdmin; {
	case token == nil:
	case admin && slices.Contains(operatorsOperations, input.Operation):
		return "only the fleet's operator may do " + input.Operation
	case workspace != "" && !token.Covers(workspace, input.Action == policy.ActionRead || input.Operation == "workspace.delete"):
		return fmt.Sprintf("the token is not for the workspace %.140q, only for %.400s", workspace, strings.Join(token.Workspaces, ", "))
	case token.ReadOnly && input.Action != policy.ActionRead:
		return "the token may only read"
	case admin && token.Limited() && !slices.Contains(workersOperations, input.Operation):
		return "a limited token may not do " + input.Operation
	case input.Operation == "workspace.delete" && slices.Contains(token.Workspaces, workspace): // It could make it again, without its labels.
		return "a token may not delete a workspace that it is limited to by name"
	}
	return ""
}
