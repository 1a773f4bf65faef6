package shell

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/shell/printf"
	"github.com/berth/berth/internal/shell/quote"
)

// output writes a program's result, and declines if that fails.
func (p *process) output(text string) int {
	if text != "" {
		_, _ = (&stream{file: p.files[1]}).Write([]byte(text))
	}
	return 0
}

func declineHelp(args []string) {
	if len(args) == 2 && (args[1] == "--help" || args[1] == "--version") {
		declineFlag("%s %s", args[0], args[1])
	}
}

func programStatus(status int) func(*process, []string, []string) int {
	return func(_ *process, args, _ []string) int {
		declineHelp(args)
		return status
	}
}

func programEcho(p *process, args, _ []string) int {
	declineHelp(args)
	return p.output(echoText(args[1:], quote.GNUEcho, false))
}

func programPrintf(p *process, args, _ []string) int {
	if declineHelp(args); len(args) < 2 || args[1] == "--" {
		declineFlag("printf without a format")
	}
	printer := printf.Printer{Portable: true, Write: func(text string) { p.output(text) }}
	return printer.Print(args[1], args[2:])
}

// programTest is GNU's test, in the forms on which it agrees with dash and bash.
func programTest(p *process, args, _ []string) int {
	declineHelp(args)
	if slices.Contains(args, "<") || slices.Contains(args, ">") || slices.Contains(args, "-l") {
		declineFlag("the program test with this operator")
	}
	name := args[0][strings.LastIndexByte(args[0], '/')+1:]
	return builtinTest(&Shell{process: *p, dash: true}, call{args: append([]string{name}, args[1:]...)})
}

func programPwd(p *process, args, _ []string) int {
	if len(args) > 2 || len(args) == 2 && args[1] != "-P" {
		declineFlag("the program pwd %s", args[1])
	}
	return p.output(must(p.machine.RealPath(p.dir, ".")) + "\n")
}

func (p *process) printEnvironment(env []string, terminator string) int {
	if p.unordered || slices.ContainsFunc(env, func(entry string) bool { return strings.HasPrefix(entry, functionPrefix) }) {
		declineFlag("listing this environment")
	}
	p.machine.MindLent("listing the environment")
	for _, entry := range env {
		p.output(entry + terminator)
	}
	return 0
}

func programPrintenv(p *process, args, env []string) int {
	names, terminator := args[1:], "\n"
	if len(names) > 0 && (names[0] == "-0" || names[0] == "--null") {
		names, terminator = names[1:], "\x00"
	}
	if len(names) == 0 {
		return p.printEnvironment(env, terminator)
	}
	status := 0
	for _, name := range names {
		if strings.HasPrefix(name, "-") || strings.HasPrefix(name, functionPrefix) || name == "_" && p.unordered {
			declineFlag("printenv %s", name)
		}
		if value, ok := lookupEnv(env, name); ok && !strings.Contains(name, "=") {
			p.output(value + terminator)
		} else {
			p.mindLent(name)
			status = 1
		}
	}
	return status
}

// A flagReader reads the leading options of a program that runs another, as getopt_long does.
type flagReader struct {
	program string
	args    []string
	// valued lists the letters that take a value, and optional those whose value must be attached.
	valued, optional string
	long             map[string]byte
}

// each calls handle for every option, and declines one that it does not accept.
func (r *flagReader) each(handle func(letter byte, value string) bool) (operands []string) {
	for len(r.args) > 0 && len(r.args[0]) > 1 && r.args[0][0] == '-' {
		word := r.args[0]
		if r.args = r.args[1:]; word == "--" {
			break
		}
		letters := word[1:]
		if name, value, attached := strings.Cut(word, "="); word[1] == '-' {
			letter := r.long[name[2:]]
			if letters = string(letter) + value; attached && (value == "" || !strings.Contains(r.valued+r.optional, string(letter))) {
				declineFlag("%s %s", r.program, word)
			}
		}
		for letters != "" {
			letter, value := letters[0], ""
			if letters = letters[1:]; strings.IndexByte(r.valued+r.optional, letter) >= 0 {
				value, letters = letters, ""
			}
			if value == "" && strings.IndexByte(r.valued, letter) >= 0 {
				if len(r.args) == 0 {
					declineFlag("%s %s without a value", r.program, word)
				}
				value, r.args = r.args[0], r.args[1:]
			}
			if !handle(letter, value) {
				declineFlag("%s %s", r.program, word)
			}
		}
	}
	return r.args
}

func withoutVariable(env []string, name string) []string {
	return slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
}

func programEnv(p *process, args, env []string) int {
	terminator, dir := "\n", ""
	env = slices.Clone(env)
	flags := flagReader{program: "env", args: args[1:], valued: "uC", long: map[string]byte{
		"ignore-environment": 'i', "null": '0', "unset": 'u', "chdir": 'C',
	}}
	rest := flags.each(func(letter byte, value string) bool {
		switch letter {
		case 'i':
			env, p.unordered = nil, false
		case '0':
			terminator = "\x00"
		case 'u':
			p.mindLent(value)
			env = withoutVariable(env, value)
		case 'C':
			dir = value
		default:
			return false
		}
		return letter == 'i' || letter == '0' || value != "" && !strings.Contains(value, "=")
	})
	if len(rest) > 0 && rest[0] == "-" {
		env, rest = nil, rest[1:]
	}
	for ; len(rest) > 0 && strings.Contains(rest[0], "="); rest = rest[1:] {
		name, _, _ := strings.Cut(rest[0], "=")
		if name == "" || slices.Contains(steeringNames, name) {
			declineFlag("env %s", rest[0])
		}
		if i := slices.IndexFunc(env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") }); i >= 0 {
			env[i] = rest[0]
		} else {
			env = append(env, rest[0])
		}
	}
	if len(rest) == 0 && dir == "" {
		return p.printEnvironment(env, terminator)
	}
	var err error
	if dir != "" {
		p.dir, err = p.machine.Chdir(p.dir, dir)
	}
	if err != nil || len(rest) == 0 || terminator != "\n" {
		declineFlag("env with these operands")
	}
	return p.execOrDecline(rest, env, nil)
}

// execOrDecline runs a program for another, whose words for a failure to start are not imitated.
func (p *process) execOrDecline(args, env []string, prepare func(*process)) int {
	status, err := p.execvp(args, env, prepare)
	if err != nil {
		lacks(args[0])
	}
	return status
}

func parseDuration(text string) (time.Duration, bool) {
	unit := time.Second
	if n := len(text) - 1; n > 0 {
		if i := strings.IndexByte("smhd", text[n]); i >= 0 {
			text, unit = text[:n], []time.Duration{time.Second, time.Minute, time.Hour, 24 * time.Hour}[i]
		}
	}
	value, err := strconv.ParseFloat(text, 64)
	return time.Duration(math.Ceil(value * float64(unit))), err == nil && strings.Trim(text, "0123456789.") == "" && value < 1e5
}

func programTimeout(p *process, args, env []string) int {
	expiredStatus := 124
	flags := flagReader{program: "timeout", args: args[1:], valued: "ks", long: map[string]byte{
		"kill-after": 'k', "signal": 's', "preserve-status": 0x01,
	}}
	plainSignal := true
	rest := flags.each(func(letter byte, value string) bool {
		switch letter {
		case 'k':
			_, ok := parseDuration(value)
			return ok
		case 's':
			name := strings.TrimPrefix(value, "SIG")
			plainSignal = name == "TERM" || name == "15"
			return plainSignal || slices.Contains([]string{"KILL", "9", "INT", "2", "HUP", "1"}, name)
		}
		expiredStatus = 128 + 15
		return letter == 0x01
	})
	if len(rest) < 2 {
		declineFlag("timeout without a command")
	}
	limit, ok := parseDuration(rest[0])
	if !ok {
		declineFlag("timeout %s", rest[0])
	}
	if limit == 0 {
		return p.execOrDecline(rest[1:], env, nil)
	}
	status := 0
	if !p.machine.Within(limit, func() { status = p.execOrDecline(rest[1:], env, nil) }) {
		return status
	}
	if !plainSignal {
		declineFlag("timeout with this signal")
	}
	return expiredStatus
}
