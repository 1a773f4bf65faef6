package diff

import (
	"math"
	"math/bits"
)

// maxCost is the number of edits, in each direction, after which GNU diff stops looking for the
// shortest script and guesses.
const maxCost = 4096

// An aligner finds the lines that two files do not share. Many scripts are equally short, and
// the one chosen here is GNU's: the order of every tie-break in this file shows in the output.
type aligner struct {
	// a and b hold the classes of the lines that take part, and aLine and bLine their numbers.
	a, b               []int32
	aLine, bLine       []int
	aChanged, bChanged []bool
	// forward and backward hold how far each diagonal has got, offset by origin.
	forward, backward []int
	origin            int
	// spend is told the cost of each round of the search.
	spend func(cost int)
}

// align marks the changed lines of two files, given as classes of equal lines.
func align(a, b []int32, classes int, minimal bool, spend func(cost int)) (aChanged, bChanged []bool) {
	al := &aligner{aChanged: make([]bool, len(a)), bChanged: make([]bool, len(b)), spend: spend}
	if !minimal {
		setAside(a, b, classes, al.aChanged)
		setAside(b, a, classes, al.bChanged)
	}
	al.a, al.aLine = remaining(a, al.aChanged)
	al.b, al.bLine = remaining(b, al.bChanged)
	al.origin = len(al.b) + 1
	al.forward = make([]int, len(al.a)+len(al.b)+3)
	al.backward = make([]int, len(al.forward))
	al.compare(box{0, len(al.a), 0, len(al.b)})
	slideRuns(a, al.aChanged, al.bChanged)
	slideRuns(b, al.bChanged, al.aChanged)
	return al.aChanged, al.bChanged
}

func remaining(lines []int32, changed []bool) (classes []int32, numbers []int) {
	for i, class := range lines {
		if !changed[i] {
			classes, numbers = append(classes, class), append(numbers, i)
		}
	}
	return classes, numbers
}

// setAside marks as changed the lines that the other file lacks, and with them those very common
// lines, such as blank ones, that lie deep among them.
func setAside(lines, other []int32, classes int, changed []bool) {
	counts := make([]int, classes)
	for _, class := range other {
		counts[class]++
	}
	many := 5 * roughRoot(len(lines)/64)
	for i, class := range lines {
		changed[i] = counts[class] == 0
	}
	for start := 0; start < len(lines); start++ {
		if !changed[start] {
			continue
		}
		last := start
		for i := start; i < len(lines) && (changed[i] || counts[lines[i]] > many); i++ {
			if changed[i] {
				last = i
			}
		}
		absorbCommon(changed[start : last+1])
		start = last
	}
}

// roughRoot returns the largest power of two that is at most the square root of n, or 1.
func roughRoot(n int) int { return 1 << (max(bits.Len(uint(n))-1, 0) / 2) }

// absorbCommon takes a stretch of unmatched lines (true) and common ones (false), which starts and
// ends with the former. It sets the common ones that are few, isolated and far from its ends.
func absorbCommon(stretch []bool) {
	var absorbed []int
	common := 0
	for i := 0; i < len(stretch); i++ {
		from := i
		for !stretch[i] {
			i++
		}
		common += i - from
		for k := from; k < i && i-from <= roughRoot(len(stretch)/4); k++ {
			absorbed = append(absorbed, k)
		}
	}
	if 4*common > len(stretch) {
		return
	}
	last := len(stretch) - 1
	head := fringe(len(stretch), func(i int) bool { return stretch[i] })
	tail := fringe(len(stretch), func(i int) bool { return stretch[last-i] })
	for _, i := range absorbed {
		stretch[i] = i >= head && last-i >= tail
	}
}

// fringe returns how far in the third unmatched line in a row lies, or the first after eight lines.
func fringe(length int, unmatched func(int) bool) int {
	for i, inRow := 0, 0; i < length; i++ {
		if !unmatched(i) {
			inRow = 0
		} else if inRow++; inRow == 3 || i >= 8 {
			return i
		}
	}
	return length
}

// A box is the part of the edit graph from (x0, y0) to (x1, y1).
type box struct{ x0, x1, y0, y1 int }

// compare is Myers's algorithm in linear space. Each level halves the cost, so it nests little.
func (al *aligner) compare(r box) {
	for r.x0 < r.x1 && r.y0 < r.y1 && al.a[r.x0] == al.b[r.y0] {
		r.x0, r.y0 = r.x0+1, r.y0+1
	}
	for r.x0 < r.x1 && r.y0 < r.y1 && al.a[r.x1-1] == al.b[r.y1-1] {
		r.x1, r.y1 = r.x1-1, r.y1-1
	}
	if r.x0 < r.x1 && r.y0 < r.y1 {
		x, y := al.middle(r)
		al.compare(box{r.x0, x, r.y0, y})
		al.compare(box{x, r.x1, y, r.y1})
		return
	}
	for _, line := range al.aLine[r.x0:r.x1] {
		al.aChanged[line] = true
	}
	for _, line := range al.bLine[r.y0:r.y1] {
		al.bChanged[line] = true
	}
}

// A front is the diagonals x-y that a search from one corner has reached.
type front struct {
	reach          []int
	origin, lo, hi int
	unreached      int
}

func (f *front) at(diagonal int) *int { return &f.reach[f.origin+diagonal] }

func (f *front) covers(diagonal int) bool { return f.lo <= diagonal && diagonal <= f.hi }

func (f *front) widen(r box) {
	if f.lo > r.x0-r.y1 {
		f.lo--
		*f.at(f.lo - 1) = f.unreached
	} else {
		f.lo++
	}
	if f.hi < r.x1-r.y0 {
		f.hi++
		*f.at(f.hi + 1) = f.unreached
	} else {
		f.hi--
	}
}

// middle returns the point where the searches from the two corners meet.
func (al *aligner) middle(r box) (x, y int) {
	down := front{al.forward, al.origin, r.x0 - r.y0, r.x0 - r.y0, -1}
	up := front{al.backward, al.origin, r.x1 - r.y1, r.x1 - r.y1, math.MaxInt}
	*down.at(down.lo), *up.at(up.lo) = r.x0, r.x1
	odd := (down.lo-up.lo)%2 != 0
	for cost := 1; ; cost++ {
		down.widen(r)
		for d := down.hi; d >= down.lo; d -= 2 {
			x = max(*down.at(d - 1)+1, *down.at(d + 1))
			for y = x - d; x < r.x1 && y < r.y1 && al.a[x] == al.b[y]; y++ {
				x++
			}
			if *down.at(d) = x; odd && up.covers(d) && *up.at(d) <= x {
				return x, y
			}
		}
		up.widen(r)
		for d := up.hi; d >= up.lo; d -= 2 {
			x = min(*up.at(d - 1), *up.at(d + 1)-1)
			for y = x - d; x > r.x0 && y > r.y0 && al.a[x-1] == al.b[y-1]; y-- {
				x--
			}
			if *up.at(d) = x; !odd && down.covers(d) && x <= *down.at(d) {
				return x, y
			}
		}
		al.spend(cost)
	}
}

// A run is consecutive changed lines. Its gap is the number of unchanged lines before it, which
// is how it finds its place in the other file.
type run struct {
	lines           []int32
	changed         []bool
	start, end, gap int
}

func (r *run) swallow() {
	for r.start > 0 && r.changed[r.start-1] {
		r.start--
	}
	for r.end < len(r.lines) && r.changed[r.end] {
		r.end++
	}
}

func (r *run) up() {
	r.start, r.end, r.gap = r.start-1, r.end-1, r.gap-1
	r.changed[r.start], r.changed[r.end] = true, false
}

func (r *run) down() {
	r.changed[r.start], r.changed[r.end] = false, true
	r.start, r.end, r.gap = r.start+1, r.end+1, r.gap+1
}

// slideRuns moves each run that can move: into its neighbours if possible, then to the lowest
// place where it faces a change in the other file, or else as low as it goes.
func slideRuns(lines []int32, changed, otherChanged []bool) {
	faced := []bool{false}
	for _, isChanged := range otherChanged {
		if isChanged {
			faced[len(faced)-1] = true
		} else {
			faced = append(faced, false)
		}
	}
	r := run{lines: lines, changed: changed}
	for r.end < len(lines) {
		if !changed[r.end] {
			r.end, r.gap = r.end+1, r.gap+1
			continue
		}
		r.start = r.end
		r.swallow()
		best := -1
		for length := 0; length != r.end-r.start; {
			length, best = r.end-r.start, -1
			for ; r.start > 0 && lines[r.start-1] == lines[r.end-1]; r.swallow() {
				r.up()
			}
			for ; ; r.swallow() {
				if faced[r.gap] {
					best = r.gap
				}
				if r.end == len(lines) || lines[r.start] != lines[r.end] {
					break
				}
				r.down()
			}
		}
		for best >= 0 && r.gap > best {
			r.up()
		}
	}
}
