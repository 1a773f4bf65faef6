// Package bash builds the invocation of a job's shell, and reads the state that it leaves.
package bash

import (
	"regexp"
	"slices"
	"strings"
)

const (
	// Path is where every machine has the shell.
	Path = "/bin/bash"
	// StateDir is a private directory of each job that keeps its shell.
	StateDir = "/dev/.shell"
	// StateFile is where the shell's state goes.
	StateFile = StateDir + "/state"

	// maxArgument is the length of the longest argument that Linux takes.
	maxArgument = 128<<10 - 1
)

// The traps use only builtins, so they work at a job's process limit. Their redirection of
// stderr hides them from set -x, and they fail no set -e.
const (
	saveState = `{ builtin pwd; builtin printf '\0'; builtin declare -px; builtin printf '\0'; } >|` + StateFile
	trapFile  = StateDir + "/trap"
	stepFile  = StateDir + "/step"
)

var (
	setExitTrap = `builtin trap -- ` + quote(`{ `+saveState+` || builtin :; } 2>/dev/null`) + ` EXIT`

	// A script's own EXIT trap replaces ours. So for a script that may set one, the state is
	// also saved before each command, those of its trap included, and our trap is set again
	// once the script's is gone. That is sourced with $_ as the last word, which keeps $_.
	beforeCommand = `builtin trap -p EXIT >|` + trapFile + `; [[ -s ` + trapFile + ` ]] || ` + setExitTrap + `; ` + saveState
	setDebugTrap  = `builtin printf %s ` + quote(beforeCommand) + ` >|` + stepFile + `; builtin trap -- ` +
		quote(`{ [[ $BASHPID != "$$" ]] || builtin . `+stepFile+` "$_" || builtin :; } 2>/dev/null`) + ` DEBUG`

	mentionsTrap = regexp.MustCompile(`\btrap\b`)
)

// A Job is what decides how the shell is started.
type Job struct {
	Command, Cwd string
	Env          []string
	KeepShell    bool
	// Wait asks for a prelude even if it has nothing to do, so that the shell waits for it.
	Wait bool
}

// A Launch is the arguments and environment for Path.
type Launch struct {
	Args, Env []string
	// Prelude, unless it is empty, is to be written to a pipe that is the shell's descriptor 3.
	// The shell runs it first, as its BASH_ENV, which leaves the command's own text, line
	// numbers and messages as they are. It removes its own traces.
	Prelude string
}

// Launch returns the invocation that runs the job as bash -c does.
func (j Job) Launch() Launch {
	launch := Launch{Args: []string{"bash", "-c", j.Command}, Env: slices.Clone(j.Env)}
	// With PWD, the shell keeps the symbolic links in the name of its directory.
	launch.take("PWD")
	launch.Env = append(launch.Env, "PWD="+j.Cwd)
	tooLong := len(j.Command) > maxArgument
	if !j.KeepShell && !j.Wait && !tooLong {
		return launch
	}

	steps := []string{"exec 3<&-", "builtin unset BASH_ENV"}
	if tooLong {
		steps = append(steps, "BASH_EXECUTION_STRING="+quote(j.Command))
		launch.Args[2] = `builtin eval -- "$BASH_EXECUTION_STRING"`
	}
	if j.KeepShell {
		steps = append(steps, setExitTrap)
	}
	if file, ok := launch.take("BASH_ENV"); ok {
		steps = append(steps, "builtin export BASH_ENV="+quote(file), `[[ ! -e $BASH_ENV ]] || builtin . "$BASH_ENV"`)
	}
	// In POSIX mode the shell would not read the prelude.
	if value, ok := launch.take("POSIXLY_CORRECT"); ok {
		steps = append(steps, "builtin export POSIXLY_CORRECT="+quote(value))
	}
	if j.KeepShell && mentionsTrap.MatchString(j.Command) {
		steps = append(steps, setDebugTrap)
	}
	launch.Prelude = strings.Join(append(steps, `builtin : "$0"`), "\n") + "\n"
	launch.Env = append(launch.Env, "BASH_ENV=/dev/fd/3")
	return launch
}

// take removes a variable from the environment, and returns its value.
func (l *Launch) take(name string) (value string, found bool) {
	l.Env = slices.DeleteFunc(l.Env, func(pair string) bool {
		rest, ok := strings.CutPrefix(pair, name+"=")
		if ok {
			value, found = rest, true
		}
		return ok
	})
	return value, found
}

func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
