package script

import (
	"strings"

	"github.com/berth/berth/internal/shell/quote"
)

// A Mode is the place in which a word stands.
type Mode uint8

// The modes.
const (
	Argument     Mode = iota // an unquoted word
	Value                    // the right side of an assignment
	Operand                  // an unquoted word that is never an assignment
	Key                      // the subscript of an associative array
	DoubleQuotes             // between double quotes
	HereDocument             // the body of a here-document
	Arithmetic               // an arithmetic expression
	quotedOperand
	hereOperand
)

func (m Mode) unquoted() bool { return m <= Key }

// escapable returns the characters before which a backslash is removed in a quoted mode.
func (m Mode) escapable() string {
	switch m {
	case HereDocument:
		return "$`\\"
	case quotedOperand, hereOperand:
		return "$`\\\"}"
	default:
		return "$`\\\""
	}
}

// Scan finds the parts of a word's text. Its error is an *abandon.Declined.
func Scan(raw string, mode Mode) (word *Word, err error) {
	s := newScanner(raw)
	err = s.attempt(func() { word = s.word(raw, mode) })
	return word, err
}

// ScanArray finds the elements in the text between an array literal's parentheses.
func ScanArray(raw string) (elements []*Word, err error) {
	s := newScanner(raw)
	err = s.attempt(func() {
		var end int
		if elements, end = s.elements(raw+"\n)", 0); end != len(raw)+2 {
			decline("a stray parenthesis in an array")
		}
	})
	return elements, err
}

type partList struct {
	parts  []Part
	text   []byte
	quoted bool
	open   bool
}

func (l *partList) write(text string, quoted bool) {
	if l.open && l.quoted != quoted {
		l.flush()
	}
	l.text, l.quoted, l.open = append(l.text, text...), quoted, true
}

func (l *partList) flush() {
	if l.open {
		l.parts = append(l.parts, &Text{Value: string(l.text), Quoted: l.quoted})
		l.text, l.open = l.text[:0], false
	}
}

func (l *partList) add(part Part) {
	l.flush()
	l.parts = append(l.parts, part)
}

const specials = "\\'\"`$~<>[:"

func (s *scanner) word(raw string, mode Mode) *Word {
	if raw != "" && !strings.ContainsAny(raw, specials) {
		return &Word{Raw: raw, Parts: []Part{&Text{Value: raw, Quoted: !mode.unquoted()}}}
	}
	s.enter()
	defer s.leave()
	var list partList
	tildeAt, afterColons := 0, mode == Value
	if mode == Argument && strings.Contains(raw, "~") {
		if a, value := s.assignmentHead(raw, 0, true); a != nil {
			tildeAt, afterColons = value, true
		}
	}
	for i := 0; i < len(raw); {
		switch c := raw[i]; {
		case c == '\\':
			i = escape(&list, raw, i, mode)
		case c == '$':
			i = s.dollar(&list, raw, i, mode)
		case c == '`':
			end := s.skip(raw, i)
			list.add(&Substitution{Source: unescapeBackquoted(raw[i+1:end-1], mode), Backquoted: true})
			i = end
		case c == '"' && mode != HereDocument && mode != DoubleQuotes:
			i = s.doubleQuoted(&list, raw, i, mode)
		case c == '[' && mode == Arithmetic && i > 0 && (isNameStart(raw[i-1]) || isDigit(raw[i-1])):
			// The evaluator expands a subscript, once it knows the kind of the array.
			end := i + 1
			_ = s.attempt(func() { end = s.skipPair(raw, i+1, '[', ']') })
			s.spend(1)
			list.write(raw[i:end], true)
			i = end
		case mode.unquoted() && c == '\'':
			end := s.skip(raw, i)
			list.write(raw[i+1:end-1], true)
			i = end
		case mode.unquoted() && mode != Key && c == '~' && i == tildeAt:
			i = tilde(&list, raw, i)
		case mode.unquoted() && mode != Key && (c == '<' || c == '>') && at(raw, i+1) == '(':
			end := s.skipCommands(raw, i+2)
			list.add(&Process{Source: raw[i+2 : end-1], Writes: c == '>'})
			i = end
		default:
			end := i + 1
			if c == ':' && afterColons {
				tildeAt = end
			}
			for end < len(raw) && strings.IndexByte(specials, raw[end]) < 0 {
				end++
			}
			list.write(raw[i:end], !mode.unquoted())
			i = end
		}
	}
	list.flush()
	return &Word{Raw: raw, Parts: list.parts}
}

func escape(list *partList, raw string, i int, mode Mode) int {
	switch next := at(raw, i+1); {
	case next == '\n':
	case next == 0:
		list.write(`\`, true)
	case mode.unquoted() || strings.IndexByte(mode.escapable(), next) >= 0:
		end := i + 2
		for end < len(raw) && raw[end]&0xc0 == 0x80 {
			end++
		}
		list.write(raw[i+1:end], true)
		return end
	default:
		list.write(raw[i:i+2], true)
	}
	return i + 2
}

func (s *scanner) doubleQuoted(list *partList, raw string, i int, mode Mode) int {
	end := s.skip(raw, i)
	inner := raw[i+1 : end-1]
	if mode == quotedOperand || mode == hereOperand {
		for j := 0; j+1 < len(inner); j++ {
			if inner[j] == '\\' {
				if j++; strings.IndexByte("$`\\\"\n", inner[j]) < 0 {
					decline("a backslash in quotes within a quoted expansion")
				}
			}
		}
	}
	list.add(&Quoted{Parts: s.word(inner, DoubleQuotes).Parts})
	return end
}

func tilde(list *partList, raw string, i int) int {
	end := i + 1
	for end < len(raw) && raw[end] != '/' && raw[end] != ':' {
		end++
	}
	if strings.ContainsAny(raw[i:end], "\\'\"$`{") {
		list.write("~", false)
		return i + 1
	}
	list.add(&Tilde{User: raw[i+1 : end]})
	return end
}

func unescapeBackquoted(text string, mode Mode) string {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		next := at(text, i+1)
		if text[i] == '\\' && (next == '$' || next == '`' || next == '\\' || next == '"' && mode == DoubleQuotes) {
			i++
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

func (s *scanner) dollar(list *partList, raw string, i int, mode Mode) int {
	next := at(raw, i+1)
	switch {
	case next == '\\' && at(raw, i+2) == '\n':
		decline("a line continuation after $")
	case mode == Arithmetic && (next == '\'' || next == '"'):
		decline("$'…' or $\"…\" in arithmetic")
	case next == '\'' && (mode.unquoted() || mode == quotedOperand):
		end := s.skip(raw, i)
		text := quote.DecodeANSI(raw[i+2 : end-1])
		if mode == quotedOperand && strings.ContainsAny(text, "$`\\\"'}") {
			decline("$'…' with special characters within a quoted expansion")
		}
		list.write(text, true)
		return end
	case next == '"' && (mode.unquoted() || mode == quotedOperand):
		return i + 1
	case next == '{':
		end := s.skip(raw, i)
		list.add(s.param(raw[i:end], raw, mode))
		return end
	case next == '[':
		end := s.skip(raw, i)
		list.add(&Arith{Expr: s.word(raw[i+2:end-1], Arithmetic)})
		return end
	case next == '(':
		end := s.skip(raw, i)
		if at(raw, i+2) == '(' && s.skipPair(raw, i+3, '(', ')') == end-1 {
			list.add(&Arith{Expr: s.word(raw[i+3:end-2], Arithmetic)})
		} else {
			list.add(&Substitution{Source: raw[i+2 : end-1]})
		}
		return end
	case isNameStart(next):
		end := i + 1 + NameLength(raw[i+1:])
		if after := at(raw, end+2); strings.HasPrefix(raw[end:], "\\\n") && (isNameStart(after) || isDigit(after)) {
			decline("a line continuation within a name")
		}
		list.add(&Param{Raw: raw[i:end], Name: raw[i+1 : end]})
		return end
	case isDigit(next) || isSpecialParam(next):
		list.add(&Param{Raw: raw[i : i+2], Name: raw[i+1 : i+2]})
		return i + 2
	}
	list.write("$", !mode.unquoted())
	return i + 1
}

// assignmentHead reads Name[Index]+= at i, and returns the offset of the value. With named unset it
// reads [Index]+=. It returns nil if there is no such thing.
func (s *scanner) assignmentHead(src string, i int, named bool) (*Assignment, int) {
	n := NameLength(src[i:])
	if named != (n > 0) || !named && at(src, i) != '[' {
		return nil, 0
	}
	a := Assignment{Name: src[i : i+n]}
	if i += n; at(src, i) == '[' {
		end := 0
		if s.attempt(func() { end = s.skipPair(src, i+1, '[', ']') }) != nil {
			return nil, 0
		}
		a.Index, a.HasIndex, i = src[i+1:end-1], true, end
	}
	if at(src, i) == '+' {
		a.Append = true
		i++
	}
	if at(src, i) != '=' {
		return nil, 0
	}
	found := a
	return &found, i + 1
}

// assignment reads the word at i as an assignment. It returns nil if it is none.
func (s *scanner) assignment(src string, i int, named bool) *Word {
	a, start := s.assignmentHead(src, i, named)
	if a == nil {
		return nil
	}
	if named && at(src, start) == '(' {
		var end int
		a.IsArray = true
		if a.Elements, end = s.elements(src, start+1); s.wordEnd(src, end) != end {
			decline("text after an array literal")
		}
		a.Value = &Word{Raw: src[start:end]}
		return &Word{Raw: src[i:end], Offset: i, Assign: a}
	}
	end := s.wordEnd(src, start)
	a.Value = s.word(src[start:end], Value)
	return &Word{Raw: src[i:end], Offset: i, Assign: a}
}

// elements reads the words of an array literal, and returns the offset after its parenthesis.
func (s *scanner) elements(src string, i int) ([]*Word, int) {
	var words []*Word
	for {
		if i = skipBlanks(src, i, true); at(src, i) == ')' {
			return words, i + 1
		}
		w := s.assignment(src, i, false)
		if w == nil {
			w = s.word(src[i:s.wordEnd(src, i)], Operand)
			if strings.HasPrefix(w.Raw, "[") && !strings.Contains(w.Raw, "]") {
				decline("an open bracket in an array literal")
			}
		}
		if w.Raw == "" {
			decline("an operator in an array literal")
		}
		words = append(words, w)
		i += len(w.Raw)
	}
}
