package tools

import (
	"context"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/budget"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/tooltest"
	"github.com/berth/berth/internal/view"
	"github.com/berth/berth/pkg/jetstreamfs"
)

func runUtility(ctx context.Context, edit *jetstreamfs.Edit, memory *budget.Budget, stdin string, args []string) (int, error) {
	files := view.New(ctx, edit.Tree().Edit(), view.Options{Budget: memory})
	return proc.Run(Lookup(args[0]), &proc.Proc{
		Ctx: ctx, Args: args, Env: job.BaseEnv(), FS: files.FS(job.Root), Budget: memory,
		Stdin: strings.NewReader(stdin), Stdout: io.Discard, Stderr: io.Discard,
	})
}

func TestEndlessTextWorkStopsWhenCancelled(t *testing.T) {
	edit, long := testenv.Edit(t), strings.Repeat("a", 1<<20)+"\n"
	for line := range strings.Lines(`yes
		cat /dev/zero
		seq 999999999999
		wc /dev/zero
		od /dev/zero
		sha256sum /dev/zero
		cmp -l /dev/zero /dev/urandom
		tail -c 1 /dev/zero
		nl -w 2000000000
		sed ':a;ba'
		sed -n ':a;y/a/b/;ba'
		sed 's/a*b\|$/x/'
		sed -E 's/a|a*b/x/g'
		grep -oE 'a|a*b'
		grep -o '\(a\)\1\|a*b'
		grep -P '(?=a*b)'
		rg -o 'a|a*b'`) {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
		started := time.Now()
		status, err := runUtility(ctx, edit, budget.New(256<<20), long, tooltest.Words(t, line))
		if cancel(); status != proc.StatusKilled || time.Since(started) > 5*time.Second {
			t.Errorf("%s: status %d and error %v after %v", strings.TrimSpace(line), status, err, time.Since(started))
		}
	}
}

// BenchmarkText runs each command with our utility and with GNU's, on Go's own source.
func BenchmarkText(b *testing.B) {
	tree, single := filepath.Join(testenv.GoRoot(b), "src"), b.TempDir()
	var text []byte
	err := filepath.WalkDir(tree, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && len(text) < 20<<20 && strings.HasSuffix(path, ".go") {
			var data []byte
			data, err = os.ReadFile(path)
			text = append(text, data...)
		}
		return err
	})
	if err != nil || os.WriteFile(filepath.Join(single, "text"), text, 0o644) != nil {
		b.Fatalf("gathering the text: %v", err)
	}
	for dir, commands := range map[string][]string{
		tree: {"grep -rn ErrShortWrite .", `grep -rn 'timeout\|deadline' .`},
		single: {
			`grep -E 'func \(\w+ \*?\w+\) Close' text`, `grep -i 'timeout\|deadline' text`,
			"sed s/err/problem/g text", "sort text", "nl -ba text", "wc text",
		},
	} {
		edit := testenv.EditFromDir(b, dir)
		for _, command := range commands {
			args := tooltest.Words(b, command)
			b.Run(command+"/ours", func(b *testing.B) {
				for b.Loop() {
					if status, err := runUtility(b.Context(), edit, budget.New(256<<20), "", args); status != 0 {
						b.Fatalf("status %d, error %v", status, err)
					}
				}
			})
			b.Run(command+"/gnu", func(b *testing.B) {
				for b.Loop() {
					cmd := exec.CommandContext(b.Context(), args[0], args[1:]...)
					if cmd.Dir, cmd.Env, cmd.Stdout = dir, job.BaseEnv(), io.Discard; cmd.Run() != nil {
						b.Fatal("the real program failed")
					}
				}
			})
		}
	}
}
