package diff

import (
	"bytes"
	"strings"

	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/textdiff"
)

// checkWhitespace prints what git's default rules find in the added lines, and reports whether there was any.
func (p *Printer) checkWhitespace(c Change) (faulty bool) {
	defer p.Scope()()
	name := c.New.Path
	p.DeclineIf(p.Attribute(name, "whitespace")+p.Attribute(name, "conflict-marker-size") != "", "--check with attributes")
	texts := p.load(c)
	if isBinary(p.Tree, c.New, texts.new) {
		return false
	}
	d := p.compare(texts, textdiff.Options{Context: 1, IgnoreIndent: true, Check: p.Check})
	for _, e := range d.Edits {
		for i := e.New; i < e.NewEnd; i++ {
			line := strings.TrimSuffix(string(d.New[i]), "\n")
			if isConflictMarker(line) {
				p.Printf("%s:%d: leftover conflict marker\n", name, i+1)
				faulty = true
			}
			if faults := whitespaceFaults(line); len(faults) > 0 {
				p.Printf("%s:%d: %s.\n+%s\n", name, i+1, strings.Join(faults, ", "), line)
				faulty = true
			}
		}
	}
	if blanks := trailingBlanks(d.New); blanks > trailingBlanks(d.Old) {
		p.Printf("%s:%d: new blank line at EOF.\n", name, len(d.New)-blanks+1)
		return true
	}
	return faulty
}

func isConflictMarker(line string) bool {
	const size = 7
	return len(line) >= size && strings.ContainsAny(line[:1], "<=>|") && strings.Count(line[:size], line[:1]) == size &&
		(len(line) == size || strings.ContainsAny(line[size:size+1], object.Spaces))
}

func whitespaceFaults(line string) (faults []string) {
	text := strings.TrimRight(line, object.Spaces)
	if text != line {
		faults = append(faults, "trailing whitespace")
	}
	if indent := text[:len(text)-len(strings.TrimLeft(text, " \t"))]; strings.Contains(indent, " \t") {
		faults = append(faults, "space before tab in indent")
	}
	return faults
}

// trailingBlanks counts the blank lines that end a text. Git overlooks a first line of under two bytes.
func trailingBlanks(lines [][]byte) (n int) {
	for i := len(lines) - 1; i >= 0 && len(bytes.TrimRight(lines[i], object.Spaces)) == 0; i-- {
		if i > 0 || len(bytes.TrimSuffix(lines[i], []byte{'\n'})) > 1 {
			n++
		}
	}
	return n
}
