package shell

import (
	"strings"
	"unicode/utf8"

	"github.com/berth/berth/internal/shell/quote"
	"github.com/berth/berth/internal/shell/script"
)

// traceText writes a line for xtrace, if that is on.
func (sh *Shell) traceText(text string) {
	if !sh.has(xtrace) {
		return
	}
	status, substituted := sh.status, sh.substituted
	sh.options &^= xtrace
	sh.fragile++
	defer func() { sh.fragile-- }()
	prefix := sh.prompt(sh.text("PS4"))
	sh.options |= xtrace
	sh.status, sh.substituted = status, substituted
	_, size := utf8.DecodeRuneInString(prefix)
	sh.writeError(strings.Repeat(prefix[:size], sh.traceLevel) + prefix + text + "\n")
}

func (sh *Shell) traceWord(text string) string {
	switch {
	case text == "":
		return "''"
	case quote.HasMeta(text):
		return quote.Single(text)
	}
	return sh.quoter(quote.IfNeeded)(text)
}

func (sh *Shell) traceCall(c call) {
	if !sh.has(xtrace) {
		return
	}
	if len(c.arrays) > 0 {
		decline("tracing an array literal in a declaration")
	}
	words := make([]string, len(c.args))
	for i, arg := range c.args {
		words[i] = sh.traceWord(arg)
	}
	sh.traceText(strings.Join(words, " "))
}

func (sh *Shell) traceAssignment(a *script.Assignment, value string) {
	if sh.has(xtrace) {
		if value != "" {
			value = sh.traceWord(value)
		}
		sh.traceText(referenceOf(a).String() + operatorOf(a) + value)
	}
}

// traceHeader traces the head of a for or case statement.
func (sh *Shell) traceHeader(s *script.Stmt) {
	if sh.has(xtrace) {
		sh.traceText(strings.TrimSuffix(must(script.FormatCommand(s)), " "))
	}
}
