package textdiff

import "math/bits"

// How often a line occurs in the other text.
type frequency uint8

const (
	never frequency = iota
	seldom
	often
)

// markChanges finds the changed lines of both sides. There are distinct different lines.
func markChanges(a, b *side, distinct int, opts Options) {
	head, tail := 0, 0
	shorter := min(len(a.ids), len(b.ids))
	for head < shorter && a.ids[head] == b.ids[head] {
		head++
	}
	for head+tail < shorter && a.ids[len(a.ids)-1-tail] == b.ids[len(b.ids)-1-tail] {
		tail++
	}
	newSearch(prune(a, b, head, tail, distinct), prune(b, a, head, tail, distinct), opts.Check).run(opts.Minimal)
}

// candidates are the lines of a side that take part in the search.
type candidates struct {
	ids   []int32
	lines []int32
	of    *side
}

func (c *candidates) markChanged(from, to int) {
	for _, line := range c.lines[from:to] {
		c.of.changed[line] = true
	}
}

// roughRoot returns a power of two a little above the square root of n.
func roughRoot(n int) int { return 1 << ((bits.Len(uint(n)) + 1) / 2) }

// prune marks as changed the lines that other lacks, and the commonplace ones (blank lines, lone
// braces) stranded among them. It returns the rest.
func prune(s, other *side, head, tail, distinct int) *candidates {
	counts := make([]int32, distinct)
	for _, id := range other.ids {
		counts[id]++
	}
	commonplace := int32(min(roughRoot(len(s.ids)), 1024))
	middle := s.ids[head : len(s.ids)-tail]
	freq := make([]frequency, len(middle))
	for i, id := range middle {
		if counts[id] >= commonplace {
			freq[i] = often
		} else if counts[id] > 0 {
			freq[i] = seldom
		}
	}
	c := &candidates{of: s, ids: make([]int32, 0, len(middle)), lines: make([]int32, 0, len(middle))}
	for i, id := range middle {
		if freq[i] == never || freq[i] == often && stranded(freq, i) {
			s.changed[head+i] = true
		} else {
			c.ids, c.lines = append(c.ids, id), append(c.lines, int32(head+i))
		}
	}
	return c
}

// stranded reports whether unmatched lines lie on both sides of line i, and outnumber the
// commonplace ones around it by more than three to one.
func stranded(freq []frequency, i int) bool {
	const window = 100
	var seen [often + 1]int
	for _, direction := range [...]int{-1, 1} {
		before := seen[never]
		for n, j := 0, i; n <= window && j >= 0 && j < len(freq) && freq[j] != seldom; n, j = n+1, j+direction {
			seen[freq[j]]++
		}
		if seen[never] == before {
			return false
		}
	}
	return seen[never] > 3*seen[often]
}
