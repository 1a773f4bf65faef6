package rg

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/berth/berth/internal/tools/linesearch"
	"github.com/berth/berth/internal/tools/textutil"
)

// firstBuffer is how much of a file ripgrep looks at for a NUL before it searches any of it.
const firstBuffer = 32 << 10

// A file is the search of one input.
type file struct {
	*rg
	linesearch.Search
	name    string
	started bool
	matches int64
}

// search searches a file. One that the command line names is searched even if it is binary.
func (r *rg) search(in *textutil.Input, name string, named bool) {
	r.searched = true
	f := &file{rg: r, name: name}
	f.Search = linesearch.Search{Tool: r.Tool, Regexp: r.re, EOL: '\n', Invert: r.invert, Limit: int64(r.limit)}
	defer f.Close()
	switch {
	case r.quiet || r.report == reportWith || r.report == reportWithout:
		r.Need(!r.quiet || r.report != reportWithout, "-q --files-without-match")
		f.Limit = 1
	case r.report == reportLines:
		f.Numbered, f.Before, f.After, f.Emit = r.numbers == on, r.before, r.after, f.line
	case r.report == reportMatchCount:
		f.Emit = func(line linesearch.Line) { linesearch.EachMatch(r.re, line.Text, func(int, int) { f.matches++ }) }
	}
	for offset, block := 0, in.Lines('\n'); block != nil; block = in.Lines('\n') {
		if offset == 0 {
			block = r.decode(block, in)
		}
		if nul := bytes.IndexByte(block, 0); nul >= 0 && !r.text {
			f.endAtNUL(in, block, offset, nul, named)
			return
		}
		if offset += len(block); !f.Feed(block) {
			r.Need(r.text || !in.NULAhead(), "on a file that turns binary late")
			break
		}
	}
	f.summarize()
}

// decode takes the byte order mark off a file's first block. For UTF-16, it returns the whole file in UTF-8.
func (r *rg) decode(block []byte, in *textutil.Input) []byte {
	var order binary.ByteOrder = binary.LittleEndian
	if bytes.HasPrefix(block, []byte("\xfe\xff")) {
		order = binary.BigEndian
	} else if !bytes.HasPrefix(block, []byte("\xff\xfe")) {
		return bytes.TrimPrefix(block, []byte("\ufeff"))
	}
	raw := r.Append(r.Append(nil, block[2:]...), in.All()...)
	defer r.Free(raw)
	r.Need(len(raw)%2 == 0 && (len(raw) == 0 || order.Uint16(raw) != 0xfeff), "on odd UTF-16")
	r.decoded = r.Grow(r.decoded[:0], 3*len(raw)/2)
	for rest := raw; len(rest) > 0; rest = rest[2:] {
		char := rune(order.Uint16(rest))
		if utf16.IsSurrogate(char) && len(rest) >= 4 {
			if pair := utf16.DecodeRune(char, rune(order.Uint16(rest[2:]))); pair != utf8.RuneError {
				char, rest = pair, rest[2:]
			}
		}
		r.decoded = utf8.AppendRune(r.decoded, char)
	}
	return r.decoded
}

// endAtNUL deals with the block that holds a file's first NUL. What ripgrep does with matches
// before that depends on its buffers, so they decline.
func (f *file) endAtNUL(in *textutil.Input, block []byte, offset, nul int, named bool) {
	f.Emit, f.Before, f.After, f.Limit = nil, 0, 0, 1
	text := bytes.LastIndexByte(block[:nul], '\n') + 1
	f.Feed(block[:text])
	// The first three bytes are read apart, to look for a byte order mark.
	early := offset == 0 && nul < firstBuffer && bytes.IndexByte(block[:min(3, nul)], '\n') < 0
	f.Need(f.Count == 0 || early && !named, "on a binary file with matches")
	if !named {
		f.Need(f.report != reportWithout || early, "on a file that turns binary late")
		f.matched = f.matched || f.report == reportWithout
		return
	}
	// Whether a NUL then ends a line depends on whether the file was mapped.
	f.Need(early && !f.invert && f.re.IsLiteral() && f.before+f.after == 0 && !f.heading && !f.nullAfterName &&
		f.report != reportCount && f.report != reportMatchCount, "on a binary file")
	for block = block[text:]; block != nil && f.Feed(block); {
		block = in.Lines('\n')
	}
	if f.summarize(); f.Count > 0 && f.report == reportLines {
		if f.names == on {
			f.Out.Text(f.name + ": ")
		}
		f.Out.Printf("binary file matches (found \"\\0\" byte around offset %d)\n", nul)
	}
}

func (f *file) summarize() {
	if (f.Count > 0) == (f.report == reportWithout) {
		return
	}
	switch f.found(); f.report {
	case reportWith, reportWithout:
		f.list(f.name)
	case reportCount, reportMatchCount:
		if f.names == on {
			f.printName(':')
		}
		f.Out.Int(max(f.Count, f.matches), 0)
		f.Out.Byte('\n')
	case reportLines:
	}
}

func (f *file) printName(mark byte) {
	if f.nullAfterName {
		mark = 0
	}
	f.Out.Text(f.name)
	f.Out.Byte(mark)
}

func (f *file) line(line linesearch.Line) {
	heading := f.heading && !f.vimgrep
	if !f.started && heading && f.printed {
		f.Out.Byte('\n')
	} else if line.AfterGap && f.printed && f.before+f.after > 0 {
		f.Out.Text("--\n")
	}
	if !f.started && heading && f.names == on {
		f.printName('\n')
	}
	f.started, f.printed = true, true
	switch {
	case f.onlyMatching || f.vimgrep:
		linesearch.EachMatch(f.re, line.Text, func(start, end int) {
			text := line.Text
			if f.replacement != nil {
				f.scratch = f.expand(f.scratch[:0], line.Text, start)
				text = f.scratch
			} else if f.onlyMatching {
				text = text[start:end]
			}
			f.print(line, start, text)
		})
	case f.replacement != nil:
		copied := 0
		f.scratch = f.scratch[:0]
		linesearch.EachMatch(f.re, line.Text, func(start, end int) {
			f.scratch, copied = f.expand(f.Append(f.scratch, line.Text[copied:start]...), line.Text, start), end
		})
		f.scratch = f.Append(f.scratch, line.Text[copied:]...)
		f.print(line, 0, f.scratch)
	case f.column:
		start, _, _ := f.re.Find(line.Text, 0)
		f.print(line, start, line.Text)
	default:
		f.print(line, 0, line.Text)
	}
}

func (f *file) print(line linesearch.Line, start int, text []byte) {
	mark, kind := byte('-'), "context"
	if line.Selected {
		mark, kind = ':', "matching"
	}
	if f.names == on && (!f.heading || f.vimgrep) {
		f.printName(mark)
	}
	if f.numbers == on {
		f.Out.Int(line.Number, 0)
		f.Out.Byte(mark)
	}
	if f.column {
		f.Out.Int(int64(start)+1, 0)
		f.Out.Byte(mark)
	}
	if f.maxColumns > 0 && line.Size > f.maxColumns {
		text = []byte("[Omitted long " + kind + " line]")
	}
	f.Out.Line(text, '\n')
}

var referencePattern = regexp.MustCompile(`\$(?:\$|(\w+)|\{(\w+)\})`)

// expand appends the replacement for the match at start.
func (f *file) expand(to, text []byte, start int) []byte {
	groups, template := f.re.Submatch(text, start), *f.replacement
	copied := 0
	for _, at := range referencePattern.FindAllStringSubmatchIndex(template, -1) {
		to, copied = f.Append(to, []byte(template[copied:at[0]])...), at[1]
		if at[2] < 0 && at[4] < 0 {
			to = f.Append(to, '$')
			continue
		}
		name := template[max(at[2], at[4]):max(at[3], at[5])]
		group, err := strconv.Atoi(name)
		if err != nil {
			group = f.re.GroupIndex(name)
		}
		if group >= 0 && group <= f.re.Groups() && groups[2*group] >= 0 {
			to = f.Append(to, text[groups[2*group]:groups[2*group+1]]...)
		}
	}
	return f.Append(to, []byte(template[copied:])...)
}
