package tools

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/budget"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/view"
)

// repeated returns a command line that ends in n times some words.
func repeated(start string, n int, words ...string) []string {
	return append(strings.Fields(start), slices.Repeat(words, n)...)
}

func TestCommandLinesAreCharged(t *testing.T) {
	for _, args := range [][]string{
		repeated("sleep", 2, strings.Repeat("0", 100000)),
		{"ls", "-" + strings.Repeat("B", 10000)},
		repeated("rg x", 1000, "-tsh"),
	} {
		_, err := runUtility(t.Context(), testenv.Edit(t), budget.New(4<<20), "", args)
		if declined, ok := errors.AsType[*abandon.Declined](err); !ok || declined.Cause != abandon.Size {
			t.Errorf("%s: got %v, want a decline for size", args[0], err)
		}
	}
}

// Each of these could take time that is the product of two sizes, and must be quick or stoppable.
func TestLongCommandLinesEndInTime(t *testing.T) {
	var refs strings.Builder
	for i := range 30000 {
		fmt.Fprintf(&refs, "%040d refs/tags/%05d\n", 1, i)
	}
	edit := testenv.Edit(t)
	files := view.New(t.Context(), edit, view.Options{})
	fs := files.FS(job.Root)
	for name, content := range map[string]string{
		"line":               strings.Repeat("a", 4<<20),
		"blocks":             strings.Repeat("\n", 3e6) + strings.Repeat("{}\n", 1e5),
		".git/HEAD":          "ref: refs/heads/main\n",
		".git/config":        "[core]\nrepositoryformatversion=0\n",
		".git/packed-refs":   refs.String(),
		".git/objects/.keep": "",
		".git/refs/.keep":    "",
	} {
		if err := errors.Join(fs.MkdirAll(path.Dir(name), 0o777), fs.WriteFile(name, []byte(content), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	if err := files.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{
		repeated("tar cf /dev/null", 50000, "-C.", "missing"),
		repeated("sort line line", 5000, "-k2"),
		repeated("git show-ref", 50000, "x"),
		repeated("git for-each-ref", 50000, "x"),
		{"cut", "-f", strings.Repeat("1,", 60000) + "1"},
		{"od", "-t", strings.Repeat("c", 120000)},
		{"sed", "-f", "blocks"},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		started := time.Now()
		status, err := runUtility(ctx, edit, budget.New(256<<20), "", args)
		// As in the kernel, an error after the end counts for nothing.
		if took := time.Since(started); err != nil && ctx.Err() == nil || took > 5*time.Second {
			t.Errorf("%s: status %d and error %v after %v", args[:2], status, err, took)
		}
		cancel()
	}
}
