package policysource

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/open-policy-agent/opa/v1/storage/inmem"
	"github.com/open-policy-agent/opa/v1/tester"
)

// A Result is that of one Rego test.
type Result struct {
	Name     string `json:"name"`
	Location string `json:"location"`
	Passed   bool   `json:"passed"`
	Problem  string `json:"problem,omitempty"`
}

// Test runs tests against a whole policy's archive. As in a decision, a built-in's error fails.
func Test(ctx context.Context, archive []byte, tests map[string]string) (results []Result, _ error) {
	all, err := Decode(archive)
	if err != nil {
		return nil, err
	}
	all.Tests = tests
	modules, err := all.Parse()
	if err != nil {
		return nil, err
	}
	ran, err := tester.NewRunner().SetCompiler(NewCompiler()).SetModules(modules).SetStore(inmem.NewFromObject(all.Data)).RaiseBuiltinErrors(true).RunTests(ctx, nil)
	if err != nil {
		return nil, err
	}
	var finished []*tester.Result
	for test := range ran {
		finished = append(finished, test)
	}
	slices.SortFunc(finished, func(a, b *tester.Result) int { // They run side by side.
		return cmp.Or(cmp.Compare(a.Location.File, b.Location.File), cmp.Compare(a.Location.Row, b.Location.Row))
	})
	for _, test := range finished {
		result := Result{Name: test.Package + "." + test.Name, Location: fmt.Sprintf("%s:%d", test.Location.File, test.Location.Row), Passed: test.Pass()}
		if test.Error != nil {
			result.Problem = test.Error.Error()
		}
		if !test.Skip {
			results = append(results, result)
		}
	}
	return results, nil
}
