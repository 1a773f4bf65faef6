package script

import "strings"

func isSpecialParam(c byte) bool { return strings.IndexByte("@*#?-$!", c) >= 0 }

// paramName returns the name, number or special character that text starts with.
func paramName(text string) string {
	n := NameLength(text)
	if n == 0 {
		for isDigit(at(text, n)) {
			n++
		}
	}
	if n == 0 && isSpecialParam(at(text, 0)) {
		n = 1
	}
	return text[:n]
}

// IsParam reports whether text is a variable's name, a number or a special parameter.
func IsParam(text string) bool { return text != "" && paramName(text) == text }

// param reads raw, which is ${…} and stands in the text within.
func (s *scanner) param(raw, within string, mode Mode) Part {
	p, body := &Param{Raw: raw, Within: within}, raw[2:len(raw)-1]
	if len(body) > 1 {
		next := body[1]
		named := isNameStart(next) || isDigit(next)
		switch {
		case body[0] == '#' && (named || len(body) == 2 && isSpecialParam(next)):
			p.Length, body = true, body[1:]
		case body[0] == '#' && strings.IndexByte("@#?-", next) >= 0:
			decline("the expansion %s", raw)
		case body[0] == '#' && len(body) == 2:
			return &Bad{Within: within}
		case body[0] == '!' && (named || strings.IndexByte("#?@*", next) >= 0):
			p.Indirect, body = true, body[1:]
		}
	}
	p.Name = paramName(body)
	rest := body[len(p.Name):]
	if strings.HasPrefix(rest, "\\\n") {
		decline("a line continuation within ${…}")
	}
	if IsName(p.Name) && at(rest, 0) == '[' {
		end := s.skipPair(rest, 1, '[', ']')
		p.Index, p.HasIndex, rest = rest[1:end-1], true, rest[end:]
	}
	switch {
	case p.Name == "", p.HasIndex && p.Index == "", p.Length && rest != "":
		return &Bad{Within: within}
	case p.Indirect && !p.HasIndex && IsName(p.Name) && (rest == "*" || rest == "@"):
		p.Op, p.Index = "names", rest
	case rest != "" && !s.operator(p, rest, mode):
		return &Bad{Within: within}
	}
	return p
}

var paramOperators = []string{
	":-", ":=", ":?", ":+", "-", "=", "?", "+", "##", "#", "%%", "%", "//", "/", "^^", "^", ",,", ",", "~~", "~", ":", "@",
}

func (s *scanner) operator(p *Param, text string, mode Mode) bool {
	for _, op := range paramOperators {
		if strings.HasPrefix(text, op) {
			p.Op, text = op, text[len(op):]
			break
		}
	}
	switch p.Op {
	case "":
		return false
	case "@":
		p.Op += text
	case ":":
		offset, length, found := s.cutSlice(text)
		if p.Arg = s.word(offset, Arithmetic); found {
			p.Arg2 = s.word(length, Arithmetic)
		}
		return text != ""
	case "/", "//":
		from := 0
		if p.Op == "//" && at(text, 0) == '/' {
			from = 1
		}
		if n := s.find(text[from:], '/'); n >= 0 {
			p.Arg2, text = s.word(text[from+n+1:], Operand), text[:from+n]
		}
		p.Arg = s.word(text, Operand)
	case "?", ":?":
		p.Arg = s.word(text, Operand)
	case "-", "=", "+", ":-", ":=", ":+":
		p.Arg = s.word(text, operandMode(mode, p.Op))
	default:
		p.Arg = s.word(text, Operand)
	}
	return true
}

func operandMode(outer Mode, op string) Mode {
	switch {
	case outer == HereDocument, outer == hereOperand:
		return hereOperand
	case !outer.unquoted():
		return quotedOperand
	case outer == Value && !strings.HasSuffix(op, "="):
		return Value
	}
	return Operand
}

// cutSlice cuts offset:length at the colon that belongs to no conditional expression.
func (s *scanner) cutSlice(text string) (offset, length string, found bool) {
	questions, parens := 0, 0
	for i := 0; i < len(text); i = s.skip(text, i) {
		switch c := text[i]; {
		case c == '(':
			parens++
		case c == ')':
			parens--
		case parens > 0:
		case c == '?':
			questions++
		case c == ':' && questions > 0:
			questions--
		case c == ':':
			return text[:i], text[i+1:], true
		}
	}
	return text, "", false
}
