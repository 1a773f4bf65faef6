// Package grep is GNU grep 3.8.
package grep

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/regex"
	"github.com/berth/berth/internal/tools/textutil"
)

const (
	exitNoMatch = 1
	exitTrouble = 2
)

type grep struct {
	*textutil.Tool
	options
	// anywhere is re without -w, if matches are to be shown.
	re, anywhere *regex.Regexp
	// printsLines is false where only counts, names or the status are wanted.
	printsLines bool

	matched, troubled bool
	// grouped says that lines have been selected, so that the next group needs a separator.
	grouped bool
	scratch []byte
}

// Main is grep.
func Main(t *textutil.Tool) {
	g := &grep{Tool: t}
	operands := g.parse()
	if g.quiet || t.OutputIsNull() {
		g.count, g.listMatching, g.listOthers = false, false, false
	}
	g.count = g.count && !g.listMatching && !g.listOthers
	g.printsLines = !g.count && !g.listMatching && !g.listOthers && !g.quiet && !t.OutputIsNull()
	g.names = g.names || len(operands) > 1 && !g.noNames
	if len(g.patterns) == 0 {
		g.patterns, g.invert, g.whole, g.words = []string{""}, !g.invert, false, false
	}
	g.dropRepeatedPatterns()
	hopeless := g.limit == 0 || g.invert && len(g.patterns) == 1 && g.patterns[0] == "" && !g.whole && !g.words
	if hopeless && !g.listOthers {
		t.Exit(exitNoMatch)
	}
	g.compile()
	if len(operands) == 0 && g.recursive {
		g.names = !g.noNames
		g.walk(".", "", nil)
	} else {
		for _, name := range textutil.OrStdin(operands) {
			g.operand(name)
		}
	}
	if g.troubled {
		t.Status = exitTrouble
	} else if !g.matched {
		t.Status = exitNoMatch
	}
}

// With returns grep with a first option, as the scripts egrep, fgrep and rgrep run it.
func With(option string) proc.Func {
	return func(p *proc.Proc) int {
		p.StandsInFor("grep")
		p.Args = slices.Concat([]string{"grep", option}, p.Args[1:])
		return textutil.Main(Main)(p)
	}
}

func (g *grep) dropRepeatedPatterns() {
	seen := map[string]bool{}
	g.patterns = slices.DeleteFunc(g.patterns, func(pattern string) bool {
		repeated := seen[pattern]
		seen[pattern] = true
		return repeated
	})
}

func (g *grep) compile() {
	opts := g.RegexOptions(g.syntax)
	opts.IgnoreCase, opts.Whole, opts.Words = g.ignoreCase, g.whole, g.words && !g.whole
	if g.syntax == regex.Perl {
		g.Need(len(g.patterns) == 1, "-P with several patterns")
		// On text with newlines, PCRE2's anchors depend on how grep has cut it up.
		g.Need(g.eol == '\n' || !g.whole && !strings.Contains(g.patterns[0], "$"), "-Pz with $")
	}
	var err error
	if g.re, err = regex.CompileAny(g.patterns, opts); err != nil {
		g.AbandonIfDeclined(err)
		g.Need(len(g.patterns) == 1 && !g.fromFile, "with an invalid pattern in a list")
		g.Fatalf(exitTrouble, "%s", err.Error())
	}
	if opts.Words && (g.onlyMatching || g.color) && g.syntax != regex.Perl {
		opts.Words = false
		g.anywhere, err = regex.CompileAny(g.patterns, opts)
		g.AbandonIfDeclined(err)
	}
	for _, warning := range g.re.Warnings() {
		g.Warnf("warning: %s", warning)
	}
}

func (g *grep) trouble(name string, reason any) {
	if g.troubled = true; !g.silent {
		g.Warnf("%s: %v", name, reason)
	}
}
