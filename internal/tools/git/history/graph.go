package history

import (
	"bytes"
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/git/object"
)

// maxLanes bounds the width of a graph, and with it the rows that one commit can take.
const maxLanes = 200

// noLane marks a cell through which no line runs.
const noLane = -1

// A Graph draws the lines of --graph. A lane is a line that waits for a commit, and takes two cells.
type Graph struct {
	walk  *Walk
	lanes []object.ID
	// last is the previous commit's step. Its final row affects the next commit's first.
	last step
}

// NewGraph returns the graph of a walk that has not begun, whose order it settles.
func NewGraph(w *Walk) *Graph {
	w.DeclineIf(len(w.Paths) > 0 || w.Reverse || w.skip > 0 || w.since > 0, "--graph with paths, --reverse, --skip or --since")
	if w.order == newestFirst {
		w.order = lineByLine
	}
	return &Graph{walk: w}
}

// A step leads from the lanes above a commit to those below it.
type step struct {
	above, below []object.ID
	// at is the commit's lane above. It is one past the last if nothing waited for the commit.
	at      int
	parents []object.ID
	// cells says for each cell which lane below its line is heading for.
	cells []int
	width int
	// leansLeft says that a merge's first parent is in a lane to its left.
	leansLeft bool
	// growth is how many lanes a merge pushes those to its right aside by.
	growth int
	// endedInFork says that the last row was a merge's, and shifted holds the last row's cells if that moved lines.
	endedInFork bool
	shifted     []int
}

// Rows are what stands left of a commit's text.
type Rows struct {
	// Before precedes the blank line that may separate the commit from the one before.
	Before string
	// Own must all be printed. The first has the commit's mark.
	Own []string
	// After precedes any further lines.
	After string
}

// Next returns the rows of the next commit. Separated says that Before will be printed.
func (g *Graph) Next(c *object.Commit, separated bool) Rows {
	s := step{above: g.lanes}
	for _, parent := range g.walk.followed(c.Parents) {
		if g.walk.Shows(parent) {
			s.parents = append(s.parents, parent)
		}
	}
	g.walk.DeclineIf(len(s.parents) > 2 || len(g.lanes) > maxLanes, "--graph with an octopus merge or very many branches")
	if s.at = slices.Index(s.above, c.ID); s.at < 0 {
		s.at = len(s.above)
	}
	s.route()
	if separated {
		g.last = step{}
	}
	rows := Rows{Before: s.straight(len(s.above)), Own: []string{s.commitRow(&g.last)}, After: s.straight(len(s.below))}
	if len(s.parents) > 1 {
		rows.Own, s.endedInFork = append(rows.Own, s.forkRow()), true
	}
	for !s.settled() {
		rows.Own, s.endedInFork = append(rows.Own, s.shiftRow()), false
	}
	g.lanes, g.last = s.below, s
	return rows
}

func (s *step) laneCount() int { return max(len(s.above), s.at+1) }

func (s *step) laneBelow(id object.ID) int {
	if !slices.Contains(s.below, id) {
		s.below = append(s.below, id)
	}
	return slices.Index(s.below, id)
}

// route finds the lanes below, and where each line starts on its way to one.
func (s *step) route() {
	s.cells = slices.Repeat([]int{noLane}, 2*(s.laneCount()+len(s.parents)))
	for i := range s.laneCount() {
		switch {
		case i != s.at:
			s.place(s.laneBelow(s.above[i]))
		case len(s.parents) == 0:
			s.width += 2
		case len(s.parents) == 1:
			s.place(s.laneBelow(s.parents[0]))
		default:
			s.placeFirstParent(s.laneBelow(s.parents[0]))
			s.place(s.laneBelow(s.parents[1]))
		}
	}
	for len(s.cells) > 1 && s.cells[len(s.cells)-1] == noLane {
		s.cells = s.cells[:len(s.cells)-1]
	}
}

func (s *step) placeFirstParent(lane int) {
	if distance := s.at - lane; distance > 0 {
		s.leansLeft, s.cells[s.width-max(2*distance-3, 1)] = true, lane
		return
	}
	s.place(lane)
	s.growth = 1
}

func (s *step) place(lane int) {
	if s.growth > 0 && s.cells[s.width-2] == lane {
		s.growth = -1 // The merge's new line joins its neighbour at once.
		return
	}
	s.cells[s.width] = lane
	s.width += 2
}

func (s *step) settled() bool {
	for i, lane := range s.cells {
		if lane != noLane && lane != i/2 {
			return false
		}
	}
	return true
}

func (s *step) padded(row []byte) string {
	return string(row) + strings.Repeat(" ", max(s.width-len(row), 0))
}

func (s *step) straight(lanes int) string { return s.padded(bytes.Repeat([]byte("| "), lanes)) }

func (s *step) commitRow(last *step) string {
	var row []byte
	for i := range s.laneCount() {
		mark := byte('|')
		switch {
		case i == s.at:
			mark = '*'
		case i > s.at && s.growth == 1:
			if last.endedInFork && last.growth > 0 && last.at < i {
				mark = '\\'
			}
		case 2*i+1 < len(last.shifted) && last.shifted[2*i+1] == i && s.cell(2*i) < i:
			mark = '/'
		}
		row = append(row, mark, ' ')
	}
	return s.padded(row)
}

func (s *step) cell(i int) int {
	if i < len(s.cells) {
		return s.cells[i]
	}
	return noLane
}

// forkRow draws the two lines that leave a merge.
func (s *step) forkRow() string {
	var row []byte
	gap := byte(' ')
	for i := range s.laneCount() {
		switch {
		case i == s.at && s.leansLeft:
			row = append(row, "/| "...)
		case i == s.at && s.growth > 0:
			row = append(row, `|\ `...)
		case i == s.at:
			row = append(row, `|\`...)
		case i > s.at && s.growth > 0:
			row = append(row, `\ `...)
		case i > s.at:
			row = append(row, "| "...)
		case s.leansLeft && i == s.at-1:
			row = append(row, '|')
		default:
			row = append(row, '|', gap)
		}
		if i != s.at && s.above[i] == s.parents[0] {
			gap = '_'
		}
	}
	return s.padded(row)
}

// shiftRow moves each line that is not yet in its lane one cell to the left, or two to cross another.
// The first such line may go most of its way at once, as a row of underscores.
func (s *step) shiftRow() string {
	next := slices.Repeat([]int{noLane}, len(s.cells))
	runnerEnd, runner := -1, noLane
	for i, lane := range s.cells {
		switch {
		case lane == noLane:
		case 2*lane == i:
			next[i] = lane
		case next[i-1] != lane:
			to := i - 1
			if next[to] != noLane {
				to--
			}
			if next[to] = lane; runner == noLane {
				runnerEnd, runner = to, lane
				for j := 2*lane + 3; j < i-2; j += 2 {
					next[j] = lane
				}
			}
		}
	}
	s.shifted = slices.Clone(next)
	if next[len(next)-1] == noLane {
		next = next[:len(next)-1]
	}
	row := bytes.Repeat([]byte{' '}, len(next))
	for i, lane := range next {
		switch {
		case lane == noLane:
		case 2*lane == i:
			row[i] = '|'
		case lane == runner && i != runnerEnd:
			if row[i] = '_'; i != 2*lane+3 {
				next[i] = noLane
			}
		default:
			if row[i] = '/'; i <= runnerEnd && bytes.IndexByte(row, '_') >= 0 {
				next[i] = noLane
			}
		}
	}
	s.cells = next
	return s.padded(row)
}
