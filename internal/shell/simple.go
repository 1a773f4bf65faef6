package shell

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/shell/script"
)

// A function is a definition with what the shell knows about it.
type function struct {
	*script.Function
	file               string
	exported, readonly bool
	lineUnsure         bool
}

// A call is an expanded simple command.
type call struct {
	args []string
	// arrays holds the array literals among a declaration's arguments, by position.
	arrays map[int]*script.Assignment
	// last says that nothing is left for the shell to do afterwards, so a program takes its place.
	last bool
}

func (c call) shifted(n int) call {
	if len(c.arrays) > 0 {
		decline("an array literal after command or builtin")
	}
	c.args = c.args[n:]
	return c
}

func (sh *Shell) expandCall(words []*script.Word) call {
	c := call{args: make([]string, 0, len(words))}
	for _, w := range words {
		switch a := w.Assign; {
		case a == nil, !a.IsArray && sh.braces(w) != nil:
			c.args = sh.expandWord(c.args, w)
		case a.IsArray:
			if c.arrays == nil {
				c.arrays = map[int]*script.Assignment{}
			}
			c.arrays[len(c.args)] = a
			c.args = append(c.args, a.Name)
		default:
			head := strings.TrimSuffix(w.Raw, a.Value.Raw)
			if a.HasIndex {
				head = sh.expandText(sh.session.scan(head, script.Key))
			}
			c.args = append(c.args, head+sh.expandText(a.Value))
		}
	}
	return c
}

func (sh *Shell) runSimple(s *script.Stmt, simple *script.Simple, last bool) {
	sh.substituted = false
	c := sh.expandCall(simple.Args)
	if len(c.args) == 0 {
		sh.runAssignments(simple.Assigns, s.Redirects)
		return
	}
	var prefix scope
	if len(simple.Assigns) > 0 {
		prefix = sh.prefixScope(simple.Assigns)
	}
	sh.traceCall(c)
	c.last = last && !sh.traps.catches("EXIT") && !sh.traps.catches("ERR")
	name := c.args[0]
	f, builtin := sh.functions[name], builtins[name]
	switch {
	case f == nil && builtin == nil:
		sh.status = sh.runProgram(c, prefix, s.Redirects)
	case name == "exec" && f == nil && len(c.args) == 1:
		sh.status = sh.redirectShell(s.Redirects)
	default:
		sh.status = sh.runInternal(c, f, prefix, s.Redirects)
	}
	sh.lastArg = c.args[len(c.args)-1]
}

func (sh *Shell) runAssignments(assigns []*script.Word, redirects []*script.Redirect) {
	for _, w := range assigns {
		sh.assign(w.Assign)
	}
	undo, ok := sh.redirect(redirects)
	sh.restore(undo)
	if sh.lastArg = ""; !ok || !sh.substituted {
		sh.status = statusOf(ok)
	}
}

// runInternal runs a function, or a builtin if f is nil.
func (sh *Shell) runInternal(c call, f *function, prefix scope, redirects []*script.Redirect) int {
	if len(redirects) > 0 {
		if f == nil && c.args[0] == "command" && c.args[len(c.args)-1] == "exec" {
			decline("command exec")
		}
		undo, ok := sh.redirect(redirects)
		defer sh.restore(undo)
		if !ok {
			return 1
		}
	}
	if f != nil {
		return sh.callFunction(f, c.args, prefix)
	}
	if prefix.vars != nil {
		if c.args[0] != "read" {
			sh.notInDash("an assignment in front of a builtin")
		}
		sh.scopes = append(sh.scopes, prefix)
		defer sh.popScope()
	}
	return sh.runBuiltin(c)
}

func (sh *Shell) define(definition *script.Function) {
	f := &function{Function: definition, file: "environment", exported: sh.has(allexport) && !sh.dash, lineUnsure: sh.lineUnsure}
	if len(sh.frames) > 0 {
		f.file = sh.where()
	} else if sh.invocation == "s" {
		f.file = "main"
	}
	if builtins[f.Name] != nil || !script.IsName(f.Name) {
		sh.notInDash("the function " + f.Name)
	}
	if old := sh.functions[f.Name]; old != nil {
		if f.exported = f.exported || old.exported; old.readonly {
			sh.status = 1
			sh.errorf("%s: readonly function", f.Name)
			return
		}
	}
	sh.functions, sh.status = with(sh.functions, f.Name, f), 0
}

func (sh *Shell) callFunction(f *function, args []string, locals scope) int {
	sh.enterCall()
	outerArgs, loops, line, unsure, getopts := sh.args, sh.loops, sh.line, sh.lineUnsure, sh.getopts
	hidden := sh.hideTraps()
	locals.function = true
	sh.scopes = append(sh.scopes, locals)
	sh.frames = append(sh.frames, frame{name: f.Name, source: f.file, line: line})
	sh.args, sh.loops = args[1:], 0
	defer func() {
		if sh.scopes[len(sh.scopes)-1].vars["OPTIND"] != nil {
			sh.getopts = getopts
		}
		sh.popScope()
		sh.frames = slices.Clip(sh.frames[:len(sh.frames)-1])
		sh.args, sh.loops, sh.line, sh.lineUnsure = outerArgs, loops, line, unsure
		sh.revealTraps(hidden)
		sh.calls--
	}()
	sh.line = f.Body.Line
	sh.lineUnsure = f.lineUnsure
	sh.run(f.Body)
	sh.returning = false
	sh.runTrap("RETURN")
	return sh.status
}
