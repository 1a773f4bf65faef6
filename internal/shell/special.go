package shell

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/berth/berth/internal/shell/array"
	"github.com/berth/berth/internal/shell/script"
	"github.com/berth/berth/internal/tools/locale"
)

// functionPrefix starts the name of an exported function in the environment.
const functionPrefix = "BASH_FUNC_"

// computedNames are the variables that bash maintains. Scripts may read most, and change none here.
var computedNames = strings.Fields(`BASHOPTS BASHPID BASH_ALIASES BASH_ARGC BASH_ARGV BASH_ARGV0 BASH_CMDS BASH_COMMAND
	BASH_LINENO BASH_LOADABLES_PATH BASH_SOURCE BASH_SUBSHELL BASH_VERSINFO COMP_WORDBREAKS DIRSTACK EPOCHREALTIME
	EPOCHSECONDS EUID FUNCNAME GROUPS HISTCMD LINENO PIPESTATUS PPID RANDOM SECONDS SHELLOPTS SRANDOM UID`)

// machineNames describe the Linux machine, unless the script has set them.
var machineNames = []string{"HOSTNAME", "HOSTTYPE", "MACHTYPE"}

// steeringNames change bash, or programs that it runs, in ways that are not imitated.
var steeringNames = strings.Fields(`POSIXLY_CORRECT POSIX_PEDANTIC BASH_COMPAT BASH_XTRACEFD BASH_ENV EXECIGNORE FUNCNEST
	HISTFILESIZE TMOUT LD_PRELOAD LD_LIBRARY_PATH LD_DEBUG LD_AUDIT LD_TRACE_LOADED_OBJECTS LD_SHOW_AUXV
	LOCPATH _POSIX2_VERSION FIND_BLOCK_SIZE JQ_COLORS WHINY_USERS`)

var reserved = func() map[string]bool {
	set := map[string]bool{}
	for _, name := range slices.Concat(computedNames, steeringNames) {
		set[name] = true
	}
	return set
}()

func isReadonlyComputed(name string) bool {
	switch name {
	case "UID", "EUID", "PPID", "SHELLOPTS", "BASHOPTS", "BASH_VERSINFO":
		return true
	}
	return false
}

// admit declines the creation of a variable that means something to bash.
func (sh *Shell) admit(name string) {
	if reserved[name] {
		decline("setting %s", name)
	}
}

// changed reacts to a new value of a variable.
func (sh *Shell) changed(name string) {
	switch name {
	case "PATH":
		sh.hashed = nil
	case "OPTIND":
		if index, _ := strconv.Atoi(sh.text(name)); index <= 1 {
			sh.getopts = getoptsState{}
		}
	case "GLOBIGNORE":
		if sh.options &^= dotglob; sh.text(name) != "" && !sh.dash {
			sh.options |= dotglob
		}
	default:
		if locale.IsVariable(name) && !locale.IsServed(sh.text(name)) {
			decline("the locale %s", sh.text(name))
		}
	}
}

// bytewise reports whether the locale takes the characters of text to be its bytes.
func (sh *Shell) bytewise(text string) bool {
	if isASCII(text) {
		return true
	}
	sh.notInDash("text that is not ASCII")
	return sh.inCLocale()
}

func (sh *Shell) inCLocale() bool {
	return !strings.HasPrefix(cmp.Or(sh.text("LC_ALL"), sh.text("LC_CTYPE"), sh.text("LANG")), "C.")
}

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func scalarOf(text string, attrs attribute) *variable {
	return &variable{text: text, assigned: true, attrs: attrs}
}

func listOf(values ...string) *variable { return &variable{list: array.Of(values...), assigned: true} }

// computed returns a variable that bash maintains, or nil.
func (sh *Shell) computed(name string) *variable {
	if name == "" || name[0] > '_' {
		return nil
	}
	if !reserved[name] && name != "_" && !slices.Contains(machineNames, name) || slices.Contains(steeringNames, name) {
		return nil
	}
	if sh.dash && name != "_" && name != "PPID" && name != "LINENO" {
		return nil
	}
	sh.notInDash("$" + name)
	switch name {
	case "_":
		return scalarOf(sh.lastArg, 0)
	case "LINENO":
		return scalarOf(sh.lineNumber(), 0)
	case "PIPESTATUS":
		statuses := make([]string, len(sh.pipeStatus))
		for i, status := range sh.pipeStatus {
			statuses[i] = strconv.Itoa(status)
		}
		return listOf(statuses...)
	case "FUNCNAME", "BASH_SOURCE", "BASH_LINENO":
		return sh.callStack(name)
	case "BASH_SUBSHELL":
		return scalarOf(strconv.Itoa(sh.subshells), 0)
	case "BASH_COMMAND":
		return scalarOf(must(script.FormatCommand(sh.command)), 0)
	case "BASH_ARGV0":
		return scalarOf(sh.name, 0)
	case "DIRSTACK":
		return listOf(sh.directories()...)
	case "SHELLOPTS":
		return scalarOf(sh.enabledOptions(setOptions), readonly)
	case "BASHOPTS":
		return scalarOf(sh.enabledOptions(shoptOptions), readonly)
	}
	return sh.ambient(name)
}

// ambient returns the computed variables that do not depend on the shell's state.
func (sh *Shell) ambient(name string) *variable {
	now := time.Now()
	switch name {
	case "UID", "EUID":
		return scalarOf("0", integer|readonly)
	case "RANDOM":
		return scalarOf(strconv.FormatInt(sh.machine.Random()&0x7fff, 10), integer)
	case "SRANDOM":
		return scalarOf(strconv.FormatInt(sh.machine.Random(), 10), integer)
	case "SECONDS":
		return scalarOf(strconv.FormatInt(now.Unix()-sh.started.Unix(), 10), integer)
	case "EPOCHSECONDS":
		return scalarOf(strconv.FormatInt(now.Unix(), 10), 0)
	case "EPOCHREALTIME":
		return scalarOf(fmt.Sprintf("%d.%06d", now.Unix(), now.Nanosecond()/1000), 0)
	case "BASH_VERSINFO":
		v := listOf("5", "2", "15", "1", "release", "x86_64-pc-linux-gnu")
		v.attrs = readonly
		return v
	}
	decline("$%s", name)
	return nil
}

func (sh *Shell) callStack(name string) *variable {
	var values []string
	for _, f := range slices.Backward(sh.frames) {
		switch name {
		case "FUNCNAME":
			values = append(values, f.name)
		case "BASH_SOURCE":
			values = append(values, f.source)
		default:
			values = append(values, strconv.Itoa(f.line))
		}
	}
	if name == "FUNCNAME" && sh.functionScope() == 0 {
		return &variable{list: array.Of()}
	}
	return listOf(values...)
}

// newShell starts a shell in a process, as exec does.
func newShell(p process, name string, env []string, dash bool) *Shell {
	sh := &Shell{process: p, name: name, lastArg: name, options: defaultOptions, fatalStatus: 1, dash: dash, started: time.Now()}
	sh.owner, sh.unordered, sh.firstInput = p.session.unique(), dash, p.files[0]
	vars := make(map[string]*variable, len(env)+16)
	sh.scopes = []scope{{vars: vars, owner: sh.owner}}
	for _, entry := range env {
		sh.importVariable(entry)
	}
	define := func(name, value string, attrs attribute) {
		if old := vars[name]; old != nil {
			attrs |= old.attrs
		}
		vars[name] = &variable{text: value, assigned: true, attrs: attrs, owner: sh.owner}
	}
	provide := func(name, value string) {
		if vars[name] == nil {
			define(name, value, 0)
		}
	}
	define("IFS", " \t\n", 0)
	define("PS4", "+ ", 0)
	if sh.pwd = sh.text("PWD"); sh.pwd != sh.dir.Path && !sh.isHere(sh.pwd) {
		sh.pwd = sh.dir.Path
	}
	define("PWD", sh.pwd, exported)
	if dash {
		sh.options = alwaysOn | expandAliases | inheritErrexit | sourcepath
		define("OPTIND", "1", 0)
		provide("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin")
		provide("PS1", "# ")
		provide("PS2", "> ")
		return sh
	}
	delete(vars, "PS1")
	delete(vars, "PS2")
	if old := sh.text("OLDPWD"); old == "" || old != workspace && !sh.isDir(old) {
		vars["OLDPWD"] = &variable{attrs: exported, owner: sh.owner}
	}
	level, _ := strconv.Atoi(sh.text("SHLVL"))
	if level >= 999 {
		decline("a shell nested so deeply")
	}
	define("SHLVL", strconv.Itoa(max(level+1, 0)), exported)
	define("OPTIND", "1", integer)
	define("OPTERR", "1", 0)
	define("BASH", "/usr/bin/bash", 0)
	define("BASH_VERSION", "5.2.15(1)-release", 0)
	provide("OSTYPE", "linux-gnu")
	provide("SHELL", "/bin/bash")
	provide("TERM", "dumb")
	provide("PATH", "/usr/local/bin:/usr/local/sbin:/usr/bin:/usr/sbin:/bin:/sbin:.")
	return sh
}

// isHere reports whether an absolute path leads to the working directory.
func (sh *Shell) isHere(path string) bool {
	if !strings.HasPrefix(path, "/") {
		return false
	}
	dir, err := sh.machine.Chdir(sh.dir, path)
	if err == nil && dir.Path == sh.dir.Path && (strings.HasSuffix(path, "/") || strings.Contains(path+"/", "./") || strings.Contains(path, "//")) {
		decline("the working directory spelled %s", path)
	}
	return err == nil && dir.Path == sh.dir.Path
}

func (sh *Shell) importVariable(entry string) {
	name, value, _ := strings.Cut(entry, "=")
	if bare, ok := strings.CutPrefix(name, functionPrefix); ok && !sh.dash && strings.HasSuffix(bare, "%%") {
		bare = strings.TrimSuffix(bare, "%%")
		parsed := sh.session.parse(bare+" "+value, 0)
		if parsed.Err == nil && len(parsed.Lines) == 1 && len(parsed.Lines[0].Stmts) == 1 {
			if f, ok := parsed.Lines[0].Stmts[0].Cmd.(*script.Function); ok && f.Name == bare {
				sh.functions = with(sh.functions, bare, &function{Function: f, file: "environment", exported: true, lineUnsure: true})
				return
			}
		}
	}
	switch {
	case name == "_":
		sh.lastArg = value
	case !script.IsName(name):
		decline("the environment variable %s", name)
	default:
		sh.admit(name)
		sh.scopes[0].vars[name] = &variable{text: value, assigned: true, attrs: exported, owner: sh.owner}
		if name != "GLOBIGNORE" {
			sh.changed(name)
		}
	}
}
