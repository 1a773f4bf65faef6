// Package linesearch selects lines and their context from a stream, for grep and rg.
package linesearch

import (
	"bytes"

	"github.com/berth/berth/internal/tools/regex"
	"github.com/berth/berth/internal/tools/textutil"
)

// A Line is a selected line or one of context.
type Line struct {
	// Text has no terminator.
	Text           []byte
	Number, Offset int64
	// Size includes the terminator.
	Size     int
	Selected bool
	// AfterGap says that the line before was not emitted. It holds for the first of a file.
	AfterGap bool
}

// A Search goes through one file. Set the exported fields, then call Feed.
type Search struct {
	Tool   *textutil.Tool
	Regexp *regex.Regexp
	EOL    byte
	Invert bool
	// Numbered asks for Line.Number.
	Numbered      bool
	Before, After int
	// Limit is the most lines to select.
	Limit int64
	// Emit may be nil, to count only.
	Emit func(Line)

	// Count is the number of lines selected, and End the offset after the last of them.
	Count, End int64

	// held is the end of the text so far, as far as it may yet be needed as context.
	held []byte
	// text starts at the offset base. Its first counted bytes end the line with the number lines.
	text        []byte
	base, lines int64
	counted     int
	// shown is the offset after the last line emitted, or 0. owed is the context still to follow it.
	shown int64
	owed  int
}

// Feed searches the next whole lines, and reports whether more could add anything.
func (s *Search) Feed(block []byte) bool {
	pos := len(s.held)
	if s.text = block; pos > 0 {
		s.held = s.Tool.Append(s.held, block...)
		s.text = s.held
	}
	for pos < len(s.text) && s.Count < s.Limit {
		start, end := len(s.text), len(s.text)
		if from, to, ok := s.Regexp.FirstLine(s.text[pos:], s.EOL); ok {
			start, end = pos+from, min(pos+to+1, len(s.text))
		}
		if !s.Invert && start < end {
			s.selectLine(start, end)
		}
		for s.Invert && pos < start && s.Count < s.Limit {
			next := s.lineEnd(pos)
			s.selectLine(pos, next)
			pos = next
		}
		pos = end
	}
	s.payContext(len(s.text))
	s.moveOn()
	return s.Count < s.Limit || s.owed > 0
}

// Close releases what the search holds.
func (s *Search) Close() {
	s.Tool.Free(s.held)
	s.held = nil
}

func (s *Search) lineEnd(start int) int {
	if i := bytes.IndexByte(s.text[start:], s.EOL); i >= 0 {
		return start + i + 1
	}
	return len(s.text)
}

// unshown returns where in text the lines start that come after all that were emitted.
func (s *Search) unshown() int { return int(max(s.shown-s.base, 0)) }

// contextStart returns where the context before a line starts.
func (s *Search) contextStart(start int) int {
	for n, floor := s.Before, s.unshown(); n > 0 && start > floor; n-- {
		start = bytes.LastIndexByte(s.text[:start-1], s.EOL) + 1
	}
	return start
}

func (s *Search) selectLine(start, end int) {
	s.Count++
	if s.End = s.base + int64(end); s.Emit == nil {
		return
	}
	s.payContext(start)
	for at := s.contextStart(start); at < start; at = s.unshown() {
		s.emit(at, s.lineEnd(at), false)
	}
	s.emit(start, end, true)
	s.owed = s.After
}

func (s *Search) payContext(limit int) {
	for ; s.owed > 0 && s.unshown() < limit; s.owed-- {
		s.emit(s.unshown(), s.lineEnd(s.unshown()), false)
	}
}

func (s *Search) emit(start, end int, selected bool) {
	s.countTo(start)
	offset := s.base + int64(start)
	s.Emit(Line{textutil.Chomp(s.text[start:end], s.EOL), s.lines + 1, offset, end - start, selected, s.shown == 0 || s.shown != offset})
	s.shown = s.base + int64(end)
}

func (s *Search) countTo(pos int) {
	if s.Numbered {
		s.lines += int64(bytes.Count(s.text[s.counted:pos], []byte{s.EOL}))
		s.counted = pos
	}
}

// moveOn drops the text that no later line can need.
func (s *Search) moveOn() {
	keep := s.contextStart(len(s.text))
	s.countTo(keep)
	s.held = s.Tool.Append(s.held[:0], s.text[keep:]...)
	s.base, s.counted = s.base+int64(keep), 0
}

// EachMatch calls visit for each match in a line. An empty match right after another is none.
func EachMatch(re *regex.Regexp, text []byte, visit func(start, end int)) {
	for pos, previous := 0, -1; ; {
		start, end, ok := re.Find(text, pos)
		if !ok {
			return
		}
		if end != previous {
			visit(start, end)
		}
		if previous = end; end == len(text) {
			return
		}
		if pos = end; start == end {
			pos += re.Width(text[end:])
		}
	}
}
