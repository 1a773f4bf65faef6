package sort

import (
	"bytes"
	"regexp"

	"github.com/berth/berth/internal/tools/textutil"
)

const toLineEnd = -1

var keyPattern = regexp.MustCompile(`^(\d+)(?:\.(\d+))?([bdfghiMnrV]*)(?:,(\d+)(?:\.(\d+))?([bdfghiMnrV]*))?$`)

// An ordering is how a key is compared.
type ordering struct {
	// method is one of the options g, h, M, n and V, or 0 for text. only is d, i or 0.
	method, only           byte
	fold, reverse          bool
	skipAtStart, skipAtEnd bool
}

// A key is a part of each line. Fields count from 0; an endChar of 0 is the end of the field.
type key struct {
	startField, startChar, endField, endChar int
	ordering
}

func (s *sorter) parseKey(spec string) key {
	parts := keyPattern.FindStringSubmatch(spec)
	s.Need(parts != nil, "-k "+spec)
	k := key{startField: s.Count(parts[1], 1) - 1, endField: toLineEnd}
	if parts[2] != "" {
		k.startChar = s.Count(parts[2], 1) - 1
	}
	if parts[4] != "" {
		k.endField = s.Count(parts[4], 1) - 1
	}
	if parts[5] != "" {
		k.endChar = s.Count(parts[5], 0)
	}
	for _, letter := range []byte(parts[3]) {
		s.modify(&k.ordering, letter, true, false)
	}
	for _, letter := range []byte(parts[6]) {
		s.modify(&k.ordering, letter, false, true)
	}
	return k
}

func (s *sorter) modify(o *ordering, letter byte, atStart, atEnd bool) {
	switch letter {
	case 'b':
		o.skipAtStart, o.skipAtEnd = o.skipAtStart || atStart, o.skipAtEnd || atEnd
	case 'f':
		o.fold = true
	case 'r':
		o.reverse = true
	case 'd', 'i':
		if o.only != 'd' {
			o.only = letter
		}
	default:
		s.Need(o.method == 0 || o.method == letter, "with two orderings for a key")
		o.method = letter
	}
	s.Need(o.only == 0 || o.method == 0 || o.method == 'V', "with two orderings for a key")
}

// fieldEnd returns the end of the field that starts at pos.
func (s *sorter) fieldEnd(line []byte, pos int) int {
	if s.separator == noSeparator {
		return textutil.SkipField(line, pos)
	}
	if i := bytes.IndexByte(line[pos:], byte(s.separator)); i >= 0 {
		return pos + i
	}
	return len(line)
}

func (s *sorter) position(line []byte, field, char int, skipBlanks bool) int {
	pos := 0
	for ; field > 0 && pos < len(line); field-- {
		if pos = s.fieldEnd(line, pos); s.separator != noSeparator && pos < len(line) {
			pos++
		}
	}
	if skipBlanks {
		pos = textutil.Skip(line, pos, textutil.IsBlank)
	}
	return min(pos+char, len(line))
}

func (s *sorter) bounds(k *key, line []byte) (from, to int) {
	from, to = s.position(line, k.startField, k.startChar, k.skipAtStart), len(line)
	if k.endChar > 0 {
		to = s.position(line, k.endField, k.endChar, k.skipAtEnd)
	} else if k.endField != toLineEnd {
		to = s.fieldEnd(line, s.position(line, k.endField, 0, false))
	}
	return from, max(from, to)
}

// filter applies -d, -i and -f, using one of the two scratch buffers.
func (s *sorter) filter(k *key, text []byte, buffer int) []byte {
	if k.only == 0 && !k.fold {
		return text
	}
	kept := s.Grow(s.scratch[buffer][:0], len(text))
	for _, b := range text {
		if k.only == 'i' && (b < ' ' || b > '~') || k.only == 'd' && !isAlnum(b) && !textutil.IsBlank(b) {
			continue
		}
		if k.fold {
			b = textutil.Upper(b)
		}
		kept = append(kept, b)
	}
	s.scratch[buffer] = kept
	return kept
}

func isLetter(b byte) bool { return 'a' <= b|0x20 && b|0x20 <= 'z' }
func isAlnum(b byte) bool  { return isLetter(b) || textutil.IsDigit(b) }
