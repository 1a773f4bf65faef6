// Package deflate compresses to the very bytes that GNU gzip writes.
//
// The format leaves a compressor free to choose its matches, its blocks and its codes, and
// compress/flate chooses otherwise. A compressed file has a size and a checksum that a job can
// see, so this package makes gzip's choices.
package deflate

import "io"

const (
	halfWindow = 32 << 10
	minMatch   = 3
	maxMatch   = 258
	// margin is the input that must lie ahead for a match to reach its full length.
	margin      = maxMatch + minMatch + 1
	maxDistance = halfWindow - margin
	// farAway is the distance beyond which the shortest match costs more than its literals.
	farAway = 4096

	// Memory is about what a Writer allocates.
	Memory = 512 << 10
)

// An effort is how hard a level searches.
type effort struct {
	// After a match of good bytes the search is cut to a quarter, and after one of lazy it is skipped.
	good, lazy int
	// A search ends at a match of nice bytes, or after so many candidates.
	nice, candidates int
}

var efforts = [...]effort{
	1: {4, 4, 8, 4}, 2: {4, 5, 16, 8}, 3: {4, 6, 32, 32},
	4: {4, 4, 16, 16}, 5: {8, 16, 32, 32}, 6: {8, 16, 128, 128},
	7: {8, 32, 128, 256}, 8: {32, 128, 258, 1024}, 9: {32, 258, 258, 4096},
}

// A match is a repeat of earlier bytes. One shorter than minMatch is none.
type match struct{ length, distance int }

// A Writer compresses what is written to it.
type Writer struct {
	effort
	// greedy takes each match as it is found. lazy is then the longest whose inside is remembered.
	greedy bool
	blocks blockWriter

	// window holds input up to end. What lies beyond is stale, but gzip's matches run into it
	// before they are cut to size, so it must be as stale as gzip's.
	window     [2*halfWindow + margin]byte
	at, end    int
	blockStart int
	// latest gives the last position of each hash of three bytes, and earlier the one before a position. Zero is none.
	latest, earlier [halfWindow]uint16

	// held is the match that starts at the byte before at, which waits to be beaten by a longer one.
	held    match
	holding bool
}

// NewWriter returns a Writer for one of gzip's levels, 1 to 9.
func NewWriter(to io.Writer, level int) *Writer {
	return &Writer{
		effort: efforts[level], greedy: level <= 3, held: match{length: minMatch - 1},
		blocks: blockWriter{to: to, endsEarly: level >= 3},
	}
}

func (w *Writer) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0 && w.blocks.err == nil; {
		n := copy(w.window[w.end:2*halfWindow], rest)
		if w.end, rest = w.end+n, rest[n:]; w.end == 2*halfWindow {
			w.advance(margin)
			w.slide()
		}
	}
	return len(data), w.blocks.err
}

// Close writes the last block.
func (w *Writer) Close() error {
	if w.advance(margin); w.at >= halfWindow+maxDistance {
		w.slide()
	}
	clear(w.window[w.end : w.end+minMatch-1])
	if w.advance(1); w.holding {
		w.blocks.addLiteral(w.window[w.at-1])
	}
	w.endBlock(true)
	return w.blocks.err
}

func (w *Writer) slide() {
	copy(w.window[:halfWindow], w.window[halfWindow:])
	w.at, w.end, w.blockStart = w.at-halfWindow, w.end-halfWindow, w.blockStart-halfWindow
	for i := range halfWindow {
		w.latest[i] = max(w.latest[i], halfWindow) - halfWindow
		w.earlier[i] = max(w.earlier[i], halfWindow) - halfWindow
	}
}

// advance encodes for as long as so many bytes lie ahead.
func (w *Writer) advance(ahead int) {
	for w.end-w.at >= ahead {
		found := w.search(w.remember(w.at))
		if w.greedy {
			w.emitAtOnce(found)
			continue
		}
		if w.held.length >= minMatch && found.length <= w.held.length {
			w.emitHeldMatch()
			continue
		}
		if w.holding {
			if w.blocks.addLiteral(w.window[w.at-1]); w.blocks.isFull(w.at - w.blockStart) {
				w.endBlock(false)
			}
		}
		w.held, w.holding = found, true
		w.at++
	}
}

func (w *Writer) emitAtOnce(found match) {
	if found.length >= minMatch {
		w.blocks.addMatch(found)
	} else {
		w.blocks.addLiteral(w.window[w.at])
		found.length = 1
	}
	full := w.blocks.isFull(w.at - w.blockStart)
	for i := 1; i < found.length && found.length <= w.lazy; i++ {
		w.remember(w.at + i)
	}
	if w.at += found.length; full {
		w.endBlock(false)
	}
}

func (w *Writer) emitHeldMatch() {
	w.blocks.addMatch(w.held)
	full, end := w.blocks.isFull(w.at-w.blockStart), w.at-1+w.held.length
	for w.at++; w.at < end; w.at++ {
		w.remember(w.at)
	}
	if w.held, w.holding = (match{length: minMatch - 1}), false; full {
		w.endBlock(false)
	}
}

// remember files a position under its hash, and returns the last one that had it.
func (w *Writer) remember(at int) int {
	hash := (int(w.window[at])<<10 ^ int(w.window[at+1])<<5 ^ int(w.window[at+2])) % halfWindow
	last := w.latest[hash]
	w.earlier[at%halfWindow], w.latest[hash] = last, uint16(at)
	return int(last)
}

// search looks for a match that is longer than the held one.
func (w *Writer) search(candidate int) match {
	best := match{length: w.held.length}
	if candidate == 0 || best.length >= w.lazy || w.at-candidate > maxDistance || w.at > 2*halfWindow-margin {
		return match{length: minMatch - 1}
	}
	tries := w.candidates
	if best.length >= w.good {
		tries /= 4
	}
	wanted, oldest := w.window[w.at:w.at+maxMatch], max(0, w.at-maxDistance)
	for ; tries > 0; tries-- {
		if past := w.window[candidate : candidate+maxMatch]; past[best.length] == wanted[best.length] {
			n := 0
			for n < maxMatch && past[n] == wanted[n] {
				n++
			}
			if n > best.length {
				if best = (match{n, w.at - candidate}); n >= w.nice {
					break
				}
			}
		}
		if candidate = int(w.earlier[candidate%halfWindow]); candidate <= oldest {
			break
		}
	}
	if best.length = min(best.length, w.end-w.at); best.length == minMatch && best.distance > farAway && !w.greedy {
		best.length--
	}
	return best
}

func (w *Writer) endBlock(final bool) {
	var raw []byte
	if w.blockStart >= 0 { // Otherwise its start has slid out of the window, and it cannot be stored.
		raw = w.window[w.blockStart:w.at]
	}
	w.blocks.flush(raw, final)
	w.blockStart = w.at
}
