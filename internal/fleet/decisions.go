package fleet

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/open-policy-agent/opa/v1/version"

	"github.com/berth/berth/internal/bucket"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/policy"
)

const decisionPrefix = internalPrefix + "decision."

// Decisions is the durable log of why each job went where it did, and of every refusal.
type Decisions struct {
	js     jetstream.JetStream
	stream jetstream.Stream
	// instance tells this process's events from others'.
	instance string
}

func openDecisions(ctx context.Context, js jetstream.JetStream, replicas int) (*Decisions, error) {
	stream, err := bucket.OpenStream(ctx, js, jetstream.StreamConfig{
		Name: "BERTH_DECISIONS", Subjects: []string{decisionPrefix + ">"}, Replicas: replicas,
		// The bound is each workspace's, so that one caller's flood cannot push out another's record.
		MaxAge: 90 * 24 * time.Hour, MaxMsgsPerSubject: 10_000_000, DenyDelete: true, DenyPurge: true,
	})
	return &Decisions{js, stream, uuid.NewString()}, err
}

// An event has the fields of OPA's decision-log event.
type event struct {
	Labels      map[string]string    `json:"labels"`
	DecisionID  string               `json:"decision_id"`
	Bundles     map[string]revisions `json:"bundles"`
	Path        string               `json:"path"`
	Input       loggedInput          `json:"input"`
	Result      policy.Decision      `json:"result"`
	Erased      []string             `json:"erased,omitempty"`
	RequestedBy string               `json:"requested_by"`
	Timestamp   time.Time            `json:"timestamp"`
	Metrics     map[string]int64     `json:"metrics"`
	Custom      map[string]any       `json:"custom,omitempty"`
}

type revisions struct {
	Revision string `json:"revision"`
}

type loggedInput struct {
	policy.Input
	Changes []api.Change `json:"changes,omitempty"`
}

// A Question is an input for policy, with what the log should say besides.
type Question struct {
	policy.Input
	// Follows is the ID of the decision that led to this one.
	Follows string
	// Veto, if set, is why Berth itself refuses, such as a token's limits or a quota. Policy is then not asked.
	Veto string
	// Added, if set, names what a decision that allows gives the job beyond the one that it follows.
	Added func(policy.Decision) []string
}

// Decide asks policy, and logs the decision durably, unless it only allows a read or a commit.
// The ID is that of the logged event. After an error nothing may go ahead.
func (d *Decisions) Decide(ctx context.Context, engine *policy.Engine, q Question) (decision policy.Decision, id string, err error) {
	asked := time.Now()
	if q.Veto != "" {
		decision = policy.Decision{Status: api.StatusDenied, Reason: q.Veto}
	} else if decision, err = engine.Decide(ctx, q.Input); err != nil {
		return policy.Decision{}, "", err
	}
	const maxReasonBytes = 4 << 10
	if len(decision.Reason) > maxReasonBytes {
		decision.Reason = decision.Reason[:maxReasonBytes] + "…"
	}
	if decision.Allow && (q.Action == policy.ActionRead || q.Action == policy.ActionCommit) {
		return decision, "", nil
	}
	if q.Workspace.Labels == nil {
		q.Workspace.Labels = map[string]string{}
	}
	e := event{
		Labels: map[string]string{"app": "berth", "id": d.instance, "version": version.Version}, DecisionID: uuid.NewString(),
		Bundles: map[string]revisions{"berth": {engine.Revision()}}, Path: "berth/decision", Input: loggedInput{Input: q.Input}, Result: decision,
		RequestedBy: q.Caller.Name, Timestamp: asked.UTC(), Custom: map[string]any{},
		Metrics: map[string]int64{"timer_rego_query_eval_ns": time.Since(asked).Nanoseconds()},
	}
	if q.Follows != "" {
		e.Custom["follows"] = q.Follows
	}
	if q.Veto != "" {
		e.Custom["veto"] = true
	} else if decision.Allow && q.Added != nil {
		e.Custom["added"] = q.Added(decision)
	}
	if err := e.sumUp(q.Changes); err != nil {
		return policy.Decision{}, "", err
	}
	data, err := e.encode()
	if err == nil {
		_, err = bucket.Publish(ctx, d.js, &nats.Msg{Subject: decisionSubject(q.Caller.Tenant, q.Workspace.Name, "_"), Data: data})
	}
	if err != nil {
		return policy.Decision{}, "", fmt.Errorf("write the decision log: %w", err)
	}
	return decision, e.DecisionID, nil
}

// An event must fit a page of the audit with room to spare. A whole command does, unless it is mostly control characters.
const maxEventBytes = 512 << 10

// encode cuts the longest fields of an event that is too large, and names them as OPA names what it erases.
func (e *event) encode() ([]byte, error) {
	data, err := wire.Encode(e, nil)
	if err != nil || len(data) <= maxEventBytes {
		return data, err
	}
	const keptBytes, keptNames = 16 << 10, 64
	e.Result.Hidden, e.Result.ReadOnly = nil, nil
	e.Input.Path = e.Input.Path[:min(len(e.Input.Path), keptBytes)]
	if e.Erased = []string{"/input/path"}; e.Input.Exec != nil {
		exec := *e.Input.Exec
		exec.Command = exec.Command[:min(len(exec.Command), keptBytes)]
		exec.Programs, exec.Lacks = exec.Programs[:min(len(exec.Programs), keptNames)], exec.Lacks[:min(len(exec.Lacks), keptNames)]
		exec.Hidden, exec.ReadOnly = nil, nil
		e.Input.Exec, e.Erased = &exec, []string{"/input/exec/command", "/input/exec/programs", "/input/exec/lacks"}
	}
	return wire.Encode(e, nil)
}

// sumUp lists the first changes, and counts them all.
func (e *event) sumUp(changes iter.Seq2[api.Change, error]) error {
	if changes == nil {
		return nil
	}
	const listedBytes, maxCounted = 8 << 10, 2_000_000
	counts, size, total := map[string]int{}, 0, 0
	for change, err := range changes {
		if total++; err != nil || total > maxCounted {
			return err
		}
		if size += ChangeSize(change); size <= listedBytes {
			e.Input.Changes = append(e.Input.Changes, change)
		} else {
			e.Custom["changes"] = counts
		}
		counts[change.Op]++
	}
	return nil
}

func decisionSubject(tenant, workspace, otherwise string) string {
	if workspace == "" {
		workspace = otherwise
	}
	return decisionPrefix + token(tenant) + "." + token(workspace)
}

// Retain sets how long events are kept.
func (d *Decisions) Retain(ctx context.Context, retention time.Duration) error {
	config := d.stream.CachedInfo().Config
	if config.MaxAge == retention {
		return nil
	}
	config.MaxAge, config.Duplicates = retention, min(config.Duplicates, retention)
	_, err := d.js.UpdateStream(ctx, config)
	return err
}

// Seek returns the cursor after which come the events that were stored from a time on.
func (d *Decisions) Seek(ctx context.Context, since time.Time) (cursor uint64, _ error) {
	return bucket.Seek(ctx, d.js, d.stream, since)
}

// Shipments returns the consumer that holds how far the log has been shipped. All coordinators share it.
func (d *Decisions) Shipments(ctx context.Context) (jetstream.Consumer, error) {
	return d.stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: "shipments", AckPolicy: jetstream.AckExplicitPolicy, AckWait: 2 * time.Minute, MaxAckPending: 10_000,
	})
}

// Read yields events after a cursor, oldest first, each with its own cursor. The tenant may be "*", and the workspace empty.
func (d *Decisions) Read(ctx context.Context, tenant, workspace string, cursor uint64) iter.Seq2[jetstream.RawStreamMsg, error] {
	return bucket.Messages(ctx, d.stream, decisionSubject(tenant, workspace, "*"), cursor+1)
}

// ReadBack is Read for the events before a cursor, or before the end if that is zero, newest first.
func (d *Decisions) ReadBack(ctx context.Context, tenant, workspace string, cursor uint64) iter.Seq2[jetstream.RawStreamMsg, error] {
	return bucket.MessagesBefore(ctx, d.js, d.stream, decisionSubject(tenant, workspace, "*"), cursor)
}
