package policysource

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/loader"
	"github.com/open-policy-agent/opa/v1/util"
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
		err = s.addFolder(path, "", found)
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
		source, err := decode(found[name])
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		into := s.Tests
		if !strings.HasSuffix(strings.ToLower(name), "_test.rego") {
			module, err := ast.ParseModule(name, source)
			if err != nil {
				return err
			}
			into, extends = s.Modules, extends || module.Package.Path.Equal(ast.MustParseRef("data.berth"))
		}
		for into[name] != "" {
			name = "_" + name
		}
		into[name] = source
	}
	if !extends { // Its rules would be ignored, and what they deny would be allowed.
		return fmt.Errorf("no Rego file there begins with %q", "package berth")
	}
	return nil
}

func isModule(name string) bool { return strings.HasSuffix(strings.ToLower(name), ".rego") }

var (
	dataName = regexp.MustCompile(`(?i)^data\.(json|ya?ml)$`)
	// Notepad adds .txt, and Windows hides it.
	misnamed = regexp.MustCompile(`(?i)(\.rego|^data\.(json|ya?ml))\.txt$`)
	// Rego's comments end only at a line feed, so one would swallow the rules after a lone carriage return.
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// decode takes text as editors save it: with a byte order mark, in UTF-16, or with any line ends.
func decode(saved []byte) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	return lineEnds.Replace(string(text)), err
}

// addFolder reads the modules and data files in one folder of the policy at top, and below it.
func (s *Sources) addFolder(top, folder string, found map[string][]byte) error {
	entries, err := os.ReadDir(filepath.Join(top, folder))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		// Hidden names are editors' leftovers, and the second copy of each file in a Kubernetes volume.
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		name := filepath.Join(folder, entry.Name())
		info, err := os.Stat(filepath.Join(top, name))
		switch {
		case err != nil:
		case info.IsDir():
			err = s.addFolder(top, name, found) // A loop of symlinks ends in ELOOP.
		case isModule(name):
			found[name], err = os.ReadFile(filepath.Join(top, name))
		case dataName.MatchString(entry.Name()):
			if err = s.addDataFile(top, name); err != nil {
				err = fmt.Errorf("%s: %w", name, err)
			}
		case misnamed.MatchString(entry.Name()):
			err = fmt.Errorf("%s would be ignored: take the .txt off its name", name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addDataFile puts a file's value where its folder says: that of a/b/data.json is data.a.b.
func (s *Sources) addDataFile(top, name string) error {
	saved, err := os.ReadFile(filepath.Join(top, name))
	if err != nil {
		return err
	}
	text, err := decode(saved)
	if err != nil {
		return err
	} else if strings.TrimSpace(text) == "" {
		return errors.New("it is empty")
	}
	unmarshal := util.Unmarshal
	if strings.EqualFold(filepath.Ext(name), ".json") {
		unmarshal = util.UnmarshalJSON
	}
	var value any
	if err := unmarshal([]byte(text), &value); err != nil {
		if mistake, ok := errors.AsType[*json.SyntaxError](err); ok {
			return fmt.Errorf("line %d: %w", 1+strings.Count(text[:min(int(mistake.Offset), len(text))], "\n"), err)
		}
		return err
	}
	for folder := filepath.Dir(name); folder != "."; folder = filepath.Dir(folder) {
		value = map[string]any{filepath.Base(folder): value}
	}
	documents, ok := value.(map[string]any)
	if !ok {
		return errors.New("it must hold an object, whose keys become the names below data")
	}
	return s.addData(documents)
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
	if _, taken := documents["berth"]; taken {
		return errors.New("data.berth is already defined")
	}
	return merge(s.Data, documents, "data")
}

func merge(into, from map[string]any, path string) error {
	for key, value := range from {
		old, taken := into[key]
		oldObject, wasObject := old.(map[string]any)
		if object, isObject := value.(map[string]any); !taken {
			into[key] = value
		} else if !wasObject || !isObject {
			return fmt.Errorf("%s.%s is already defined", path, key)
		} else if err := merge(oldObject, object, path+"."+key); err != nil {
			return err
		}
	}
	return nil
}
