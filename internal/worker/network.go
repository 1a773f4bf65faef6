package worker

import (
	"cmp"
	"context"
	"slices"

	"github.com/berth/berth/internal/egress"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/hostrule"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/tenancy"
	"github.com/berth/berth/pkg/jetstreamfs"
	"github.com/berth/berth/pkg/policy"
)

// connect opens the job's way out. A service takes it over, with its connections, and policy is then asked about that.
func (c *claim) connect(workspace *jetstreamfs.Workspace) *job.Network {
	tenant, labels := c.job.Caller.Tenant, workspace.Info().Settings.Labels
	session := c.fleet.Egress.Open(c.running, tenant, func(ctx context.Context, host string, port int, veto string) (egress.Grant, error) {
		return cmp.Or(c.heir.Load(), c).judgeHost(ctx, labels, host, port, veto)
	})
	network := &job.Network{Transport: session, Serve: session.Serve, Report: session.Report, Close: session.Close}
	if c.hasMachines() {
		network.Roots = c.fleet.Egress.Roots(tenant)
	}
	return network
}

type boundSecret struct {
	tenancy.Secret
	closeness int
	cleartext bool
}

// secretsFor returns the secrets that are bound to a host, the closest last, since the last to set a header wins.
func (c *claim) secretsFor(ctx context.Context, host string, port int) (bound []boundSecret, _ error) {
	for secret, err := range c.fleet.Tenants.Secrets(ctx, c.job.Caller.Tenant) {
		if err != nil {
			return nil, err
		} else if closeness, cleartext := secret.Bound(c.job.Workspace, host, port); closeness > 0 {
			bound = append(bound, boundSecret{secret, closeness, cleartext})
		}
	}
	slices.SortStableFunc(bound, func(a, b boundSecret) int { return cmp.Compare(a.closeness, b.closeness) })
	return bound, nil
}

func (c *claim) judgeHost(ctx context.Context, labels map[string]string, host string, port int, veto string) (grant egress.Grant, _ error) {
	secrets, err := c.secretsFor(ctx, host, port)
	if err != nil {
		return grant, err
	}
	input := c.job.PolicyInput(policy.ActionEgress, labels)
	input.Host, input.Port = host, port
	input.Asked = slices.ContainsFunc(c.job.Exec.Hosts, func(pattern string) bool { return hostrule.Matches(pattern, host, port) })
	for _, secret := range secrets {
		input.Secrets = append(input.Secrets, secret.Name)
	}
	decision, _, err := c.ask(fleet.Question{Input: input, Veto: veto})
	if err != nil || !decision.Allow {
		return egress.Grant{Refusal: cmp.Or(decision.Reason, "policy gave no reason")}, err
	}
	for _, secret := range secrets {
		if slices.Contains(decision.Secrets, secret.Name) {
			credential := egress.Credential{Cleartext: secret.cleartext}
			if credential.Header, credential.Value, credential.Spellings, err = c.fleet.Tenants.Unseal(c.job.Caller.Tenant, secret.Secret); err != nil {
				return egress.Grant{}, err
			}
			grant.Credentials = append(grant.Credentials, credential)
		}
	}
	grant.Networks, err = egress.ParseNetworks(decision.Networks)
	return grant, err
}
