package shell

import (
	"math"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/berth/berth/internal/shell/pattern"
	"github.com/berth/berth/internal/shell/quote"
	"github.com/berth/berth/internal/shell/script"
)

// operate applies the operator of a parameter expansion that changes its value.
func (sh *Shell) operate(p *script.Param, v value) value {
	switch {
	case p.Op[0] == '@':
		return sh.transform(p, v)
	case p.Op == ":":
		return sh.slice(p, v)
	case !v.set:
		return v
	case p.Op[0] == '/':
		return sh.replaceMatches(p, v)
	case p.Op[0] == '#' || p.Op[0] == '%':
		if !v.list && v.text == "" {
			return v
		}
		source := sh.expandPattern(p.Arg)
		return v.mapped(func(text string) string { return trim(sh.compile(source, text, false, false), text, p.Op) })
	}
	source := sh.expandPattern(p.Arg)
	return v.mapped(func(text string) string {
		if p.Arg.Raw == "" {
			return sh.mapCase(text, p.Op, nil)
		} else if source == "" {
			decline("%s with an empty pattern", p.Raw)
		}
		return sh.mapCase(text, p.Op, sh.compile(source, text, false, false))
	})
}

func trim(p *pattern.Pattern, text, op string) string {
	if op[0] == '#' {
		return text[max(0, p.Prefix(text, len(op) == 2)):]
	}
	if n := p.Suffix(text, len(op) == 2); n >= 0 {
		return text[:n]
	}
	return text
}

// mapCase applies ^, , or ~ to the first character, or doubled to all, if they match the pattern.
func (sh *Shell) mapCase(text, op string, only *pattern.Pattern) string {
	bytewise := sh.bytewise(text)
	out := make([]byte, 0, len(text))
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r >= utf8.RuneSelf && (bytewise || size == 1), only != nil && !only.Match(text[:size]):
			out = append(out, text[:size]...)
		case op[0] == ',' || op[0] == '~' && unicode.IsUpper(r):
			out = utf8.AppendRune(out, unicode.ToLower(r))
		default:
			out = utf8.AppendRune(out, unicode.ToUpper(r))
		}
		if text = text[size:]; len(op) == 1 {
			break
		}
	}
	return string(out) + text
}

func (sh *Shell) replaceMatches(p *script.Param, v value) value {
	source, anchor := sh.expandPattern(p.Arg), byte(0)
	if p.Op == "/" && (strings.HasPrefix(source, "#") || strings.HasPrefix(source, "%")) {
		source, anchor = source[1:], source[0]
	}
	if strings.Contains(source, "[^]") || strings.Contains(source, "[!]") || strings.Contains(source, "!(") ||
		strings.LastIndex(source, "[") > strings.LastIndex(source, "]") && strings.ContainsAny(source, "*?(") {
		decline("%s with this pattern", p.Raw) // bash misjudges the length of its matches
	}
	var pieces []piece
	if p.Arg2 != nil {
		pieces = sh.pieces(p.Arg2)
	}
	plain := join(pieces, "")
	replacement := func(string) string { return plain }
	if template := join(pieces, `\&`); sh.has(patsubReplacement) && strings.ContainsAny(template, `\&`) {
		replacement = func(match string) string { return fillTemplate(template, match) }
	}
	return v.mapped(func(text string) string {
		compiled := sh.compile(source, text, sh.has(nocasematch), false)
		switch {
		case text == "" && source != "" && compiled.Match("") && source[0] != '*':
			decline("%s on an empty string", p.Raw)
		case anchor == '#':
			if n := compiled.Prefix(text, true); n >= 0 {
				return replacement(text[:n]) + text[n:]
			}
		case anchor == '%':
			if n := compiled.Suffix(text, true); n >= 0 {
				return text[:n] + replacement(text[n:])
			}
		case source != "":
			return compiled.Replace(text, p.Op == "//", replacement)
		}
		return text
	})
}

// fillTemplate puts match for each & that no backslash quotes.
func fillTemplate(template, match string) string {
	var out strings.Builder
	for i := 0; i < len(template); i++ {
		switch rest := template[i:]; {
		case rest[0] == '&':
			out.WriteString(match)
			continue
		case strings.HasPrefix(rest, `\&`), strings.HasPrefix(rest, `\\`):
			i++
		}
		out.WriteByte(template[i])
	}
	return out.String()
}

// slice is ${name:offset:length}.
func (sh *Shell) slice(p *script.Param, v value) value {
	positional := v.list && !script.IsName(v.ref.name)
	if !v.set && !positional {
		return v
	}
	items, end := v.items, int64(len(v.items))
	switch {
	case positional:
		items, end = append([]string{sh.name}, items...), end+1
	case v.list && v.variable.table != nil:
		decline("a slice of an associative array")
	case v.list && v.variable.list != nil:
		end = v.variable.list.End()
	default:
		if v.list {
			decline("%s on what is no array", p.Raw)
		}
		end = int64(sh.characters(v.text))
	}
	offset, length := sh.arithmetic(p.Arg, label(p)), int64(math.MaxInt64)
	if offset < 0 {
		offset += end
	}
	text := v.text
	if v.text, v.items = "", nil; offset < 0 || offset > end || offset == end && v.list && !positional {
		return v
	}
	if p.Arg2 != nil {
		if length = sh.arithmetic(p.Arg2, label(p)); length < 0 {
			if length += end - offset; length < 0 || v.list {
				sh.errorf("%s: substring expression < 0", p.Arg2.Raw)
				sh.abort()
			}
		}
	}
	if !v.list {
		text = text[sh.advance(text, offset):]
		v.text = text[:sh.advance(text, length)]
		return v
	}
	if !positional {
		position, _ := v.variable.list.Position(offset)
		offset = int64(position)
	}
	items = items[offset:]
	v.items = items[:min(length, int64(len(items)))]
	return v
}

// advance returns the length of the first n characters of text.
func (sh *Shell) advance(text string, n int64) int {
	if n >= int64(len(text)) {
		return len(text)
	}
	if isASCII(text[:n]) || sh.bytewise(text) {
		return int(n)
	}
	for i := range text {
		if n--; n < 0 {
			return i
		}
	}
	return len(text)
}

// transform is ${name@operator}.
func (sh *Shell) transform(p *script.Param, v value) value {
	switch op := p.Op[1:]; {
	case op == "a" && (v.variable.is(nameref) || v.place != nil && !v.ref.indexed):
	case op == "a" && !v.list:
		v.text = strings.TrimPrefix(v.variable.flags(), "-")
		return v
	case op == "a" && v.variable.isArray() && !v.set && v.variable.assigned:
		return v
	case op == "a" && (v.set || v.variable == nil):
		return v.mapped(func(string) string { return strings.TrimPrefix(v.variable.flags(), "-") })
	case !v.set && v.variable == nil:
		return v
	case op == "Q", (op == "K" || op == "k") && (!v.list || !v.variable.isArray()):
		return v.mapped(sh.quoter(quote.Reusable))
	case op == "E":
		return v.mapped(quote.DecodeANSI)
	case op == "P":
		sh.fragile++
		defer func() { sh.fragile-- }()
		return v.mapped(sh.prompt)
	case op == "U", op == "u", op == "L":
		mapping := map[string]string{"U": "^^", "u": "^", "L": ",,"}[op]
		return v.mapped(func(text string) string { return sh.mapCase(text, mapping, nil) })
	case op == "A" && !v.list && v.set && !sh.lookup(v.ref.name).is(nameref):
		if v.variable == nil {
			return value{}
		}
		if v.text = v.ref.name + "=" + sh.quoter(quote.Reusable)(v.text); v.variable.flags() != "-" {
			v.text = "declare -" + v.variable.flags() + " " + v.text
		}
		return v
	case op == "A" && v.list && v.set && v.variable.isArray() && !v.star && sh.separator() == " " && !p.Indirect:
		v.items = []string{"declare", "-" + v.variable.flags(), v.ref.name + "=" + sh.formatValue(v.variable, quote.Double)}
		return v
	case op == "K" && v.set:
		return value{text: sh.formatPairs(v.variable, "%s %s"), set: true}
	case op == "k" && !v.star:
		var pairs []string
		for i, key := range v.variable.keys() {
			pairs = append(pairs, key, v.items[i])
		}
		v.items = pairs
		return v
	}
	if v.set && !v.list && (len(p.Op) != 2 || !strings.ContainsAny(p.Op, "AaEKkLPQUu")) {
		sh.fatalf("%s: bad substitution", p.Within)
	}
	decline("the expansion %s", p.Raw)
	return v
}

// quoter declines to quote text whose printable characters depend on the locale.
func (sh *Shell) quoter(form func(string) string) func(string) string {
	return func(text string) string {
		if !isASCII(text) && sh.bytewise(text) {
			decline("quoting text that is not ASCII in the C locale")
		}
		return form(text)
	}
}

// prompt decodes the escapes of a prompt that do not ask about the machine, and expands it.
func (sh *Shell) prompt(text string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, `\`)
		if out.WriteString(before); !found {
			return sh.expandText(sh.session.scan(out.String(), script.DoubleQuotes))
		}
		decoded, n := sh.promptEscape(after)
		out.WriteString(decoded)
		text = after[n:]
	}
}

var promptClocks = map[byte]string{'d': "Mon Jan 02", 't': "15:04:05", 'T': "03:04:05", '@': "03:04 PM", 'A': "15:04"}

func (sh *Shell) inUTC() bool {
	zone, _ := sh.find("TZ")
	return zone.is(exported) && zone.text == "UTC"
}

func (sh *Shell) promptEscape(text string) (decoded string, length int) {
	if text == "" {
		return `\`, 0
	}
	fixed := map[byte]string{'a': "\a", 'e': "\x1b", 'n': "\n", 'r': "\r", '\\': `\`, '$': "#", '[': "", ']': "", 'u': "root", 'v': "5.2", 'V': "5.2.15"}
	if decoded, ok := fixed[text[0]]; ok {
		return decoded, 1
	}
	switch c := text[0]; {
	case c == 'w' || c == 'W':
		dir := sh.abbreviate(sh.text("PWD"))
		if c == 'W' && dir != "/" {
			dir = dir[strings.LastIndexByte(dir, '/')+1:]
		}
		if sh.text("PROMPT_DIRTRIM") == "" && !quote.Unprintable(dir) {
			return quote.Escape(dir, "$`\"\\"), 1
		}
	case promptClocks[c] != "" && sh.inUTC():
		return time.Now().UTC().Format(promptClocks[c]), 1
	case c == 's':
		return quote.Escape(sh.name[strings.LastIndexByte(sh.name, '/')+1:], "$`\"\\"), 1
	case len(text) >= 3 && strings.Trim(text[:3], "01234567") == "":
		code, _ := quote.Format.Append(nil, text)
		return strings.TrimPrefix(string(code), "\x00"), 3
	case strings.IndexByte("01234567dtT@ADhHjl!#", c) < 0:
		return `\` + text[:1], 1
	}
	decline(`the prompt escape \%c`, text[0])
	return "", 0
}
