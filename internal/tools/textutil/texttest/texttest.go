// Package texttest gives the text utilities' tests one fixture, and compares them with the real
// programs on generated commands.
package texttest

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/tools/tooltest"
)

var (
	seed   = flag.Uint64("seed", 1, "the seed of generated commands")
	effort = flag.Int("effort", 1, "how many times the usual number of commands to generate")
)

var files = map[string]string{
	"poem":      "The quick brown fox\n\n\n  jumps over\tthe lazy dog.\nfoo_bar(42) foo-bar\nFOO = [1, 2]\n\nend\n",
	"ten":       "1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n",
	"cut":       "one\ntwo\nthree",
	"empty":     "",
	"crlf":      "foo\r\n\r\nbar\r\nend\r",
	"utf8":      "héllo wörld\nПривет мир\n日本語\u00a0text\u2003ſ\n😀 foo\n",
	"latin1":    "foo caf\xe9\nplain foo\n\xff\xfe\x01\x7f\n",
	"nul":       "foo\x00bar\nbaz\x00\x00foo foo\nend",
	"a b":       "spaced foo\n",
	"dir/x.go":  "package x\n\nfunc Foo() {}\n",
	"dir/y.py":  "import foo\n",
	"dir/sub/z": "foo\nbar\n",
}

// Files names the fixture's small files, for Rand.Pick.
const Files = "poem ten cut empty crlf utf8 latin1 nul - missing"

// New returns a harness on the common fixture, with more files if given.
func New(t testing.TB, tools tooltest.Tools, more map[string]string) *tooltest.Harness {
	t.Helper()
	all := maps.Clone(files)
	maps.Copy(all, more)
	return tooltest.New(t, WithShell(t, tools), tooltest.Fixture{Files: all, Setup: "ln -s poem link; chmod 751 cut"})
}

// Long returns numbered lines of uneven length, enough to fill several buffers.
func Long(lines int) string {
	var text strings.Builder
	for i := range lines {
		fmt.Fprintf(&text, "line %d é %s\n", i*7919%lines, strings.Repeat("xy ", i%17))
	}
	return text.String()
}

// A Rand makes the parts of commands. Its lists are words separated by spaces.
type Rand struct{ *rand.Rand }

// Pick returns a word, in which ␣ stands for a space and ∅ for nothing.
func (r Rand) Pick(list string) string {
	words := strings.Split(list, " ")
	return strings.NewReplacer("␣", " ", "∅", "").Replace(words[r.IntN(len(words))])
}

// Some returns up to most words.
func (r Rand) Some(most int, list string) []string {
	words := make([]string, r.IntN(most+1))
	for i := range words {
		words[i] = r.Pick(list)
	}
	return words
}

// Text joins up to most words.
func (r Rand) Text(most int, list string) string { return strings.Join(r.Some(most, list), "") }

// Lines returns up to most lines, each of up to width words.
func (r Rand) Lines(most, width int, list string) string {
	var text strings.Builder
	for range r.IntN(most + 1) {
		text.WriteString(r.Text(width, list) + "\n")
	}
	return text.String()
}

// Edit returns a text with up to most runs of lines removed, added or replaced by new ones.
func (r Rand) Edit(text string, most int, newLines func() string) string {
	lines := slices.Collect(strings.Lines(text))
	for range r.IntN(most + 1) {
		at := r.IntN(len(lines) + 1)
		lines = slices.Replace(lines, at, min(at+r.IntN(4), len(lines)), slices.Collect(strings.Lines(newLines()))...)
	}
	return strings.Join(lines, "")
}

// Generate compares n commands. Each may decline, but not more than the given percentage of them.
func Generate(t *testing.T, h *tooltest.Harness, n, mayDecline int, command func(r Rand) tooltest.Case) {
	t.Helper()
	r, declined := Rand{rand.New(rand.NewPCG(*seed, 0))}, 0
	n *= *effort
	for range n {
		c := command(r)
		c.Expect = tooltest.ServedOrDecline
		if h.Check(t, c).Abandoned != nil {
			declined++
		}
	}
	if t.Logf("%d of %d commands declined", declined, n); 100*declined > mayDecline*n {
		t.Errorf("more than %d%% declined", mayDecline)
	}
}

// Command returns a case of a program and lists of arguments.
func Command(stdin, program string, args ...[]string) tooltest.Case {
	c := tooltest.Case{Args: []string{program}, Stdin: stdin}
	for _, more := range args {
		c.Args = append(c.Args, more...)
	}
	return c
}

// Pattern returns a well-formed extended regular expression over the given atoms.
func (r Rand) Pattern(depth int, atoms, repeats string) string {
	var pattern strings.Builder
	for range 1 + r.IntN(3) {
		atom := r.Pick(atoms)
		if depth > 0 && r.IntN(3) == 0 {
			atom = "(" + r.Pattern(depth-1, atoms, repeats) + ")"
		}
		pattern.WriteString(atom)
		isAnchor := slices.Contains(strings.Fields(`^ $ \b \B \< \> \K`), atom)
		if !isAnchor && r.IntN(3) == 0 {
			pattern.WriteString(r.Pick(repeats))
		}
	}
	if r.IntN(4) == 0 {
		return pattern.String() + "|" + r.Pattern(depth-1, atoms, repeats)
	}
	return pattern.String()
}
