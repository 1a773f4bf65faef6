package grep

import (
	"bytes"
	"io"
	"strconv"

	"github.com/berth/berth/internal/tools/linesearch"
	"github.com/berth/berth/internal/tools/regex"
	"github.com/berth/berth/internal/tools/textutil"
)

// GNU grep takes a file for binary from the first buffer on that has a NUL. Its first buffer is
// at least this long; where the later ones end depends on the files before.
const firstBuffer = 32 << 10

// The colours of --color=always.
const (
	colorMatch     = "01;31"
	colorName      = "35"
	colorNumber    = "32"
	colorSeparator = "36"
)

// A file is the search of one input.
type file struct {
	*grep
	linesearch.Search
	name string
	// binary says that a NUL has been seen, and withheld that a line was not text enough to print.
	binary, withheld bool
}

func (g *grep) search(in *textutil.Input, name string) {
	if g.printsLines && g.limit > 1 && g.IsOutput(in.Info) {
		g.trouble(name, "input file is also the output")
		return
	}
	f := &file{grep: g, name: name}
	f.Search = linesearch.Search{Tool: g.Tool, Regexp: g.re, EOL: g.eol, Invert: g.invert, Limit: g.limit}
	if g.printsLines {
		f.Numbered, f.Before, f.After, f.Emit = g.numbers, g.before, g.after, f.line
	} else if !g.count {
		f.Limit = min(f.Limit, 1)
	}
	if in.Info.IsDir() {
		g.trouble(name, "Is a directory")
	} else {
		f.read(in)
	}
	f.report()
}

func (f *file) read(in *textutil.Input) {
	defer f.Close()
	var origin, seen int64
	if in.Name == "-" && in.Regular() {
		origin = in.Offset()
	}
	for block := in.Lines(f.eol); block != nil; block = in.Lines(f.eol) {
		if !f.feed(block, seen) {
			// GNU's buffer might have reached further than ours.
			dependsOnText := f.Count > 0 && !f.binary && f.eol != 0 && f.binaryFiles != "text" && (f.printsLines || f.binaryFiles != "binary")
			f.Need(!dependsOnText || !in.NULAhead(), "on a file that turns binary late")
			break
		}
		if seen += int64(len(block)); f.lineBuffered {
			f.Out.Flush()
		}
	}
	switch {
	case in.Name != "-" || f.quiet || f.listMatching || f.listOthers:
	case in.Regular() && f.Count == f.limit:
		_, _ = in.Seek(origin+f.End, io.SeekStart) // The next reader goes on after the last match.
	case f.Count < f.limit:
		in.Skip(1 << 62) // The writer must not get a broken pipe.
	}
}

// feed searches lines that start at an offset, and reports whether to go on.
func (f *file) feed(block []byte, offset int64) bool {
	if !f.binary && f.eol != 0 && f.binaryFiles != "text" {
		if nul := bytes.IndexByte(block, 0); nul >= 0 {
			if offset > 0 || nul >= firstBuffer {
				text := bytes.LastIndexByte(block[:nul], '\n') + 1
				f.Feed(block[:text])
				f.Need(f.Count == 0 || !f.printsLines && f.binaryFiles == "binary", "on a file that turns binary late")
				block = block[text:]
			}
			if f.binaryFiles == "without-match" {
				return false
			}
			if f.binary = true; f.printsLines {
				f.Emit, f.Before, f.After, f.Limit = nil, 0, 0, 1
			}
		}
	}
	if !f.binary {
		return f.Feed(block)
	}
	if !f.invert && f.re.Excludes(block) {
		return true
	}
	// In a binary file, a NUL ends a line too.
	f.scratch = f.Append(f.scratch[:0], block...)
	for i, b := range f.scratch {
		if b == 0 {
			f.scratch[i] = '\n'
		}
	}
	return f.Feed(f.scratch)
}

func (f *file) report() {
	found := f.Count > 0
	f.matched = f.matched || found
	switch {
	case f.quiet && found:
		f.Exit(0)
	case f.count:
		if f.names {
			f.printName(':')
		}
		f.Out.Int(f.Count, 0)
		f.Out.Byte('\n')
	case f.listMatching && found, f.listOthers && !found:
		f.paint(colorName, f.name)
		if f.nullAfterName {
			f.Out.Byte(0)
		} else {
			f.Out.Byte('\n')
		}
	case f.printsLines && (f.withheld || f.binary && found):
		if f.grouped = true; f.binaryFiles == "binary" {
			f.Warnf("%s: binary file matches", f.name)
		}
	}
}

func (f *file) line(line linesearch.Line) {
	if line.AfterGap && f.grouped && f.separator != nil {
		f.paint(colorSeparator, *f.separator)
		f.Out.Byte('\n')
	}
	f.grouped = true
	matches := line.Selected != f.invert
	if f.onlyMatching {
		f.eachMatch(line.Text, matches, func(start, end int) {
			if f.head(line, line.Text[start:end], start) {
				f.paint(colorMatch, string(line.Text[start:end]))
				f.Out.Byte(f.eol)
			}
		})
		return
	}
	if !f.head(line, line.Text, 0) {
		return
	}
	printed := 0
	f.eachMatch(line.Text, matches && f.color, func(start, end int) {
		f.Out.Put(line.Text[printed:start])
		f.paint(colorMatch, string(line.Text[start:end]))
		printed = end
	})
	f.Out.Line(line.Text[printed:], f.eol)
}

func (f *file) eachMatch(text []byte, wanted bool, visit func(start, end int)) {
	if !wanted {
		return
	}
	resumed := false
	linesearch.EachMatch(f.re, text, func(start, end int) {
		if f.anywhere != nil {
			// After a line's first match, GNU errs where it has to shorten one to a word, and may
			// not look at the character before the next.
			_, longest, _ := f.anywhere.Find(text, start)
			next, _, more := f.anywhere.Find(text, end)
			f.Need((!resumed || longest == end) && (!more || next > end), "-w on matches that touch")
		}
		if resumed = true; start < end {
			visit(start, end)
		}
	})
}

// head prints what goes before a line or a part of it, unless that is not text.
func (f *file) head(line linesearch.Line, part []byte, start int) bool {
	if !f.Bytes && f.binaryFiles != "text" && !regex.Valid(part) {
		f.Need(f.separator == nil && f.before+f.after == 0, "with context around invalid UTF-8")
		f.withheld = true
		return false
	}
	mark := byte('-')
	if line.Selected {
		mark = ':'
	}
	if f.names {
		f.printName(mark)
	}
	if f.numbers {
		f.printNumber(line.Number, mark)
	}
	if f.offsets {
		f.printNumber(line.Offset+int64(start), mark)
	}
	return true
}

func (f *file) printName(mark byte) {
	if f.paint(colorName, f.name); f.nullAfterName {
		f.Out.Byte(0)
	} else {
		f.printMark(mark)
	}
}

func (f *file) printNumber(n int64, mark byte) {
	if f.color {
		f.paint(colorNumber, strconv.FormatInt(n, 10))
	} else {
		f.Out.Int(n, 0)
	}
	f.printMark(mark)
}

func (f *file) printMark(mark byte) {
	if f.color {
		f.paint(colorSeparator, string(mark))
	} else {
		f.Out.Byte(mark)
	}
}

func (f *file) paint(color, text string) {
	if f.color {
		text = "\x1b[" + color + "m\x1b[K" + text + "\x1b[m\x1b[K"
	}
	f.Out.Text(text)
}
