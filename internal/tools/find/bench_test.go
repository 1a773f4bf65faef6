package find

import (
	"io"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/berth/berth/internal/budget"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/view"
)

// BenchmarkGoSource searches Go's own source tree, beside GNU find.
func BenchmarkGoSource(b *testing.B) {
	dir, args := filepath.Join(testenv.GoRoot(b), "src"), []string{"find", ".", "-name", "*.go"}
	edit := testenv.EditFromDir(b, dir)
	b.Run("isolate", func(b *testing.B) {
		for b.Loop() {
			memory := budget.New(64 << 20)
			files := view.New(b.Context(), edit.Tree().Edit(), view.Options{Budget: memory}).FS(job.Root)
			p := &proc.Proc{Ctx: b.Context(), Args: args, Env: job.BaseEnv(), FS: files, Stdout: io.Discard, Budget: memory}
			if status, err := proc.Run(proc.Buffered(Main), p); status != 0 {
				b.Fatal(status, err)
			}
		}
	})
	b.Run("gnu", func(b *testing.B) {
		for b.Loop() {
			cmd := exec.Command(args[0], args[1:]...)
			if cmd.Dir, cmd.Env = dir, job.BaseEnv(); cmd.Run() != nil {
				b.Fatal("GNU find failed")
			}
		}
	})
}
