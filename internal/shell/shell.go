// Package shell evaluates bash 5.2 inside the isolate's guest, exactly or not at all: on anything
// that it cannot do as bash does, it panics with an *abandon.Declined, which ends the attempt.
//
// Where bash forks, a Shell is copied, sharing its variables until either side writes. Where bash
// jumps to its top level, the evaluator panics with an exit or a discard.
package shell

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/shell/script"
	"github.com/berth/berth/internal/shell/sys"
)

const (
	// maxCalls bounds nested functions, sourced files, evals and shells.
	maxCalls = 1000
	// maxDepth bounds all recursion of the evaluator, so that the host's stack for it stays small.
	maxDepth  = 10000
	workspace = "/workspace"
)

// A Shell is one bash process.
type Shell struct {
	process
	// parent is the shell that it was forked from.
	parent *Shell
	// owner marks the scopes and variables that it may change in place.
	owner  uint64
	scopes []scope
	// These maps are shared with forks, and copied for each change.
	functions map[string]*function
	aliases   map[string]string
	hashed    map[string]hashed
	traps     traps
	options   option

	// dash says that it stands in for dash, and declines wherever the two differ.
	dash bool
	// name is $0, and invocation the letter that $- has for where the script came from.
	name, invocation string
	args             []string
	// argChanges counts the times that set has replaced args.
	argChanges int
	frames     []frame
	// pwd is the working directory by the name that it was entered under.
	pwd       string
	dirStack  []string
	subshells int
	getopts   getoptsState
	started   time.Time

	status     int
	pipeStatus []int
	lastArg    string
	// line is $LINENO. Like bash, it rests at the end of the current line of input, and only some
	// kinds of command set it while they run.
	line    int
	command *script.Stmt
	// finalCommand is the statement after which it has nothing left to do.
	finalCommand *script.Stmt
	// builtin names the running builtin, for its messages.
	builtin string
	// fatalStatus is the status with which a failed expansion ends it.
	fatalStatus int
	// substituted says that the current command has run a command substitution.
	substituted bool
	traceLevel  int
	// fragile is positive where bash recovers from errors in ways that are not imitated.
	fragile int

	// conditions counts the enclosing contexts in which a failure does not trigger errexit.
	conditions int
	loops      int
	// redirected counts the enclosing compound commands that have redirections.
	redirected int
	// runsString says that the shell runs a -c string or a substitution, and not a file or ( ).
	runsString bool
	// errexitLifted says that an eval or source in a condition has turned errexit off for now.
	errexitLifted  bool
	evalInFunction bool
	// bareFork says that it is a simple command in a pipeline or the background.
	bareFork bool
	// lineUnsure says that bash would count lines otherwise. strayLoops says that it would still count loops that a discard has left.
	lineUnsure, strayLoops bool
	// errLine is $LINENO for the ERR trap.
	errLine int
	// breaking and continuing count the loops still to leave.
	breaking, continuing int
	returning            bool
	discarding           discardReach

	// firstInput is the standard input that it started with.
	firstInput *sys.File
	jobs       []*job
	lastJob    int
	// substitutions lists the descriptors of process substitutions, which close with their command.
	substitutions []int
}

// A frame is a running function or sourced file.
type frame struct {
	name, source string
	// line is that of the call.
	line int
}

// exit unwinds a shell that is ending, with its status already set.
type exit struct{}

// discard unwinds to the next line of input, as bash does after most errors in an expansion.
type discard struct{}

// A discardReach says how far the current discard unwinds.
type discardReach uint8

const (
	notDiscarding discardReach = iota
	discardLine
	// discardAll also gives up every eval, sourced file and -c string on the way.
	discardAll
)

func decline(format string, args ...any) { panic(abandon.Decline(abandon.Syntax, format, args...)) }

func declineFlag(format string, args ...any) { panic(abandon.Decline(abandon.Flag, format, args...)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func with[V any](m map[string]V, key string, value V) map[string]V {
	changed := make(map[string]V, len(m)+1)
	maps.Copy(changed, m)
	changed[key] = value
	return changed
}

func without[V any](m map[string]V, key string) map[string]V {
	changed := maps.Clone(m)
	delete(changed, key)
	return changed
}

func statusOf(ok bool) int {
	if ok {
		return 0
	}
	return 1
}

// fork returns a subshell that ends before its parent goes on. Others need detach as well.
func (sh *Shell) fork() *Shell {
	child := *sh
	child.process = sh.process.fork()
	child.parent, child.owner = sh, sh.session.unique()
	child.scopes = slices.Clone(sh.scopes)
	child.frames, child.dirStack = slices.Clip(sh.frames), slices.Clip(sh.dirStack)
	child.jobs, child.substitutions, child.bareFork, child.evalInFunction = nil, nil, false, false
	child.traps = sh.traps.forSubshell(sh.options&errtrace != 0)
	return &child
}

// detach stops a shell and its ancestors from changing in place what a concurrent fork shares.
func (sh *Shell) detach() {
	for ; sh != nil; sh = sh.parent {
		sh.owner = sh.session.unique()
	}
}

// live runs body as the whole life of a shell, and returns its exit status.
func (sh *Shell) live(body func()) int {
	defer sh.closeFiles()
	defer sh.checkKill()
	sh.untilExit(body)
	sh.runExitTrap()
	return sh.status & 0xff
}

func (sh *Shell) untilExit(body func()) {
	defer func() {
		switch r := recover().(type) {
		case nil, exit, discard:
		case brokenPipe:
			if sh.traps.catches("EXIT") || sh.traps.catches("SIGPIPE") || sh.session.top == sh {
				decline("SIGPIPE in a shell that must answer for it")
			}
			sh.status = statusBrokenPipe
		default:
			sh.machine.Propagate(r)
		}
		sh.breaking, sh.continuing, sh.returning, sh.discarding = 0, 0, false, notDiscarding
	}()
	body()
}

// checkKill declines when timeout ends a shell that would have run a trap.
func (sh *Shell) checkKill() {
	if (sh.traps.catches("EXIT") || sh.traps.catches("SIGTERM")) && sh.machine.Expired() {
		decline("a signal to a shell with traps")
	}
}

// exit ends the shell. The EXIT trap runs once functions and redirections have been left.
func (sh *Shell) exit(status int) {
	if sh.traps.catches("EXIT") && !sh.runsString && sh.redirected > 0 {
		decline("an EXIT trap from within a redirected command")
	}
	sh.status = status
	panic(exit{})
}

// exitHere is exit, but runs the EXIT trap with everything still in place.
func (sh *Shell) exitHere(status int) {
	sh.checkBareFork()
	sh.status = status
	sh.runExitTrap()
	panic(exit{})
}

// abort gives up the current line of input.
func (sh *Shell) abort() {
	sh.checkBareFork()
	sh.status, sh.pipeStatus, sh.discarding = 1, []int{1}, discardLine
	panic(discard{})
}

func (sh *Shell) abortAll() {
	sh.checkBareFork()
	sh.status, sh.discarding = 1, discardAll
	panic(discard{})
}

// where is how the shell names the current source in messages.
func (sh *Shell) where() string {
	if n := len(sh.frames); n > 0 {
		return sh.frames[n-1].source
	}
	return sh.name
}

// errorf writes a message to standard error.
func (sh *Shell) errorf(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if sh.dash {
		decline("an error in sh (%s)", message)
	} else if sh.fragile > 0 {
		decline("an error in this place (%s)", message)
	} else if v, _ := sh.find("LANGUAGE"); v.is(exported) {
		decline("an error with $LANGUAGE (%s)", message)
	}
	sh.writeError(sh.where() + ": line " + sh.lineNumber() + ": " + message + "\n")
}

func (sh *Shell) lineNumber() string {
	if sh.lineUnsure {
		decline("a line number within a long command substitution")
	}
	return strconv.Itoa(sh.line)
}

// reportf is errorf for the errors that end the shell at once under errexit, even in a condition.
func (sh *Shell) reportf(format string, args ...any) {
	if sh.errorf(format, args...); sh.has(errexit) && !sh.errexitLifted {
		sh.exitHere(1)
	}
}

func (sh *Shell) abortf(format string, args ...any) {
	sh.reportf(format, args...)
	sh.abort()
}

func (sh *Shell) fatalf(format string, args ...any) {
	sh.reportf(format, args...)
	sh.checkBareFork()
	sh.exit(sh.fatalStatus)
}

// checkBareFork declines where bash, by mistake, runs the EXIT trap of a subshell's parent.
func (sh *Shell) checkBareFork() {
	if sh.bareFork && sh.traps.inherited["EXIT"] != "" {
		decline("a failed expansion in a pipeline, under an EXIT trap,")
	}
}

// notInDash declines what dash lacks or does otherwise.
func (sh *Shell) notInDash(what string) {
	if sh.dash {
		decline("%s in sh", what)
	}
}

// Descend counts a level of the evaluator's recursion.
func (p *process) Descend() {
	if p.depth++; p.depth > maxDepth {
		panic(&abandon.LimitError{Name: "nesting", Value: fmt.Sprint(maxDepth, " levels")})
	}
}

// Ascend undoes Descend. Whoever recovers from a panic restores the depth instead.
func (p *process) Ascend() { p.depth-- }

func (p *process) enterCall() {
	if p.calls++; p.calls > maxCalls {
		panic(&abandon.LimitError{Name: "function nesting", Value: fmt.Sprint(maxCalls, " levels")})
	}
}

// Run runs the host's job as bash -c would.
func Run(host sys.Host) {
	sys.Run(host, func(m *sys.Machine) {
		job, s := m.Job(), newSession(m)
		m.Serve = s.serve
		p := process{machine: m, session: s, umask: 0o022, files: map[int]*sys.File{
			0: m.File(sys.Stdin), 1: m.File(sys.Stdout), 2: m.File(sys.Stderr),
		}}
		var err error
		if p.dir.Path = workspace; job.Cwd != workspace {
			p.dir, err = m.Chdir(p.dir, job.Cwd)
		}
		if err != nil {
			panic(abandon.Decline(abandon.Path, "the working directory %s (%v)", job.Cwd, err))
		}
		sh := newShell(p, "bash", append([]string{"PWD=" + job.Cwd}, job.Env...), false)
		s.top, s.keepShell = sh, job.KeepShell
		status := sh.live(func() { sh.runCommandString(job.Command) })
		if s.background > 0 {
			decline("a command left running in the background")
		}
		m.Await(m.Idle)
		if !job.KeepShell || s.replaced {
			m.Exit(status, "", nil)
			return
		}
		m.Exit(status, sh.pwd, slices.DeleteFunc(sh.environ(""), func(entry string) bool {
			return strings.HasPrefix(entry, "PWD=") || strings.HasPrefix(entry, "SHLVL=")
		}))
	})
}
