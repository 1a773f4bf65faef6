package policy

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"

	"github.com/berth/berth/internal/lru"
	"github.com/berth/berth/internal/stack"
)

const answerCacheBytes = 1 << 20

// A reach lists the parts of the input that any rule of a policy could see. An empty path is the whole input.
type reach []ast.Ref

func reachOf(compiler *ast.Compiler) (r reach) {
	for _, module := range compiler.Modules {
		ast.WalkRefs(module, func(ref ast.Ref) bool {
			if ref.HasPrefix(ast.InputRootRef) {
				r = append(r, namedPrefix(ref[1:]))
			}
			return false
		})
	}
	slices.SortFunc(r, func(a, b ast.Ref) int { return a.Compare(b) })
	return slices.CompactFunc(r, func(a, b ast.Ref) bool { return a.Equal(b) })
}

// namedPrefix cuts a path at its first step that is not a field's name.
func namedPrefix(path ast.Ref) ast.Ref {
	for i, step := range path {
		if _, named := step.Value.(ast.String); !named {
			return path[:i]
		}
	}
	return path
}

func (r reach) includes(field string) bool {
	return slices.ContainsFunc(r, func(path ast.Ref) bool { return len(path) == 0 || path[0].Equal(ast.StringTerm(field)) })
}

// digest is the same for two inputs only if no rule can tell them apart.
func (r reach) digest(input ast.Value) [sha256.Size]byte {
	var seen []byte
	for _, path := range r {
		if part, err := input.Find(path); err == nil {
			seen = append(seen, part.String()...)
		}
		seen = append(seen, '\n') // No value has one, since strings are quoted.
	}
	return sha256.Sum256(seen)
}

// A query remembers its answers. Policy has no built-in that reads a clock or the network, so it
// answers alike for inputs that are alike within its reach, as most jobs' are.
type query struct {
	prepared rego.PreparedEvalQuery
	reach    reach
	answers  *lru.Cache[[sha256.Size]byte, []byte]
}

// evaluate decodes the query's value. Its errors are worded as reasons to deny.
func (q *query) evaluate(ctx context.Context, input ast.Object, limit time.Duration, into any) error {
	answer, err := q.answer(ctx, input, limit)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(answer))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return fmt.Errorf("policy gave a malformed decision: %w", err)
	}
	return nil
}

func (q *query) answer(ctx context.Context, input ast.Object, limit time.Duration) (answer []byte, err error) {
	if input.Get(ast.StringTerm("changes")) != nil { // Those seldom repeat, and may be millions.
		return q.ask(ctx, input, limit)
	}
	key := q.reach.digest(input)
	answer, known := q.answers.Get(key)
	if !known {
		if answer, err = q.ask(ctx, input, limit); err == nil {
			q.answers.Put(key, answer, int64(len(answer))+200)
		}
	}
	return answer, err
}

func (q *query) ask(ctx context.Context, input ast.Object, limit time.Duration) ([]byte, error) {
	stack.Reserve()
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	results, err := q.prepared.Eval(limited, rego.EvalParsedInput(input))
	switch {
	case err != nil && limited.Err() != nil:
		return nil, fmt.Errorf("policy ran past its time limit of %v", limit)
	case err != nil:
		return nil, fmt.Errorf("policy failed: %w", err)
	case len(results) != 1:
		return nil, errors.New("policy gave no decision")
	}
	answer, err := json.Marshal(results[0].Expressions[0].Value)
	if err != nil {
		return nil, fmt.Errorf("policy gave a malformed decision: %w", err)
	}
	return answer, nil
}
