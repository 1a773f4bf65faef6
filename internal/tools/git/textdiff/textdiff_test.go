package textdiff_test

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/tools/git/gittest"
	"github.com/berth/berth/internal/tools/git/textdiff"
)

var seed = flag.Uint64("seed", 1, "seed of the random edits")

// sources returns real texts, as lines: Go, assembly, shell and HTML from the toolchain's own tree.
func sources(t *testing.T) [][]string {
	var texts [][]string
	for _, pattern := range []string{"src/net/http/*.go", "src/go/printer/testdata/*.input", "src/runtime/asm_*.s", "src/*.bash", "doc/*.html"} {
		names, _ := filepath.Glob(filepath.Join(testenv.GoRoot(t), pattern))
		for _, name := range names {
			data, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			}
			if len(data) > 0 {
				texts = append(texts, slices.Collect(strings.Lines(string(data))))
			}
		}
	}
	if len(texts) == 0 {
		t.Fatal("no source files in GOROOT")
	}
	return texts
}

func mutate(r *rand.Rand, lines, donor []string, edits int) []string {
	lines = slices.Clone(lines)
	block := func(of []string) (int, int) {
		at := r.IntN(len(of) + 1)
		return at, min(at+1+r.IntN(1<<r.IntN(6)), len(of))
	}
	for range edits {
		from, to := block(lines)
		switch r.IntN(7) {
		case 0:
			lines = slices.Delete(lines, from, to)
		case 1:
			lines = slices.Insert(lines, to, slices.Clone(lines[from:to])...)
		case 2:
			i, j := block(donor)
			lines = slices.Replace(lines, from, to, donor[i:j]...)
		case 3:
			i, j := block(lines)
			lines = slices.Insert(lines, from, slices.Clone(lines[i:j])...)
		case 4:
			lines = slices.Insert(lines, from, "\n")
		default:
			change := [][2]string{{"\t", "  "}, {"\n", " \n"}, {"e", "é"}, {" ", ""}, {"\n", "\r\n"}}[r.IntN(5)]
			for i := from; i < to; i++ {
				lines[i] = strings.Replace(lines[i], change[0], change[1], 1)
			}
		}
	}
	return lines
}

func hunks(before, after string, opts textdiff.Options) string {
	var out bytes.Buffer
	w := bufio.NewWriter(&out)
	textdiff.Compare([]byte(before), []byte(after), opts).WriteHunks(w, textdiff.DefaultHeading)
	_ = w.Flush()
	return out.String()
}

func TestHunksAreGits(t *testing.T) {
	r, texts, dir := rand.New(rand.NewPCG(*seed, 0)), sources(t), t.TempDir()
	pick := func() []string { return texts[r.IntN(len(texts))] }
	var pairs [][2]string
	add := func(before, after []string) {
		pair := [2]string{strings.Join(before, ""), strings.Join(after, "")}
		if r.IntN(8) == 0 {
			side := &pair[r.IntN(2)]
			*side = strings.TrimSuffix(*side, "\n")
		}
		gittest.Write(t, dir, fmt.Sprintf("a/%d", len(pairs)), pair[0])
		gittest.Write(t, dir, fmt.Sprintf("b/%d", len(pairs)), pair[1])
		pairs = append(pairs, pair)
	}
	for range 150 {
		text := pick()
		add(text, mutate(r, text, pick(), 1+r.IntN(1<<r.IntN(10))))
	}
	for range 10 {
		add(pick(), pick())
	}
	// Only a text this long makes the search cut at a promising run before it gives up.
	long := slices.Concat(texts...)[:70000]
	add(long, mutate(r, long, long, 900))

	for flags, opts := range map[string]textdiff.Options{
		"-U3":                       {Context: 3},
		"-U0":                       {},
		"-U1 --minimal":             {Context: 1, Minimal: true},
		"-U3 -w":                    {Context: 3, Whitespace: textdiff.IgnoreAll},
		"-U2 -b":                    {Context: 2, Whitespace: textdiff.IgnoreAmount},
		"-U7 --ignore-space-at-eol": {Context: 7, Whitespace: textdiff.IgnoreTrailing},
	} {
		want := map[string]string{}
		for _, file := range strings.Split("\n"+gittest.Output(t, dir, "git diff --no-index --no-renames "+flags+" a b"), "\ndiff --git ")[1:] {
			_, rest, _ := strings.Cut(file, "\n+++ b/b/")
			name, body, _ := strings.Cut(rest, "\n")
			want[name] = strings.TrimSuffix(body, "\n") + "\n"
		}
		for i, pair := range pairs {
			if got, want := hunks(pair[0], pair[1], opts), want[fmt.Sprint(i)]; got != want {
				at := 0
				for at < min(len(got), len(want)) && got[at] == want[at] {
					at++
				}
				at = max(at-200, 0)
				t.Errorf("%s, pair %d:\ngot  %.500q\nwant %.500q", flags, i, got[at:], want[at:])
			}
		}
	}
}

func FuzzEditsRebuildTheNewText(f *testing.F) {
	f.Add("a\nb\nc\n", "b\n\nb\nc")
	f.Add("", "\n\n")
	f.Fuzz(func(t *testing.T, before, after string) {
		d := textdiff.Compare([]byte(before), []byte(after), textdiff.Options{Context: 1})
		var rebuilt [][]byte
		at := 0
		for _, e := range d.Edits {
			rebuilt = slices.Concat(rebuilt, d.Old[at:e.Old], d.New[e.New:e.NewEnd])
			at = e.OldEnd
		}
		if got := string(bytes.Join(append(rebuilt, d.Old[at:]...), nil)); got != after {
			t.Fatalf("got %q", got)
		}
	})
}
