package git_test

import (
	"strings"
	"testing"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/tools/proc"
)

func TestCatFileAnswersInBatches(t *testing.T) {
	t.Parallel()
	const names = "HEAD\nv1.10\nHEAD:a.txt\nHEAD:with space.txt\nHEAD^{tree}\nnothing\nHEAD:nothing\nHEAD~99\n1234567890123456789012345678901234567890\n:a.txt"
	b := newBench(t)
	b.runScript("testdata/history.inc")
	for _, mode := range []string{"--batch", "--batch-check"} {
		p := &proc.Proc{Args: []string{"git", "cat-file", mode}, Env: job.BaseEnv(), Stdin: strings.NewReader(names)}
		got, _, err := runOurs(t, testenv.EditFromDir(t, b.dir), p, job.Root, false)
		if want := b.real("printf '"+names+"' | git cat-file "+mode, false); got != want || err != nil {
			t.Errorf("%s: got %v and %v, want %v", mode, got, err, want)
		}
	}
}
