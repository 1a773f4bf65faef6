package grep

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/regex"
)

const unset = -1

type options struct {
	patterns    []string
	hasPatterns bool
	fromFile    bool
	syntax      regex.Syntax
	hasSyntax   bool

	ignoreCase, words, whole, invert bool
	limit                            int64
	eol                              byte
	binaryFiles                      string

	recursive, followAll, skipDirs, skipDevices bool
	files, dirs                                 filter

	count, quiet, silent, onlyMatching bool
	listMatching, listOthers           bool
	names, noNames                     bool
	numbers, offsets, nullAfterName    bool
	lineBuffered, color                bool
	label                              string

	before, after int
	// separator goes between groups of lines, if context was asked for.
	separator *string
}

// parse reads the command line, and returns the files.
func (g *grep) parse() []string {
	g.options = options{
		syntax: regex.GrepBasic, limit: math.MaxInt64, eol: '\n', binaryFiles: "binary",
		label: "(standard input)", before: unset, after: unset, separator: new("--"),
	}
	context := unset
	flags := g.Flags()
	g.declareMatching(flags)
	g.declareFiles(flags)
	g.declareOutput(flags)
	for names, into := range map[string]*int{"-A --after-context": &g.after, "-B --before-context": &g.before, "-C --context": &context} {
		flags.Value(names, func(value string) { *into = g.contextLength(value) })
	}
	flags.Digits = func(digits string) { context = g.contextLength(digits) }
	operands := flags.Parse(g.Args[1:])

	if !g.hasPatterns {
		if len(operands) == 0 {
			_, _ = g.Stderr.Write([]byte("Usage: grep [OPTION]... PATTERNS [FILE]...\nTry 'grep --help' for more information.\n"))
			g.Exit(exitTrouble)
		}
		g.addPatterns(operands[0])
		operands = operands[1:]
	}
	if max(g.before, g.after, context) == unset {
		g.separator = nil
	}
	for _, lines := range []*int{&g.before, &g.after} {
		if *lines == unset {
			*lines = max(context, 0)
		}
	}
	return operands
}

func (g *grep) declareMatching(flags *proc.Flags) {
	for names, syntax := range map[string]regex.Syntax{
		"-G --basic-regexp": regex.GrepBasic, "-E --extended-regexp": regex.GrepExtended,
		"-F --fixed-strings": regex.Fixed, "-P --perl-regexp": regex.Perl,
	} {
		flags.On(names, func() {
			if g.hasSyntax && g.syntax != syntax {
				g.Fatalf(exitTrouble, "conflicting matchers specified")
			}
			g.syntax, g.hasSyntax = syntax, true
		})
	}
	flags.Value("-e --regexp", g.addPatterns)
	flags.Value("-f --file", func(name string) {
		if text := g.readOption(name); text != "" {
			g.addPatterns(strings.TrimSuffix(text, "\n"))
		}
		g.hasPatterns, g.fromFile = true, true
	})
	flags.Bool("-i -y --ignore-case", &g.ignoreCase)
	flags.On("--no-ignore-case", func() { g.ignoreCase = false })
	flags.Bool("-w --word-regexp", &g.words)
	flags.Bool("-x --line-regexp", &g.whole)
	flags.Bool("-v --invert-match", &g.invert)
	flags.On("-z --null-data", func() { g.eol = 0 })
	flags.Value("-m --max-count", func(value string) {
		var ok bool
		if g.limit, ok = g.integer(value); !ok {
			g.Fatalf(exitTrouble, "invalid max count")
		}
		g.Need(g.limit >= 0, "with a negative -m")
	})
}

func (g *grep) declareFiles(flags *proc.Flags) {
	flags.On("-r --recursive", func() { g.recursive, g.skipDirs = true, false })
	flags.On("-R --dereference-recursive", func() { g.recursive, g.skipDirs, g.followAll = true, false, true })
	flags.Value("-d --directories", func(action string) {
		g.Need(action == "read" || action == "skip" || action == "recurse", "-d "+action)
		g.recursive, g.skipDirs = action == "recurse", action == "skip"
	})
	flags.Value("-D --devices", func(action string) {
		g.Need(action == "read" || action == "skip", "-D "+action)
		g.skipDevices = action == "skip"
	})
	flags.Value("--include", func(pattern string) { g.files = append(g.files, g.rule(pattern, true)) })
	flags.Value("--exclude", func(pattern string) { g.files = append(g.files, g.rule(pattern, false)) })
	flags.Value("--exclude-dir", func(pattern string) { g.dirs = append(g.dirs, g.rule(trimSlashes(pattern), false)) })
	flags.On("-a --text", func() { g.binaryFiles = "text" })
	flags.On("-I", func() { g.binaryFiles = "without-match" })
	flags.Value("--binary-files", func(kind string) {
		if g.binaryFiles = kind; kind != "binary" && kind != "text" && kind != "without-match" {
			g.Fatalf(exitTrouble, "unknown binary-files type")
		}
	})
	flags.Ignore("-U --binary")
}

func (g *grep) declareOutput(flags *proc.Flags) {
	flags.Bool("-c --count", &g.count)
	flags.Bool("-q --quiet --silent", &g.quiet)
	flags.Bool("-s --no-messages", &g.silent)
	flags.Bool("-o --only-matching", &g.onlyMatching)
	flags.On("-l --files-with-matches", func() { g.listMatching, g.listOthers = true, false })
	flags.On("-L --files-without-match", func() { g.listMatching, g.listOthers = false, true })
	flags.On("-H --with-filename", func() { g.names, g.noNames = true, false })
	flags.On("-h --no-filename", func() { g.names, g.noNames = false, true })
	flags.Bool("-n --line-number", &g.numbers)
	flags.Bool("-b --byte-offset", &g.offsets)
	flags.Bool("-Z --null", &g.nullAfterName)
	flags.Bool("--line-buffered", &g.lineBuffered)
	flags.String("--label", &g.label)
	flags.Value("--group-separator", func(separator string) { g.separator = &separator })
	flags.On("--no-group-separator", func() { g.separator = nil })
	flags.Optional("--color --colour", func(when string, given bool) {
		g.color = when == "always"
		g.Need(!given || when == "never" || when == "auto" || g.color && g.Getenv("GREP_COLORS")+g.Getenv("GREP_COLOR") == "", "--color="+when)
	})
}

func (g *grep) addPatterns(text string) {
	const bytesPerPattern = 64
	g.Charge(int64(bytesPerPattern * (1 + strings.Count(text, "\n"))))
	g.patterns, g.hasPatterns = append(g.patterns, strings.Split(text, "\n")...), true
}

func (g *grep) readOption(name string) string {
	in, err := g.OpenReadable(name)
	if err != nil {
		g.Fatalf(exitTrouble, "%s: %v", name, err)
	}
	defer in.Close()
	text := in.All()
	g.Charge(int64(len(text)))
	return string(text)
}

func (g *grep) integer(value string) (int64, bool) {
	n, err := strconv.ParseInt(strings.TrimLeft(value, " \t\n\v\f\r"), 10, 64)
	g.Need(!errors.Is(err, strconv.ErrRange), "with the number "+value)
	return n, err == nil
}

func (g *grep) contextLength(value string) int {
	n, ok := g.integer(value)
	if !ok || n < 0 {
		g.Fatalf(exitTrouble, "%s: invalid context length argument", value)
	}
	return int(min(n, math.MaxInt32))
}
