package script

import (
	"fmt"
	"sort"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A lowering turns the parser's tree into ours.
type lowering struct {
	*scanner
	src       string
	firstLine int
	newlines  []int
	line      *Line
	// reached is the offset up to which the current line is known to extend.
	reached int
	// closedAt is the length of the real source, if a here-document's delimiter was added to it.
	closedAt int
}

// Parse parses src, whose first line has the number firstLine. Its time and stack are bounded.
func Parse(src string, firstLine int) *Script {
	l := &lowering{scanner: newScanner(src), src: src, firstLine: firstLine}
	script := &Script{}
	if err := l.attempt(func() { l.script(script) }); err != nil {
		script.Err = err
	}
	return script
}

// IsPOSIX reports whether src uses only the grammar that POSIX defines. Parse must have accepted it.
func IsPOSIX(src string) bool {
	_, err := syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Parse(&feed{src: src}, "")
	return err == nil
}

func (l *lowering) script(script *Script) {
	if strings.IndexByte(l.src, 0) >= 0 {
		decline("a NUL byte in a script")
	}
	r := l.read(l.src, false)
	if r.err != nil && strings.HasPrefix(r.err.Text, "unclosed here-document") {
		r = l.closeHereDocument(r)
	}
	for i := lineEnd(l.src, 0); i < len(l.src); i = lineEnd(l.src, i+1) {
		l.newlines = append(l.newlines, i)
	}
	for stmts := r.stmts; len(stmts) > 0; {
		l.line, l.sawExtglob = &Line{Start: script.ErrOffset}, false
		complete := false
		for !complete && len(stmts) > 0 {
			l.line.Stmts = append(l.line.Stmts, l.stmt(stmts[0]))
			complete, stmts = l.endsLine(stmts[0]), stmts[1:]
		}
		if !complete {
			if r.err == nil {
				decline("syntax that bash may read otherwise")
			}
			break
		}
		l.line.End, l.line.NeedsExtglob = min(l.reached+1, l.length()), l.sawExtglob
		l.line.Last = l.lineOf(l.line.End - 1)
		script.Lines, script.ErrOffset = append(script.Lines, l.line), l.line.End
	}
	if r.err != nil {
		script.Err = l.explain(r, script.ErrOffset)
	}
}

func (l *lowering) length() int {
	if l.closedAt > 0 {
		return l.closedAt
	}
	return len(l.src)
}

// closeHereDocument supplies the delimiter of a here-document that runs to the end of the source.
func (l *lowering) closeHereDocument(r reading) reading {
	start := r.errOffset() + strings.Index(l.src[r.errOffset():], "<<") + 2
	if at(l.src, start) == '-' {
		start++
	}
	start = skipBlanks(l.src, start, false)
	delimiter, _ := l.delimiter(l.src[start:l.wordEnd(l.src, start)])
	closed := strings.TrimSuffix(l.src, "\n") + "\n" + delimiter + "\n"
	again := l.read(closed, false)
	if again.err != nil || strings.HasSuffix(l.src, "\\") || strings.HasSuffix(l.src[:lineEnd(l.src, start)], "\\") {
		return r
	}
	l.src, l.closedAt = closed, len(l.src)
	return again
}

// endsLine reports whether only blanks and a comment follow a top-level statement.
func (l *lowering) endsLine(s *syntax.Stmt) bool {
	i := skipBlanks(l.src, l.stmtEnd(s), false)
	if at(l.src, i) == '#' {
		i = lineEnd(l.src, i)
	}
	l.reached = max(l.reached, i)
	return i >= len(l.src) || l.src[i] == '\n'
}

// stmtEnd is the end of a statement's last token, which a here-document's body is not.
func (l *lowering) stmtEnd(s *syntax.Stmt) int {
	if s.Semicolon.IsValid() {
		return offset(s.Semicolon) + 1
	}
	end := 0
	switch c := s.Cmd.(type) {
	case nil:
	case *syntax.BinaryCmd:
		end = l.stmtEnd(c.Y)
	case *syntax.FuncDecl:
		end = l.stmtEnd(c.Body)
	case *syntax.TimeClause:
		if end = lineEnd(l.src, offset(c.Pos())); c.Stmt != nil {
			end = l.stmtEnd(c.Stmt)
		}
	case *syntax.CallExpr, *syntax.DeclClause:
		last := l.line.Commands[len(l.line.Commands)-1]
		words := last.Args
		if len(words) == 0 {
			words = last.Assigns
		}
		end = words[len(words)-1].Offset + len(words[len(words)-1].Raw)
	default:
		end = offset(c.End())
	}
	if n := len(s.Redirs); n > 0 {
		end = max(end, l.wordEnd(l.src, offset(s.Redirs[n-1].Word.Pos())))
	}
	return end
}

func offset(p syntax.Pos) int { return int(p.Offset()) }

func (l *lowering) lineOf(i int) int { return l.firstLine + sort.SearchInts(l.newlines, i) }

// agree declines if the parser and the scanner differ about where a word ends.
func (l *lowering) agree(node syntax.Node, end int) {
	theirs := min(offset(node.End()), len(l.src))
	if strings.Trim(l.src[min(theirs, end):max(theirs, end)], "\\\n") != "" {
		decline("a word that bash may read otherwise")
	}
}

func (l *lowering) wordAt(node syntax.Node, mode Mode) *Word {
	start := offset(node.Pos())
	end := l.wordEnd(l.src, start)
	l.agree(node, end)
	w := l.word(l.src[start:end], mode)
	w.Offset = start
	return w
}

func (l *lowering) words(nodes []*syntax.Word, mode Mode) []*Word {
	words := make([]*Word, len(nodes))
	for i, node := range nodes {
		words[i] = l.wordAt(node, mode)
	}
	return words
}

func (l *lowering) delimiter(raw string) (text string, quoted bool) {
	text, ok := l.word(raw, Key).Literal()
	if !ok || text == "" || strings.Contains(raw, "\n") {
		decline("this here-document delimiter")
	}
	return text, strings.ContainsAny(raw, "\\'\"")
}

func (l *lowering) hereDocument(r *syntax.Redirect, target *Word) *Word {
	delimiter, quoted := l.delimiter(target.Raw)
	start := l.bodyStart(r, target)
	var body strings.Builder
	for i := start; i < len(l.src); {
		end := lineEnd(l.src, i)
		line := l.src[i:end]
		for !quoted && end < len(l.src) && (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 {
			l.spend(len(line) / 8)
			next := lineEnd(l.src, end+1)
			line, end = line[:len(line)-1]+l.src[end+1:next], next
		}
		if r.Op == syntax.DashHdoc {
			line = strings.TrimLeft(line, "\t")
		}
		if line != delimiter {
			body.WriteString(line)
			body.WriteByte('\n')
			i = end + 1
			continue
		}
		if r.Hdoc != nil && (offset(r.Hdoc.End()) < i-1 || offset(r.Hdoc.End()) > end+1) {
			break
		}
		if l.reached = max(l.reached, end); l.closedAt > 0 && end > l.closedAt {
			l.line.WarningLine = l.lineOf(l.closedAt - 1)
			l.line.Warning = fmt.Sprintf("warning: here-document at line %d delimited by end-of-file (wanted `%s')",
				l.lineOf(start-1), delimiter)
		}
		if quoted {
			return &Word{Raw: body.String(), Parts: []Part{&Text{Value: body.String(), Quoted: true}}}
		}
		return l.word(body.String(), HereDocument)
	}
	decline("a here-document that bash may end elsewhere")
	return nil
}

// bodyStart finds a here-document's first line. The parser does not place an empty body.
func (l *lowering) bodyStart(r *syntax.Redirect, target *Word) int {
	next := max(lineEnd(l.src, target.Offset), l.reached) + 1
	if r.Hdoc == nil {
		return next
	}
	start := strings.LastIndexByte(l.src[:offset(r.Hdoc.Pos())], '\n') + 1
	if start > next && l.src[start-2] == '\\' {
		decline("a line continuation at the start of a here-document")
	}
	return start
}
