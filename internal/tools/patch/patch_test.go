package patch

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/tools/diff"
	"github.com/berth/berth/internal/tools/textutil"
	"github.com/berth/berth/internal/tools/textutil/texttest"
	"github.com/berth/berth/internal/tools/tooltest"
)

var tools = tooltest.Tools{"patch": textutil.Main(Main), "diff": textutil.Main(diff.Main)}

var patches = []string{
	"",
	"just some words\n",
	"--- a/ten\n+++ b/ten\n@@ -2,3 +2,3 @@ note\n 2\n-3\n+three\n 4\n",
	"--- a/ten\n+++ b/ten\n@@ -2,3 +2,3 @@\n 2\n-3\n+three\nfour\n",
	"--- a/ten\n+++ b/ten\n@@ -2,9 +2,9 @@\n 2\n-3\n+three\n",
	"--- a/ten\n+++ b/ten\n@@ ... @@\n 2\n-3\n+three\n",
	"words\n--- a/none\n+++ b/none\n@@ -1 +1 @@\n-a\n+b\n--- a/cut\n+++ b/cut\n@@ -3 +3 @@\n-three\n\\ No newline at end of file\n+3\n",
	"--- a/crlf\n+++ b/crlf\n@@ -1 +1 @@\n-foo\n+b\n",
	"--- a/a b\t2020-01-01\n+++ b/a b\t2020-01-02\n@@ -1 +1 @@\n-spaced foo\n+b\n",
	"--- /dev/null\n+++ b/new/deep/f\n@@ -0,0 +1,2 @@\n+a\n+b\n",
	"diff --git a/run b/run\nnew file mode 100755\nindex 0000000..1234567\n--- /dev/null\n+++ b/run\n@@ -0,0 +1 @@\n+a\n" +
		"diff --git a/dir/sub/z b/dir/sub/z\ndeleted file mode 100644\nindex 1234567..0000000\n--- a/dir/sub/z\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-foo\n-bar\n" +
		"diff --git a/cut b/cut\nindex 1234567..89abcde 100644\n--- a/cut\n+++ b/cut\n@@ -1,2 +1,2 @@\n-one\n+1\n two\n-- \n2.39\n",
}

func TestCommonUses(t *testing.T) {
	h := texttest.New(t, tools, nil)
	for _, text := range patches {
		h.Each(t, tooltest.Case{Stdin: text, Merged: true}, "patch -p1", "patch -p1 --dry-run")
		h.Each(t, tooltest.Case{Stdin: text, Merged: true, Expect: tooltest.ServedOrDecline},
			"patch", "patch -p0 -t", "patch -p1 -R", "patch -p1 -b", "patch -p1 -d dir", "patch poem")
	}
	h.Same(t, "patch -i missing")
	h.Each(t, tooltest.Case{Stdin: "2c2\n< 2\n---\n> two\n", Expect: tooltest.Declined}, "patch ten")
}

func TestGenerated(t *testing.T) {
	var original strings.Builder
	for i := range 40 {
		fmt.Fprintf(&original, "l %d\n", i*i%13)
	}
	h := texttest.New(t, tools, map[string]string{"f": original.String()})
	texttest.Generate(t, h, 200, 25, func(r texttest.Rand) tooltest.Case {
		newLines := func() string { return r.Lines(3, 1, "l␣1 l␣␣4 new") }
		edited := strings.TrimSuffix(r.Edit(original.String(), 4, newLines), r.Pick("∅ ∅ ∅ \n"))
		args := strings.Fields("diff -La/f -Lb/f " + r.Pick("-u -u -U1 -U0") + r.Pick("␣f␣- ␣f␣- ␣f␣- ␣-␣f"))
		lines := slices.Collect(strings.Lines(h.Ours(t, tooltest.Case{Args: args, Stdin: edited}).Stdout))
		for n := r.IntN(4); n > 0 && len(lines) > 2; n-- {
			lines = damage(r, lines, 2+r.IntN(len(lines)-2))
		}
		c := texttest.Command(strings.Join(lines, ""), "patch", []string{"-p1"}, r.Some(2, "-R -N -f -t -l -s -F0 -F3 -b -E --dry-run --no-backup-if-mismatch"))
		c.Merged = true
		return c
	})
}

// damage makes the mistakes of a patch that is stale, or was written by hand.
func damage(r texttest.Rand, lines []string, at int) []string {
	switch line := lines[at]; {
	case line[0] == '@':
		lines[at] = fmt.Sprintf("@@ -%d%s", 1+r.IntN(45), strings.TrimLeft(line[len("@@ -"):], "0123456789"))
	case r.IntN(8) == 0:
		return slices.Delete(lines, at, at+1)
	default:
		lines[at] = line[:1] + r.Pick("x l␣1 l␣␣1␣") + "\n"
	}
	return lines
}

func FuzzParse(f *testing.F) {
	for _, text := range patches {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p := &parser{lines: slices.Collect(strings.Lines(text + "\n"))}
		for {
			found, err := p.header()
			for found != nil && err == nil {
				var next *hunk
				if next, err = p.hunk(); next == nil {
					break
				}
				if merged := len(next.merged()); merged <= next.leading+next.trailing {
					t.Fatalf("a hunk of %d lines has %d and %d of context", merged, next.leading, next.trailing)
				}
			}
			var stop fatal
			var declined *abandon.Declined
			if err != nil && !errors.As(err, &stop) && !errors.As(err, &declined) {
				t.Fatalf("unexpected error %v", err)
			}
			if found == nil || err != nil {
				return
			}
		}
	})
}
