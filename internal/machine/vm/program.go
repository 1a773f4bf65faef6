//go:build linux && amd64

package vm

import (
	"bytes"
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/berth/berth/internal/computerd/guestinit"
)

const librariesDir = "/lib"

// A Program is what a guest runs as its first process.
type Program struct {
	Path string
	// Args make it act as computerd.
	Args []string
}

// FindProgram returns the named computerd, or else one of this release that lies beside this
// program, or else this program. That is larger, but is always there and always matches.
func FindProgram(named string) Program {
	if named != "" {
		return Program{Path: named}
	}
	self, err := os.Executable()
	if ours, ok := debug.ReadBuildInfo(); ok && err == nil {
		beside := filepath.Join(filepath.Dir(self), "computerd")
		if theirs, err := buildinfo.ReadFile(beside); err == nil && isComputerdOf(theirs, ours) {
			return Program{Path: beside}
		}
	}
	return Program{Path: "/proc/self/exe", Args: []string{"computerd"}}
}

// isComputerdOf reports whether a program is the computerd of the very same source as another.
func isComputerdOf(theirs, ours *debug.BuildInfo) bool {
	version := ours.Main.Version
	exact := strings.HasPrefix(version, "v") && !strings.HasSuffix(version, "+dirty")
	return exact && theirs.Path == ours.Main.Path+"/cmd/computerd" && theirs.Main.Version == version
}

// A file is one of an initramfs: the first bytes of a file of the host, which are those that get loaded.
type file struct {
	name, source string
	size         int64
}

// files returns the program and, if it is not static, the host's loader and libraries that it
// needs. Go links a program that uses the network that way wherever there is a C compiler.
func (p Program) files() ([]file, error) {
	files := []file{{name: guestinit.Program, source: p.Path}}
	seen := map[string]bool{}
	for i := 0; i < len(files); i++ {
		size, loader, libraries, err := examine(files[i].source)
		if err != nil {
			return nil, fmt.Errorf("use %s as the guests' computerd: %w", p.Path, err)
		}
		if files[i].size = size; i == 0 && loader != "" {
			files, seen[filepath.Base(loader)] = append(files, file{name: loader, source: loader}), true
		}
		for _, name := range libraries {
			if !seen[name] {
				files, seen[name] = append(files, file{name: filepath.Join(librariesDir, name), source: findLibrary(name)}), true
			}
		}
	}
	return files, nil
}

func examine(path string) (size int64, loader string, libraries []string, err error) {
	program, err := elf.Open(path)
	if err != nil {
		return 0, "", nil, err
	}
	defer program.Close()
	if program.Machine != elf.EM_X86_64 {
		return 0, "", nil, fmt.Errorf("it is built for %v", program.Machine)
	}
	for _, segment := range program.Progs {
		if size = max(size, int64(segment.Off+segment.Filesz)); segment.Type == elf.PT_INTERP {
			name, err := io.ReadAll(segment.Open())
			if err != nil {
				return 0, "", nil, err
			}
			loader = string(bytes.TrimRight(name, "\x00"))
		}
	}
	libraries, err = program.ImportedLibraries()
	return size, loader, libraries, err
}

// findLibrary looks beside the libraries of this process, and then in the usual places.
func findLibrary(name string) string {
	var dirs []string
	maps, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(maps)) {
		if at := strings.IndexByte(line, '/'); at >= 0 && strings.Contains(filepath.Base(line), ".so") {
			dirs = append(dirs, filepath.Dir(line[at:]))
		}
	}
	for _, dir := range append(dirs, "/lib/x86_64-linux-gnu", "/lib64", "/usr/lib64", "/usr/lib") {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return filepath.Join(dir, name)
		}
	}
	return filepath.Join("/lib", name)
}
