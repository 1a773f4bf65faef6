// Package policysource is a policy as text: how it is read from files, passed around, and compiled.
package policysource

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// Sources are Rego modules by file name, and their data.
type Sources struct {
	Modules map[string]string `json:"modules"`
	Data    map[string]any    `json:"data"`
	// Tests stay where they were read.
	Tests map[string]string `json:"-"`
}

// Decode reads the JSON of Sources, and keeps its numbers exact.
func Decode(archive []byte) (all Sources, err error) {
	decoder := json.NewDecoder(bytes.NewReader(archive))
	decoder.UseNumber()
	if err := decoder.Decode(&all); err != nil {
		return Sources{}, fmt.Errorf("read the policy: %w", err)
	}
	if all.Modules == nil {
		all.Modules = map[string]string{}
	}
	if all.Data == nil {
		all.Data = map[string]any{}
	}
	return all, nil
}

// Parse parses the modules and the tests.
func (s Sources) Parse() (modules map[string]*ast.Module, err error) {
	modules = map[string]*ast.Module{}
	for _, texts := range []map[string]string{s.Modules, s.Tests} {
		for name, source := range texts {
			if modules[name], err = ast.ParseModule(name, source); err != nil {
				return nil, err
			}
		}
	}
	return modules, nil
}

// NewCompiler returns one without the built-ins that are not deterministic. A decision must follow from its
// input alone, or the log could not explain it.
func NewCompiler() *ast.Compiler {
	capabilities := ast.CapabilitiesForThisVersion()
	capabilities.AllowNet = []string{}
	capabilities.Builtins = slices.DeleteFunc(capabilities.Builtins, func(b *ast.Builtin) bool {
		// OPA does not mark these two, though they compare a certificate's dates with the clock.
		return b.Nondeterministic || b == ast.CryptoX509ParseAndVerifyCertificates || b == ast.CryptoX509ParseAndVerifyCertificatesWithOptions
	})
	return ast.NewCompiler().WithCapabilities(capabilities)
}
