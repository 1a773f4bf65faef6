package shell

import (
	"strings"

	"github.com/berth/berth/internal/shell/script"
)

// unwinding reports whether break, continue or return is leaving the current commands.
func (sh *Shell) unwinding() bool { return sh.breaking > 0 || sh.continuing > 0 || sh.returning }

func (sh *Shell) runList(stmts []*script.Stmt) {
	for _, s := range stmts {
		if sh.run(s); sh.unwinding() {
			return
		}
	}
}

// runCondition runs commands whose failure is no error.
func (sh *Shell) runCondition(stmts ...*script.Stmt) bool {
	sh.conditions++
	sh.runList(stmts)
	sh.conditions--
	return sh.status == 0
}

func (sh *Shell) run(s *script.Stmt) {
	if sh.has(noexec) {
		return
	}
	sh.machine.Tick()
	sh.Descend()
	line := sh.line
	switch {
	case s.Background:
		sh.runInBackground(s)
	case s.Negated:
		sh.runNegated(s)
	default:
		trapped := sh.traps.catches("ERR")
		if sh.runRedirected(s) && sh.status != 0 {
			sh.failed(s, trapped)
		}
	}
	sh.line = line
	sh.Ascend()
}

func (sh *Shell) runNegated(s *script.Stmt) {
	// Bash shields the inside of a negated command only if errexit is on when it starts.
	before := sh.conditions
	if sh.has(errexit) {
		sh.conditions++
	}
	own := sh.runRedirected(s)
	sh.conditions = before
	switch s.Cmd.(type) {
	case *script.Simple, *script.Subshell, *script.Pipeline:
	case *script.Cond, *script.ArithCommand:
		defer sh.notePipeStatus()
	default:
		if own {
			return // a compound command whose redirection failed is not negated
		}
	}
	if !sh.returning {
		sh.status = statusOf(sh.status != 0)
	}
}

// failed runs the ERR trap, if it was set when the command began, and applies errexit.
func (sh *Shell) failed(s *script.Stmt, trapped bool) {
	if sh.conditions > 0 || sh.returning {
		return
	}
	if trapped {
		switch sh.line = sh.errLine; s.Cmd.(type) {
		case *script.Simple, *script.Subshell:
			sh.line = s.Line
		}
		sh.runTrap("ERR")
	}
	if sh.has(errexit) {
		if sh.evalInFunction {
			decline("errexit within eval or source within a function") // bash 5.2.15 adds a complaint of its own
		}
		sh.exit(sh.status)
	}
}

// runRedirected runs a statement's command. It reports whether a failure is the statement's own,
// and not that of a command within it, which has been dealt with.
func (sh *Shell) runRedirected(s *script.Stmt) bool {
	defer sh.closeSubstitutions(len(sh.substitutions))
	switch c := s.Cmd.(type) {
	case *script.Simple:
		sh.announce(s)
		sh.runSimple(s, c, s == sh.finalCommand)
	case *script.Subshell:
		sh.note(s)
		child := sh.fork()
		child.loops = 0
		sh.status = child.liveAs(s)
	default:
		if len(s.Redirects) > 0 {
			undo, ok := sh.redirect(s.Redirects)
			defer sh.restore(undo)
			if !ok {
				sh.status = 1
				return true
			}
			sh.redirected++
			defer func() { sh.redirected-- }()
		}
		return sh.runCompound(s)
	}
	sh.notePipeStatus()
	return true
}

func (sh *Shell) notePipeStatus() {
	if len(sh.pipeStatus) != 1 || sh.pipeStatus[0] != sh.status {
		sh.pipeStatus = []int{sh.status}
	}
}

func (sh *Shell) note(s *script.Stmt) {
	if sh.line = s.Line; !sh.traps.inTrap() {
		sh.command, sh.errLine = s, s.Line
	}
}

// announce notes the command that is about to run, and runs the DEBUG trap.
func (sh *Shell) announce(s *script.Stmt) {
	if sh.note(s); sh.traps.catches("DEBUG") {
		sh.runTrap("DEBUG")
	}
}

func (sh *Shell) runCompound(s *script.Stmt) (own bool) {
	switch c := s.Cmd.(type) {
	case *script.Pipeline:
		sh.runPipeline(c)
		return true
	case *script.Cond:
		sh.announce(s)
		sh.status = sh.conditional(c)
		sh.notePipeStatus()
		return true
	case *script.ArithCommand:
		sh.announce(s)
		value, ok := sh.arithmeticCommand(c.Expr)
		sh.status = statusOf(ok && value != 0)
		sh.notePipeStatus()
		return true
	case *script.AndOr:
		sh.runAndOr(c)
	case *script.Group:
		sh.runList(c.Body)
	case *script.If:
		sh.runIf(c)
	case *script.While:
		sh.runWhile(c)
	case *script.For:
		sh.runFor(s, c)
	case *script.ArithFor:
		sh.runArithFor(s, c)
	case *script.Case:
		sh.runCase(s, c)
	case *script.Function:
		sh.define(c)
	case *script.Timed:
		// The times of the isolate say nothing about those of Linux.
		decline("time")
	}
	return false
}

func (sh *Shell) runAndOr(c *script.AndOr) {
	for i, s := range c.Stmts {
		switch {
		case sh.unwinding(), i > 0 && c.Or[i-1] == (sh.status == 0):
		case i < len(c.Or):
			sh.runCondition(s)
		default:
			sh.run(s)
		}
	}
}

func (sh *Shell) runIf(c *script.If) {
	for i, body := range c.Bodies {
		taken := i == len(c.Conds) || sh.runCondition(c.Conds[i]...)
		if sh.unwinding() {
			return
		}
		if taken {
			sh.runList(body)
			return
		}
	}
	sh.status = 0
}

// leavesLoop takes in a break or continue, and reports whether the loop ends.
func (sh *Shell) leavesLoop() bool {
	if sh.breaking > 0 {
		sh.breaking--
		return true
	}
	if sh.continuing > 0 {
		sh.continuing--
	}
	return sh.unwinding() || sh.has(noexec)
}

// loop runs a body for as long as next allows. The status is that of the last turn.
func (sh *Shell) loop(body []*script.Stmt, next func() bool) {
	status := 0
	sh.loops++
	for {
		more := next()
		if sh.unwinding() {
			if status = sh.status; sh.leavesLoop() {
				break
			}
			continue
		}
		if !more {
			break
		}
		sh.runList(body)
		if status = sh.status; sh.leavesLoop() {
			break
		}
	}
	sh.loops--
	sh.status = status
}

func (sh *Shell) runWhile(c *script.While) {
	sh.loop(c.Body, func() bool { return sh.runCondition(c.Cond...) != c.Until })
}

func (sh *Shell) runFor(s *script.Stmt, c *script.For) {
	if !script.IsName(c.Name) {
		sh.errorf("`%s': not a valid identifier", c.Name)
		sh.status = 1
		return
	}
	sh.line = s.Line
	items, ok := sh.expandWords(c.Items), true
	sh.loop(c.Body, func() bool {
		if len(items) == 0 {
			return false
		}
		sh.traceHeader(s)
		sh.announce(s)
		if v, _ := sh.find(c.Name); v.is(nameref) {
			if !script.IsName(items[0]) || v.is(readonly) {
				decline("a loop over this name reference")
			}
			v = sh.edit(c.Name)
			v.text, v.assigned = items[0], true
		} else if c.Name != "_" {
			ok = sh.set(c.Name, items[0])
		}
		items = items[1:]
		return ok
	})
	if !ok {
		sh.status = 1
	}
}

func (sh *Shell) arithmeticCommand(expr *script.Word) (int64, bool) {
	text := sh.expandText(expr)
	if sh.has(xtrace) {
		sh.traceText("(( " + text + " ))")
	}
	return sh.evaluate(text, "((")
}

func (sh *Shell) runArithFor(s *script.Stmt, c *script.ArithFor) {
	ok, step := true, c.Init
	holds := func(expr *script.Word) bool {
		if sh.announce(s); strings.TrimSpace(expr.Raw) == "" {
			sh.traceText("(( 1 ))")
			return true
		}
		var value int64
		value, ok = sh.arithmeticCommand(expr)
		return ok && value != 0
	}
	sh.loop(c.Body, func() bool {
		holds(step)
		step = c.Step
		return ok && holds(c.Cond)
	})
	if !ok {
		sh.status = 1
	}
}

func (sh *Shell) runCase(s *script.Stmt, c *script.Case) {
	sh.line = s.Line
	sh.traceHeader(s)
	sh.announce(s)
	subject, status, falling := sh.expandText(c.Subject), 0, false
	for _, arm := range c.Arms {
		if !falling && !sh.matchesAny(arm.Patterns, subject) {
			continue
		}
		if status = 0; len(arm.Body) > 0 {
			sh.runList(arm.Body)
			status = sh.status
		}
		if falling = arm.End == ";&"; arm.End == ";;" || sh.unwinding() {
			break
		}
	}
	sh.status = status
}

func (sh *Shell) matchesAny(patterns []*script.Word, subject string) bool {
	for _, w := range patterns {
		if sh.compile(sh.expandPattern(w), subject, sh.has(nocasematch), false).Match(subject) {
			return true
		}
	}
	return false
}
