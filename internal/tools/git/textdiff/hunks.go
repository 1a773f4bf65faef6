package textdiff

import (
	"bufio"
	"bytes"
	"fmt"
	"iter"
	"strconv"
	"unicode/utf8"
)

// A Hunk is a group of edits that lie close together. Its own bounds include the context.
type Hunk struct {
	Edit
	Edits []Edit
}

// Hunks yields the hunks in order.
func (d *Diff) Hunks() iter.Seq[Hunk] {
	return func(yield func(Hunk) bool) {
		for rest := d.Edits; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].Old-rest[n-1].OldEnd <= 2*d.context {
				n++
			}
			first, last := rest[0], rest[n-1]
			after := min(d.context, len(d.Old)-last.OldEnd, len(d.New)-last.NewEnd)
			bounds := Edit{max(first.Old-d.context, 0), last.OldEnd + after, max(first.New-d.context, 0), last.NewEnd + after}
			if !yield(Hunk{bounds, rest[:n]}) {
				return
			}
			rest = rest[n:]
		}
	}
}

// A Heading returns the part of line that names a function, or nil if the line starts none.
type Heading func(line []byte) []byte

// DefaultHeading accepts any line that starts like an identifier.
func DefaultHeading(line []byte) []byte {
	if c := line[0]; 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c == '$' {
		return line
	}
	return nil
}

// WriteHunks writes the hunks in the unified format. An error stays in w.
func (d *Diff) WriteHunks(w *bufio.Writer, heading Heading) {
	var title []byte
	searched := 0
	for h := range d.Hunks() {
		for i := h.Old - 1; i >= searched; i-- {
			if name := heading(d.Old[i]); name != nil {
				title = append([]byte{' '}, clipHeading(name)...)
				break
			}
		}
		searched = h.Old
		_, _ = fmt.Fprintf(w, "@@ -%s +%s @@%s\n", lineRange(h.Old, h.OldEnd), lineRange(h.New, h.NewEnd), title)
		at := h.New
		for _, e := range h.Edits {
			writeLines(w, ' ', d.New[at:e.New])
			writeLines(w, '-', d.Old[e.Old:e.OldEnd])
			writeLines(w, '+', d.New[e.New:e.NewEnd])
			at = e.NewEnd
		}
		writeLines(w, ' ', d.New[at:h.NewEnd])
	}
}

// clipHeading keeps at most 80 bytes, and nothing from the first one that is not valid UTF-8.
func clipHeading(name []byte) []byte {
	name = bytes.TrimRight(name[:min(len(name), 80)], spaces)
	for i := 0; i < len(name); {
		r, size := utf8.DecodeRune(name[i:])
		if r == utf8.RuneError && size == 1 || r == 0xfffe || r == 0xffff {
			return name[:i]
		}
		i += size
	}
	return name
}

func lineRange(start, end int) string {
	switch end - start {
	case 0:
		return strconv.Itoa(start) + ",0"
	case 1:
		return strconv.Itoa(end)
	}
	return strconv.Itoa(start+1) + "," + strconv.Itoa(end-start)
}

func writeLines(w *bufio.Writer, sign byte, lines [][]byte) {
	for _, line := range lines {
		_ = w.WriteByte(sign)
		_, _ = w.Write(line)
		if line[len(line)-1] != '\n' {
			_, _ = w.WriteString("\n\\ No newline at end of file\n")
		}
	}
}
