package tooltest

import (
	"hash/fnv"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
)

// A Grammar writes random command lines. A word that names a rule stands for one of its choices.
// Deep down, only a rule's first choice is taken, so that one must not recur. A rule whose name
// starts with ~ is used without it, and lists plain words.
type Grammar map[string][]string

// Sentences expands a template n times. The result is always the same, unless BERTH_TEST_ALL
// is set, whose value is then the seed.
func (g Grammar) Sentences(template string, n int) []string {
	random := newRandom()
	sentences := make([]string, n)
	for i := range sentences {
		sentences[i] = g.expand(random, template, 3+i%3)
	}
	return sentences
}

func (g Grammar) expand(random *rand.Rand, template string, depth int) string {
	words := strings.Split(template, " ")
	for i, word := range words {
		if leaves := g["~"+word]; leaves != nil {
			words[i] = leaves[random.IntN(len(leaves))]
		} else if choices := g[word]; choices != nil && depth > 0 {
			words[i] = g.expand(random, choices[random.IntN(len(choices))], depth-1)
		} else if choices != nil {
			words[i] = g.expand(random, choices[0], 0)
		}
	}
	return strings.Join(words, " ")
}

// Mutate changes one word in each of n programs, or in all with BERTH_TEST_ALL set, and passes it
// to a command, which may decline but not be wrong.
func (h *Harness) Mutate(t testing.TB, c Case, n int, command string, programs, words []string) {
	t.Helper()
	random := newRandom()
	if os.Getenv("BERTH_TEST_ALL") == "" {
		programs = programs[:n]
	}
	for _, program := range programs {
		parts := strings.Split(program, " ")
		at := random.IntN(len(parts))
		inserted := []string{words[random.IntN(len(words))]}[:min(1, random.IntN(4))]
		parts = slices.Replace(parts, at, at+random.IntN(2), inserted...)
		c.Args, c.Expect = append(Words(t, command), strings.Join(parts, " ")), ServedOrDecline
		h.Check(t, c)
	}
}

func newRandom() *rand.Rand {
	seed := fnv.New64()
	seed.Write([]byte(os.Getenv("BERTH_TEST_ALL")))
	return rand.New(rand.NewPCG(seed.Sum64(), 1))
}
