package deflate

import (
	"math/bits"
	"slices"
)

// A code gives each symbol's length, and its bits in the order of writing.
type code struct{ lengths, words []int }

// newCode assigns the canonical words.
func newCode(lengths []int) code {
	c := code{lengths, make([]int, len(lengths))}
	var word uint16
	for length := 1; length <= maxBits; length, word = length+1, word<<1 {
		for symbol := range lengths {
			if lengths[symbol] == length {
				c.words[symbol] = int(bits.Reverse16(word) >> (16 - length))
				word++
			}
		}
	}
	return c
}

func cost(counts, lengths []int) (total int) {
	for symbol := range min(len(counts), len(lengths)) {
		total += counts[symbol] * lengths[symbol]
	}
	return total
}

type node struct {
	// symbol is negative for an inner node.
	symbol, weight, height int
	parent                 *node
	depth                  int
}

// A queue is a binary heap. Many codes are equally good, and the way in which it breaks ties picks gzip's.
type queue []*node

func notAfter(a, b *node) bool {
	return a.weight < b.weight || a.weight == b.weight && a.height <= b.height
}

func (q queue) sink(i int) {
	for child := 2*i + 1; child < len(q); i, child = child, 2*child+1 {
		if child+1 < len(q) && notAfter(q[child+1], q[child]) {
			child++
		}
		if notAfter(q[i], q[child]) {
			return
		}
		q[i], q[child] = q[child], q[i]
	}
}

// codeLengths returns the lengths of a Huffman code, up to the last symbol that has one.
func codeLengths(counts []int, limit int) []int {
	var q queue
	last := -1
	for symbol, count := range counts {
		if count > 0 {
			q, last = append(q, &node{symbol: symbol, weight: count}), symbol
		}
	}
	for len(q) < 2 { // Some decoders need two words.
		filler := &node{weight: 1}
		if last < 2 {
			last++
			filler.symbol = last
		}
		q = append(q, filler)
	}
	for i := len(q)/2 - 1; i >= 0; i-- {
		q.sink(i)
	}
	var merged []*node // from the lightest on
	for len(q) > 1 {
		first := q[0]
		q[0], q = q[len(q)-1], q[:len(q)-1]
		q.sink(0)
		second := q[0]
		q[0] = &node{symbol: -1, weight: first.weight + second.weight, height: max(first.height, second.height) + 1}
		first.parent, second.parent, merged = q[0], q[0], append(merged, first, second)
		q.sink(0)
	}
	lengths := make([]int, last+1)
	limitDepths(merged, limit)
	for _, n := range merged {
		if n.symbol >= 0 {
			lengths[n.symbol] = n.depth
		}
	}
	return lengths
}

// limitDepths sets each node's depth. Leaves that lie too deep move up, and others down to make room.
func limitDepths(merged []*node, limit int) {
	leavesAt, tooDeep := make([]int, limit+1), 0
	for _, n := range slices.Backward(merged) {
		if n.depth = n.parent.depth + 1; n.depth > limit {
			n.depth = limit
			tooDeep++
		}
		if n.symbol >= 0 {
			leavesAt[n.depth]++
		}
	}
	if tooDeep == 0 {
		return
	}
	for ; tooDeep > 0; tooDeep -= 2 {
		depth := limit - 1
		for leavesAt[depth] == 0 {
			depth--
		}
		leavesAt[depth]--
		leavesAt[depth+1] += 2
		leavesAt[limit]--
	}
	depth := limit
	for _, n := range merged {
		if n.symbol >= 0 {
			for leavesAt[depth] == 0 {
				depth--
			}
			n.depth = depth
			leavesAt[depth]--
		}
	}
}
