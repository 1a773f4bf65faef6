package script

import (
	"slices"
	"strings"
)

// A SyntaxError is one that bash reports too.
type SyntaxError struct {
	Line    int
	Message string
	// Source is the offending line, where bash shows it.
	Source string
}

func (e *SyntaxError) Error() string { return e.Message }

// grammarErrors are the parser's complaints about the order of tokens, on which bash agrees.
var grammarErrors = []string{
	"can only be used in a case clause", "can only be used in an `if`", "can only be used in a loop",
	"can only be used to close a subshell", "can only be used to close a block", "can only be used to end",
	"can only immediately follow a statement", "is not a valid start for a statement", "must be followed by",
	"statement must end with", "a command can only contain words and redirects", "statements must be separated",
	"without matching `(`", "without matching `{`", "case patterns must", "word list can only contain words",
}

// doubtful marks text around which the two grammars may differ.
var doubtful = []string{"[[", "((", "=(", "<<", "coproc", "select", "function", "time", "!", "\\\n", "$(", "`", "${", "<(", ">("}

var reservedWords = []string{"then", "else", "elif", "fi", "do", "done", "esac", "}"}

var operators = []string{
	";;&", "&>>", "<<<", "<<-", ";;", ";&", "&&", "||", "|&", ">>", "<<", "<&", ">&", "<>", ">|", "&>",
	";", "&", "|", "(", ")", "<", ">", "\n",
}

// explain returns bash's account of the reading's error, in the line that begins at start.
// It declines unless it is sure that bash sees the same fault.
func (l *lowering) explain(r reading, start int) *SyntaxError {
	text, offset := r.err.Text, r.errOffset()
	if strings.Contains(text, "without closing quote") && r.err.Incomplete {
		if c := at(l.src, offset); (c == '"' || c == '\'' || c == '`') && !strings.ContainsAny(l.src[offset+1:], "$`\\") {
			return &SyntaxError{Line: l.lineOf(offset), Message: "unexpected EOF while looking for matching `" + string(c) + "'"}
		}
	}
	if slices.ContainsFunc(grammarErrors, func(known string) bool { return strings.Contains(text, known) }) {
		if failure := l.firstBadToken(r, start); failure != nil {
			return failure
		}
	}
	decline("syntax that bash may read otherwise (%s)", text)
	return nil
}

// firstBadToken finds the shortest prefix that nothing could complete. Bash blames its last token.
func (l *lowering) firstBadToken(r reading, start int) *SyntaxError {
	for i := start; ; {
		if i = skipBlanks(l.src, i, false); at(l.src, i) == '#' {
			i = lineEnd(l.src, i)
		}
		token := l.tokenAt(i)
		end := min(i+len(token), len(l.src))
		if token[0] != '"' && token[0] != '\'' && l.isDoubtful(i, token) {
			return nil
		}
		if end >= r.errOffset() {
			prefix := l.readOnce(l.src[start:i]+token, nil)
			if prefix.err != nil && !prefix.err.Incomplete {
				return l.unexpected(token, i)
			}
		}
		if i >= len(l.src) {
			return l.unexpectedEnd()
		}
		i = end
	}
}

func (l *lowering) isDoubtful(i int, token string) bool {
	if !isMeta(token[0]) && l.wordEnd(l.src, i) > i && strings.ContainsAny(token[:1], "$`") {
		return false
	}
	return slices.ContainsFunc(doubtful, func(text string) bool {
		return strings.HasPrefix(l.src[i:], text) || text == "=(" && token == "(" && at(l.src, i-1) == '='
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

func (l *lowering) unexpected(token string, i int) *SyntaxError {
	before := strings.TrimRight(l.src[:i], " \t")
	afterParen := strings.HasSuffix(before, "(")
	if !slices.Contains(operators, token) && !slices.Contains(reservedWords, token) && !afterParen {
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

func (l *lowering) unexpectedEnd() *SyntaxError {
	return &SyntaxError{Line: l.lineOf(len(l.src)-1) + 1, Message: "syntax error: unexpected end of file"}
}
