package shell

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/shell/script"
	"github.com/berth/berth/internal/shell/sys"
)

// A sourceKind says where some text to run came from.
type sourceKind struct {
	// label follows the shell's name in a syntax error: "-c", "eval".
	label string
	line  int
	// file says that it is the shell's own script, at which any discard ends.
	file bool
	// final says that the shell ends with it, so a program at its end may take the shell's place.
	final bool
	// checked says that bash parsed it along with the command around it.
	checked bool
}

func (sh *Shell) runCommandString(command string) {
	sh.invocation, sh.fatalStatus, sh.runsString = "c", 127, true
	if !sh.dash {
		sh.scopes[0].vars["BASH_EXECUTION_STRING"] = &variable{text: command, assigned: true, owner: sh.owner}
	}
	sh.runSource(command, sourceKind{label: "-c", line: 1, final: true})
}

// runSource parses and runs text, line by line.
func (sh *Shell) runSource(src string, kind sourceKind) {
	parsed, ran, final := sh.parseSource(src, kind.line), false, sh.finalCommand
	sh.finalCommand = nil
	defer func() { sh.finalCommand = final }()
	for i := 0; !sh.unwinding(); i++ {
		if start, found := sh.aliasedLine(src, parsed, i); found {
			kind.line += strings.Count(src[:start], "\n")
			src = sh.expandAliases(src[start:], kind.line)
			parsed, i = sh.parseSource(src, kind.line), 0
		}
		if i == len(parsed.Lines) {
			break
		}
		line := parsed.Lines[i]
		if line.NeedsExtglob && !sh.has(extglob) {
			decline("an extended pattern while extglob is off")
		}
		if line.Warning != "" {
			sh.line = line.WarningLine
			sh.errorf("%s", line.Warning)
		}
		if ran = true; kind.final && i == len(parsed.Lines)-1 && parsed.Err == nil {
			sh.finalCommand = finalCommand(line.Stmts)
		}
		if sh.runLine(line, kind); sh.line != line.Last && !sh.unwinding() {
			// After a discard, bash counts on from the line of the command that failed.
			src, kind.line = src[line.End:], sh.line+1
			parsed, i = sh.parseSource(src, kind.line), -1
		}
	}
	switch {
	case sh.unwinding():
	case parsed.Err != nil:
		sh.syntaxError(parsed.Err, kind)
	case !ran:
		sh.status = 0
	}
}

// finalCommand returns the simple command at the very end of a line, which bash does not fork for.
func finalCommand(stmts []*script.Stmt) *script.Stmt {
	s := stmts[len(stmts)-1]
	if c, ok := s.Cmd.(*script.AndOr); ok && !s.Background && len(stmts) == 1 {
		s = c.Stmts[len(c.Stmts)-1]
	}
	if s.Negated || s.Background || len(s.Redirects) > 0 {
		return nil
	}
	return s
}

func (sh *Shell) parseSource(src string, line int) *script.Script {
	parsed := sh.session.parse(src, line)
	if sh.dash {
		checkPortable(src, parsed)
	}
	return parsed
}

func (sh *Shell) runLine(line *script.Line, kind sourceKind) {
	sh.line = line.Last
	if sh.parent != nil {
		sh.runList(line.Stmts) // a discard ends a subshell
		return
	}
	depth, conditions, loops := sh.depth, sh.conditions, sh.loops
	defer func() {
		if sh.discarding == notDiscarding || sh.discarding == discardAll && !kind.file {
			return
		}
		if sh.discarding == discardAll {
			decline("this error in a script")
		}
		_ = recover()
		sh.strayLoops = sh.strayLoops || sh.loops > loops
		sh.depth, sh.conditions, sh.loops, sh.builtin, sh.discarding = depth, conditions, loops, "", notDiscarding
		if kind.file && sh.has(errexit) {
			decline("a failed expansion in a script under errexit")
		}
	}()
	sh.runList(line.Stmts)
}

func (sh *Shell) syntaxError(err error, kind sourceKind) {
	var fault *script.SyntaxError
	if !errors.As(err, &fault) {
		panic(err)
	}
	if kind.checked || sh.has(expandAliases) && len(sh.aliases) > 0 || kind.label == "trap" || fault.InCond && kind.label != "-c" {
		decline("this syntax error (%s)", fault.Message)
	}
	prefix := sh.where() + ": "
	if kind.label != "" {
		prefix += kind.label + ": "
	}
	prefix += "line " + strconv.Itoa(fault.Line) + ": "
	if fault.InCond {
		if fault.Message != "" {
			sh.writeError(prefix + fault.Message + "\n")
		}
		return
	}
	if sh.writeError(prefix + fault.Message + "\n"); fault.Source != "" {
		sh.writeError(prefix + "`" + fault.Source + "'\n")
	}
	if !fault.Unclosed || sh.status == 0 {
		sh.status = 2
	}
}

// enterEval notes where an eval or source runs, and returns what undoes that.
func (sh *Shell) enterEval() func() {
	lifted, inFunction := sh.errexitLifted, sh.evalInFunction
	sh.errexitLifted, sh.evalInFunction = sh.conditions > 0, sh.functionScope() > 0
	return func() { sh.errexitLifted, sh.evalInFunction = lifted, inFunction }
}

func builtinEval(sh *Shell, c call) int {
	_, args, ok := sh.parseOptions(c, "")
	if !ok {
		return 2
	}
	sh.enterCall()
	sh.traceLevel++
	line := sh.line
	defer func() { sh.calls, sh.traceLevel, sh.line = sh.calls-1, sh.traceLevel-1, line }()
	defer sh.enterEval()()
	sh.runSource(strings.Join(args, " "), sourceKind{label: "eval", line: line})
	return sh.status
}

func builtinSource(sh *Shell, c call) int {
	_, args, ok := sh.parseOptions(c, "")
	if !ok {
		return 2
	}
	if len(args) == 0 {
		sh.fail(2, "filename argument required")
		return sh.usage()
	}
	if !strings.Contains(args[0], "/") || len(args) > 1 {
		sh.notInDash(". with a search or arguments")
	}
	path := sh.findSourced(args[0])
	src, err := sh.readFile(path)
	if errors.Is(err, sys.EISDIR) {
		return sh.fail(1, "%s: is a directory", path)
	} else if err != nil {
		sh.reportf("%s: %v", path, err)
		return 1
	}
	defer sh.enterEval()()
	sh.sourceText(src, path, args[1:])
	sh.runTrap("RETURN")
	return sh.status
}

// findSourced searches PATH for a file. The machine's directories hold programs, which have no dot
// in their names or are none of the workspace's business, so a file here is taken to be the one.
func (sh *Shell) findSourced(name string) string {
	if strings.Contains(name, "/") || !sh.has(sourcepath) {
		return name
	}
	passedSystem := false
	for dir := range strings.SplitSeq(sh.text("PATH"), ":") {
		if isSystemDir(dir) {
			passedSystem = true
		} else if info, err := sh.stat(inDir(dir, name)); err == nil && info.Kind == sys.Regular {
			return inDir(dir, name)
		}
	}
	if passedSystem {
		if _, err := sh.stat(name); err != nil && !strings.Contains(name, ".") || sh.serves(name) {
			declineFlag("source %s, which may be one of the machine's files,", name)
		}
	}
	return name
}

func (sh *Shell) sourceText(src, path string, args []string) {
	sh.enterCall()
	outer, line, debug := sh.args, sh.line, sh.traps.actions["DEBUG"]
	if debug != "" {
		decline("source under a DEBUG trap")
	}
	if len(args) > 0 {
		sh.args = args
	}
	changes := sh.argChanges
	sh.frames = append(sh.frames, frame{name: "source", source: path, line: line})
	sh.traceLevel++
	defer func() {
		if len(args) > 0 && (changes == sh.argChanges || sh.functionScope() > 0) {
			sh.args = outer
		}
		sh.frames = slices.Clip(sh.frames[:len(sh.frames)-1])
		sh.calls, sh.traceLevel, sh.line, sh.returning = sh.calls-1, sh.traceLevel-1, line, false
	}()
	sh.runSource(src, sourceKind{line: 1})
}

// checkPortable declines source that dash would not read as bash does.
func checkPortable(src string, parsed *script.Script) {
	if parsed.Err != nil || !script.IsPOSIX(src) {
		decline("a script for sh that is not plain POSIX")
	}
	for _, line := range parsed.Lines {
		script.Walk(line.Stmts, func(node any) {
			if !isPortable(node) {
				decline("a construct of bash in sh")
			}
		})
	}
}

func isPortable(node any) bool {
	switch n := node.(type) {
	case *script.Cond, *script.ArithCommand, *script.ArithFor, *script.Timed, *script.Process, *script.Bad:
		return false
	case *script.Word:
		return !strings.Contains(n.Raw, "$'") && !strings.Contains(n.Raw, `$"`) && !strings.Contains(n.Raw, "$[") &&
			(n.Assign == nil || !n.Assign.Append && !n.Assign.HasIndex && !n.Assign.IsArray) &&
			(n.Assign != nil || !strings.Contains(n.Raw, "=~"))
	case *script.Redirect:
		return n.Op[0] != '&' && n.Op != "<<<" && n.Var == "" && n.Fd < 10
	case *script.Param:
		return !n.HasIndex && !n.Indirect && strings.Trim(n.Op, ":-=?+#%") == "" && n.Op != ":" &&
			(n.Arg == nil || !strings.ContainsAny(n.Arg.Raw, `'\`))
	case *script.Arith:
		return !strings.Contains(n.Expr.Raw, `"`)
	}
	return true
}
