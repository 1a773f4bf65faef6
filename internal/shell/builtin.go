package shell

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/shell/printf"
	"github.com/berth/berth/internal/shell/quote"
)

type builtin func(sh *Shell, c call) int

var builtins map[string]builtin

func init() {
	constant := func(status int) builtin { return func(*Shell, call) int { return status } }
	builtins = map[string]builtin{
		".": builtinSource, ":": constant(0), "[": builtinTest, "alias": builtinAlias, "break": builtinBreak,
		"builtin": builtinBuiltin, "caller": builtinCaller, "cd": builtinCd, "command": builtinCommand,
		"continue": builtinBreak, "declare": builtinDeclare, "dirs": builtinDirs, "echo": builtinEcho,
		"eval": builtinEval, "exec": builtinExec, "exit": builtinExit, "export": builtinExport, "false": constant(1),
		"getopts": builtinGetopts, "hash": builtinHash, "let": builtinLet, "local": builtinDeclare,
		"mapfile": builtinMapfile, "popd": builtinPopd, "printf": builtinPrintf, "pushd": builtinPushd,
		"pwd": builtinPwd, "read": builtinRead, "readarray": builtinMapfile, "readonly": builtinExport,
		"return": builtinReturn, "set": builtinSet, "shift": builtinShift, "shopt": builtinShopt,
		"source": builtinSource, "test": builtinTest, "trap": builtinTrap, "true": constant(0), "type": builtinType,
		"typeset": builtinDeclare, "umask": builtinUmask, "unalias": builtinUnalias, "unset": builtinUnset,
		"wait": builtinWait,
	}
}

// dashBuiltins are those whose ordinary use is the same in dash.
var dashBuiltins = strings.Fields(`. : [ break cd command continue echo eval exec exit export false local printf pwd read
	readonly return set shift test trap true unset wait`)

var usages = map[string]string{
	".":         "filename [arguments]",
	"alias":     "[-p] [name[=value] ... ]",
	"builtin":   "[shell-builtin [arg ...]]",
	"caller":    "[expr]",
	"cd":        "[-L|[-P [-e]] [-@]] [dir]",
	"command":   "[-pVv] command [arg ...]",
	"declare":   "[-aAfFgiIlnrtux] [name[=value] ...] or declare -p [-aAfFilnrtux] [name ...]",
	"dirs":      "[-clpv] [+N] [-N]",
	"eval":      "[arg ...]",
	"exec":      "[-cl] [-a name] [command [argument ...]] [redirection ...]",
	"export":    "[-fn] [name[=value] ...] or export -p",
	"getopts":   "optstring name [arg ...]",
	"hash":      "[-lr] [-p pathname] [-dt] [name ...]",
	"local":     "[option] name[=value] ...",
	"mapfile":   "[-d delim] [-n count] [-O origin] [-s count] [-t] [-u fd] [-C callback] [-c quantum] [array]",
	"popd":      "[-n] [+N | -N]",
	"printf":    "[-v var] format [arguments]",
	"pushd":     "[-n] [+N | -N | dir]",
	"pwd":       "[-LP]",
	"read":      "[-ers] [-a array] [-d delim] [-i text] [-n nchars] [-N nchars] [-p prompt] [-t timeout] [-u fd] [name ...]",
	"readarray": "[-d delim] [-n count] [-O origin] [-s count] [-t] [-u fd] [-C callback] [-c quantum] [array]",
	"readonly":  "[-aAf] [name[=value] ...] or readonly -p",
	"set":       "[-abefhkmnptuvxBCEHPT] [-o option-name] [--] [-] [arg ...]",
	"shopt":     "[-pqsu] [-o] [optname ...]",
	"source":    "filename [arguments]",
	"trap":      "[-lp] [[arg] signal_spec ...]",
	"type":      "[-afptP] name [name ...]",
	"typeset":   "[-aAfFgiIlnrtux] name[=value] ... or typeset -p [-aAfFilnrtux] [name ...]",
	"umask":     "[-p] [-S] [mode]",
	"unalias":   "[-a] name [name ...]",
	"unset":     "[-f] [-v] [-n] [name ...]",
	"wait":      "[-fn] [-p var] [id ...]",
}

func (sh *Shell) runBuiltin(c call) int {
	name, outer := c.args[0], sh.builtin
	if sh.dash && !slices.Contains(dashBuiltins, name) {
		sh.notInDash(name)
	}
	if len(c.args) > 1 && c.args[1] == "--help" && !slices.Contains([]string{"echo", "test", "[", ":", "true", "false"}, name) {
		declineFlag("%s --help", name)
	}
	sh.builtin = name
	status := builtins[name](sh, c)
	sh.builtin = outer
	return status
}

// fail reports an error of the running builtin, and returns the status.
func (sh *Shell) fail(status int, format string, args ...any) int {
	sh.errorf("%s: %s", sh.builtin, fmt.Sprintf(format, args...))
	return status
}

func (sh *Shell) invalidName(name string) int {
	return sh.fail(1, "`%s': not a valid identifier", name)
}

func (sh *Shell) usage() int {
	sh.notInDash("a misuse of " + sh.builtin)
	sh.writeError(sh.builtin + ": usage: " + sh.builtin + " " + usages[sh.builtin] + "\n")
	return 2
}

// print writes a builtin's output, and returns its status.
func (sh *Shell) print(text string) int {
	if text == "" {
		return 0
	}
	if err := writeTo(sh.files[1], text); err != nil {
		if sh.builtin != "echo" {
			declineFlag("%s with unwritable output", sh.builtin)
		}
		return sh.fail(1, "write error: %v", err)
	}
	return 0
}

// options are those given to a builtin.
type options struct {
	// on and off hold the letters after - and +, in order.
	on, off string
	values  map[byte]string
}

func (o options) has(letter byte) bool { return strings.IndexByte(o.on, letter) >= 0 }

// parseOptions reads a builtin's options. In spec, a colon follows a letter that takes a value, and a
// leading + allows that sign too. It reports a misuse itself.
func (sh *Shell) parseOptions(c call, spec string) (opts options, operands []string, ok bool) {
	spec, plus := strings.CutPrefix(spec, "+")
	args := c.args[1:]
	for len(args) > 0 && len(args[0]) > 1 && (args[0][0] == '-' || plus && args[0][0] == '+') {
		word := args[0]
		if word == "--help" || sh.dash && !slices.Contains([]string{"read -r", "unset -f", "unset -v", "command -v", "cd -P", "pwd -P", "cd --", "printf --"}, sh.builtin+" "+word) {
			declineFlag("%s %s", sh.builtin, word)
		}
		if args = args[1:]; word == "--" {
			break
		}
		for i := 1; i < len(word); i++ {
			at := strings.IndexByte(spec, word[i])
			if at < 0 || word[i] == ':' {
				sh.fail(2, "%s: invalid option", word[:1]+word[i:i+1])
				return opts, nil, sh.usage() == 0
			}
			if word[0] == '+' {
				opts.off += word[i : i+1]
			} else {
				opts.on += word[i : i+1]
			}
			if !strings.HasPrefix(spec[at+1:], ":") {
				continue
			}
			value := word[i+1:]
			if value == "" && len(args) == 0 {
				sh.fail(2, "-%c: option requires an argument", word[i])
				return opts, nil, sh.usage() == 0
			} else if value == "" {
				value, args = args[0], args[1:]
			}
			if opts.values == nil {
				opts.values = map[byte]string{}
			}
			opts.values[word[i]] = value
			break
		}
	}
	return opts, args, true
}

// echoText is what echo prints, in bash and in GNU's program.
func echoText(args []string, dialect quote.Dialect, escapes bool) string {
	end := "\n"
	for ; len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' && strings.Trim(args[0][1:], "neE") == ""; args = args[1:] {
		for _, letter := range args[0][1:] {
			if letter == 'n' {
				end = ""
			} else {
				escapes = letter == 'e'
			}
		}
	}
	return decodeWords(args, dialect, escapes, end)
}

func decodeWords(args []string, dialect quote.Dialect, escapes bool, end string) string {
	if escapes {
		args = slices.Clone(args)
		for i, arg := range args {
			var stopped bool
			if args[i], stopped = dialect.Decode(arg); stopped {
				return strings.Join(args[:i+1], " ")
			}
		}
	}
	return strings.Join(args, " ") + end
}

func builtinEcho(sh *Shell, c call) int {
	args := c.args[1:]
	switch {
	case sh.dash && len(args) > 0 && args[0] == "-n":
		return sh.print(decodeWords(args[1:], quote.DashEcho, true, ""))
	case sh.dash:
		return sh.print(decodeWords(args, quote.DashEcho, true, "\n"))
	}
	text := echoText(args, quote.Echo, sh.has(xpgEcho))
	if !isASCII(text) && sh.inCLocale() && strings.Contains(strings.ToLower(strings.Join(args, "")), `\u`) {
		declineFlag(`echo \u in the C locale`)
	}
	return sh.print(text)
}

func builtinPrintf(sh *Shell, c call) int {
	opts, args, ok := sh.parseOptions(c, "v:")
	if !ok {
		return 2
	}
	target, valid := parseReference(opts.values['v'])
	if opts.has('v') && !valid {
		sh.invalidName(opts.values['v'])
		return 2
	}
	if len(args) == 0 {
		return sh.usage()
	}
	var text strings.Builder
	printer := printf.Printer{
		Write:    func(piece string) { sh.print(piece) },
		Complain: func(message string) { sh.fail(1, "%s", message) },
		Portable: sh.dash,
		Bytes:    sh.inCLocale(),
		UTC:      sh.inUTC(),
	}
	if !opts.has('v') {
		return printer.Print(args[0], args[1:])
	}
	printer.Write = func(piece string) { text.WriteString(piece) }
	status := printer.Print(args[0], args[1:])
	if printer.Stopped() {
		declineFlag("printf -v that ends early")
	}
	if value, _, _ := strings.Cut(text.String(), "\x00"); !sh.locate(target).set(value, false) {
		return 1
	}
	return status
}

func builtinLet(sh *Shell, c call) int {
	args := operands(c)
	if len(args) == 0 {
		return sh.fail(1, "expression expected")
	}
	var value int64
	for _, arg := range args {
		var ok bool
		if value, ok = sh.evaluate(arg, "let"); !ok {
			return 1
		}
	}
	return statusOf(value != 0)
}

// operands returns the arguments of a builtin that takes no options but --.
func operands(c call) []string {
	if len(c.args) > 1 && c.args[1] == "--" {
		return c.args[2:]
	}
	return c.args[1:]
}
