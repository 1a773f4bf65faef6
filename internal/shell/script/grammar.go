package script

import (
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// maxFrames bounds the stack under the parser, which recurses without a limit of its own.
	maxFrames = 12000
	// checkInterval is how many bytes it gets, and so how much deeper it can go, between measurements.
	checkInterval = 2048
	// maxRepairs bounds how often one script is masked and parsed again.
	maxRepairs = 64
	// repairReach is how far before an error the construct that caused it may start.
	repairReach = 512
	// parserCost is the work of starting the parser, in bytes parsed.
	parserCost = 64
	// filler stands for masked bytes. It is an ordinary character, but no part of a name.
	filler = '%'
)

var errTooDeep = errors.New("nested too deeply")

// A feed gives the parser the source with some bytes masked. Only offsets are taken from the
// parser's tree, so masking hides from it what it would misread: carriage returns, bytes that are
// not UTF-8, the builtin let, and words that bash does not look into until it expands them.
type feed struct {
	src   string
	masks []mask
	// checked is where the stack was last measured.
	pos, checked int
}

type mask struct {
	start, end int
	with       byte
}

// Read also stops the parser when it is too deep.
func (f *feed) Read(p []byte) (int, error) {
	if f.pos >= len(f.src) {
		return 0, io.EOF
	}
	if f.pos-f.checked >= checkInterval {
		if f.checked = f.pos; runtime.Callers(maxFrames, make([]uintptr, 1)) > 0 {
			return 0, errTooDeep
		}
	}
	p = p[:copy(p, f.src[f.pos:])]
	for i, c := range p {
		offset := f.pos + i
		switch {
		case c == '\r', c >= utf8.RuneSelf:
			p[i] = filler
		case c == 'l' && isWordAt(f.src, offset, "let"):
			p[i] = 'L'
		}
	}
	for _, m := range f.masks {
		for i := max(m.start, f.pos); i < min(m.end, f.pos+len(p)); i++ {
			p[i-f.pos] = m.with
		}
	}
	f.pos += len(p)
	return len(p), nil
}

// isWordAt reports whether word stands alone at offset i.
func isWordAt(src string, i int, word string) bool {
	return strings.HasPrefix(src[i:], word) && (i == 0 || isMeta(src[i-1])) && (i+len(word) == len(src) || isMeta(src[i+len(word)]))
}

// A reading is the parser's view of some source: the statements before its first error.
type reading struct {
	stmts []*syntax.Stmt
	masks []mask
	err   *syntax.ParseError
}

func (r reading) errOffset() int { return int(r.err.Pos.Offset()) }

func (s *scanner) readOnce(src string, masks []mask) reading {
	r, in := reading{masks: masks}, &feed{src: src, masks: masks}
	var failure error
	for stmt, err := range syntax.NewParser(syntax.KeepComments(true)).StmtsSeq(in) {
		if failure = err; err == nil {
			r.stmts = append(r.stmts, stmt)
		}
	}
	if failure == nil {
		s.spend(parserCost + len(src))
		return r
	}
	var foreign syntax.LangError
	switch r.err = new(syntax.ParseError); {
	case errors.As(failure, r.err):
	case errors.As(failure, &foreign):
		r.err.Pos, r.err.Text = foreign.Pos, foreign.Feature
	default:
		decline("a script nested this deeply")
	}
	s.spend(parserCost + max(r.errOffset(), in.pos-1024))
	return r
}

// read parses src. While the error lies in a construct that bash would not look into yet, it masks
// that and tries again.
func (s *scanner) read(src string, closing bool) reading {
	r, probed := s.readOnce(src, nil), 0
	for range maxRepairs {
		done := r.err == nil || closing && r.stoppedAtParen(src)
		if backslash := r.nextSuspect(src, probed); backslash >= 0 {
			probe := s.readOnce(src, append(slices.Clip(r.masks), mask{backslash, backslash + 1, filler}))
			if probed = backslash + 1; probe.inComment(backslash) {
				r = probe
			} else if !done {
				break
			}
			continue
		}
		if done {
			return r
		}
		masks := s.repair(src, r)
		if masks == nil {
			return r
		}
		r = s.readOnce(src, append(r.masks, masks...))
	}
	decline("a script this intricate")
	return r
}

// nextSuspect returns the offset of the next backslash that may end a comment after a command, or
// -1. The parser would join the following line to that command, which bash does not.
func (r reading) nextSuspect(src string, from int) int {
	if r.err != nil {
		src = src[:min(r.errOffset(), len(src))]
	}
	for from < len(src) {
		n := strings.Index(src[from:], "\\\n")
		if n < 0 {
			break
		}
		from += n
		line := strings.TrimLeft(src[strings.LastIndexByte(src[:from], '\n')+1:from], " \t")
		for i := range len(line) {
			if line[i] == '#' && (i > 0 && isMeta(line[i-1]) || i == 0 && strings.HasSuffix(strings.TrimRight(src[:from-len(line)], " \t"), "\\\n")) {
				return from
			}
		}
		from++
	}
	return -1
}

func (r reading) inComment(i int) bool {
	for _, stmt := range r.stmts {
		for node := range syntax.Preorder(stmt) {
			if c, ok := node.(*syntax.Comment); ok && offset(c.Hash) < i && i <= offset(c.Hash)+len(c.Text) {
				return true
			}
		}
	}
	return false
}

// stoppedAtParen reports whether the source is valid up to a parenthesis that nothing opened.
func (r reading) stoppedAtParen(src string) bool {
	if r.err == nil || at(src, r.errOffset()) != ')' {
		return false
	}
	text := r.err.Text
	return strings.Contains(text, "to close a subshell") || strings.HasPrefix(text, "statements must be separated") ||
		strings.HasPrefix(text, "a command can only contain")
}

func (s *scanner) repair(src string, r reading) []mask {
	offset := min(r.errOffset(), len(src)-1)
candidates:
	for i := offset; i >= max(0, offset-repairReach); i-- {
		s.spend(1)
		for _, m := range r.masks {
			if m.start-3 <= i && i < m.end && (m.start <= i || m.with != filler) {
				continue candidates
			}
		}
		var m mask
		if s.attempt(func() { m = s.opaque(src, i, r.err.Text) }) == nil && m.end > m.start && (offset < m.end+m.trailer() || m.with == 'D') {
			return []mask{m}
		}
	}
	return nil
}

// trailer is how much closing punctuation may follow a mask and still be blamed for the error.
func (m mask) trailer() int {
	if m.with == filler {
		return 0
	}
	return 2
}

// opaque returns the mask for the construct at i, if bash reads it without parsing its inside.
func (s *scanner) opaque(src string, i int, complaint string) mask {
	rest := src[i:]
	switch {
	case at(src, i-1) == '\\':
	case rest[0] == '`' && strings.Count(src[max(0, i-repairReach):i], "`")%2 == 0,
		strings.HasPrefix(rest, "${"), strings.HasPrefix(rest, "$(("), strings.HasPrefix(rest, "$["):
		return mask{i, s.skip(src, i), filler}
	case strings.HasPrefix(rest[1:], "()") && strings.IndexByte("?*+@!", rest[0]) >= 0:
		return mask{i, i + 3, filler}
	case strings.HasPrefix(rest, "=(") && !strings.HasPrefix(complaint, "a command can only contain"):
		_, end := s.elements(src, i+2)
		return mask{i + 1, end, filler}
	case (complaint == "invalid var name" || strings.Contains(complaint, "names or assignments")) && IsDeclaration(rest[:NameLength(rest)]):
		return mask{i, i + 1, 'D'} // as an ordinary command, it may have any arguments
	case strings.HasPrefix(rest, "((") && at(src, i-1) != '$':
		end := s.skipPair(src, i+2, '(', ')')
		if at(src, end) == ')' && !strings.HasSuffix(strings.TrimRight(src[:i], " \t"), "for") {
			return mask{i + 2, end - 1, '1'}
		}
	case strings.HasPrefix(rest, "[[ "):
		_, end := s.cond(src, i)
		return mask{i + 3, end - 3, 'a'}
	case rest[0] == '[' && (i > 0 && (isNameStart(src[i-1]) || isDigit(src[i-1]))):
		if end := s.skipPair(src, i+1, '[', ']'); at(src, end) == '=' || at(src, end) == '+' {
			return mask{i + 1, end - 1, '1'}
		}
	}
	return mask{}
}

// skipCommands returns the offset after the parenthesis that ends the commands at i.
func (s *scanner) skipCommands(src string, i int) int {
	s.enter()
	defer s.leave()
	// Most substitutions hold only plain words, and need no parser.
	if n := strings.IndexAny(src[i:], "()'\"`\\#<{[\n"); n >= 0 && src[i+n] == ')' && !strings.Contains(src[i:i+n], "case") {
		return i + n + 1
	}
	r := s.read(src[i:], true)
	if !r.stoppedAtParen(src[i:]) {
		decline("this command substitution")
	}
	return i + r.errOffset() + 1
}
