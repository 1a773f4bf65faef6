package diff

import (
	"bytes"
	"slices"

	"github.com/berth/berth/internal/tools/textutil"
)

// bytesPerLine covers a line's slice, its entry in the table of classes and the aligner's arrays.
const bytesPerLine = 160

// A change replaces the lines from[0] up to to[0] of the old file with from[1] up to to[1] of the new.
type change struct {
	from, to [2]int
	// trivial says that -B ignores it.
	trivial bool
}

// compareText prints the differences of two texts, unless -q, and reports whether there are any.
func (d *differ) compareText(pair [2]*side, data [2][]byte, inDirs bool) bool {
	for i, s := range pair {
		size := int64(bytes.Count(data[i], []byte("\n"))+1)*bytesPerLine + 2*int64(len(data[i]))
		d.Charge(size)
		defer d.Release(size)
		if d.stripCR {
			data[i] = bytes.ReplaceAll(data[i], []byte("\r\n"), []byte("\n"))
		}
		s.lines = slices.Collect(bytes.Lines(data[i]))
	}
	hunks := d.group(d.changes(pair[0].lines, pair[1].lines))
	if len(hunks) > 0 && !d.brief {
		if inDirs {
			d.Out.Text(d.commandLine(pair))
		}
		d.print(pair, hunks)
	}
	return len(hunks) > 0
}

func (d *differ) changes(a, b [][]byte) (changes []change) {
	// The ends that the files share take no part, but for as many lines as there is context.
	head, tail := 0, 0
	for head < min(len(a), len(b)) && bytes.Equal(a[head], b[head]) {
		head++
	}
	head = max(head-d.context, 0)
	for tail < min(len(a), len(b))-head && bytes.Equal(a[len(a)-1-tail], b[len(b)-1-tail]) {
		tail++
	}
	tail = max(tail-d.context, 0)
	a, b = a[head:len(a)-tail], b[head:len(b)-tail]

	classes := map[string]int32{}
	classesA, classesB := d.classify(a, classes), d.classify(b, classes)
	changedA, changedB := align(classesA, classesB, len(classes), d.minimal, func(cost int) {
		if d.Check(); cost >= maxCost {
			d.TooLarge()
		}
	})
	for i, j := 0, 0; i < len(a) || j < len(b); i, j = i+1, j+1 {
		fromA, fromB := i, j
		for i < len(a) && changedA[i] {
			i++
		}
		for j < len(b) && changedB[j] {
			j++
		}
		if i > fromA || j > fromB {
			trivial := d.ignoreBlank && d.allBlank(a[fromA:i]) && d.allBlank(b[fromB:j])
			changes = append(changes, change{[2]int{head + fromA, head + fromB}, [2]int{head + i, head + j}, trivial})
		}
	}
	return changes
}

// classify numbers lines so that those which count as equal get the same number.
func (d *differ) classify(lines [][]byte, classes map[string]int32) []int32 {
	numbers := make([]int32, len(lines))
	var scratch []byte
	for i, line := range lines {
		if d.Tick(); d.spacing != exactSpace || d.ignoreCase {
			scratch = d.normalize(scratch[:0], line)
			line = scratch
		}
		class, known := classes[string(line)]
		if !known {
			class = int32(len(classes))
			classes[string(line)] = class
		}
		numbers[i] = class
	}
	return numbers
}

func (d *differ) normalize(to, line []byte) []byte {
	if d.spacing != exactSpace {
		line = trimSpace(line)
	}
	for i, b := range line {
		if d.spacing >= spaceChange && textutil.IsSpace(b) {
			if b = ' '; d.spacing == allSpace || textutil.IsSpace(line[i+1]) {
				continue
			}
		}
		if d.ignoreCase {
			b = textutil.Upper(b)
		}
		to = append(to, b)
	}
	return to
}

func trimSpace(line []byte) []byte { return bytes.TrimRight(line, " \t\n\v\f\r") }

func (d *differ) allBlank(lines [][]byte) bool {
	return !slices.ContainsFunc(lines, func(line []byte) bool {
		return line[0] != '\n' && (d.spacing == exactSpace || len(trimSpace(line)) > 0)
	})
}

// group joins changes whose contexts meet into hunks, and drops the hunks that are all trivial.
func (d *differ) group(changes []change) (hunks [][]change) {
	for len(changes) > 0 {
		n := 1
		for ; n < len(changes); n++ {
			reach := 2*d.context + 1
			if changes[n].trivial {
				reach = d.context
			}
			if changes[n].from[0]-changes[n-1].to[0] >= reach {
				break
			}
		}
		if slices.ContainsFunc(changes[:n], func(c change) bool { return !c.trivial }) {
			hunks = append(hunks, changes[:n])
		}
		changes = changes[n:]
	}
	return hunks
}
