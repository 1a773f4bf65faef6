package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

func (a *app) tenantCommand() *cobra.Command {
	var request api.ConfigureTenantRequest
	set := a.clientCommand("set NAME", "Set a tenant's quotas, and create it if need be", cobra.ExactArgs(1), func(berth *client.Client, args []string) error {
		request.Name = args[0]
		tenant, err := berth.ConfigureTenant(a.ctx, request)
		if err != nil {
			return err
		}
		return a.show(tenant, "%s", tenantLine(tenant))
	})
	set.Flags().Func("storage", "the most that its workspaces and images may add up to, as a `size` (0: no limit)", byteCount(&request.StorageBytes))
	set.Flags().Func("jobs", "the `number` of its jobs that may be queued or running (0: no limit)", count(&request.Jobs))
	set.Flags().Func("rate", "the `number` of requests a second that each coordinator takes from it (0: no limit)", count(&request.RequestsPerSecond))
	return a.group("tenant", "List tenants, and set their quotas", set,
		a.clientCommand("ls", "List tenants", cobra.NoArgs, func(berth *client.Client, _ []string) error {
			_, err := showAll(a, berth.Tenants(a.ctx), tenantLine)
			return err
		}))
}

func count(into **int64) func(string) error {
	return func(text string) error {
		number, err := strconv.ParseUint(text, 10, 31)
		if *into = new(int64(number)); err != nil {
			return errors.New("not a whole number")
		}
		return nil
	}
}

func tenantLine(t api.Tenant) string {
	quota := func(number int64, text string) string {
		if number == 0 {
			return "unlimited"
		}
		return text
	}
	return fmt.Sprintf("%-24s storage %-10s jobs %-10s rate %s", t.Name,
		quota(t.StorageBytes, size(t.StorageBytes)), quota(t.Jobs, fmt.Sprint(t.Jobs)), quota(t.RequestsPerSecond, fmt.Sprint(t.RequestsPerSecond, "/s")))
}

func (a *app) tokenCommand() *cobra.Command {
	var tenant string
	group := a.group("token", "Create, list and revoke tokens", a.createTokenCommand(&tenant),
		a.clientCommand("ls", "List the tokens that are in force", cobra.NoArgs, func(berth *client.Client, _ []string) error {
			_, err := showAll(a, berth.Tokens(a.ctx, tenant), tokenLine)
			return err
		}),
		a.clientCommand("revoke ID...", "End tokens at once", cobra.MinimumNArgs(1), func(berth *client.Client, args []string) error {
			return eachPath(args, func(id string) error { return berth.RevokeToken(a.ctx, api.RevokeTokenRequest{Tenant: tenant, ID: id}) })
		}))
	group.PersistentFlags().StringVar(&tenant, "tenant", "", "the tenant's `name`, for the operator (default: your own)")
	return group
}

// scope returns the workspaces that --workspaces and -w name together, so that neither spelling can leave a grant wider than was meant.
func (a *app) scope(command *cobra.Command, workspaces []string) ([]string, error) {
	if a.workspaceName != "" {
		workspaces = append(workspaces, a.workspaceName)
	}
	if len(workspaces) == 0 && command.Flags().Changed("workspaces") {
		return nil, invalid("--workspaces is empty: leave it out to cover all")
	}
	return workspaces, nil
}

func (a *app) createTokenCommand(tenant *string) (command *cobra.Command) {
	var request api.CreateTokenRequest
	var ttl *int64
	command = a.clientCommand("create NAME", "Create a token for NATS and HTTP, and print it", cobra.ExactArgs(1), func(berth *client.Client, args []string) (err error) {
		if request.Tenant, request.Name = *tenant, args[0]; ttl != nil {
			request.TTLMS = *ttl
		}
		if request.Tenant == "" && command.Flags().Changed("tenant") {
			return invalid("--tenant is empty: leave it out for your own")
		} else if request.Workspaces, err = a.scope(command, request.Workspaces); err != nil {
			return err
		}
		token, err := berth.CreateToken(a.ctx, request)
		if err != nil {
			return err
		} else if !a.json {
			a.say("%s\nIt is shown only now. Use it as NATS_TOKEN; other NATS clients need the inbox prefix %s.", tokenLine(token), api.InboxPrefix(token.Token))
		}
		return a.show(token, "%s", token.Token)
	})
	command.Long = "Create a token. NAME is the caller that policy, the log and the history see.\nA token with no limit administers its tenant: its labels, secrets, images and tokens."
	command.Flags().StringSliceVar(&request.Workspaces, "workspaces", nil, "limit it to these `names`, in which * stands for anything")
	command.Flags().BoolVar(&request.ReadOnly, "read-only", false, "limit it to reading: no jobs and no writes")
	command.Flags().Func("ttl", "let it expire after this `duration`, such as 12h or 7d", milliseconds(&ttl))
	return command
}

func tokenLine(t api.Token) string {
	var limits []string
	if t.ReadOnly {
		limits = append(limits, "read-only")
	}
	if len(t.Workspaces) > 0 {
		limits = append(limits, "for "+strings.Join(t.Workspaces, ","))
	}
	if !t.Expires.IsZero() {
		limits = append(limits, "until "+clock(t.Expires))
	}
	if limits == nil {
		limits = []string{"not limited"}
	}
	return fmt.Sprintf("%s  %s/%s  created %s  %s", t.ID, t.Tenant, t.Name, clock(t.Created), strings.Join(limits, ", "))
}
