package diff

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/berth/berth/internal/tools/textutil"
	"github.com/berth/berth/internal/tools/textutil/texttest"
	"github.com/berth/berth/internal/tools/tooltest"
)

var tools = tooltest.Tools{"diff": textutil.Main(Main), "cmp": textutil.Main(Cmp)}

func TestFilesAndDirectories(t *testing.T) {
	h := texttest.New(t, tools, map[string]string{
		"new/x.go": "package x\n\nfunc Bar() {}\n", "new/y.py": "import foo\n", "new/sub/é z": "z", "new/only/f": "f\n",
		"new/sub/z/": "", "new/bin": "\x00", "dir/bin": "\x00\x01", "x.go": "package y\n",
	})
	h.Each(t, tooltest.Case{Merged: true, Stdin: "1\n2\nx"}, `
		diff dir new
		diff -ru dir new/
		diff -rq dir new
		diff dir -rs -x '*.go' new --exclude=bin
		diff -ruN dir new
		diff -uN missing cut
		diff -rN missing dir
		diff -N missing other
		diff x.go dir
		diff -c dir x.go
		diff poem dir
		diff -u poem 'a b'
		diff poem link
		diff nul poem
		diff -a nul poem
		diff -u --label old --label new ten -
		cmp ten -
		cmp poem link
		cmp -b poem utf8
		cmp -l cut ten
		cmp -bl latin1 -
		cmp -n 4 ten
		cmp empty ten
		cmp ten missing
		cmp -s ten missing
		cmp -s ten poem`)
	h.Each(t, tooltest.Case{Stdin: "1\n2\n"}, "cmp ten")
	h.Each(t, tooltest.Case{Stdin: "1\n2"}, "cmp - ten")
	h.Declines(t, "diff -y poem ten", "diff poem", "diff -e poem ten")
}

// source returns lines as code has them: some unique, and some very common.
func source(r texttest.Rand, lines, variety int) string {
	var text strings.Builder
	for range lines {
		if r.IntN(4) == 0 {
			text.WriteString(r.Pick("∅ ∅ } ␣} ␣ }\r") + "\n")
		} else {
			fmt.Fprintf(&text, "%s%d\n", r.Pick("f f f F ␣f f␣ f␣\t"), r.IntN(variety))
		}
	}
	return text.String()
}

func TestGeneratedHunks(t *testing.T) {
	shapes := []struct{ lines, variety, run int }{{6, 2, 2}, {30, 2, 3}, {60, 9, 5}, {150, 9999, 40}, {400, 50, 20}, {1500, 99999, 150}}
	files := map[string]string{}
	for i, shape := range shapes {
		files[strconv.Itoa(i)] = source(texttest.Rand{Rand: rand.New(rand.NewPCG(7, 7))}, shape.lines, shape.variety)
	}
	texttest.Generate(t, texttest.New(t, tools, files), 250, 10, func(r texttest.Rand) tooltest.Case {
		i := r.IntN(len(shapes))
		name := strconv.Itoa(i)
		edited := r.Edit(files[name], 12, func() string { return source(r, r.IntN(shapes[i].run), shapes[i].variety) })
		operands := strings.Fields(fmt.Sprintf(r.Pick("%s␣- -␣%s"), name))
		return texttest.Command(strings.TrimSuffix(edited, r.Pick("∅ ∅ \n")), "diff", []string{"-La", "-Lb"},
			strings.Fields(r.Pick("∅ -u -u -U0 -U1 -c -C1")), r.Some(2, "-i -b -w -Z -B -d -p -q --strip-trailing-cr -a -a -a"), operands)
	})
}
