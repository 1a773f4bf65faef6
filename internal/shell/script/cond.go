package script

import (
	"slices"
	"strings"
)

// IsUnaryTest reports whether op is a unary operator of test and [[.
func IsUnaryTest(op string) bool {
	return len(op) == 2 && op[0] == '-' && strings.IndexByte("abcdefghknoprstuvwxzGLNORS", op[1]) >= 0
}

var binaryTests = []string{"=", "==", "!=", "<", ">", "-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-nt", "-ot", "-ef"}

// IsBinaryTest reports whether op is a binary operator of test. [[ also has =~.
func IsBinaryTest(op string) bool { return slices.Contains(binaryTests, op) }

// A condReader reads what follows [[, where words and operators have rules of their own.
type condReader struct {
	*scanner
	src string
	pos int
	// parens counts the open parentheses. fault is what bash says about the first error, if that is known.
	parens int
	fault  *string
}

// cond reads the conditional command whose [[ is at i, and returns the offset after its ]].
func (s *scanner) cond(src string, i int) (*Cond, int) {
	r := &condReader{scanner: s, src: src, pos: i + 2}
	c := r.whole()
	return c, r.pos
}

func (r *condReader) whole() *Cond {
	c := r.chain("||")
	if token := r.peek(true); token != "]]" {
		r.fail(token, "syntax error in conditional expression", "syntax error in conditional expression: unexpected token `%s'")
	}
	r.pos += len("]]")
	return c
}

// fail gives up at a token, with bash's message for a word or its format for an operator.
func (r *condReader) fail(token, atWord, atOperator string) {
	next := at(r.src, r.pos+len(token))
	if token != "" && token[0] != '#' && r.parens == 0 && (next == ' ' || !isMeta(token[0]) && next != '<' && next != '>' || token == "]]") {
		if r.fault = &atWord; isMeta(token[0]) || token == "]]" && atWord != "" {
			message := strings.Replace(atOperator, "%s", token, 1)
			r.fault = &message
		}
	}
	decline("a malformed [[ ]]")
}

// peek returns the next token, and moves to its start.
func (r *condReader) peek(acrossLines bool) string {
	r.pos = skipBlanks(r.src, r.pos, acrossLines)
	rest := r.src[r.pos:]
	if strings.HasPrefix(rest, "&&") || strings.HasPrefix(rest, "||") {
		return rest[:2]
	}
	return r.src[r.pos:min(max(r.wordEnd(r.src, r.pos), r.pos+1), len(r.src))]
}

func (r *condReader) chain(op string) *Cond {
	r.enter()
	defer r.leave()
	var x *Cond
	if op == "||" {
		x = r.chain("&&")
	} else {
		x = r.term()
	}
	if r.peek(true) != op {
		return x
	}
	r.pos += len(op)
	return &Cond{Op: op, X: x, Y: r.chain(op)}
}

func (r *condReader) term() *Cond {
	r.enter()
	defer r.leave()
	switch token := r.peek(true); {
	case token == "(":
		r.pos, r.parens = r.pos+1, r.parens+1
		c := &Cond{Op: "(", X: r.chain("||")}
		if r.peek(true) != ")" {
			decline("a malformed [[ ]]")
		}
		r.pos, r.parens = r.pos+1, r.parens-1
		return c
	case token == "!":
		r.pos++
		return &Cond{Op: "!", X: r.term()}
	case IsUnaryTest(token):
		r.pos += len(token)
		return &Cond{Op: token, Words: []*Word{r.operand("unary")}}
	}
	left := r.operand("")
	op := r.peek(false)
	switch {
	case op == "]]", op == "&&", op == "||", op == ")":
		return &Cond{Op: "-n", Words: []*Word{left}}
	case op == "=~":
		r.pos += len(op)
		return &Cond{Op: op, Words: []*Word{left, r.regex()}}
	case !IsBinaryTest(op):
		r.fail(op, "conditional binary operator expected", "unexpected token `%s', conditional binary operator expected")
	}
	r.pos += len(op)
	// The right side of == is an extended pattern, whatever the option says.
	saw := r.sawExtglob
	right := r.operand("binary")
	if strings.HasSuffix(op, "=") {
		r.sawExtglob = saw
	}
	return &Cond{Op: op, Words: []*Word{left, right}}
}

// operand reads a word that follows an operator of the given kind, or that starts a term.
func (r *condReader) operand(kind string) *Word {
	token := r.peek(false)
	if token == "" || token == "]]" || token[0] == '#' || len(token) <= 2 && isMeta(token[0]) {
		if kind == "" {
			r.fail(token, "", "unexpected token `%s' in conditional command")
		}
		message := "unexpected argument `%s' to conditional " + kind + " operator"
		r.fail(token, message, message)
	}
	if next := at(r.src, r.pos+len(token)); (next == '<' || next == '>') && strings.Trim(token, "0123456789") == "" {
		decline("a number against < or > in [[ ]]")
	}
	r.pos += len(token)
	return r.word(token, Operand)
}

// regex reads the right side of =~, in which | and balanced parentheses are ordinary.
func (r *condReader) regex() *Word {
	start := skipBlanks(r.src, r.pos, false)
	for r.pos = start; r.pos < len(r.src); {
		if c := r.src[r.pos]; c == '(' {
			r.pos = r.skipPair(r.src, r.pos+1, '(', ')')
		} else if c != '|' && isMeta(c) {
			break
		} else {
			r.pos = r.skip(r.src, r.pos)
		}
	}
	raw := r.src[start:r.pos]
	if raw == "" || raw == "]]" || raw[0] == '#' || strings.Contains(raw, "<(") || strings.Contains(raw, ">(") {
		decline("a malformed [[ =~ ]]")
	}
	return r.word(raw, Operand)
}
