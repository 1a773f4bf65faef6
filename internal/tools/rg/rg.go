// Package rg is ripgrep 13, as it behaves when its output is no terminal.
package rg

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"syscall"

	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/regex"
	"github.com/berth/berth/internal/tools/textutil"
	"github.com/berth/berth/internal/view"
)

const (
	exitNoMatch = 1
	exitTrouble = 2
)

type rg struct {
	*textutil.Tool
	options
	re        *regex.Regexp
	overrides *ruleList

	searched, matched, troubled bool
	// printed says that a file has had lines printed, so that the next needs a separator.
	printed          bool
	scratch, decoded []byte
}

// Main is rg.
func Main(t *textutil.Tool) {
	r := &rg{Tool: t}
	operands := r.parse()
	if !r.listFiles {
		r.compile()
	}
	r.overrides = r.parseOverrides()
	if stdin := proc.FileOf(t.Stdin); len(operands) == 0 && !r.listFiles && (stdin == nil || stdin.Stat().Kind == view.KindFile) {
		operands = []string{"-"}
	}
	if r.names == undecided && (len(operands) != 1 || r.vimgrep) {
		r.names = on
	}
	for _, name := range operands {
		r.operand(name)
	}
	if len(operands) == 0 {
		if r.walkFrom(".", ""); !r.searched && !r.listFiles {
			r.trouble("No files were searched, which means ripgrep probably applied a filter you didn't expect.\n" +
				"Running with --debug will show why files are being skipped.")
		}
	}
	if r.troubled {
		t.Status = exitTrouble
	} else if !r.matched {
		t.Status = exitNoMatch
	}
}

func (r *rg) compile() {
	opts := r.RegexOptions(regex.Rust)
	opts.Bytes, opts.IgnoreCase, opts.Words, opts.Whole = false, r.casing == 'i', r.boundary == 'w', r.boundary == 'x'
	for i, pattern := range r.patterns {
		if r.fixed {
			r.patterns[i] = regexp.QuoteMeta(pattern)
		}
		// ripgrep joins patterns with a bare "|", which lets flags and groups of one reach the next.
		r.Need(len(r.patterns) == 1 || r.fixed || r.replacement == nil && !flagsPattern.MatchString(pattern), "with flags or groups in several patterns")
		r.Need(r.boundary != 'x' || r.fixed || !slices.Contains([]byte(pattern), '|'), "-x with alternatives")
		r.Need(!slices.Contains([]byte(pattern), '\n'), "with a newline in its pattern")
	}
	var err error
	r.re, err = regex.CompileAny(r.patterns, opts)
	r.AbandonIfDeclined(err)
	if some, upper := r.re.HasLiteral(); r.casing == 'S' && some && !upper {
		opts.IgnoreCase = true
		r.re, err = regex.CompileAny(r.patterns, opts)
		r.AbandonIfDeclined(err)
	}
	needsSpans := r.onlyMatching || r.column || r.replacement != nil || r.report == reportMatchCount
	r.Need(!needsSpans || r.boundary != 'w' && !r.re.MatchesEmpty(), "showing empty matches or words")
	r.Need(!needsSpans || r.maxColumns == 0 && !r.invert && r.before+r.after == 0 || r.report != reportLines, "with this mix of options")
	r.Need(!r.column || r.replacement == nil, "with columns of replacements")
	r.Need(r.after == 0 || r.limit > 1<<30, "-m with context")
}

var flagsPattern = regexp.MustCompile(`\(\?[^:]`)

func (r *rg) trouble(message string) {
	if r.troubled = true; !r.silent {
		r.Out.Flush()
		fmt.Fprintln(r.Stderr, message)
	}
}

func (r *rg) operand(name string) {
	in, err := r.Open(name)
	if err != nil {
		r.Need(errors.Is(err, syscall.ENOENT), "on a path that it cannot open")
		message := name + ": No such file or directory (os error 2)"
		if r.sorted {
			message = name + ": IO error for operation on " + message
		}
		r.trouble(message)
		return
	}
	defer in.Close()
	switch {
	case name == "-":
		r.Need(!r.listFiles, "--files -")
		r.search(in, "<stdin>", true)
	case in.Info.IsDir():
		if r.names == undecided {
			r.names = on
		}
		r.walkFrom(name, withSlash(name))
	case r.listFiles:
		r.list(name)
	default:
		r.search(in, name, true)
	}
}

func (r *rg) list(name string) {
	if r.found(); r.nullAfterName {
		r.Out.Text(name + "\x00")
	} else {
		r.Out.Text(name + "\n")
	}
}

func (r *rg) found() {
	if r.matched = true; r.quiet {
		r.Exit(0)
	}
}
