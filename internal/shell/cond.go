package shell

import (
	"cmp"
	"errors"
	"strings"

	"github.com/berth/berth/internal/shell/array"
	"github.com/berth/berth/internal/shell/script"
	"github.com/berth/berth/internal/tools/regex"
)

// conditional evaluates [[ ]] to a status.
func (sh *Shell) conditional(c *script.Cond) int { return sh.evalCond(c, "") }

// evalCond evaluates a part of [[ ]]. negation is traced in front of it.
func (sh *Shell) evalCond(c *script.Cond, negation string) int {
	switch c.Op {
	case "(":
		return sh.conditional(c.X)
	case "!":
		if c.X.Op == "!" {
			return sh.conditional(c.X.X)
		}
		return statusOf(sh.evalCond(c.X, "! ") != 0)
	case "&&", "||":
		if status := sh.conditional(c.X); (status == 0) == (c.Op == "||") {
			return status
		}
		return sh.conditional(c.Y)
	}
	left := sh.expandText(c.Words[0])
	trace := func(words ...string) {
		if sh.has(xtrace) {
			for i, word := range words {
				words[i] = cmp.Or(word, "''")
			}
			sh.traceText("[[ " + negation + strings.Join(words, " ") + " ]]")
		}
	}
	if len(c.Words) == 1 {
		trace(c.Op, left)
		return statusOf(sh.unaryTest(c.Op, left))
	}
	pieces := sh.pieces(c.Words[1])
	right := join(pieces, "")
	switch c.Op {
	case "=~":
		source := regexSource(pieces)
		trace(left, c.Op, source)
		return sh.matchRegex(left, source)
	case "=", "==", "!=":
		if sh.has(xtrace) {
			trace(left, c.Op, join(pieces, everyASCII()))
		}
		return statusOf(sh.compile(join(pieces, patternSpecials), left, sh.has(nocasematch), true).Match(left) == (c.Op != "!="))
	}
	if trace(left, c.Op, right); !comparesNumbers(c.Op) {
		return statusOf(sh.binaryTest(left, c.Op, right))
	}
	a, ok := sh.evaluate(left, "[[")
	if !ok {
		return 1
	}
	b, ok := sh.evaluate(right, "[[")
	return statusOf(ok && ordered(c.Op, cmp.Compare(a, b)))
}

func everyASCII() string {
	all := make([]byte, 0x80)
	for i := range all {
		all[i] = byte(i)
	}
	return string(all)
}

// regexSource joins the pieces of a regular expression. Quoting counts only outside brackets.
func regexSource(pieces []piece) string {
	var out []byte
	bracket, escaped := -1, false
	for _, p := range pieces {
		for _, c := range []byte(p.text) {
			switch {
			case p.origin == quoted && (escaped || bracket >= 0 && strings.IndexByte("]^[", c) >= 0):
				decline("quoting at this place in a regular expression")
			case bracket >= 0:
				inside := strings.TrimPrefix(string(out[bracket+1:]), "^")
				if c == ']' && inside != "" && (!strings.HasSuffix(inside, ":") || !strings.Contains(inside, "[:")) {
					bracket = -1
				}
			case p.origin == quoted && strings.IndexByte(`.[\()*+?{|^$`, c) >= 0:
				out = append(out, '\\')
			case escaped || c == '\\':
				escaped = !escaped
			case c == '[':
				bracket = len(out)
			}
			out = append(out, c)
		}
	}
	return string(out)
}

func (sh *Shell) matchRegex(text, source string) int {
	opts := regex.Options{Syntax: regex.Extended, IgnoreCase: sh.has(nocasematch), Bytes: sh.inCLocale()}
	last := &sh.session.regex
	if last.compiled == nil || last.source != source || last.fold != opts.IgnoreCase || last.bytes != opts.Bytes {
		compiled, err := regex.Compile(source, opts)
		if invalid := regex.SyntaxError(""); errors.As(err, &invalid) {
			return 2
		}
		*last = compiledRegex{source, opts.IgnoreCase, opts.Bytes, must(compiled, err)}
	}
	bounds := last.compiled.Submatch([]byte(text), 0)
	groups := make([]string, len(bounds)/2)
	for i := range groups {
		if bounds[2*i] >= 0 {
			groups[i] = text[bounds[2*i]:bounds[2*i+1]]
		}
	}
	*sh.editIn(0, "BASH_REMATCH") = variable{list: array.Of(groups...), assigned: true, owner: sh.owner}
	return statusOf(bounds != nil)
}

// compiledRegex is the last regular expression, which a loop is likely to use again.
type compiledRegex struct {
	source      string
	fold, bytes bool
	compiled    *regex.Regexp
}
