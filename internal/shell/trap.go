package shell

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/shell/quote"
)

// conditions are what a trap can be set on, in the order of their numbers.
var conditions = strings.Fields(`EXIT SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGBUS SIGFPE SIGKILL SIGUSR1 SIGSEGV SIGUSR2
	SIGPIPE SIGALRM SIGTERM SIGSTKFLT SIGCHLD SIGCONT SIGSTOP SIGTSTP SIGTTIN SIGTTOU SIGURG SIGXCPU SIGXFSZ SIGVTALRM
	SIGPROF SIGWINCH SIGIO SIGPWR SIGSYS DEBUG ERR RETURN`)

const lastSignal = 31

// traps holds a shell's trap actions. No signal is ever sent here, so only the shell's own
// conditions fire.
type traps struct {
	actions map[string]string
	// inherited is what a subshell's trap builtin shows until it sets one: its parent's traps.
	inherited map[string]string
	// running lists the conditions whose action is being run.
	running []string
	// status is $? from before the innermost of those.
	status int
}

func (t *traps) catches(condition string) bool {
	return len(t.actions) > 0 && t.actions[condition] != ""
}

func (t *traps) inTrap() bool { return len(t.running) > 0 }

func (t *traps) shown() map[string]string {
	if t.inherited != nil {
		return t.inherited
	}
	return t.actions
}

func (t *traps) forSubshell(keepErr bool) traps {
	child := traps{inherited: t.shown()}
	if slices.Contains(t.running, "ERR") {
		child.running, child.status = []string{"ERR"}, t.status
	}
	for condition, action := range t.actions {
		if action == "" || condition == "ERR" && keepErr {
			child.actions = with(child.actions, condition, action)
		}
	}
	return child
}

// hideTraps removes the traps that a function does not inherit, and returns them.
func (sh *Shell) hideTraps() map[string]string {
	var hidden map[string]string
	for condition, action := range sh.traps.actions {
		if condition == "DEBUG" || condition == "RETURN" || condition == "ERR" && !sh.has(errtrace) {
			hidden, sh.traps.actions = with(hidden, condition, action), without(sh.traps.actions, condition)
		}
	}
	return hidden
}

func (sh *Shell) revealTraps(hidden map[string]string) {
	for condition, action := range hidden {
		if _, replaced := sh.traps.actions[condition]; !replaced {
			sh.traps.actions = with(sh.traps.actions, condition, action)
		}
	}
}

func (sh *Shell) runTrap(condition string) {
	t := &sh.traps
	if !t.catches(condition) || slices.Contains(t.running, condition) {
		return
	}
	status, pipeStatus, line, lastArg, outer := sh.status, sh.pipeStatus, sh.line, sh.lastArg, t.status
	t.running, t.status = append(t.running, condition), status
	defer func() { t.running, t.status = slices.Clip(t.running[:len(t.running)-1]), outer }()
	kind := sourceKind{label: "trap", line: line}
	if condition == "EXIT" {
		kind.line = 1
	} else {
		sh.traceLevel++
		defer func() { sh.traceLevel-- }()
	}
	if sh.runSource(t.actions[condition], kind); sh.unwinding() {
		decline("break, continue or return out of a trap")
	}
	sh.status, sh.pipeStatus, sh.line, sh.lastArg = status, pipeStatus, line, lastArg
}

func (sh *Shell) runExitTrap() {
	if sh.traps.catches("EXIT") && !slices.Contains(sh.traps.running, "EXIT") {
		sh.conditions, sh.loops = 0, 0
		sh.untilExit(func() { sh.runTrap("EXIT") })
		sh.traps.actions = nil
	}
}

func (sh *Shell) conditionNamed(spec string) (string, bool) {
	if n, ok := parseInteger(spec); ok {
		if n > lastSignal && n <= 64 {
			declineFlag("a trap on signal %d", n)
		}
		if n < 0 || n > lastSignal {
			return "", false
		}
		return conditions[n], true
	}
	name := strings.ToUpper(spec)
	if strings.Contains(name, "RTM") || sh.dash && (strings.HasPrefix(name, "SIG") || slices.Index(conditions, name) > lastSignal) {
		declineFlag("a trap on %s", spec)
	}
	if slices.Contains(conditions, "SIG"+name) {
		name = "SIG" + name
	}
	return name, slices.Contains(conditions, name)
}

func builtinTrap(sh *Shell, c call) int {
	opts, args, ok := sh.parseOptions(c, "lp")
	switch {
	case !ok:
		return 2
	case opts.has('l'):
		return sh.print(signalTable())
	case opts.has('p') || len(args) == 0:
		return sh.showTraps(args)
	}
	action := args[0]
	if _, isCondition := sh.conditionNamed(action); isCondition && (len(args) == 1 || strings.Trim(action, "0123456789") == "") {
		action = "-"
	} else if args = args[1:]; len(args) == 0 {
		return sh.usage()
	}
	sh.traps.inherited = nil
	return sh.eachCondition(args, func(condition string) {
		switch {
		case action == "-":
			sh.traps.actions = without(sh.traps.actions, condition)
		case condition == "SIGCHLD", action == "" && (condition == "SIGPIPE" || condition == "SIGTERM" && sh.machine.HasDeadline()):
			declineFlag("this trap on %s", condition)
		default:
			sh.traps.actions = with(sh.traps.actions, condition, action)
		}
	})
}

func (sh *Shell) eachCondition(specs []string, visit func(condition string)) int {
	status := 0
	for _, spec := range specs {
		if condition, ok := sh.conditionNamed(spec); ok {
			visit(condition)
		} else {
			status = sh.fail(1, "%s: invalid signal specification", spec)
		}
	}
	return status
}

func (sh *Shell) showTraps(specs []string) int {
	sh.notInDash("listing traps")
	shown := sh.traps.shown()
	if len(specs) == 0 {
		specs = slices.SortedFunc(maps.Keys(shown), func(a, b string) int {
			return slices.Index(conditions, a) - slices.Index(conditions, b)
		})
	}
	return sh.eachCondition(specs, func(condition string) {
		if action, ok := shown[condition]; ok {
			sh.print("trap -- " + quote.Single(action) + " " + condition + "\n")
		}
	})
}

// signalTable is what trap -l and kill -l print.
func signalTable() string {
	var table strings.Builder
	column := 0
	for n := 1; n <= 64; n++ {
		name := signalName(n)
		if name == "" {
			continue
		}
		column++
		table.WriteString(padLeft(strconv.Itoa(n), 2) + ") " + name + "\t\t\t\t\n"[(column+4)%5:][:1])
	}
	return table.String() + "\n"
}

func signalName(n int) string {
	const firstRealTime, lastRealTime = 34, 64
	switch {
	case n <= lastSignal:
		return conditions[n]
	case n < firstRealTime:
		return ""
	case n < 50:
		return strings.TrimSuffix("SIGRTMIN+"+strconv.Itoa(n-firstRealTime), "+0")
	}
	return strings.TrimSuffix("SIGRTMAX-"+strconv.Itoa(lastRealTime-n), "-0")
}

func padLeft(text string, width int) string {
	return strings.Repeat(" ", max(0, width-len(text))) + text
}
