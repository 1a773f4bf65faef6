package deflate

import (
	"encoding/binary"
	"io"
	"math/bits"
	"slices"
)

// The alphabets of RFC 1951.
const (
	endOfBlock    = 256
	literalCodes  = 286
	distanceCodes = 30
	lengthCodes   = 19

	repeatLast  = 16
	fewZeros    = 17
	manyZeros   = 18
	maxBits     = 15
	maxCodeBits = 7
)

var lengthCodeOrder = []int{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}

// A symbol is a code, and the extra bits that follow it.
type symbol struct {
	code, extra uint16
	extraBits   uint8
}

// A token is a literal, whose distance is zero, or a match.
type token struct{ value, distance uint16 }

// ranged splits a number as lengths and distances are: each power of two has 2**precision codes.
func ranged(n, precision int) symbol {
	extraBits := max(0, bits.Len(uint(n))-precision-1)
	return symbol{uint16(extraBits<<precision + n>>extraBits), uint16(n & (1<<extraBits - 1)), uint8(extraBits)}
}

func lengthSymbol(length int) symbol {
	if length == maxMatch {
		return symbol{code: literalCodes - 1}
	}
	s := ranged(length-minMatch, 2)
	s.code += endOfBlock + 1
	return s
}

func distanceSymbol(distance int) symbol { return ranged(distance-1, 1) }

// A blockWriter collects tokens, and writes them as a block of the cheapest kind.
type blockWriter struct {
	to        io.Writer
	err       error
	endsEarly bool

	tokens    []token
	literals  [literalCodes]int
	distances [distanceCodes]int
	matches   int
	// These count the extra bits of the block's matches.
	lengthBits, distanceBits int

	out     []byte
	pending uint64
	count   int
}

func (b *blockWriter) addLiteral(c byte) {
	b.tokens = append(b.tokens, token{value: uint16(c)})
	b.literals[c]++
}

func (b *blockWriter) addMatch(m match) {
	length, distance := lengthSymbol(m.length), distanceSymbol(m.distance)
	b.tokens = append(b.tokens, token{uint16(m.length), uint16(m.distance)})
	b.literals[length.code]++
	b.distances[distance.code]++
	b.matches++
	b.lengthBits, b.distanceBits = b.lengthBits+int(length.extraBits), b.distanceBits+int(distance.extraBits)
}

// isFull says whether gzip ends the block here. Now and then it ends one that is mostly literals,
// and yet has halved its input.
func (b *blockWriter) isFull(input int) bool {
	const maxTokens, checkEvery = 1<<15 - 1, 1 << 12
	n := len(b.tokens)
	return n == maxTokens || b.endsEarly && n%checkEvery == 0 && b.matches < n/2 && (8*n+5*b.matches+b.distanceBits)/8 < input/2
}

func (b *blockWriter) flush(raw []byte, final bool) {
	const stored, fixed, dynamic = 0, 1, 2
	b.literals[endOfBlock] = 1
	literals, distances := codeLengths(b.literals[:], maxBits), codeLengths(b.distances[:], maxBits)
	fixedLiterals := slices.Concat(slices.Repeat([]int{8}, 144), slices.Repeat([]int{9}, 112), slices.Repeat([]int{7}, 24), slices.Repeat([]int{8}, 8))
	fixedDistances := slices.Repeat([]int{5}, distanceCodes)
	h := newHeader(literals, distances)
	size := func(literals, distances []int, headerBits int) int {
		return (3 + headerBits + cost(b.literals[:], literals) + cost(b.distances[:], distances) + b.lengthBits + b.distanceBits + 7) / 8
	}
	begin := func(kind int) {
		if kind <<= 1; final {
			kind |= 1
		}
		b.put(kind, 3)
	}
	switch fixedSize, dynamicSize := size(fixedLiterals, fixedDistances, 0), size(literals, distances, h.size); {
	case raw != nil && len(raw)+4 <= min(fixedSize, dynamicSize):
		begin(stored)
		b.align()
		b.out = binary.LittleEndian.AppendUint32(b.out, uint32(len(raw))|^uint32(len(raw))<<16)
		b.out = append(b.out, raw...)
	case fixedSize <= dynamicSize:
		begin(fixed)
		b.putTokens(newCode(fixedLiterals), newCode(fixedDistances))
	default:
		begin(dynamic)
		b.putHeader(h, len(literals), len(distances))
		b.putTokens(newCode(literals), newCode(distances))
	}
	if final {
		b.align()
	}
	if b.err == nil {
		_, b.err = b.to.Write(b.out)
	}
	*b = blockWriter{to: b.to, err: b.err, endsEarly: b.endsEarly, tokens: b.tokens[:0], out: b.out[:0], pending: b.pending, count: b.count}
}

func (b *blockWriter) put(value, width int) {
	b.pending |= uint64(value) << b.count
	for b.count += width; b.count >= 8; b.count -= 8 {
		b.out, b.pending = append(b.out, byte(b.pending)), b.pending>>8
	}
}

func (b *blockWriter) align() { b.put(0, -b.count&7) }

func (b *blockWriter) putSymbol(c code, s symbol) {
	width := c.lengths[s.code]
	b.put(c.words[s.code]|int(s.extra)<<width, width+int(s.extraBits))
}

func (b *blockWriter) putTokens(literals, distances code) {
	for _, t := range b.tokens {
		if t.distance == 0 {
			b.putSymbol(literals, symbol{code: t.value})
		} else {
			b.putSymbol(literals, lengthSymbol(int(t.value)))
			b.putSymbol(distances, distanceSymbol(int(t.distance)))
		}
	}
	b.putSymbol(literals, symbol{code: endOfBlock})
}

// A header describes a block's codes, in a code of its own.
type header struct {
	symbols []symbol
	lengths []int
	// listed is how many of lengths are written, and size is the header's bits.
	listed, size int
}

func newHeader(literals, distances []int) header {
	h := header{symbols: appendRuns(appendRuns(nil, literals), distances), lengths: make([]int, lengthCodes), listed: lengthCodes}
	var counts [lengthCodes]int
	for _, s := range h.symbols {
		counts[s.code]++
		h.size += int(s.extraBits)
	}
	copy(h.lengths, codeLengths(counts[:], maxCodeBits))
	for h.listed > 4 && h.lengths[lengthCodeOrder[h.listed-1]] == 0 {
		h.listed--
	}
	h.size += 5 + 5 + 4 + 3*h.listed + cost(counts[:], h.lengths)
	return h
}

// appendRuns encodes code lengths, greedily shortening each run of one length.
func appendRuns(symbols []symbol, lengths []int) []symbol {
	for len(lengths) > 0 {
		length, run := lengths[0], 1
		for run < len(lengths) && lengths[run] == length {
			run++
		}
		lengths = lengths[run:]
		longest := 138
		if length != 0 {
			symbols, run, longest = append(symbols, symbol{code: uint16(length)}), run-1, 6
		}
		for run > 0 {
			n := min(run, longest)
			switch {
			case n < 3:
				symbols, n = append(symbols, symbol{code: uint16(length)}), 1
			case length != 0:
				symbols = append(symbols, symbol{repeatLast, uint16(n - 3), 2})
			case n < 11:
				symbols = append(symbols, symbol{fewZeros, uint16(n - 3), 3})
			default:
				symbols = append(symbols, symbol{manyZeros, uint16(n - 11), 7})
			}
			run -= n
		}
	}
	return symbols
}

func (b *blockWriter) putHeader(h header, literals, distances int) {
	b.put(literals-endOfBlock-1, 5)
	b.put(distances-1, 5)
	b.put(h.listed-4, 4)
	for _, c := range lengthCodeOrder[:h.listed] {
		b.put(h.lengths[c], 3)
	}
	c := newCode(h.lengths)
	for _, s := range h.symbols {
		b.putSymbol(c, s)
	}
}
