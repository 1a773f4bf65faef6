package kernel

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A Module is a kernel module, ready to load.
type Module struct {
	Name string
	Data []byte
}

// Modules returns the named modules of a kernel's folder and those that they need, in the order
// in which to load them. One that the folder lacks is taken to be built in.
func Modules(dir string, names ...string) ([]Module, error) {
	return inLoadOrder(names, func(name string) ([]byte, error) {
		data, err := os.ReadFile(filepath.Join(dir, modulesDir, name+".ko"))
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		return data, err
	})
}

// extractModules does without modules.dep, which only installing the package makes.
func extractModules(root, release, outDir string, names []string) error {
	dir := filepath.Join(root, "usr/lib/modules", release)
	if _, err := os.Stat(dir); err != nil {
		dir = filepath.Join(root, "lib/modules", release)
	}
	builtIn, err := os.ReadFile(filepath.Join(dir, "modules.builtin"))
	if err != nil {
		return err
	}
	paths := map[string]string{} // empty for those built in
	for path := range strings.FieldsSeq(string(builtIn)) {
		paths[moduleName(path)] = ""
	}
	err = filepath.WalkDir(filepath.Join(dir, "kernel"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			paths[moduleName(path)] = path
		}
		return err
	})
	if err != nil {
		return err
	}
	modules, err := inLoadOrder(names, func(name string) ([]byte, error) {
		path, known := paths[name]
		if !known {
			return nil, errors.New("it is missing")
		} else if path == "" {
			return nil, nil
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		return decompress(data)
	})
	for _, module := range modules {
		err = errors.Join(err, os.WriteFile(filepath.Join(outDir, modulesDir, module.Name+".ko"), module.Data, 0o644))
	}
	return err
}

// moduleName gives the kernel's own spelling of a module's name or path.
func moduleName(path string) string {
	name, _, _ := strings.Cut(filepath.Base(path), ".")
	return strings.ReplaceAll(name, "-", "_")
}

// inLoadOrder follows dependencies. For a module that is built in, read returns nil.
func inLoadOrder(names []string, read func(name string) ([]byte, error)) ([]Module, error) {
	var ordered []Module
	seen := map[string]bool{}
	var visit func(names []string) error
	visit = func(names []string) error {
		for _, name := range names {
			if name = moduleName(name); seen[name] {
				continue
			}
			seen[name] = true
			data, err := read(name)
			if data == nil && err == nil {
				continue
			}
			var needs []string
			if err == nil {
				needs, err = dependencies(data)
			}
			if err != nil {
				return fmt.Errorf("the module %s: %w", name, err)
			}
			if err := visit(needs); err != nil {
				return err
			}
			ordered = append(ordered, Module{name, data})
		}
		return nil
	}
	err := visit(names)
	return ordered, err
}

func dependencies(module []byte) ([]string, error) {
	file, err := elf.NewFile(bytes.NewReader(module))
	if err != nil {
		return nil, err
	}
	section := file.Section(".modinfo")
	if section == nil {
		return nil, errors.New("it has no .modinfo section")
	}
	info, err := section.Data()
	for field := range strings.SplitSeq(string(info), "\x00") {
		if list, ok := strings.CutPrefix(field, "depends="); ok && list != "" {
			return strings.Split(list, ","), nil
		}
	}
	return nil, err
}
