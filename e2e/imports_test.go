package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestImportsPointOneWay(t *testing.T) {
	t.Parallel()
	const module = "github.com/berth/berth/"
	dependencies := map[string][]string{}
	for line := range strings.Lines(string(must(exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "../...").Output()))) {
		fields := strings.Fields(strings.ReplaceAll(line, module, ""))
		dependencies[fields[0]] = fields[1:]
	}
	heavy := []string{"github.com/open-policy-agent/", "github.com/tetratelabs/", "github.com/minio/minio-go", "github.com/nats-io/nats-server", "github.com/evanw/esbuild"}
	workers := []string{"internal/worker", "internal/isolate", "internal/machine"}
	for importer, forbidden := range map[string][]string{
		"pkg/client": heavy, "cmd/computerd": heavy, "pkg/jetstreamfs": heavy,
		"cmd/coordinator": workers, "cmd/isolate-worker": {"internal/coordinator", "internal/machine"}, "cmd/vm-worker": {"internal/coordinator", "internal/isolate"},
	} {
		if len(dependencies[importer]) == 0 {
			t.Errorf("there is no package %s", importer)
		}
		for _, dependency := range dependencies[importer] {
			if slices.ContainsFunc(forbidden, func(prefix string) bool { return strings.HasPrefix(dependency, prefix) }) {
				t.Errorf("%s links %s", importer, dependency)
			}
		}
	}
	for importer, allowed := range map[string][]string{
		"pkg/chunks": {"internal/lru"}, "pkg/jetstreamfs": {"pkg/chunks", "internal/chunker", "internal/packfile", "internal/lru", "internal/bucket"}, "pkg/api": {"internal/errno"},
	} {
		for _, dependency := range dependencies[importer] {
			if _, ours := dependencies[dependency]; ours && !slices.Contains(allowed, dependency) {
				t.Errorf("%s, which is at the bottom, links %s", importer, dependency)
			}
		}
	}
}
