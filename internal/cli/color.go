package cli

import (
	"bytes"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A style is the parameters of a terminal's SGR sequence.
type style string

const (
	bold  style = "1"
	red   style = "31"
	green style = "32"
	cyan  style = "36"
)

func takesEscapes(stream io.Writer) bool { return isTerminal(stream) && os.Getenv("TERM") != "dumb" }

// on returns the text in the style, if the stream is a terminal and its user has not set NO_COLOR.
func (s style) on(stream io.Writer, text string) string {
	if s == "" || os.Getenv("NO_COLOR") != "" || !takesEscapes(stream) {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

// printable keeps a user's text from steering a terminal. Only its newlines and tabs stay control characters.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && !unicode.IsGraphic(r) {
			return utf8.RuneError
		}
		return r
	}, text)
}

// A patchPainter shows a unified diff on a terminal. Each write is whole lines.
type patchPainter struct {
	terminal io.Writer
	inHunk   bool
}

func (p *patchPainter) Write(patch []byte) (int, error) {
	var painted bytes.Buffer
	for line := range strings.Lines(string(patch)) {
		var s style
		switch {
		case strings.HasPrefix(line, "@@"):
			s, p.inHunk = cyan, true
		case strings.HasPrefix(line, "diff ") || !p.inHunk:
			s, p.inHunk = bold, false
		case line[0] == '+':
			s = green
		case line[0] == '-':
			s = red
		}
		painted.WriteString(s.on(p.terminal, printable(strings.TrimRight(line, "\r\n"))) + "\n")
	}
	_, err := p.terminal.Write(painted.Bytes())
	return len(patch), err
}

// patchOutput returns where a unified diff goes. Anything but a terminal gets its exact bytes.
func (a *app) patchOutput() io.Writer {
	if isTerminal(a.stdout) {
		return &patchPainter{terminal: a.stdout}
	}
	return a.stdout
}
