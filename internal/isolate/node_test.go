package isolate_test

import (
	"bytes"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/testenv"
)

// Each module in testdata/node prints what some part of Node's interface gives and throws.
func TestJavaScriptAgreesWithNode(t *testing.T) {
	node := testenv.Need(t, "node")
	stdin := strings.Repeat("aé", 50_000)
	modules, _ := filepath.Glob("testdata/node/*.mjs")
	for _, module := range modules {
		name := filepath.Base(module)
		if name == "show.mjs" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			// Where lines break depends on the length of a path, so this is as long as the workspace's.
			dir := "/tmp/" + rand.Text()[:5]
			if err := os.Mkdir(dir, 0o755); err != nil {
				t.Fatal(err)
			}
			defer os.RemoveAll(dir)
			if err := os.CopyFS(dir, os.DirFS("testdata/node")); err != nil {
				t.Fatal(err)
			}
			a := script(testenv.EditFromDir(t, dir), `import "./`+name+`"`)
			a.Stdin = strings.NewReader(stdin)
			got := runScript(t.Context(), t, a)

			var stdout, stderr bytes.Buffer
			command := exec.CommandContext(t.Context(), "sh", "-c", `umask 022; exec "$0" --no-warnings "$1"`, node, name)
			command.Dir, command.Env, command.Stdin, command.Stdout, command.Stderr = dir, job.BaseEnv(), strings.NewReader(stdin), &stdout, &stderr
			if err := command.Run(); stdout.Len() == 0 {
				t.Fatalf("node printed nothing: %v\n%s", err, &stderr)
			}
			want := strings.ReplaceAll(stdout.String(), dir, job.Root)
			if got.err != nil || got.ExitCode != command.ProcessState.ExitCode() || got.stderr != stderr.String() {
				t.Errorf("gave %d, %v and %q\nnode gave %d and %q", got.ExitCode, got.err, got.stderr, command.ProcessState.ExitCode(), &stderr)
			}
			if diff := must(udiff.ToUnified("node", "isolate", want, udiff.Lines(want, got.stdout), 1)); diff != "" {
				t.Errorf("%.8000s", diff)
			}
		})
	}
}
