package coordinator

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/policy"
)

// policies holds the policy in force: the one that was pushed, or else that of the coordinator's own files.
type policies struct {
	current atomic.Pointer[policy.Engine]

	mu      sync.Mutex
	adopted fleet.Push
}

func (c *Coordinator) policy() *policy.Engine { return c.policies.current.Load() }

func (c *Coordinator) startPolicy(ctx context.Context) error {
	push, err := c.fleet.Policies.Pushed(ctx)
	// Whichever changed last holds: the files or the push.
	if err == nil && push.Revision != "" && c.settings.Policy != "" && push.Files != c.settings.digest {
		c.fleet.Log.Warn("the policy's files have changed since a policy was pushed, so they take its place", "pushed", push.Revision)
		err = c.fleet.Policies.Push(ctx, fleet.Push{})
	}
	if err == nil {
		err = c.followPolicy(ctx)
	}
	if err != nil {
		return fmt.Errorf("put the policy in force: %w", err)
	}
	stop, err := c.fleet.Policies.OnPush(func() { _ = c.followPolicy(c.ctx) }) // The next poll reports an error.
	if err == nil {
		context.AfterFunc(c.ctx, stop)
		c.tasks.Go(func() {
			c.every(func() time.Duration { return 2 * time.Second }, "taking up the pushed policy", func() error { return c.followPolicy(c.ctx) })
		})
	}
	return err
}

// followPolicy puts the latest push in force. After an error, the last good policy stays.
func (c *Coordinator) followPolicy(ctx context.Context) error {
	p := &c.policies
	p.mu.Lock()
	defer p.mu.Unlock()
	push, err := c.fleet.Policies.Pushed(ctx)
	if err != nil || (push == p.adopted && c.policy() != nil) {
		return err
	}
	engine := c.settings.engine
	if push.Revision != "" {
		archive, err := c.fleet.Policies.Archive(ctx, push.Revision)
		if err != nil {
			return err
		} else if engine, err = policy.Parse(ctx, archive, policy.ParseOptions{Upgrade: true}); err != nil {
			return err
		}
	}
	if err := c.fleet.Policies.Publish(ctx, engine); err != nil {
		return err
	}
	p.adopted = push
	p.current.Store(engine)
	return nil
}

func (c *Coordinator) pushPolicy(this *call, _ struct{}) (api.PolicyStatus, error) {
	asking := policy.Input{Action: policy.ActionAdmin, Operation: "policy.push", Caller: this.caller}
	if err := c.checkToken(this, "", asking); err != nil {
		return api.PolicyStatus{}, err
	}
	engine, err := unpackPolicy(this.ctx, this.attached)
	if err != nil {
		return api.PolicyStatus{}, refuse(api.CodeInvalidRequest, "the policy was refused, and the last one stays: %.4000v", err)
	}
	asking.Target = engine.Revision()
	if decision, err := engine.Decide(this.ctx, asking); err != nil {
		return api.PolicyStatus{}, err
	} else if !decision.Allow {
		return api.PolicyStatus{}, refuse(api.CodeInvalidRequest, "the policy was refused, since no other could be pushed after it: %s", decision.Reason)
	}
	if err := c.allowByName(this, "", asking); err != nil {
		return api.PolicyStatus{}, err
	} else if err := c.fleet.Policies.Publish(this.ctx, engine); err != nil {
		return api.PolicyStatus{}, err
	}
	return c.push(this, fleet.Push{Revision: engine.Revision(), Files: c.settings.digest})
}

func unpackPolicy(ctx context.Context, packed []byte) (*policy.Engine, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, fmt.Errorf("attach its archive, in gzip: %w", err)
	}
	archive, err := io.ReadAll(io.LimitReader(reader, fleet.MaxPolicyBytes+1))
	if err != nil {
		return nil, err
	} else if len(archive) > fleet.MaxPolicyBytes {
		return nil, fmt.Errorf("it is over the limit of %d MiB", fleet.MaxPolicyBytes>>20)
	}
	return policy.Parse(ctx, archive, policy.ParseOptions{Upgrade: true})
}

func (c *Coordinator) resetPolicy(this *call, _ struct{}) (api.PolicyStatus, error) {
	if err := c.allowAdmin(this, "", "policy.reset"); err != nil {
		return api.PolicyStatus{}, err
	}
	return c.push(this, fleet.Push{})
}

func (c *Coordinator) push(this *call, push fleet.Push) (api.PolicyStatus, error) {
	err := c.fleet.Policies.Push(this.ctx, push)
	if err == nil {
		err = c.followPolicy(this.ctx)
	}
	return api.PolicyStatus{PolicyRevision: c.policy().Revision()}, err
}
