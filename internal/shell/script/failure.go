package script

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A SyntaxError is one that bash reports too.
type SyntaxError struct {
	Line    int
	Message string
	// Source is the offending line, where bash shows it.
	Source string
	// Unclosed marks an open quote, which leaves an earlier failure's status in place.
	Unclosed bool
	// InCond marks a fault within [[ ]]. Bash takes it for the end of a -c string, and may say nothing.
	InCond bool
}

func (e *SyntaxError) Error() string { return e.Message }

// grammarErrors are the parser's complaints about the order of tokens, on which bash agrees.
var grammarErrors = []string{
	"can only be used in a case clause", "can only be used in an `if`", "can only be used in a loop",
	"can only be used to close a subshell", "can only be used to close a block", "can only be used to end",
	"can only immediately follow a statement", "is not a valid start for a statement", "must be followed by",
	"statement must end with", "a command can only contain words and redirects", "statements must be separated",
	"without matching `(`", "without matching `{`", "without closing quote", "case patterns must", "word list can only contain words",
}

// doubtful marks text around which the two grammars may differ.
var doubtful = []string{"[[", "((", "<<", "coproc", "select", "eval", "let", "alias", "function", "time", "!", "<(", ">("}

// openers are the words after which the parser lets a semicolon pass.
var openers = []string{"if", "then", "else", "elif", "while", "until", "do", "{", "(", "in"}

var operators = []string{
	";;&", "&>>", "<<<", "<<-", ";;", ";&", "&&", "||", "|&", ">>", "<<", "<&", ">&", "<>", ">|", "&>",
	";", "&", "|", "(", ")", "<", ">", "\n",
}

// explain returns bash's account of the reading's error, in the line that begins at start.
// It declines unless it is sure that bash sees the same fault.
func (l *lowering) explain(r reading, start int) *SyntaxError {
	text := r.err.Text
	if failure := l.explainCond(start); failure != nil {
		return failure
	}
	if slices.ContainsFunc(grammarErrors, func(known string) bool { return strings.Contains(text, known) }) {
		if failure := l.firstBadToken(r, start); failure != nil {
			return failure
		}
	}
	decline("syntax that bash may read otherwise (%s)", text)
	return nil
}

// explainCond explains a faulty [[ ]] at the start of a line.
func (l *lowering) explainCond(start int) *SyntaxError {
	start = skipBlanks(l.src, start, true)
	if !isWordAt(l.src, start, "[[") {
		return nil
	}
	r := &condReader{scanner: l.scanner, src: l.src, pos: start + 2}
	if l.attempt(func() { r.whole() }) == nil || r.fault == nil || r.pos >= lineEnd(l.src, start) {
		return nil
	}
	return &SyntaxError{Line: l.lineOf(start), Message: *r.fault, InCond: true}
}

// firstBadToken finds the shortest prefix that nothing could complete. Bash blames its last token.
func (l *lowering) firstBadToken(r reading, start int) *SyntaxError {
	var seen tokens
	for i := start; ; {
		if i = skipBlanks(l.src, i, false); at(l.src, i) == '#' {
			i = lineEnd(l.src, i)
		}
		var token string
		if l.attempt(func() { token = l.tokenAt(i) }) != nil {
			return l.unclosedQuote(r, i, seen)
		}
		if l.isDoubtful(i, token) || !seen.admit(token, at(l.src, i-1)) {
			return nil
		}
		probe := token
		if token == "else" {
			probe = "elif" // the parser takes a stray else for a command
		}
		if (i+len(token) >= r.errOffset() || token == "else") && l.readOnce(l.src[start:i]+probe, nil).isFatal() {
			return l.unexpected(token, i, seen)
		}
		if i >= len(l.src) {
			if seen.inArray {
				return nil
			}
			return &SyntaxError{Line: l.lineOf(len(l.src)-1) + 1, Message: "syntax error: unexpected end of file"}
		}
		i += len(token)
	}
}

// unclosedQuote explains the word at start, which does not end.
func (l *lowering) unclosedQuote(r reading, start int, seen tokens) *SyntaxError {
	open := r.errOffset()
	if open < start || seen.inArray || !strings.Contains(r.err.Text, "without closing quote") ||
		strings.ContainsAny(l.src[start:open], "$`") || strings.ContainsAny(l.src[open+1:], "$`\\") || at(l.src, open) == '$' {
		return nil
	}
	return &SyntaxError{Unclosed: true, Line: l.lineOf(open), Message: "unexpected EOF while looking for matching `" + l.src[open:open+1] + "'"}
}

// tokens holds the latest tokens of a line, the last first.
type tokens struct {
	recent  [4]string
	inArray bool
}

// admit records a token, which comes right after the byte before. It reports false where the parser
// is laxer or stricter than bash.
func (t *tokens) admit(token string, before byte) bool {
	last, second := t.recent[0], t.recent[1]
	isRedirection := func(op string) bool { return slices.Contains(operators, op) && strings.ContainsAny(op, "<>") }
	switch {
	case token == ";" && slices.Contains(openers, last),
		t.inArray && token != ")" && token != "\n" && isMeta(token[0]),
		token == "in" && second != "for" && second != "case",
		last == ")" && second == "(" && token != "{" && token != "(" && token != "\n",
		last == "\n" && second == ")" && t.recent[2] == "(" && token != "{",
		isRedirection(second) && (syntax.IsKeyword(token) || token == "("),
		token == "]]":
		return false
	}
	t.inArray = token == "(" && before == '=' || t.inArray && token != ")"
	copy(t.recent[1:], t.recent[:])
	t.recent[0] = token
	return true
}

func (l *lowering) isDoubtful(i int, token string) bool {
	l.spend(16)
	return slices.ContainsFunc(doubtful, func(text string) bool {
		if isNameStart(text[0]) || text == "!" {
			return token == text
		}
		return strings.HasPrefix(l.src[i:], text)
	})
}

// tokenAt returns the token at i. The source ends with a newline, as bash sees it.
func (l *lowering) tokenAt(i int) string {
	if i >= len(l.src) {
		return "\n"
	}
	for _, op := range operators {
		if strings.HasPrefix(l.src[i:], op) {
			return op
		}
	}
	return l.src[i:l.wordEnd(l.src, i)]
}

func (l *lowering) unexpected(token string, i int, seen tokens) *SyntaxError {
	previous := seen.recent[1]
	if previous == "for" || previous == "case" || strings.ContainsAny(token, "\\\n$`=") && token != "\n" || len(token) > 1 && strings.Contains(token, "(") ||
		strings.Trim(token, "0123456789") == "" && strings.IndexByte("<>", at(l.src, i+len(token))) >= 0 ||
		strings.ContainsAny(token, "<>") && strings.Trim(previous, "0123456789") == "" {
		return nil
	}
	if token == "\n" {
		token = "newline"
	}
	return &SyntaxError{
		Line:    l.lineOf(i),
		Message: "syntax error near unexpected token `" + token + "'",
		Source:  l.src[strings.LastIndexByte(l.src[:i], '\n')+1 : lineEnd(l.src, i)],
	}
}

// isFatal reports whether no more source could mend the reading.
func (r reading) isFatal() bool { return r.err != nil && !r.err.Incomplete }
