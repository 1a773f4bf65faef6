package diff

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/textdiff"
)

// Show prints changes in the chosen formats. It reports whether --check found a fault.
func (p *Printer) Show(changes []Change) (faulty bool) {
	if len(changes) == 0 {
		return false
	}
	for _, c := range changes {
		if p.Format == Check {
			faulty = p.checkWhitespace(c) || faulty
		} else if p.Format&(Raw|NameOnly|NameStatus) != 0 {
			p.showName(c)
		}
	}
	if p.Format&(Numstat|Stat|Shortstat) != 0 {
		p.showStats(changes)
	}
	separate := p.Format&(Raw|Numstat|Stat|Shortstat) != 0
	if p.Format&Summary != 0 {
		for _, c := range changes {
			separate = p.showSummary(c) || separate
		}
	}
	if p.Format&Patch != 0 {
		if separate {
			p.Print(p.Terminator())
		}
		for _, c := range changes {
			p.showPatch(c)
		}
	}
	return faulty
}

// Terminator returns what ends a record.
func (p *Printer) Terminator() string {
	if p.NUL {
		return "\x00"
	}
	return "\n"
}

func (p *Printer) field(name string) string {
	if p.NUL {
		return name
	}
	return p.Quote(name)
}

func (p *Printer) showName(c Change) {
	separator := "\t"
	if p.NUL {
		separator = "\x00"
	}
	if p.Format&Raw != 0 {
		p.Printf(":%s %s %s %s ", object.Octal(c.Old.Mode), object.Octal(c.New.Mode), p.AbbrevTo(c.Old.ID, p.Digits), p.AbbrevTo(c.New.ID, p.Digits))
	}
	if c.Status() == 'R' && p.Format != NameOnly {
		p.Printf("R%03d%s%s%[2]s", c.Similarity(), separator, p.field(c.Old.Path))
	} else if p.Format != NameOnly {
		p.Print(string(c.Status()), separator)
	}
	p.Print(p.field(c.New.Path), p.Terminator())
}

func (p *Printer) showSummary(c Change) (shown bool) {
	oldMode, newMode, name := object.Octal(c.Old.Mode), object.Octal(c.New.Mode), p.Quote(c.New.Path)
	switch c.Status() {
	case 'A':
		p.Printf(" create mode %s %s\n", newMode, name)
	case 'D':
		p.Printf(" delete mode %s %s\n", oldMode, name)
	case 'R':
		if p.Printf(" rename %s (%d%%)\n", p.statName(c), c.Similarity()); oldMode != newMode {
			p.Printf(" mode change %s => %s\n", oldMode, newMode)
		}
	default:
		if oldMode == newMode {
			return false
		}
		p.Printf(" mode change %s => %s %s\n", oldMode, newMode, name)
	}
	return true
}

// A pair is the content of both sides of a change.
type pair struct {
	old, new []byte
	binary   bool
}

func (p *Printer) load(c Change) pair {
	before, after := content(p.Tree, c.Old), content(p.Tree, c.New)
	return pair{before, after, isBinary(p.Tree, c.Old, before) || isBinary(p.Tree, c.New, after)}
}

func (p *Printer) compare(texts pair, opts textdiff.Options) *textdiff.Diff {
	lines := bytes.Count(texts.old, []byte{'\n'}) + bytes.Count(texts.new, []byte{'\n'})
	p.Borrow(lines*textdiff.MemoryPerLine + len(texts.old) + len(texts.new))
	return textdiff.Compare(texts.old, texts.new, opts)
}

func (p *Printer) showPatch(c Change) {
	if c.Status() == 'T' {
		p.showPatch(Change{Old: c.Old, New: Version{Path: c.Old.Path}})
		p.showPatch(Change{Old: Version{Path: c.New.Path}, New: c.New})
		return
	}
	defer p.Scope()()
	oldName, newName := p.Quote(p.oldPrefix+c.Old.Path), p.Quote(p.newPrefix+c.New.Path)
	header := "diff --git " + oldName + " " + newName + "\n" + p.describe(c)
	if c.Old.ID == c.New.ID {
		p.Print(header)
		return
	}
	if c.Old.Mode == 0 {
		oldName = "/dev/null"
	} else if c.New.Mode == 0 {
		newName = "/dev/null"
	}
	texts := p.load(c)
	if texts.binary && !p.forceText {
		if p.Print(header); !bytes.Equal(texts.old, texts.new) {
			p.Printf("Binary files %s and %s differ\n", oldName, newName)
		}
		return
	}
	if d := p.compare(texts, p.text); len(d.Edits) > 0 {
		p.Print(header, "--- ", patchLabel(oldName), "+++ ", patchLabel(newName))
		d.WriteHunks(p.Out, p.heading(c))
	} else if c.Old.Mode != c.New.Mode || c.Status() == 'R' {
		p.Print(header)
	}
}

// patchLabel ends a name that has a space with a tab, for the sake of patch(1).
func patchLabel(name string) string {
	if strings.Contains(name, " ") {
		return name + "\t\n"
	}
	return name + "\n"
}

// describe returns the header lines that follow "diff --git".
func (p *Printer) describe(c Change) string {
	var out strings.Builder
	oldMode, newMode, keptMode := object.Octal(c.Old.Mode), object.Octal(c.New.Mode), ""
	switch {
	case c.Old.Mode == 0:
		out.WriteString("new file mode " + newMode + "\n")
	case c.New.Mode == 0:
		out.WriteString("deleted file mode " + oldMode + "\n")
	case oldMode != newMode:
		out.WriteString("old mode " + oldMode + "\nnew mode " + newMode + "\n")
	default:
		keptMode = " " + oldMode
	}
	if c.Status() == 'R' {
		fmt.Fprintf(&out, "similarity index %d%%\nrename from %s\nrename to %s\n", c.Similarity(), p.Quote(c.Old.Path), p.Quote(c.New.Path))
	}
	if digits := p.Digits; c.Old.ID != c.New.ID {
		if p.fullIndex {
			digits = object.HexSize
		}
		fmt.Fprintf(&out, "index %s..%s%s\n", p.AbbrevTo(c.Old.ID, digits), p.AbbrevTo(c.New.ID, digits), keptMode)
	}
	return out.String()
}

// headings gives, for the languages that we know, what a hunk's header quotes of a line after its indent.
var headings = map[string]*regexp.Regexp{
	"=python": regexp.MustCompile(`^(?:class|def|async[ \t]+def)[ \t].*`),
	"=golang": regexp.MustCompile(`^(?:func.*|type[ \t].*(?:struct|interface)[ \t]*\{?)`),
}

func (p *Printer) heading(c Change) textdiff.Heading {
	for _, v := range []Version{c.Old, c.New} {
		if driver := p.Attribute(v.Path, "diff"); len(driver) > 1 && c.Old.Mode != 0 && c.New.Mode != 0 && object.IsFile(v.Mode) {
			pattern := headings[driver]
			if pattern == nil {
				p.Decline("with the attribute diff%s", driver)
			}
			return func(line []byte) []byte { return pattern.Find(bytes.TrimLeft(line, " \t")) }
		}
	}
	return textdiff.DefaultHeading
}
