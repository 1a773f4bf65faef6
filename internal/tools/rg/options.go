package rg

import (
	"math"
	"regexp"
	"strings"

	"github.com/berth/berth/internal/tools/proc"
)

// A report is what is printed for each file.
type report uint8

const (
	reportLines report = iota
	reportCount
	reportMatchCount
	reportWith
	reportWithout
)

// A choice is an option that has a default until it is turned on or off.
type choice uint8

const (
	undecided choice = iota
	on
	off
)

type options struct {
	patterns []string
	// casing is the last of i, s and S, and boundary the last of w and x.
	casing, boundary byte
	fixed, invert    bool
	limit            int

	listFiles, sorted       bool
	hidden, noIgnore, noGit bool
	noParents, text         bool
	unrestricted, maxDepth  int
	globs, caseless         []string
	typeChoices             []typeChoice

	report                      report
	quiet, silent, onlyMatching bool
	names, numbers              choice
	heading, column, vimgrep    bool
	nullAfterName               bool
	replacement                 *string
	before, after, maxColumns   int
	contextIsBoth               bool
}

// shortWithEquals matches -e=x, whose "=" ripgrep drops and GNU's convention keeps.
var shortWithEquals = regexp.MustCompile(`^-[a-zA-Z0]*[egtTrmMABC]=`)

func (r *rg) parse() []string {
	r.options = options{limit: math.MaxInt, maxDepth: math.MaxInt}
	for _, arg := range r.Args[1:] {
		r.Need(!shortWithEquals.MatchString(arg), arg)
	}
	r.Need(r.Getenv("RIPGREP_CONFIG_PATH") == "", "with a configuration file")
	flags := r.Flags()
	r.declareMatching(flags)
	r.declareFiles(flags)
	r.declareOutput(flags)
	operands := flags.Parse(r.Args[1:])
	r.noIgnore, r.hidden = r.noIgnore || r.unrestricted >= 1, r.hidden || r.unrestricted >= 2
	r.Need(r.unrestricted <= 2, "-uuu")
	if !r.listFiles && r.patterns == nil {
		r.Need(len(operands) > 0, "without a pattern")
		r.patterns, operands = operands[:1], operands[1:]
	}
	if r.report == reportCount && r.onlyMatching {
		r.report = reportMatchCount
	}
	if r.report == reportMatchCount && r.invert {
		r.report = reportCount
	}
	if r.column = r.column || r.vimgrep; r.column && r.numbers == undecided {
		r.numbers = on
	}
	return operands
}

func (r *rg) declareMatching(flags *proc.Flags) {
	flags.Value("-e --regexp", func(pattern string) { r.patterns = append(r.patterns, pattern) })
	for letter, long := range map[byte]string{'i': "ignore-case", 's': "case-sensitive", 'S': "smart-case"} {
		flags.On("-"+string(letter)+" --"+long, func() { r.casing = letter })
	}
	flags.On("-w --word-regexp", func() { r.boundary = 'w' })
	flags.On("-x --line-regexp", func() { r.boundary = 'x' })
	flags.Bool("-F --fixed-strings", &r.fixed)
	flags.Bool("-v --invert-match", &r.invert)
	flags.Bool("-a --text", &r.text)
	flags.Value("-m --max-count", r.CountInto(&r.limit, 1))
}

// value declares an option whose value ripgrep would take for another option if it began with a dash.
func (r *rg) value(flags *proc.Flags, names string, handle func(string)) {
	flags.Value(names, func(value string) {
		r.Need(!strings.HasPrefix(value, "-"), "with the value "+value)
		handle(value)
	})
}

func (r *rg) declareFiles(flags *proc.Flags) {
	flags.Bool("--files", &r.listFiles)
	flags.Bool("-. --hidden", &r.hidden)
	flags.Bool("--no-ignore", &r.noIgnore)
	flags.Bool("--no-ignore-vcs", &r.noGit)
	flags.Bool("--no-ignore-parent", &r.noParents)
	flags.On("-u --unrestricted", func() { r.unrestricted++ })
	flags.Value("--max-depth --maxdepth", r.CountInto(&r.maxDepth, 0))
	r.value(flags, "-g --glob", func(glob string) { r.globs = append(r.globs, glob) })
	r.value(flags, "--iglob", func(glob string) { r.caseless = append(r.caseless, glob) })
	flags.Value("-t --type", func(name string) { r.chooseType(name, true) })
	flags.Value("-T --type-not", func(name string) { r.chooseType(name, false) })
	flags.Value("--sort", func(by string) {
		r.Need(by == "path", "--sort "+by)
		r.sorted = true
	})
	flags.Bool("--sort-files", &r.sorted)
	flags.Ignore("--no-config")
}

func (r *rg) declareOutput(flags *proc.Flags) {
	for kind, names := range map[report]string{
		reportCount: "-c --count", reportMatchCount: "--count-matches",
		reportWith: "-l --files-with-matches", reportWithout: "--files-without-match",
	} {
		flags.On(names, func() {
			r.Need(r.report == reportLines || r.report == kind, "with two kinds of report")
			r.report = kind
		})
	}
	flags.Bool("-q --quiet", &r.quiet)
	flags.Bool("--no-messages", &r.silent)
	flags.Bool("-o --only-matching", &r.onlyMatching)
	flags.On("-H --with-filename", func() { r.names = on })
	flags.On("-I --no-filename", func() { r.names = off })
	flags.On("-n --line-number", func() { r.numbers = on })
	flags.On("-N --no-line-number", func() { r.numbers = off })
	flags.Bool("--heading", &r.heading)
	flags.On("--no-heading", func() { r.heading = false })
	flags.Bool("--column", &r.column)
	flags.Bool("--vimgrep", &r.vimgrep)
	flags.Bool("-0 --null", &r.nullAfterName)
	flags.Value("-M --max-columns", r.CountInto(&r.maxColumns, 0))
	flags.Value("-r --replace", func(text string) { r.replacement = &text })
	flags.Value("--color", func(when string) { r.Need(when == "never" || when == "auto", "--color "+when) })
	// -C cancels an earlier -A and -B, and either of those cancels it.
	flags.Value("-C --context", func(lines string) {
		r.before, r.after, r.contextIsBoth = r.Count(lines, 0), r.Count(lines, 0), true
	})
	for names, into := range map[string]*int{"-A --after-context": &r.after, "-B --before-context": &r.before} {
		flags.Value(names, func(lines string) {
			if r.contextIsBoth {
				r.before, r.after, r.contextIsBoth = 0, 0, false
			}
			*into = r.Count(lines, 0)
		})
	}
}
