// Package diff is GNU's diff and cmp.
package diff

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/glob"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/textutil"
)

const (
	exitDifferent = 1
	exitTrouble   = 2
)

// A spacing is how much white space is ignored. Each takes in the ones before.
type spacing uint8

const (
	exactSpace spacing = iota
	trailingSpace
	spaceChange
	allSpace
)

type differ struct {
	*textutil.Tool
	// style is 'u', 'c' or 0 for the normal format.
	style   byte
	context int
	labels  []string
	spacing spacing

	brief, reportSame, recursive, absentIsEmpty bool
	text, minimal, showFunction                 bool
	ignoreCase, ignoreBlank, stripCR            bool
	excluded                                    []*glob.Pattern
	// switches are the options as they were written.
	switches []string
}

// Main is diff.
func Main(t *textutil.Tool) {
	d := &differ{Tool: t, context: -1}
	names := d.parse()
	t.Need(len(names) == 2 && (names[0] != "-" || names[1] != "-"), "without two files")
	d.compare([2]*side{{name: names[0]}, {name: names[1]}}, nil)
}

func (d *differ) parse() (operands []string) {
	flags := d.Flags()
	d.declareFormats(flags)
	flags.Bool("-q --brief", &d.brief)
	flags.Bool("-s --report-identical-files", &d.reportSame)
	flags.Bool("-r --recursive", &d.recursive)
	flags.Bool("-N --new-file", &d.absentIsEmpty)
	flags.Bool("-a --text", &d.text)
	flags.Bool("-d --minimal", &d.minimal)
	flags.Bool("-i --ignore-case", &d.ignoreCase)
	flags.Bool("-B --ignore-blank-lines", &d.ignoreBlank)
	flags.Bool("--strip-trailing-cr", &d.stripCR)
	for level, names := range map[spacing]string{
		trailingSpace: "-Z --ignore-trailing-space", spaceChange: "-b --ignore-space-change", allSpace: "-w --ignore-all-space",
	} {
		flags.On(names, func() { d.spacing = max(d.spacing, level) })
	}
	flags.Value("-x --exclude", func(pattern string) { d.excluded = append(d.excluded, d.Glob(pattern, 0)) })
	// Parsing up to one operand at a time tells the options, which -r prints, from the operands.
	flags.InOrder = true
	for args := d.Args[1:]; len(args) > 0; {
		rest := flags.Parse(args)
		d.switches = append(d.switches, args[:len(args)-len(rest)]...)
		if flags.BeforeDashes >= 0 || len(rest) == 0 {
			operands = append(operands, rest...)
			break
		}
		operands, args = append(operands, rest[0]), rest[1:]
	}
	if d.showFunction && d.style == 0 {
		d.style, d.context = 'c', 3
	}
	d.context = max(d.context, 0)
	return operands
}

func (d *differ) declareFormats(flags *proc.Flags) {
	set := func(style byte, lines string) {
		context := d.Count(lines, 0)
		d.Need(d.style == 0 || d.style == style && d.context == context, "with two formats")
		d.style, d.context = style, context
	}
	for style, long := range map[byte]string{'u': "--unified", 'c': "--context"} {
		flags.On("-"+string(style), func() { set(style, "3") })
		flags.Value("-"+string(textutil.Upper(style)), func(lines string) { set(style, lines) })
		flags.Optional(long, func(lines string, given bool) {
			d.Need(lines != "" || !given, long+"=")
			set(style, cmp.Or(lines, "3"))
		})
	}
	flags.Bool("-p --show-c-function", &d.showFunction)
	flags.Value("-L --label", func(label string) {
		d.labels = append(d.labels, label)
		d.Need(len(d.labels) <= 2, "with three labels")
	})
	flags.Optional("--color", func(when string, given bool) { d.Need(!given || when == "never" || when == "auto", "--color="+when) })
}

// commandLine is the line that names each pair of files within directories.
func (d *differ) commandLine(pair [2]*side) string {
	words := []string{"diff"}
	for _, option := range d.switches {
		d.Need(!strings.ContainsFunc(option, func(r rune) bool { return r < ' ' || r > '~' || r == ':' }), "-r with an unusual option")
		words = append(words, d.QuoteNameIfNeeded(option))
	}
	return strings.Join(slices.Concat(words, []string{quoteName(d.label(pair, 0)), quoteName(d.label(pair, 1))}), " ") + "\n"
}

func (d *differ) label(pair [2]*side, i int) string {
	if i < len(d.labels) {
		return d.labels[i]
	}
	return pair[i].name
}
