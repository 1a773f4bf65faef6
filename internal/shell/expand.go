package shell

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/shell/brace"
	"github.com/berth/berth/internal/shell/quote"
	"github.com/berth/berth/internal/shell/script"
)

// An origin says how a piece of an expanded word is split and matched.
type origin uint8

const (
	literal  origin = iota // unquoted source text: a pattern, but not split
	quoted                 // neither
	expanded               // both
	boundary               // between the elements of "$@"
)

type piece struct {
	text   string
	origin origin
}

// An expansion gathers the pieces of one word.
type expansion struct {
	sh     *Shell
	pieces []piece
	// fields says that the word may become several.
	fields bool
	// sawList says that a "$@" or its like has been expanded within the current quotes.
	sawList bool
}

// patternSpecials are quoted in the quoted pieces of a pattern.
const patternSpecials = `\*?[]()|!@+^-:.#%`

func (x *expansion) add(text string, o origin) {
	if text != "" {
		x.pieces = append(x.pieces, piece{text, o})
	}
}

// parts expands parts. Their unquoted text has the origin plain, which is quoted within quotes.
func (x *expansion) parts(parts []script.Part, plain origin) {
	sh := x.sh
	result := expanded
	if plain == quoted {
		result = quoted
	}
	sh.Descend()
	for _, part := range parts {
		switch part := part.(type) {
		case *script.Text:
			if part.Quoted {
				x.pieces = append(x.pieces, piece{part.Value, quoted})
			} else {
				x.add(part.Value, plain)
			}
		case *script.Quoted:
			outer := x.sawList
			x.sawList = false
			if x.parts(part.Parts, quoted); !x.sawList {
				x.pieces = append(x.pieces, piece{"", quoted})
			}
			x.sawList = outer
		case *script.Tilde:
			x.pieces = append(x.pieces, piece{sh.tilde(part.User), quoted})
		case *script.Param:
			x.param(part, result)
		case *script.Substitution:
			x.add(sh.substitute(part), result)
		case *script.Process:
			x.add(sh.substituteProcess(part), quoted)
		case *script.Arith:
			x.add(strconv.FormatInt(sh.arithmetic(part.Expr, ""), 10), result)
		case *script.Bad:
			sh.abortf("%s: bad substitution", part.Within)
		}
	}
	sh.Ascend()
}

// list adds the elements of $@, or of $* if star is set.
func (x *expansion) list(values []string, star bool, o origin) {
	separator := x.sh.separator()
	switch {
	case !x.fields && !star:
		x.add(strings.Join(values, " "), o)
	case !x.fields, o == quoted && star, o != quoted && separator != "":
		x.add(strings.Join(values, separator), o)
	default:
		x.sawList = x.sawList || o == quoted
		for i, value := range values {
			if i > 0 {
				x.pieces = append(x.pieces, piece{"", boundary})
			}
			x.pieces = append(x.pieces, piece{value, o})
		}
	}
}

func (sh *Shell) ifs() string {
	v, _ := sh.find("IFS")
	if v.isArray() || v.is(nameref) {
		decline("an IFS that is no plain variable")
	}
	if v != nil && v.assigned {
		return v.text
	}
	return " \t\n"
}

// separator is the first character of IFS.
func (sh *Shell) separator() string {
	ifs := sh.ifs()
	if ifs == "" || sh.bytewise(ifs) {
		return ifs[:min(1, len(ifs))]
	}
	_, size := utf8.DecodeRuneInString(ifs)
	return ifs[:size]
}

func (sh *Shell) tilde(user string) string {
	name := map[string]string{"": "HOME", "+": "PWD", "-": "OLDPWD"}[user]
	if user != "" {
		sh.notInDash("~" + user)
	}
	if dir, ok := sh.get(name); ok {
		return dir
	}
	if user == "-" || user == "+" {
		return "~" + user
	}
	panic(abandon.Decline(abandon.Path, "the home directory ~%s", user))
}

func (sh *Shell) pieces(w *script.Word) []piece {
	x := expansion{sh: sh}
	x.parts(w.Parts, literal)
	return x.pieces
}

func plainText(w *script.Word) (*script.Text, bool) {
	if len(w.Parts) != 1 {
		return nil, false
	}
	text, ok := w.Parts[0].(*script.Text)
	return text, ok
}

// expandText expands a word to one string.
func (sh *Shell) expandText(w *script.Word) string {
	if text, ok := plainText(w); ok {
		return text.Value
	}
	return join(sh.pieces(w), "")
}

// expandPattern expands a word to a pattern in which its quoted parts match only themselves.
func (sh *Shell) expandPattern(w *script.Word) string { return join(sh.pieces(w), patternSpecials) }

// join concatenates pieces, with a backslash before the special characters of quoted ones.
func join(pieces []piece, special string) string {
	texts := make([]string, 0, 8)
	for _, p := range pieces {
		if p.origin == quoted && special != "" {
			p.text = quote.Escape(p.text, special)
		}
		if p.text != "" {
			texts = append(texts, p.text)
		}
	}
	return strings.Join(texts, "")
}

func (sh *Shell) expandWords(words []*script.Word) []string {
	fields := make([]string, 0, len(words))
	for _, w := range words {
		fields = sh.expandWord(fields, w)
	}
	return fields
}

// braces returns the texts that brace expansion makes of a word, or nil if it leaves it alone.
func (sh *Shell) braces(w *script.Word) []string {
	if !w.MayHaveBraces() || !sh.has(braceexpand) {
		return nil
	}
	if texts := brace.Expand(w.Raw); len(texts) != 1 || texts[0] != w.Raw {
		return texts
	}
	return nil
}

// expandWord appends the fields that a word expands to.
func (sh *Shell) expandWord(fields []string, w *script.Word) []string {
	texts := sh.braces(w)
	if texts == nil {
		return sh.expandFields(fields, w)
	}
	for _, text := range texts {
		sh.machine.Tick()
		if text != "" && !strings.ContainsAny(text, "\\'\"`$~<>"+wildcards) {
			fields = append(fields, text)
		} else {
			fields = sh.expandFields(fields, must(script.Scan(text, script.Operand)))
		}
	}
	return fields
}

const wildcards = "*?[("

func (sh *Shell) expandFields(fields []string, w *script.Word) []string {
	if text, ok := plainText(w); ok && (text.Quoted || !strings.ContainsAny(text.Value, wildcards)) {
		return append(fields, text.Value)
	}
	x := expansion{sh: sh, fields: true, pieces: make([]piece, 0, 4)}
	x.parts(w.Parts, literal)
	s := splitter{sh: sh, fields: fields}
	for _, p := range x.pieces {
		switch p.origin {
		case boundary:
			s.finish()
			s.spaced = false
		case expanded:
			s.split(p.text)
		default:
			if p.origin == literal && s.cut && strings.Contains(p.text, "$") {
				decline("a bare $ after an expansion that is split") // bash may forget to split the word
			}
			s.field, s.spaced = append(s.field, p), false
		}
	}
	s.finish()
	return s.fields
}

// A splitter cuts pieces into fields, and expands each as a pathname.
type splitter struct {
	sh     *Shell
	fields []string
	field  []piece
	// spaced says that white space ended the last field, so a delimiter next makes no empty one.
	spaced bool
	// cut says that a delimiter has been met.
	cut bool
}

func isSpace(c byte) bool { return c == ' ' || c >= '\t' && c <= '\r' }

func (s *splitter) split(text string) {
	ifs := s.sh.ifs()
	if !isASCII(ifs) && !isASCII(text) {
		decline("splitting at an IFS that is not ASCII")
	}
	for text != "" {
		n := strings.IndexAny(text, ifs)
		if n < 0 {
			n = len(text)
		}
		if n > 0 {
			s.field, s.spaced, text = append(s.field, piece{text[:n], expanded}), false, text[n:]
			continue
		}
		switch white := isSpace(text[0]); {
		case len(s.field) > 0:
			s.finish()
			s.spaced = white
		case white:
		case s.spaced:
			s.spaced = false
		default:
			s.fields = append(s.fields, "")
		}
		text, s.cut = text[1:], true
	}
}

func (s *splitter) finish() {
	if len(s.field) == 0 {
		return
	}
	field := s.field
	s.field = s.field[:0]
	for _, p := range field {
		if p.origin != quoted && strings.ContainsAny(p.text, wildcards) && !s.sh.has(noglob) {
			s.fields = s.sh.appendPathnames(s.fields, field)
			return
		}
	}
	s.fields = append(s.fields, join(field, ""))
}
