package diff

import (
	"fmt"
	"github.com/berth/berth/internal/tools/git/repo"
	"strconv"
	"strings"
)

// A tally is the size of one change: in lines, or for a binary file its sizes in bytes.
type tally struct {
	change         Change
	name           string
	added, deleted int
	binary         bool
}

func (p *Printer) tally(c Change) (t tally, shown bool) {
	defer p.Scope()()
	texts := p.load(c)
	t = tally{change: c, name: p.statName(c), binary: texts.binary}
	switch {
	case c.Old.ID == c.New.ID:
	case t.binary:
		t.added, t.deleted = len(texts.new), len(texts.old)
	default:
		t.added, t.deleted = p.compare(texts, p.text).Count()
		return t, t.added+t.deleted > 0 || c.Status() != 'M' || c.Old.Mode != c.New.Mode
	}
	return t, true
}

// statName returns a change's path. For a rename it writes the directories that both paths start
// and end with only once: a/{b => c}/d.
func (p *Printer) statName(c Change) string {
	from, to := p.Quote(c.Old.Path), p.Quote(c.New.Path)
	if from == to {
		return to
	} else if from != c.Old.Path || to != c.New.Path {
		return from + " => " + to
	}
	head, tail, shorter := 0, 0, min(len(from), len(to))
	for i := 0; i < shorter && from[i] == to[i]; i++ {
		if from[i] == '/' {
			head = i + 1
		}
	}
	// The tail may share the head's last slash.
	for n := 1; n <= shorter-max(head-1, 0) && from[len(from)-n] == to[len(to)-n]; n++ {
		if from[len(from)-n] == '/' {
			tail = n
		}
	}
	middle := from[head:max(len(from)-tail, head)] + " => " + to[head:max(len(to)-tail, head)]
	if head+tail == 0 {
		return middle
	}
	return from[:head] + "{" + middle + "}" + from[len(from)-tail:]
}

func (p *Printer) showStats(changes []Change) {
	var tallies []tally
	added, deleted := 0, 0
	for _, c := range changes {
		if t, shown := p.tally(c); shown {
			if tallies = append(tallies, t); !t.binary {
				added, deleted = added+t.added, deleted+t.deleted
			}
		}
	}
	if len(tallies) == 0 {
		return
	}
	if p.Format&Numstat != 0 {
		for _, t := range tallies {
			p.showNumbers(t)
		}
	}
	total := " " + Plural(len(tallies), "file") + " changed"
	if added > 0 || deleted == 0 {
		total += ", " + Plural(added, "insertion") + "(+)"
	}
	if deleted > 0 || added == 0 {
		total += ", " + Plural(deleted, "deletion") + "(-)"
	}
	if p.Format&Stat != 0 {
		l := p.layOut(tallies)
		for _, t := range tallies {
			p.Print(l.row(t))
		}
		p.Print(total, "\n")
	}
	if p.Format&Shortstat != 0 {
		p.Print(total, "\n")
	}
}

// Plural returns a count with its noun.
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

func (p *Printer) showNumbers(t tally) {
	if t.binary {
		p.Print("-\t-\t")
	} else {
		p.Printf("%d\t%d\t", t.added, t.deleted)
	}
	switch c := t.change; {
	case !p.NUL:
		p.Print(t.name, "\n")
	case c.Status() == 'R':
		p.Print("\x00", c.Old.Path, "\x00", c.New.Path, "\x00")
	default:
		p.Print(c.New.Path, "\x00")
	}
}

// A layout holds the widths of --stat's columns, and the largest change, which fills the graph.
type layout struct{ name, number, graph, largest int }

func digitsOf(n int) int { return len(strconv.Itoa(n)) }

func (p *Printer) layOut(tallies []tally) layout {
	var l layout
	for _, t := range tallies {
		p.DeclineIf(strings.ContainsFunc(t.name, func(c rune) bool { return c >= 0x80 }), "--stat with names that are not ASCII")
		if l.name = max(l.name, len(t.name)); t.binary {
			l.number, l.graph = len("Bin"), max(l.graph, len(" ->  bytes")+digitsOf(t.added)+digitsOf(t.deleted))
		} else {
			l.largest = max(l.largest, t.added+t.deleted)
		}
	}
	l.number, l.graph = max(l.number, digitsOf(l.largest)), max(l.graph, l.largest)
	if p.nameWidth > 0 {
		l.name = min(l.name, p.nameWidth)
	}
	const decoration, minName, minGraph = 6, 10, 6
	fixed := l.number + decoration
	width := max(p.width(), minName+minGraph+fixed)
	if l.name+fixed+l.graph > width {
		if share := width*3/8 - fixed; l.graph > share {
			l.graph = max(share, minGraph)
		}
		l.name = min(l.name, width-fixed-l.graph)
		l.graph = width - fixed - l.name
	}
	return l
}

func (p *Printer) width() int {
	if p.statWidth > 0 {
		return p.statWidth
	}
	return Columns(p.Repo)
}

// Columns returns the width that git assumes where there is no terminal.
func Columns(r *repo.Repo) int {
	if columns := r.Getenv("COLUMNS"); columns != "" && r.Number(columns) > 0 {
		return r.Number(columns)
	}
	return 80
}

func (l layout) row(t tally) string {
	name := t.name
	if len(name) > l.name {
		name = name[len(name)-max(l.name-len("..."), 0):]
		name = "..." + name[max(strings.IndexByte(name, '/'), 0):]
	}
	start := fmt.Sprintf(" %-*s | ", l.name, name)
	switch total := t.added + t.deleted; {
	case t.binary && total == 0:
		return start + fmt.Sprintf("%*s\n", l.number, "Bin")
	case t.binary:
		return start + fmt.Sprintf("%*s %d -> %d bytes\n", l.number, "Bin", t.deleted, t.added)
	case total == 0:
		return start + fmt.Sprintf("%*d\n", l.number, 0)
	default:
		plus, minus := l.bars(t.added, t.deleted)
		return start + fmt.Sprintf("%*d %s%s\n", l.number, total, strings.Repeat("+", plus), strings.Repeat("-", minus))
	}
}

// bars scales a change to the graph, so that no part of it vanishes.
func (l layout) bars(added, deleted int) (plus, minus int) {
	if l.graph > l.largest {
		return added, deleted
	}
	scale := func(n int) int { return min(n, 1) + n*(l.graph-1)/l.largest }
	total := max(scale(added+deleted), min(added, 1)+min(deleted, 1))
	if added < deleted {
		return scale(added), total - scale(added)
	}
	return total - scale(deleted), scale(deleted)
}
