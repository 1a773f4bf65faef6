package textdiff

// A run is the changed lines [start, end) between two unchanged ones, and may be empty.
// The n-th run of one side faces the n-th run of the other.
type run struct {
	*side
	start, end int
}

func (r *run) growDown() {
	for r.isChanged(r.end) {
		r.end++
	}
}

func (r *run) growUp() {
	for r.isChanged(r.start - 1) {
		r.start--
	}
}

func (r *run) next() {
	r.start, r.end = r.end+1, r.end+1
	r.growDown()
}

func (r *run) previous() {
	r.start, r.end = r.start-1, r.start-1
	r.growUp()
}

func (r *run) size() int { return r.end - r.start }

// A slider moves a run without changing what the script does, and tracks the run that faces it.
type slider struct{ run, facing run }

func (s *slider) up() bool {
	r := &s.run
	if r.start == 0 || r.ids[r.start-1] != r.ids[r.end-1] {
		return false
	}
	r.start, r.end = r.start-1, r.end-1
	r.changed[r.start], r.changed[r.end] = true, false
	r.growUp()
	s.facing.previous()
	return true
}

func (s *slider) down() bool {
	r := &s.run
	if r.end == len(r.ids) || r.ids[r.start] != r.ids[r.end] {
		return false
	}
	r.changed[r.start], r.changed[r.end] = false, true
	r.start, r.end = r.start+1, r.end+1
	r.growDown()
	s.facing.next()
	return true
}

// slideRuns joins the runs of own that can be joined, and puts each where it reads best.
func slideRuns(own, other *side, opts Options) {
	s := slider{run{side: own}, run{side: other}}
	s.run.growDown()
	s.facing.growDown()
	for {
		if s.run.size() > 0 {
			s.settle(opts)
		}
		if s.run.end == len(own.ids) {
			return
		}
		s.run.next()
		s.facing.next()
	}
}

func (s *slider) settle(opts Options) {
	var highestEnd int
	var canFaceChange bool
	for size := 0; size != s.run.size(); {
		opts.Check()
		size = s.run.size()
		for moved := true; moved; {
			moved = s.up()
		}
		highestEnd, canFaceChange = s.run.end, s.facing.size() > 0
		for s.down() {
			canFaceChange = canFaceChange || s.facing.size() > 0
		}
	}
	switch {
	case s.run.end == highestEnd:
	case canFaceChange:
		for s.facing.size() == 0 {
			s.up()
		}
	case !opts.IgnoreIndent:
		for end := bestEnd(s.run, highestEnd); s.run.end > end; {
			s.up()
		}
	}
}

// A badness rates the two places at which a run cuts the text. The weights are those of git's
// indent heuristic, which were fitted to a corpus of diffs that people had rated.
type badness struct{ indent, penalty int }

// bestEnd returns the best end for r, which is as low as it can go.
func bestEnd(r run, highestEnd int) int {
	const maxSlide, indentWeight = 100, 60
	best, least := -1, badness{}
	for end := max(highestEnd, r.end-r.size()-1, r.end-maxSlide); end <= r.end; end++ {
		var b badness
		b.addCut(r.lines, end)
		b.addCut(r.lines, end-r.size())
		deeper := min(max(b.indent-least.indent, -1), 1)
		if best < 0 || indentWeight*deeper+b.penalty <= least.penalty {
			best, least = end, b
		}
	}
	return best
}

// blank stands for the indent of a line that has only white space, or that does not exist.
const blank = -1

func indentOf(line []byte) int {
	const maxIndent = 200
	n := 0
	for _, c := range line {
		switch {
		case !isSpace(c):
			return n
		case c == ' ':
			n++
		case c == '\t':
			n += 8 - n%8
		}
		if n >= maxIndent {
			return maxIndent
		}
	}
	return blank
}

// nearestText returns how many blank lines lie from line i on in a direction, and the indent after them.
func nearestText(lines [][]byte, i, direction int) (blanks, indent int) {
	const maxBlanks = 20
	for ; i >= 0 && i < len(lines); i += direction {
		if indent := indentOf(lines[i]); indent != blank {
			return blanks, indent
		}
		if blanks++; blanks == maxBlanks {
			return blanks, 0
		}
	}
	return blanks, blank
}

// addCut rates a cut just above line i.
func (b *badness) addCut(lines [][]byte, i int) {
	blanksAbove, above := nearestText(lines, i-1, -1)
	blanksNext, next := nearestText(lines, i+1, 1)
	indent, blanksBelow := blank, 0
	if i < len(lines) {
		indent = indentOf(lines[i])
	} else {
		b.penalty += 21
	}
	if indent == blank {
		indent, blanksBelow = next, blanksNext+1
	}
	if i == 0 {
		b.penalty++
	}
	blanks := blanksAbove + blanksBelow
	b.penalty += 6*blanksBelow - 30*blanks
	b.indent += indent

	var tight, spaced int
	switch {
	case indent == blank || above == blank || indent == above:
	case indent > above: // inside a block's start
		tight, spaced = -4, 10
	case next > indent: // between two blocks, as at an else
		tight, spaced = 24, 17
	default: // at a block's end
		tight, spaced = 23, 17
	}
	if blanks > 0 {
		b.penalty += spaced
	} else {
		b.penalty += tight
	}
}
