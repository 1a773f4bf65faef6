package lines

import (
	"strconv"
	"strings"

	"github.com/berth/berth/internal/tools/regex"
	"github.com/berth/berth/internal/tools/textutil"
)

// A numbering says which lines of a section get a number: a(ll), t (not empty), n(one) or p(attern).
type numbering struct {
	kind    byte
	pattern *regex.Regexp
}

type nl struct {
	*textutil.Tool
	// sections holds the footer, body and header, which 1, 2 and 3 delimiters start.
	sections          [3]numbering
	current           *numbering
	delimiter         string
	format, separator string
	width, joinBlanks int
	first, step, next int64
	keepCounting      bool
	blanks            int
}

// Nl is nl.
func Nl(t *textutil.Tool) {
	n := &nl{
		Tool: t, sections: [3]numbering{{kind: 'n'}, {kind: 't'}, {kind: 'n'}},
		delimiter: `\:`, format: "rn", separator: "\t", width: 6, joinBlanks: 1, first: 1, step: 1,
	}
	flags := t.Flags()
	for i, names := range []string{"-f --footer-numbering", "-b --body-numbering", "-h --header-numbering"} {
		flags.Value(names, func(style string) { n.sections[i] = n.numbering(style) })
	}
	signed := func(into *int64) func(string) {
		return func(value string) {
			var err error
			*into, err = strconv.ParseInt(value, 10, 32)
			t.Need(err == nil, "with the number "+value)
		}
	}
	flags.Value("-v --starting-line-number", signed(&n.first))
	flags.Value("-i --line-increment", signed(&n.step))
	flags.Value("-l --join-blank-lines", t.CountInto(&n.joinBlanks, 1))
	flags.Value("-w --number-width", t.CountInto(&n.width, 1))
	flags.Value("-n --number-format", func(format string) {
		t.Need(format == "ln" || format == "rn" || format == "rz", "-n "+format)
		n.format = format
	})
	flags.Value("-d --section-delimiter", func(delimiter string) {
		if t.Need(n.delimiter == `\:`, "with -d twice"); len(delimiter) == 1 {
			delimiter += ":"
		}
		n.delimiter = delimiter
	})
	flags.String("-s --number-separator", &n.separator)
	flags.Bool("-p --no-renumber", &n.keepCounting)
	operands := flags.Parse(t.Args[1:])
	n.current, n.next = &n.sections[1], n.first
	t.EachInput(operands, func(in *textutil.Input) {
		for line := in.Line('\n'); line != nil; line = in.Line('\n') {
			n.line(textutil.Chomp(line, '\n'))
		}
	})
}

func (n *nl) numbering(style string) numbering {
	n.Need(style != "" && strings.ContainsAny(style[:1], "atnp"), "with the style "+style)
	if style[0] != 'p' {
		return numbering{kind: style[0]}
	}
	return numbering{'p', n.MustCompile(style[1:], n.RegexOptions(regex.Basic))}
}

func (n *nl) line(text []byte) {
	if size := len(n.delimiter); size > 0 && len(text) >= size && len(text) <= 3*size && text[0] == n.delimiter[0] {
		if count := len(text) / size; string(text) == strings.Repeat(n.delimiter, count) {
			if n.current = &n.sections[count-1]; !n.keepCounting {
				n.next = n.first
			}
			n.Out.Byte('\n')
			return
		}
	}
	if n.numbered(text) {
		n.number()
		n.Out.Text(n.separator)
	} else {
		n.Out.Repeat(' ', n.width+len(n.separator))
	}
	n.Out.Line(text, '\n')
}

func (n *nl) numbered(text []byte) bool {
	switch n.current.kind {
	case 'a':
		if n.blanks++; len(text) > 0 || n.blanks == n.joinBlanks {
			n.blanks = 0
		}
		return n.blanks == 0
	case 't':
		return len(text) > 0
	case 'p':
		return n.current.pattern.Match(text)
	}
	return false
}

func (n *nl) number() {
	if n.format == "rn" {
		n.Out.Int(n.next, n.width)
	} else {
		digits := strconv.FormatInt(n.next, 10)
		padding := n.width - len(digits)
		if n.format == "rz" {
			if n.next < 0 {
				n.Out.Byte('-')
			}
			n.Out.Repeat('0', padding)
			digits, padding = strings.TrimPrefix(digits, "-"), 0
		}
		n.Out.Text(digits)
		n.Out.Repeat(' ', padding)
	}
	n.next += n.step
}
