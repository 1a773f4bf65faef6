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
}

// cond reads the conditional command whose [[ is at i, and returns the offset after its ]].
func (s *scanner) cond(src string, i int) (*Cond, int) {
	r := &condReader{scanner: s, src: src, pos: i + 2}
	c := r.chain("||")
	r.expect("]]")
	return c, r.pos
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

func (r *condReader) expect(token string) {
	if r.peek(true) != token {
		decline("a malformed [[ ]]")
	}
	r.pos += len(token)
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
		r.pos++
		c := &Cond{Op: "(", X: r.chain("||")}
		r.expect(")")
		return c
	case token == "!":
		r.pos++
		return &Cond{Op: "!", X: r.term()}
	case IsUnaryTest(token):
		r.pos += len(token)
		return &Cond{Op: token, Words: []*Word{r.operand()}}
	}
	left := r.operand()
	op := r.peek(false)
	switch {
	case op == "]]", op == "&&", op == "||", op == ")":
		return &Cond{Op: "-n", Words: []*Word{left}}
	case op == "=~":
		r.pos += len(op)
		return &Cond{Op: op, Words: []*Word{left, r.regex()}}
	case !IsBinaryTest(op):
		decline("a malformed [[ ]]")
	}
	r.pos += len(op)
	// The right side of == is an extended pattern, whatever the option says.
	saw := r.sawExtglob
	right := r.operand()
	if strings.HasSuffix(op, "=") {
		r.sawExtglob = saw
	}
	return &Cond{Op: op, Words: []*Word{left, right}}
}

func (r *condReader) operand() *Word {
	token := r.peek(false)
	if token == "" || token == "]]" || token[0] == '#' || len(token) <= 2 && isMeta(token[0]) {
		decline("a malformed [[ ]]")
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
