package policysource

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/loader"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read reads Rego files, folders and bundles. An error gives the file and line.
func Read(paths []string) (Sources, error) {
	all := Sources{Modules: map[string]string{}, Data: map[string]any{}, Tests: map[string]string{}}
	for _, path := range paths {
		if err := all.add(path); err != nil {
			return Sources{}, fmt.Errorf("load the policy at %s: %w", path, err)
		}
	}
	return all, nil
}

func (s *Sources) add(path string) error {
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
	for _, name := range slices.Sorted(maps.Keys(found)) {
		source := found[name]
		// Editors on Windows add a byte order mark, and some save UTF-16.
		if source, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), source); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		into := s.Tests
		if !strings.HasSuffix(strings.ToLower(name), "_test.rego") {
			module, err := ast.ParseModule(name, string(source))
			if err != nil {
				return err
			}
			into, extends = s.Modules, extends || module.Package.Path.Equal(ast.MustParseRef("data.berth"))
		}
		for into[name] != "" {
			name = "_" + name
		}
		into[name] = string(source)
	}
	if !extends { // Its rules would be ignored, and what they deny would be allowed.
		return fmt.Errorf("no Rego file there begins with %q", "package berth")
	}
	return nil
}

func isModule(name string) bool { return strings.HasSuffix(strings.ToLower(name), ".rego") }

func (s *Sources) addFolder(path string, found map[string][]byte) error {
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

func (s *Sources) addBundle(path string, found map[string][]byte) error {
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

func (s *Sources) addData(documents map[string]any) error {
	for key, value := range documents {
		if _, taken := s.Data[key]; taken || key == "berth" {
			return fmt.Errorf("data.%s is already defined", key)
		}
		s.Data[key] = value
	}
	return nil
}
