package git_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/tools/git/gittest"
	"github.com/berth/berth/internal/tools/proc"
)

// BenchmarkOneChangedFile sets both gits side by side on 10,000 files in 1,100 directories.
func BenchmarkOneChangedFile(b *testing.B) {
	dir := b.TempDir()
	for i := range 10000 {
		gittest.Write(b, dir, fmt.Sprintf("package%d/module%d/file%d.py", i%100, i%1000, i), strings.Repeat(fmt.Sprintln("line", i), 50))
	}
	gittest.Output(b, dir, `printf '*.pyc\n__pycache__/\n' >.gitignore; find . -exec touch -d 2020-01-01 {} +
		git init -q; git add -A; git -c gc.auto=0 commit -qm All; git gc -q; echo more >>package7/module7/file7.py`)
	tree := testenv.EditFromDir(b, dir)
	for _, command := range []string{"status", "diff", "add -An", "diff --cached"} {
		args := strings.Fields("git " + command)
		want := gittest.Output(b, dir, "git "+command)
		b.Run(command+"/isolate", func(b *testing.B) {
			for b.Loop() {
				if got, _, err := runOurs(b, tree, &proc.Proc{Args: args, Env: job.BaseEnv()}, job.Root, false); err != nil || got.stdout != want {
					b.Fatal(got, err)
				}
			}
		})
		b.Run(command+"/git", func(b *testing.B) {
			for b.Loop() {
				cmd := exec.CommandContext(b.Context(), "git", args[1:]...)
				cmd.Dir, cmd.Env = dir, append(job.BaseEnv(), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null")
				check(b, cmd.Run())
			}
		})
	}
}
