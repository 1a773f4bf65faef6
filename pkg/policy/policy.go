// Package policy decides, with an embedded Open Policy Agent, whether a request may go ahead and where a job runs.
// It fails closed: a policy that errs, is undefined or runs too long denies. docs/policy.md describes the rules.
package policy

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/storage/inmem"

	"github.com/berth/berth/internal/policysource"
	"github.com/berth/berth/internal/stack"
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
	archive      []byte
	revision     string
	query        rego.PreparedEvalQuery
	readsChanges bool
	// hidden is asked only if the operator's rules add to it, or the workspace has the label.
	hidden rego.PreparedEvalQuery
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
	hash := sha256.Sum256(archive)
	e := &Engine{archive: archive, revision: hex.EncodeToString(hash[:10]), readsChanges: readsChanges(compiler)}
	e.hides = slices.ContainsFunc(compiler.GetRules(ast.MustParseRef("data.berth.hidden")), func(rule *ast.Rule) bool {
		return rule.Location.File != builtInName
	})
	store := inmem.NewFromObjectWithOpts(all.Data, inmem.OptReturnASTValuesOnRead(true))
	for query, prepared := range map[string]*rego.PreparedEvalQuery{"data.berth.decision": &e.query, "data.berth.hidden": &e.hidden} {
		*prepared, err = rego.New(rego.Query(query), rego.Compiler(compiler), rego.StrictBuiltinErrors(true), rego.Store(store)).PrepareForEval(ctx)
		if err != nil {
			return nil, err
		}
	}
	return e, nil
}

// readsChanges reports whether any rule could see input.changes. If none can, a million changes need not be listed.
func readsChanges(compiler *ast.Compiler) (reads bool) {
	for _, module := range compiler.Modules {
		ast.WalkRefs(module, func(ref ast.Ref) bool {
			if ref.HasPrefix(ast.InputRootRef) {
				var field ast.String
				if len(ref) > 1 {
					field, _ = ref[1].Value.(ast.String)
				}
				reads = reads || field == "" || field == "changes"
			}
			return false
		})
	}
	return reads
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
	err := evaluate(ctx, e.query, value, limit, &decision)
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

// evaluate decodes a query's value. Its errors are worded as reasons to deny.
func evaluate(ctx context.Context, query rego.PreparedEvalQuery, input ast.Value, limit time.Duration, into any) error {
	stack.Reserve()
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	results, err := query.Eval(limited, rego.EvalParsedInput(input))
	switch {
	case err != nil && limited.Err() != nil:
		return fmt.Errorf("policy ran past its time limit of %v", limit)
	case err != nil:
		return fmt.Errorf("policy failed: %w", err)
	case len(results) != 1:
		return errors.New("policy gave no decision")
	}
	data, err := json.Marshal(results[0].Expressions[0].Value)
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(into)
	}
	if err != nil {
		return fmt.Errorf("policy gave a malformed decision: %w", err)
	}
	return nil
}

func refusal(format string, args ...any) Decision {
	return Decision{Status: api.StatusDenied, Reason: fmt.Sprintf(format, args...)}
}
