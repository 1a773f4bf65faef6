package sed

import (
	"unicode"
	"unicode/utf8"

	"github.com/berth/berth/internal/tools/regex"
)

func (s *sed) substitute(sub *substitution) {
	re, text := s.use(sub.re), s.pattern.text
	s.Need(sub.highestGroup <= re.Groups(), "with a reference that // lacks")
	result, copied, previousEnd, count := s.scratch[:0], 0, -1, int64(0)
	var whole [2]int
	for pos := 0; pos <= len(text); {
		groups := whole[:]
		if sub.highestGroup > 0 {
			groups = re.Submatch(text, pos)
		} else if start, end, ok := re.Find(text, pos); ok {
			whole = [2]int{start, end}
		} else {
			break
		}
		if groups == nil {
			break
		}
		start, end := groups[0], groups[1]
		if end != previousEnd {
			if count++; count >= sub.nth {
				result, copied = s.expand(s.Append(result, text[copied:start]...), sub.replacement, groups), end
				if !sub.global {
					break
				}
			}
		}
		if pos, previousEnd = end, end; start == end {
			pos = s.stepOver(re, end)
		}
	}
	if s.scratch = result; count < sub.nth {
		return
	}
	s.pattern.text, s.scratch, s.replaced = s.Append(result, text[copied:]...), text, true
	if sub.print {
		s.write(s.out, s.pattern)
	}
	if sub.output != "" {
		s.write(s.sinks[sub.output], s.pattern)
	}
}

// stepOver returns where to search after an empty match. GNU sed steps one byte, and can then
// match inside a character.
func (s *sed) stepOver(re *regex.Regexp, pos int) int {
	text := s.pattern.text
	if pos == len(text) {
		return pos + 1
	}
	next := pos + re.Width(text[pos:])
	if next > pos+1 {
		start, _, ok := re.Find(text, pos+1)
		s.Need(!ok || start >= next, "with an empty match inside a character")
	}
	return next
}

// expand appends a replacement. \U and \L last until \E; \u and \l apply to the next character.
func (s *sed) expand(to []byte, pieces []piece, groups []int) []byte {
	var lasting, once byte
	carried := false
	for _, p := range pieces {
		switch {
		case p.casing == 'u' || p.casing == 'l':
			once, carried = p.casing, false
			continue
		case p.casing != 0:
			s.Need(once == 0, `with \u or \l before another change of case`)
			lasting = p.casing
			continue
		}
		text := p.text
		if p.group != noGroup && groups[2*p.group] >= 0 {
			text = s.pattern.text[groups[2*p.group]:groups[2*p.group+1]]
		}
		if once == 0 && (lasting == 0 || lasting == 'E') {
			to = s.Append(to, text...)
			continue
		}
		if to = s.appendCased(to, text, lasting, once); len(text) > 0 || carried {
			once = 0
		}
		carried = true
	}
	return to
}

func (s *sed) appendCased(to, text []byte, lasting, once byte) []byte {
	for ; len(text) > 0; once = 0 {
		r, width := utf8.DecodeRune(text)
		s.Need(r != 0 && (r < utf8.RuneSelf || width > 1 && !s.Bytes), "changing the case of bytes that are not text")
		switch {
		case once == 'u' || once == 0 && lasting == 'U':
			r = unicode.ToUpper(r)
		case once == 'l' || lasting == 'L':
			r = unicode.ToLower(r)
		}
		to, text = utf8.AppendRune(s.Grow(to, utf8.UTFMax), r), text[width:]
	}
	return to
}

func (s *sed) transliterate(mapping map[string]string) {
	result := s.scratch[:0]
	for text := s.pattern.text; len(text) > 0; {
		width := 1
		if !s.Bytes {
			_, width = utf8.DecodeRune(text)
		}
		if replacement, ok := mapping[string(text[:width])]; ok {
			result = append(s.Grow(result, len(replacement)), replacement...)
		} else {
			result = s.Append(result, text[:width]...)
		}
		text = text[width:]
	}
	s.pattern.text, s.scratch = result, s.pattern.text
}
