package proc

import (
	"slices"
	"strings"
)

// Flags parses arguments as GNU's getopt_long does, but declines the job on any option that was
// not declared, abbreviations and --help included, and on a missing value. Handlers run in order.
//
// An option's names are written in one string: "-r -R --recursive".
type Flags struct {
	// InOrder makes the first operand end the options, as for xargs and env.
	InOrder bool
	// Digits, if set, receives the digits of an option such as -20.
	Digits func(digits string)
	// IsOperand, if set, picks out arguments that only look like options, such as chmod's -x.
	IsOperand func(arg string) bool
	// Subcommand, if set, is named when an option declines.
	Subcommand string
	// BeforeDashes is, after Parse, how many operands came before "--", or -1 without one.
	BeforeDashes int

	proc    *Proc
	options []option
}

type arity int

const (
	noValue arity = iota
	requiredValue
	optionalValue
)

type option struct {
	names  string
	arity  arity
	handle func(value string, given bool)
}

// Flags returns an empty parser.
func (p *Proc) Flags() *Flags { return &Flags{proc: p} }

func (f *Flags) add(names string, arity arity, handle func(string, bool)) {
	f.options = append(f.options, option{names, arity, handle})
}

// On declares an option without a value.
func (f *Flags) On(names string, handle func()) {
	f.add(names, noValue, func(string, bool) { handle() })
}

// Bool declares an option that sets a variable.
func (f *Flags) Bool(names string, set *bool) {
	f.add(names, noValue, func(string, bool) { *set = true })
}

// Ignore declares options without a value that change nothing here.
func (f *Flags) Ignore(names string) { f.add(names, noValue, func(string, bool) {}) }

// Value declares an option that needs a value: -n5, -n 5, --lines=5 or --lines 5.
func (f *Flags) Value(names string, handle func(value string)) {
	f.add(names, requiredValue, func(value string, _ bool) { handle(value) })
}

// String declares an option whose last value is kept.
func (f *Flags) String(names string, set *string) {
	f.add(names, requiredValue, func(value string, _ bool) { *set = value })
}

// Optional declares an option whose value, if any, is attached: -i.bak or --in-place=.bak.
func (f *Flags) Optional(names string, handle func(value string, given bool)) {
	f.add(names, optionalValue, handle)
}

func (f *Flags) find(name string) option {
	f.proc.Check()
	for _, option := range f.options {
		for declared := range strings.SplitSeq(option.names, " ") {
			if declared == name {
				return option
			}
		}
	}
	f.proc.Decline("%s", strings.TrimSpace(f.Subcommand+" "+name))
	return option{}
}

// Parse handles the options among args, usually p.Args[1:], and returns the operands.
func (f *Flags) Parse(args []string) (operands []string) {
	if _, set := f.proc.LookupEnv("POSIXLY_CORRECT"); set {
		f.proc.Decline("with POSIXLY_CORRECT")
	}
	f.BeforeDashes = -1
	for len(args) > 0 {
		arg, rest := args[0], args
		switch args = args[1:]; {
		case arg == "--":
			f.BeforeDashes = len(operands)
			return append(operands, args...)
		case len(arg) < 2 || arg[0] != '-' || (f.IsOperand != nil && f.IsOperand(arg)):
			if f.InOrder {
				return slices.Clip(rest) // No copy, since some utilities come back after each operand.
			}
			operands = append(operands, arg)
		case arg[1] == '-':
			name, value, given := strings.Cut(arg, "=")
			args = f.apply(f.find(name), name, value, given, args)
		default:
			args = f.parseCluster(arg[1:], args)
		}
	}
	return operands
}

func (f *Flags) parseCluster(letters string, args []string) []string {
	for letters != "" {
		if rest := strings.TrimLeft(letters, "0123456789"); f.Digits != nil && rest != letters {
			f.Digits(letters[:len(letters)-len(rest)])
			letters = rest
			continue
		}
		name := "-" + letters[:1]
		option := f.find(name)
		if letters = letters[1:]; option.arity != noValue {
			return f.apply(option, name, letters, letters != "", args)
		}
		option.handle("", false)
	}
	return args
}

func (f *Flags) apply(option option, name, value string, given bool, args []string) []string {
	if option.arity == noValue && given {
		f.proc.Decline("%s with a value", name)
	}
	if option.arity == requiredValue && !given {
		if len(args) == 0 {
			f.proc.Decline("%s without a value", name)
		}
		value, given, args = args[0], true, args[1:]
	}
	option.handle(value, given)
	return args
}
