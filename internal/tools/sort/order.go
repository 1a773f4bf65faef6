package sort

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"
)

const (
	// A rank holds seven bytes of text, and then how many of them are there.
	rankBytes    = 7
	maxRankDepth = 32 * rankBytes
)

// A record is a line and its first key, as offsets in the text.
type record struct {
	// rank is a part of the key as a number: records with different ranks are in that order.
	rank             uint64
	start, end       uint32
	keyStart, keyEnd uint32
}

func (s *sorter) line(r record) []byte     { return s.text[r.start:r.end] }
func (s *sorter) firstKey(r record) []byte { return s.text[r.keyStart:r.keyEnd] }

func (s *sorter) sort(records []record) {
	first := &key{ordering: ordering{reverse: s.reverse}}
	if len(s.keys) > 0 {
		first = &s.keys[0]
	}
	s.sortFrom(records, first, 0)
}

// sortFrom sorts records whose first keys agree up to depth. Comparing ranks spares the trips to
// the text that make a plain sort slow.
func (s *sorter) sortFrom(records []record, first *key, depth int) {
	for i := range records {
		s.Tick()
		records[i].rank = s.rank(first, s.filter(first, s.firstKey(records[i]), 0), depth)
	}
	s.sortByRank(records, 56)
	for len(records) > 0 {
		n := 1
		for n < len(records) && records[n].rank == records[0].rank {
			n++
		}
		tied := records[:n]
		if records = records[n:]; n == 1 {
			continue
		}
		switch more := first.method == 0 && len(s.filter(first, s.firstKey(tied[0]), 0)) >= depth+rankBytes; {
		case more && depth < maxRankDepth && n > 4:
			s.sortFrom(tied, first, depth+rankBytes)
		case more || len(s.keys) > 0:
			slices.SortFunc(tied, func(a, b record) int { return cmp.Or(s.compare(a, b), cmp.Compare(a.start, b.start)) })
		}
	}
}

// sortByRank is a radix sort in place, from the byte at shift down.
func (s *sorter) sortByRank(records []record, shift int) {
	if s.Tick(); len(records) < 64 {
		for i := 1; i < len(records); i++ {
			r, j := records[i], i
			for ; j > 0 && records[j-1].rank > r.rank; j-- {
				records[j] = records[j-1]
			}
			records[j] = r
		}
		return
	}
	var next, ends [256]int32
	for i := range records {
		ends[byte(records[i].rank>>shift)]++
	}
	for b := 1; b < len(ends); b++ {
		next[b] = ends[b-1]
		ends[b] += ends[b-1]
	}
	start := int32(0)
	for b, end := range ends {
		for next[b] < end {
			at := next[b]
			home := byte(records[at].rank >> shift)
			records[at], records[next[home]] = records[next[home]], records[at]
			next[home]++
		}
		if shift > 0 && end-start > 1 {
			s.sortByRank(records[start:end], shift-8)
		}
		start = end
	}
}

func (s *sorter) rank(k *key, text []byte, depth int) (rank uint64) {
	switch k.method {
	case 0:
		var word [8]byte
		word[rankBytes] = byte(copy(word[:rankBytes], text[depth:]))
		rank = binary.BigEndian.Uint64(word[:])
	case 'n':
		rank = uint64(parseDecimal(text).roughly()) + math.MaxInt64
	}
	if k.reverse {
		return ^rank
	}
	return rank
}

// compare returns 0 for the lines that -u takes for equal.
func (s *sorter) compare(a, b record) int {
	lineA, lineB := s.line(a), s.line(b)
	s.TickOver(len(lineA) + len(lineB))
	for i := range s.keys {
		k, keyA, keyB := &s.keys[i], s.firstKey(a), s.firstKey(b)
		if i > 0 {
			s.TickOver(len(lineA) + len(lineB))
			fromA, toA := s.bounds(k, lineA)
			fromB, toB := s.bounds(k, lineB)
			keyA, keyB = lineA[fromA:toA], lineB[fromB:toB]
		}
		if order := s.compareBy(k.method, s.filter(k, keyA, 0), s.filter(k, keyB, 1)); order != 0 {
			return flip(order, k.reverse)
		}
	}
	if len(s.keys) > 0 && (s.unique || s.stable) {
		return 0
	}
	return flip(bytes.Compare(lineA, lineB), s.reverse)
}

func flip(order int, reverse bool) int {
	if reverse {
		return -order
	}
	return order
}

func (s *sorter) compareBy(method byte, a, b []byte) int {
	switch method {
	case 'n':
		return parseDecimal(a).compare(parseDecimal(b))
	case 'h':
		x, y := parseDecimal(a), parseDecimal(b)
		return cmp.Or(cmp.Compare(x.magnitude(), y.magnitude()), x.compare(y))
	case 'g':
		return cmp.Compare(s.parseFloat(a), s.parseFloat(b))
	case 'M':
		return cmp.Compare(month(a), month(b))
	case 'V':
		return compareVersions(a, b)
	}
	return bytes.Compare(a, b)
}
