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
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/storage/inmem"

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
}

// Parse reverses Engine.Archive.
func Parse(ctx context.Context, archive []byte) (*Engine, error) {
	var all sources
	decoder := json.NewDecoder(bytes.NewReader(archive))
	decoder.UseNumber()
	if err := decoder.Decode(&all); err != nil {
		return nil, fmt.Errorf("read the policy: %w", err)
	}
	// A decision must follow from its input alone, or the log could not explain it.
	capabilities := ast.CapabilitiesForThisVersion()
	capabilities.AllowNet = []string{}
	capabilities.Builtins = slices.DeleteFunc(capabilities.Builtins, func(b *ast.Builtin) bool { return b.Nondeterministic })
	modules := map[string]*ast.Module{}
	for name, source := range all.Modules {
		var err error
		if modules[name], err = ast.ParseModule(name, source); err != nil {
			return nil, err
		}
	}
	compiler := ast.NewCompiler().WithCapabilities(capabilities)
	if compiler.Compile(modules); compiler.Failed() {
		return nil, compiler.Errors
	}
	query, err := rego.New(
		rego.Query("data.berth.decision"), rego.Compiler(compiler), rego.StrictBuiltinErrors(true),
		rego.Store(inmem.NewFromObjectWithOpts(all.Data, inmem.OptReturnASTValuesOnRead(true))),
	).PrepareForEval(ctx)
	if err != nil {
		return nil, err
	}
	hash := sha256.Sum256(archive)
	return &Engine{archive, hex.EncodeToString(hash[:10]), query, readsChanges(compiler)}, nil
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
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	results, err := e.query.Eval(limited, rego.EvalParsedInput(value))
	switch {
	case ctx.Err() != nil:
		return Decision{}, ctx.Err()
	case err != nil && limited.Err() != nil:
		return refusal("policy ran past its time limit of %v", limit), nil
	case err != nil:
		return refusal("policy failed: %v", err), nil
	case len(results) != 1:
		return refusal("policy gave no decision"), nil
	}
	decision, err := decode(results[0].Expressions[0].Value, input.Action)
	if err != nil {
		return refusal("policy gave a malformed decision: %v", err), nil
	}
	return decision, nil
}

func refusal(format string, args ...any) Decision {
	return Decision{Status: api.StatusDenied, Reason: fmt.Sprintf(format, args...)}
}

func decode(value any, action string) (decision Decision, err error) {
	data, err := json.Marshal(value)
	if err != nil {
		return Decision{}, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&decision); err != nil {
		return Decision{}, err
	}
	limits := decision.Limits
	if decision.Allow && action == ActionExec && (limits.MemoryBytes <= 0 || limits.OutputBytes <= 0 || limits.CPUs < 0 || limits.Processes < 0 || limits.ScratchBytes < 0) {
		return Decision{}, errors.New("limits must be above zero")
	}
	return decision, nil
}
