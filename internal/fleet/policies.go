package fleet

import (
	"context"
	"fmt"

	"github.com/berth/berth/internal/lru"
	"github.com/berth/berth/pkg/chunks"
	"github.com/berth/berth/pkg/policy"
)

const (
	maxPolicyBytes = 16 << 20
	keptPolicies   = 8
)

// Policies keeps each revision of the policy in the chunk store, so that a worker judges a job's
// commit by the very policy that admitted the job.
type Policies struct {
	store   chunks.Store
	engines *lru.Cache[string, *policy.Engine]
}

func newPolicies(store chunks.Store) *Policies {
	return &Policies{store, lru.New[string, *policy.Engine](keptPolicies)}
}

// Publish makes a revision available to every worker.
func (p *Policies) Publish(ctx context.Context, engine *policy.Engine) error {
	if len(engine.Archive()) > maxPolicyBytes {
		return fmt.Errorf("the policy with its data is over the limit of %d MiB", maxPolicyBytes>>20)
	}
	p.engines.Put(engine.Revision(), engine, 1)
	return p.store.Put(ctx, "policies/"+engine.Revision(), engine.Archive())
}

// Engine returns a published revision.
func (p *Policies) Engine(ctx context.Context, revision string) (*policy.Engine, error) {
	if engine, ok := p.engines.Get(revision); ok {
		return engine, nil
	}
	archive, err := p.store.Get(ctx, "policies/"+revision, 0, maxPolicyBytes)
	if err != nil {
		return nil, fmt.Errorf("read revision %s of the policy: %w", revision, err)
	}
	engine, err := policy.Parse(ctx, append([]byte(nil), archive...))
	if err == nil && engine.Revision() != revision {
		err = chunks.ErrCorrupt
	}
	if err != nil {
		return nil, fmt.Errorf("load revision %s of the policy: %w", revision, err)
	}
	p.engines.Put(revision, engine, 1)
	return engine, nil
}
