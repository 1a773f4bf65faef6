package policy

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/loader"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

//go:embed berth.rego
var builtIn string

const builtInName = "built-in/berth.rego"

// sources is a whole policy, the built-in part included, so that its revision means the same to every process.
type sources struct {
	Modules map[string]string `json:"modules"`
	Data    map[string]any    `json:"data"`
}

// Load returns the built-in policy, extended by the Rego files, folders and bundles that a list of paths names,
// as in BERTH_POLICY. The list may be empty. An error gives the file and line.
func Load(ctx context.Context, paths string) (*Engine, error) {
	all := sources{Modules: map[string]string{builtInName: builtIn}, Data: map[string]any{}}
	for _, path := range filepath.SplitList(paths) {
		if err := all.add(path); err != nil {
			return nil, fmt.Errorf("load the policy at %s: %w", path, err)
		}
	}
	archive, err := json.Marshal(all)
	if err != nil {
		return nil, err
	}
	return Parse(ctx, archive)
}

func (s *sources) add(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	found := map[string][]byte{}
	switch {
	case info.IsDir():
		err = s.addFolder(path, found)
	case strings.HasSuffix(path, ".gz") || strings.HasSuffix(path, ".tgz"):
		err = s.addBundle(path, found)
	default:
		found[filepath.Base(path)], err = os.ReadFile(path)
	}
	if err != nil {
		return err
	}
	extends := false
	for name, source := range found {
		// Editors on Windows add a byte order mark, and some save UTF-16.
		if source, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), source); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		module, err := ast.ParseModule(name, string(source))
		if err != nil {
			return err
		}
		extends = extends || module.Package.Path.Equal(ast.MustParseRef("data.berth"))
		for s.Modules[name] != "" {
			name = "_" + name
		}
		s.Modules[name] = string(source)
	}
	if !extends { // Its rules would be ignored, and what they deny would be allowed.
		return fmt.Errorf("no Rego file there begins with %q", "package berth")
	}
	return nil
}

func isModule(name string) bool {
	name = strings.ToLower(name)
	return strings.HasSuffix(name, ".rego") && !strings.HasSuffix(name, "_test.rego")
}

func (s *sources) addFolder(path string, found map[string][]byte) error {
	// Hidden names are editors' leftovers, and the second copy of each file in a Kubernetes volume.
	loaded, err := loader.NewFileLoader().Filtered([]string{path}, func(_ string, info os.FileInfo, depth int) bool {
		hidden := depth > 0 && strings.HasPrefix(info.Name(), ".")
		return hidden || (!info.IsDir() && strings.TrimSuffix(info.Name(), filepath.Ext(info.Name())) != "data")
	})
	if err != nil {
		return err
	}
	if err := s.addData(loaded.Documents); err != nil {
		return err
	}
	var walk func(folder string) error
	walk = func(folder string) error {
		entries, err := os.ReadDir(filepath.Join(path, folder))
		for i := 0; err == nil && i < len(entries); i++ {
			name := filepath.Join(folder, entries[i].Name())
			if strings.HasPrefix(entries[i].Name(), ".") {
				continue
			}
			var info os.FileInfo
			if info, err = os.Stat(filepath.Join(path, name)); err == nil && info.IsDir() {
				err = walk(name) // A loop of symlinks ends in ELOOP.
			} else if err == nil && isModule(name) {
				found[filepath.ToSlash(name)], err = os.ReadFile(filepath.Join(path, name))
			}
		}
		return err
	}
	return walk("")
}

func (s *sources) addBundle(path string, found map[string][]byte) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	bundle, err := loader.NewFileLoader().WithReader(bytes.NewReader(data)).AsBundle(path)
	if err != nil {
		return err
	}
	for _, module := range bundle.Modules {
		if isModule(module.Path) {
			found[strings.TrimLeft(module.Path, "/")] = module.Raw
		}
	}
	return s.addData(bundle.Data)
}

func (s *sources) addData(documents map[string]any) error {
	for key, value := range documents {
		if _, taken := s.Data[key]; taken || key == "berth" {
			return fmt.Errorf("data.%s is already defined", key)
		}
		s.Data[key] = value
	}
	return nil
}
