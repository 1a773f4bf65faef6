package shell

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// numericOperand reads the optional number of exit, return, shift, break and continue.
func (sh *Shell) numericOperand(c call, fallback int64) (int64, bool) {
	args := operands(c)
	if len(args) == 0 {
		return fallback, true
	}
	n, ok := parseInteger(args[0])
	if n < 0 || n > 255 || len(args) < len(c.args)-1 {
		sh.notInDash(sh.builtin + " " + args[0])
	}
	if !ok {
		sh.fail(2, "%s: numeric argument required", args[0])
	} else if len(args) > 1 {
		sh.fail(1, "too many arguments")
		sh.abortAll()
	}
	return n, ok
}

func (sh *Shell) statusOperand(c call, fallback int) int {
	n, ok := sh.numericOperand(c, int64(fallback))
	if !ok {
		return 2
	}
	return int(n & 0xff)
}

func builtinExit(sh *Shell, c call) int {
	status := sh.status
	if slices.Contains(sh.traps.running, "EXIT") {
		status = sh.traps.status
	}
	if status = sh.statusOperand(c, status); sh.runsString && sh.functionScope() == 0 {
		sh.exit(status)
	}
	sh.exitHere(status)
	return 0
}

func builtinReturn(sh *Shell, c call) int {
	if len(c.args) == 1 && sh.traps.inTrap() && !slices.Contains(sh.traps.running, "EXIT") {
		decline("return without a status in a trap")
	}
	if sh.bareFork && sh.evalInFunction {
		decline("return through eval in a pipeline")
	}
	status := sh.statusOperand(c, sh.status)
	if n := len(sh.frames); n == 0 || n == 1 && sh.frames[0].line == 0 && sh.functionScope() == 0 {
		return sh.fail(2, "can only `return' from a function or sourced script")
	}
	sh.returning = true
	return status
}

func builtinBreak(sh *Shell, c call) int {
	if sh.strayLoops {
		decline("%s after an error within a loop", sh.builtin)
	}
	if sh.loops == 0 {
		return sh.fail(0, "only meaningful in a `for', `while', or `until' loop")
	}
	n, ok := sh.numericOperand(c, 1)
	switch {
	case !ok:
		sh.exit(sh.status | 128)
	case n <= 0:
		sh.breaking = sh.loops
		return sh.fail(1, "%s: loop count out of range", operands(c)[0])
	case c.args[0] == "break":
		sh.breaking = int(min(n, int64(sh.loops)))
	default:
		sh.continuing = int(min(n, int64(sh.loops)))
	}
	return 0
}

func builtinShift(sh *Shell, c call) int {
	n, ok := sh.numericOperand(c, 1)
	switch {
	case !ok:
		return 1
	case n < 0:
		return sh.fail(1, "%s: shift count out of range", operands(c)[0])
	case n > int64(len(sh.args)):
		sh.notInDash("shifting too far")
		return 1
	}
	sh.args = sh.args[n:]
	return 0
}

func builtinCaller(sh *Shell, c call) int {
	args, top := operands(c), len(sh.frames)-1
	if top < 0 {
		return 1
	}
	if len(args) == 0 {
		source := "NULL"
		if top > 0 {
			source = sh.frames[top-1].source
		}
		return sh.print(strconv.Itoa(sh.frames[top].line) + " " + source + "\n")
	}
	n, ok := parseInteger(args[0])
	if !ok || n < 0 {
		declineFlag("caller %s", args[0])
	}
	if n >= int64(top) {
		return 1
	}
	outer := sh.frames[top-int(n)-1]
	return sh.print(fmt.Sprintln(sh.frames[top-int(n)].line, outer.name, outer.source))
}

func builtinSet(sh *Shell, c call) int {
	args := c.args[1:]
	if len(args) == 0 {
		return sh.listVariables(0)
	}
	if !sh.checkSetLetters(args) {
		return 2
	}
	replace := false
	for len(args) > 0 && args[0] != "" && (args[0][0] == '-' || args[0][0] == '+') {
		word := args[0]
		if args = args[1:]; word == "--" || word == "-" {
			if replace = word == "--"; !replace {
				sh.options &^= xtrace
			}
			break
		}
		for _, letter := range []byte(word[1:]) {
			o, known := optionByLetter(letter)
			if letter == 'o' {
				if len(args) == 0 || args[0] == "" || args[0][0] == '-' || args[0][0] == '+' {
					sh.notInDash("listing options")
					sh.showOptions(setOptions, word[0] == '+', "set")
					continue
				}
				if o, known = findOption(setOptions, args[0]); !known {
					return sh.fail(2, "%s: invalid option name", args[0])
				}
				args = args[1:]
			}
			if !known {
				declineFlag("set %s", word)
			}
			sh.setOption(o, word[0] == '-')
		}
	}
	if replace || len(args) > 0 {
		sh.args = slices.Clip(args)
		sh.argChanges++
	}
	return 0
}

// checkSetLetters rejects an unknown letter, as bash does before it applies any option.
func (sh *Shell) checkSetLetters(args []string) bool {
	for i := 0; i < len(args) && len(args[i]) > 1 && args[i] != "--" && (args[i][0] == '-' || args[i][0] == '+'); i++ {
		word := args[i]
		for _, letter := range []byte(word[1:]) {
			if letter == 'o' {
				if i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") {
					i++
				}
				break
			}
			if _, known := optionByLetter(letter); !known && strings.IndexByte("ir?", letter) < 0 {
				sh.fail(2, "%s: invalid option", string([]byte{word[0], letter}))
				return sh.usage() == 0
			}
		}
	}
	return true
}

// showOptions lists options, if reusable as commands of the builtin named.
func (sh *Shell) showOptions(table []optionName, reusable bool, command string) {
	for _, o := range table {
		words := [...]string{"off", "+o", "-u"}
		if sh.has(o.bit) {
			words = [...]string{"on", "-o", "-s"}
		}
		switch {
		case !reusable:
			sh.print(fmt.Sprintf("%-15s\t%s\n", o.name, words[0]))
		case command == "set":
			sh.print("set " + words[1] + " " + o.name + "\n")
		default:
			sh.print("shopt " + words[2] + " " + o.name + "\n")
		}
	}
}

func builtinShopt(sh *Shell, c call) int {
	opts, names, ok := sh.parseOptions(c, "psuoq")
	if !ok {
		return 2
	}
	if opts.has('s') && opts.has('u') {
		return sh.fail(1, "cannot set and unset shell options simultaneously")
	}
	table, command, kind := shoptOptions, "shopt", "shell option"
	if opts.has('o') {
		table, command, kind = setOptions, "set", "option"
	}
	changing := opts.has('s') || opts.has('u')
	show := func(o optionName) {
		if !opts.has('q') {
			sh.showOptions([]optionName{o}, opts.has('p'), command)
		}
	}
	for _, o := range table {
		if len(names) == 0 && (!changing || sh.has(o.bit) == opts.has('s')) {
			show(o)
		}
	}
	status := 0
	for _, name := range names {
		switch o, known := findOption(table, name); {
		case !known:
			status = max(status, sh.fail(statusOf(changing && opts.has('o')), "%s: invalid %s name", name, kind))
		case changing:
			sh.setOption(o, opts.has('s'))
		default:
			show(o)
			status = max(status, statusOf(sh.has(o.bit)))
		}
	}
	return status
}

// getoptsState is how far getopts has read into a cluster of options.
type getoptsState struct {
	// index is the argument that holds the cluster, and offset the next letter in it, or 0.
	index, offset int
}

func builtinGetopts(sh *Shell, c call) int {
	_, args, ok := sh.parseOptions(c, "")
	if !ok {
		return 2
	}
	if len(args) < 2 {
		return sh.usage()
	}
	spec, silent := strings.CutPrefix(args[0], ":")
	name, words := args[1], args[2:]
	if len(words) == 0 {
		words = sh.args
	}
	index, err := strconv.Atoi(cmp.Or(sh.text("OPTIND"), "1"))
	state := sh.getopts
	if err != nil || sh.isReadonly("OPTARG") || sh.isReadonly(name) || !isASCII(spec) ||
		state.offset > 0 && (state.index != index || index > len(words) || state.offset >= len(words[index-1])) {
		declineFlag("getopts in this state")
	}
	state.index = min(max(index, 1), len(words)+1)
	result, argument, problem := state.next(spec, words)
	if index = state.index; !sh.set("OPTIND", strconv.Itoa(index)) {
		declineFlag("getopts with a read-only OPTIND")
	}
	sh.getopts = state
	status := statusOf(result != "")
	switch {
	case problem != "" && silent:
		sh.set("OPTARG", result)
		if result = "?"; problem == missingArgument {
			result = ":"
		}
	case problem != "" || result == "":
		if level, _ := strconv.Atoi(cmp.Or(sh.text("OPTERR"), "1")); problem != "" && level != 0 {
			sh.writeError(sh.name + ": " + problem + " -- " + result + "\n")
		}
		sh.remove("OPTARG")
		result = "?"
	case argument == nil:
		v := sh.edit("OPTARG")
		v.text, v.assigned = "", false
	default:
		sh.set("OPTARG", *argument)
	}
	if r, valid := parseReference(name); !valid || r.indexed {
		return sh.invalidName(name)
	}
	sh.set(name, result)
	return status
}

const missingArgument = "option requires an argument"

// next reads one option. letter is empty at the end of them.
func (s *getoptsState) next(spec string, words []string) (letter string, argument *string, problem string) {
	if s.index > len(words) {
		return "", nil, ""
	}
	word := words[s.index-1]
	if s.offset == 0 {
		if word == "--" {
			s.index++
		}
		if len(word) < 2 || word[0] != '-' || word == "--" {
			return "", nil, ""
		}
		s.offset = 1
	}
	letter, rest := word[s.offset:s.offset+1], word[s.offset+1:]
	takesValue := letter != ":" && strings.Contains(spec, letter) && strings.HasPrefix(spec[strings.Index(spec, letter)+1:], ":")
	if s.offset++; rest == "" || takesValue {
		s.index, s.offset = s.index+1, 0
	}
	switch {
	case letter == ":" || !strings.Contains(spec, letter):
		return letter, nil, "illegal option"
	case !takesValue:
		return letter, nil, ""
	case rest != "":
		return letter, &rest, ""
	case s.index > len(words):
		return letter, nil, missingArgument
	}
	s.index++
	return letter, &words[s.index-2], ""
}
