package inspect

import (
	"slices"
	"strings"
)

// A wrapper is a program that runs the one named among its arguments.
type wrapper struct {
	// valued lists the short options that take a value, and long the long ones.
	valued string
	long   []string
	// inert lists the options with which it runs nothing.
	inert string
	// operands counts the arguments between its options and the program.
	operands int
	// assigns says that NAME=value may come before the program.
	assigns bool
}

var wrappers = map[string]wrapper{
	"builtin": {},
	"chroot":  {operands: 1},
	"command": {inert: "vV"},
	"doas":    {valued: "uC"},
	"env":     {valued: "uC", long: []string{"--unset", "--chdir"}, inert: "S", assigns: true},
	"exec":    {valued: "a"},
	"flock":   {valued: "wE", long: []string{"--timeout"}, operands: 1},
	"ionice":  {valued: "cn", inert: "p"},
	"nice":    {valued: "n", long: []string{"--adjustment"}},
	"nohup":   {},
	"setsid":  {},
	"stdbuf":  {valued: "ioe"},
	"strace":  {valued: "eopsu"},
	"sudo":    {valued: "CDghpRTUu", long: []string{"--user", "--group", "--chdir"}, inert: "lve", assigns: true},
	"taskset": {inert: "p", operands: 1},
	"time":    {valued: "fo", long: []string{"--format", "--output"}},
	"timeout": {valued: "ks", long: []string{"--kill-after", "--signal"}, operands: 1},
	"watch":   {valued: "n", long: []string{"--interval"}},
	"xargs":   {valued: "adEILnPs", long: []string{"--arg-file", "--delimiter", "--max-args", "--max-procs", "--max-chars"}},
}

// wrapped returns the command that the wrapper runs, if any.
func (w wrapper) wrapped(args []string) []string {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		word := args[0]
		if args = args[1:]; word == "--" {
			break
		}
		takesNext := slices.Contains(w.long, word)
		if !strings.HasPrefix(word, "--") {
			letters := word
			if i := strings.IndexAny(word, w.valued); i >= 0 {
				letters, takesNext = word[:i], i == len(word)-1
			}
			if strings.ContainsAny(letters, w.inert) {
				return nil
			}
		}
		if takesNext && len(args) > 0 {
			args = args[1:]
		}
	}
	for w.assigns && len(args) > 0 && strings.Contains(args[0], "=") {
		args = args[1:]
	}
	args = args[min(w.operands, len(args)):]
	if len(args) > 0 && (strings.HasPrefix(args[0], "-") || strings.Contains(args[0], "{}")) {
		return nil
	}
	return args
}
