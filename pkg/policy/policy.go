// Package policy decides, with an embedded Open Policy Agent, whether a request may go ahead and where a job runs.
// It fails closed: a policy that errs, is undefined or runs too long denies. docs/policy.md describes the rules.
package policy

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/storage/inmem"

	"github.com/berth/berth/internal/lru"
	"github.com/berth/berth/internal/policysource"
	"github.com/berth/berth/pkg/api"
)

const (
	timeLimit = 2 * time.Second
	// A commit gets more time, for each of its changes.
	timePerChange = 100 * time.Microsecond
	maxChanges    = 2_000_000
)

// An Engine is one revision of a policy. It is safe for concurrent use.
type Engine struct {
	archive  []byte
	revision string
	decision query
	// Unless a rule could see input.changes, a million changes need not be listed.
	readsChanges bool
	// hidden is asked only if the operator's rules add to it, or the workspace has the label.
	hidden query
	hides  bool
}

// compiling is held for each compilation, since OPA's type checker writes to types that all share.
var compiling sync.Mutex

func compile(ctx context.Context, archive []byte) (*Engine, error) {
	all, err := policysource.Decode(archive)
	if err != nil {
		return nil, err
	}
	modules, err := all.Parse()
	if err != nil {
		return nil, err
	}
	compiling.Lock()
	defer compiling.Unlock()
	compiler := policysource.NewCompiler()
	if compiler.Compile(modules); compiler.Failed() {
		return nil, compiler.Errors
	}
	hash, reach := sha256.Sum256(archive), reachOf(compiler)
	e := &Engine{archive: archive, revision: hex.EncodeToString(hash[:10]), readsChanges: reach.includes("changes")}
	e.hides = slices.ContainsFunc(compiler.GetRules(ast.MustParseRef("data.berth.hidden")), func(rule *ast.Rule) bool {
		return rule.Location.File != builtInName
	})
	store := inmem.NewFromObjectWithOpts(all.Data, inmem.OptReturnASTValuesOnRead(true))
	for text, q := range map[string]*query{"data.berth.decision": &e.decision, "data.berth.hidden": &e.hidden} {
		q.reach, q.answers = reach, lru.New[[sha256.Size]byte, []byte](answerCacheBytes)
		q.prepared, err = rego.New(rego.Query(text), rego.Compiler(compiler), rego.StrictBuiltinErrors(true), rego.Store(store)).PrepareForEval(ctx)
		if err != nil {
			return nil, err
		}
	}
	return e, nil
}

// Revision identifies the policy's text and data.
func (e *Engine) Revision() string { return e.revision }

// Archive returns the whole policy, for Parse in another process. The caller must not change it.
func (e *Engine) Archive() []byte { return e.archive }

// Decide evaluates the policy. The error is only ever that of Input.Changes or of the context.
func (e *Engine) Decide(ctx context.Context, input Input) (Decision, error) {
	value, limit := input.value(), timeLimit
	if input.Action == ActionCommit && e.readsChanges {
		changes, err := input.changes()
		if err != nil {
			return Decision{}, err
		} else if len(changes) > maxChanges {
			return refusal("the commit changes more than %d paths, the most that policy can check", maxChanges), nil
		}
		value.Insert(ast.StringTerm("changes"), ast.ArrayTerm(changes...))
		limit += time.Duration(len(changes)) * timePerChange
	}
	var decision Decision
	err := e.decision.evaluate(ctx, value, limit, &decision)
	if err == nil && decision.Allow {
		err = e.complete(ctx, input, &decision)
	}
	if ctx.Err() != nil {
		return Decision{}, ctx.Err()
	} else if err != nil {
		return refusal("%v", err), nil
	} else if decision.Allow && input.Action == ActionCommit {
		return guardPaths(input, decision)
	}
	return decision, nil
}

// complete checks a decision that allows, and adds the paths that are hidden from the caller for other reasons.
func (e *Engine) complete(ctx context.Context, input Input, decision *Decision) error {
	limits := decision.Limits
	if input.Action == ActionExec && (min(limits.MemoryBytes, limits.OutputBytes) <= 0 || min(limits.CPUs, limits.Processes) < 0 || limits.ScratchBytes < 0) {
		return errors.New("policy gave a malformed decision: limits must be above zero")
	} else if input.Action != ActionExec && input.Action != ActionCommit {
		return nil
	}
	return e.completePaths(ctx, input, decision)
}

func refusal(format string, args ...any) Decision {
	return Decision{Status: api.StatusDenied, Reason: fmt.Sprintf(format, args...)}
}
