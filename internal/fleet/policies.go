package fleet

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/berth/berth/internal/bucket"
	"github.com/berth/berth/internal/lru"
	"github.com/berth/berth/pkg/chunks"
	"github.com/berth/berth/pkg/policy"
)

const (
	// MaxPolicyBytes bounds a policy's archive.
	MaxPolicyBytes = 16 << 20
	keptPolicies   = 8
	pushedKey      = "pushed"
)

// Policies keeps each revision of the policy in the chunk store, so that a worker judges a job's
// commit by the very policy that admitted the job.
type Policies struct {
	store   chunks.Store
	engines *lru.Cache[string, *policy.Engine]
	records *bucket.Bucket
}

func openPolicies(ctx context.Context, js jetstream.JetStream, replicas int, store chunks.Store) (*Policies, error) {
	records, err := bucket.Open(ctx, js, bucket.Config{Name: "BERTH_POLICY", Replicas: replicas})
	return &Policies{store, lru.New[string, *policy.Engine](keptPolicies), records}, err
}

// LabelsDigest tells one set of labels from another. That of none is empty.
func LabelsDigest(labels map[string]string) string {
	if len(labels) == 0 {
		return ""
	}
	sorted, _ := json.Marshal(labels)
	return fmt.Sprintf("%x", sha256.Sum256(sorted))
}

// A Push is a published revision that takes the place of the coordinators' own files. The zero Push is none.
type Push struct {
	Revision string `json:"revision"`
	// Files is the digest of the files that it replaced.
	Files string `json:"files"`
}

// Pushed returns the push that is in force.
func (p *Policies) Pushed(ctx context.Context) (push Push, err error) {
	entry, err := p.records.Get(ctx, pushedKey)
	if err == nil && entry.Sequence != 0 {
		err = json.Unmarshal(entry.Value, &push)
	}
	return push, err
}

// Push puts a push in force.
func (p *Policies) Push(ctx context.Context, push Push) error {
	value, _ := json.Marshal(push)
	return p.records.Put(ctx, pushedKey, value)
}

// OnPush calls pushed after a push. A notice can be lost, so poll as well.
func (p *Policies) OnPush(pushed func()) (stop func(), err error) {
	return p.records.Notify(pushedKey, pushed)
}

// Publish makes a revision available to every worker.
func (p *Policies) Publish(ctx context.Context, engine *policy.Engine) error {
	if len(engine.Archive()) > MaxPolicyBytes {
		return fmt.Errorf("the policy with its data is over the limit of %d MiB", MaxPolicyBytes>>20)
	}
	p.engines.Put(engine.Revision(), engine, 1)
	return p.store.Put(ctx, "policies/"+engine.Revision(), engine.Archive())
}

// Archive returns the text of a published revision.
func (p *Policies) Archive(ctx context.Context, revision string) ([]byte, error) {
	engine, err := p.Engine(ctx, revision)
	if err != nil {
		return nil, err
	}
	return engine.Archive(), nil
}

// Engine returns a published revision.
func (p *Policies) Engine(ctx context.Context, revision string) (*policy.Engine, error) {
	if engine, ok := p.engines.Get(revision); ok {
		return engine, nil
	}
	archive, err := p.store.Get(ctx, "policies/"+revision, 0, MaxPolicyBytes)
	if err != nil {
		return nil, fmt.Errorf("read revision %s of the policy: %w", revision, err)
	}
	engine, err := policy.Parse(ctx, append([]byte(nil), archive...), policy.ParseOptions{})
	if err == nil && engine.Revision() != revision {
		err = chunks.ErrCorrupt
	}
	if err != nil {
		return nil, fmt.Errorf("load revision %s of the policy: %w", revision, err)
	}
	p.engines.Put(revision, engine, 1)
	return engine, nil
}
