package textdiff

import "math"

const (
	// patience is the edit cost up to which the search is always exact.
	patience = 256
	// longRun is the number of matching lines that makes a place worth cutting at.
	longRun = 20
)

// A point is a position in the edit graph: x old lines and y new lines are behind it.
// It lies on diagonal x-y.
type point struct{ x, y int }

// A box is a part of the edit graph that is still to be solved.
type box struct {
	from, to point
	exact    bool
}

// A front holds, for every other diagonal from low to high, the furthest x that a search reached.
type front struct {
	reach     []int32
	origin    int
	low, high int
	// centre is the diagonal on which the search began.
	centre int
	// unreached loses every comparison with a real position.
	unreached int32
}

func (f *front) at(k int) int { return int(f.reach[f.origin+k]) }

func (f *front) set(k, x int) { f.reach[f.origin+k] = int32(x) }

func (f *front) start(p point) {
	f.centre = p.x - p.y
	f.low, f.high = f.centre, f.centre
	f.set(f.centre, p.x)
}

// widen moves on to the diagonals that one more edit reaches within b.
func (f *front) widen(b box) {
	if f.low > b.from.x-b.to.y {
		f.low--
		f.reach[f.origin+f.low-1] = f.unreached
	} else {
		f.low++
	}
	if f.high < b.to.x-b.from.y {
		f.high++
		f.reach[f.origin+f.high+1] = f.unreached
	} else {
		f.high--
	}
}

func (f *front) covers(k int) bool { return f.low <= k && k <= f.high }

// A search is Myers' linear-space algorithm: it works from both corners of a box until the
// fronts meet, and cuts the box there.
type search struct {
	a, b              *candidates
	forward, backward front
	maxCost           int
	check             func()
	sawLongRun        bool
}

func newSearch(a, b *candidates, check func()) *search {
	diagonals := len(a.ids) + len(b.ids) + 3
	return &search{
		a: a, b: b, check: check, maxCost: max(roughRoot(diagonals), patience),
		forward:  front{reach: make([]int32, diagonals), origin: len(b.ids) + 1, unreached: -1},
		backward: front{reach: make([]int32, diagonals), origin: len(b.ids) + 1, unreached: math.MaxInt32},
	}
}

func (s *search) run(exact bool) {
	pending := []box{{to: point{len(s.a.ids), len(s.b.ids)}, exact: exact}}
	for len(pending) > 0 {
		b := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		b.from = s.skipForward(b.from, b.to)
		b.to = s.skipBackward(b.to, b.from)
		if b.from.x == b.to.x || b.from.y == b.to.y {
			s.a.markChanged(b.from.x, b.to.x)
			s.b.markChanged(b.from.y, b.to.y)
			continue
		}
		p, exactBefore, exactAfter := s.cut(b)
		pending = append(pending, box{p, b.to, exactAfter}, box{b.from, p, exactBefore})
	}
}

func (s *search) skipForward(p, limit point) point {
	for p.x < limit.x && p.y < limit.y && s.a.ids[p.x] == s.b.ids[p.y] {
		p.x, p.y = p.x+1, p.y+1
	}
	return p
}

func (s *search) skipBackward(p, limit point) point {
	for p.x > limit.x && p.y > limit.y && s.a.ids[p.x-1] == s.b.ids[p.y-1] {
		p.x, p.y = p.x-1, p.y-1
	}
	return p
}

// cut returns where to divide b, and for each half whether it is known to be cheap to solve exactly.
func (s *search) cut(b box) (p point, exactBefore, exactAfter bool) {
	s.forward.start(b.from)
	s.backward.start(b.to)
	odd := (s.forward.centre-s.backward.centre)&1 != 0
	for cost := 1; ; cost++ {
		if cost%64 == 1 {
			s.check()
		}
		s.sawLongRun = false
		if p, met := s.stepForward(b, odd); met {
			return p, true, true
		}
		if p, met := s.stepBackward(b, !odd); met {
			return p, true, true
		}
		if b.exact {
			continue
		}
		if s.sawLongRun && cost > patience {
			if p, ok := s.promising(b, &s.forward, cost); ok {
				return p, true, false
			}
			if p, ok := s.promising(b, &s.backward, cost); ok {
				return p, false, true
			}
		}
		if cost >= s.maxCost {
			p, forward := s.furthest(b)
			return p, forward, !forward
		}
	}
}

func (s *search) stepForward(b box, mayMeet bool) (point, bool) {
	f := &s.forward
	f.widen(b)
	for k := f.high; k >= f.low; k -= 2 {
		x := max(f.at(k-1)+1, f.at(k+1))
		p := s.skipForward(point{x, x - k}, b.to)
		s.sawLongRun = s.sawLongRun || p.x-x > longRun
		f.set(k, p.x)
		if mayMeet && s.backward.covers(k) && s.backward.at(k) <= p.x {
			return p, true
		}
	}
	return point{}, false
}

func (s *search) stepBackward(b box, mayMeet bool) (point, bool) {
	f := &s.backward
	f.widen(b)
	for k := f.high; k >= f.low; k -= 2 {
		x := min(f.at(k-1), f.at(k+1)-1)
		p := s.skipBackward(point{x, x - k}, b.from)
		s.sawLongRun = s.sawLongRun || x-p.x > longRun
		f.set(k, p.x)
		if mayMeet && s.forward.covers(k) && p.x <= s.forward.at(k) {
			return p, true
		}
	}
	return point{}, false
}

// promising looks for a point of f that has come far for its cost, and that a long run leads to.
func (s *search) promising(b box, f *front, cost int) (best point, found bool) {
	bar := 4 * cost
	for k := f.high; k >= f.low; k -= 2 {
		p := point{f.at(k), f.at(k) - k}
		run, progress := point{p.x - longRun, p.y - longRun}, p.x-b.from.x+p.y-b.from.y
		inside := run.x >= b.from.x && run.y >= b.from.y && p.x < b.to.x && p.y < b.to.y
		if f == &s.backward {
			run, progress = p, b.to.x-p.x+b.to.y-p.y
			inside = p.x > b.from.x && p.y > b.from.y && p.x+longRun <= b.to.x && p.y+longRun <= b.to.y
		}
		progress -= max(k-f.centre, f.centre-k)
		if end := (point{run.x + longRun, run.y + longRun}); progress > bar && inside && s.skipForward(run, end) == end {
			bar, best, found = progress, p, true
		}
	}
	return best, found
}

// furthest returns the point that either front has carried furthest from its corner.
func (s *search) furthest(b box) (p point, forward bool) {
	var ahead, behind point
	aheadBy, behindBy := -1, -1
	for k := s.forward.high; k >= s.forward.low; k -= 2 {
		x := min(s.forward.at(k), b.to.x, b.to.y+k)
		if by := 2*x - k - b.from.x - b.from.y; by > aheadBy {
			ahead, aheadBy = point{x, x - k}, by
		}
	}
	for k := s.backward.high; k >= s.backward.low; k -= 2 {
		x := max(s.backward.at(k), b.from.x, b.from.y+k)
		if by := b.to.x + b.to.y - 2*x + k; by > behindBy {
			behind, behindBy = point{x, x - k}, by
		}
	}
	if aheadBy > behindBy {
		return ahead, true
	}
	return behind, false
}
