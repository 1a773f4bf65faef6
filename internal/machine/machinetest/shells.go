package machinetest

import (
	"slices"
	"testing"

	"github.com/berth/berth/internal/job"
)

var shells = []scenario{
	{"a kept shell tells its state", func(t *testing.T, w *Workspace) {
		w.edit("d", "/")
		equal(t, "the state of a shell that is not kept", w.Run("cd d").Shell, nil)
		for _, command := range []string{
			`cd d; export A=1`,
			`cd d; export A=1; exit 3; cd ..`,
			`set -euxC; cd d; export A=1; false`,
			`f() { cd d; export A=1; exit; }; f`,
			`cd d; export A=1; (cd ..; export A=2); /bin/true`,
			`trap 'echo bye' EXIT; cd d; export A=1`,
			`trap 'echo bye' EXIT; trap - EXIT; export A=1; cd d`,
			`export A=1 UNSET; declare -ax LIST=(1); LOCAL=1; cd d; printf() { :; }; pwd() { :; }`,
		} {
			state := w.Try(command, keepShell).Shell
			want := slices.Sorted(slices.Values(append(job.BaseEnv(), "A=1", "OLDPWD=/workspace")))
			if state == nil || state.Cwd != "/workspace/d" || !slices.Equal(state.Env, want) {
				t.Errorf("%s\nleft %q", command, state)
			}
		}
		every := make([]byte, 255)
		for i := range every {
			every[i] = byte(i + 1)
		}
		values := []string{"EVERY=" + string(every), "EMPTY=", "TEXT=é \"$a\" `b` \\n \\101 'c'", "BASH_ENV=/tmp/none", "POSIXLY_CORRECT=1"}
		state := w.Run("true", keepShell, env(values...)).Shell
		for _, value := range values {
			if state == nil || !slices.Contains(state.Env, value) {
				t.Errorf("%q is not in %q", value, state)
			}
		}
		equal(t, "the state of a shell that was replaced", w.Run("exec true", keepShell).Shell, nil)
	}},
	{"a kept shell behaves like any other", func(t *testing.T, w *Workspace) {
		for _, command := range []string{
			`echo $0 $# $_ $? $- $LINENO "$BASH_EXECUTION_STRING"; env | sort; ls /proc/self/fd; declare -F`,
			"true\nnowhere\nif",
			"cat <<END\nunended",
			`set -x; echo traced; exit 4`,
			`set -e; trap 'echo "$?"' EXIT; echo a b; echo $_; false | true; echo ${PIPESTATUS[@]}; false; echo no`,
			`set -x; trap 'echo failed $LINENO' ERR; false; echo $? $LINENO; [[ ab =~ (b) ]]; echo $BASH_REMATCH`,
		} {
			plain, kept := w.Try(command), w.Try(command, keepShell)
			equal(t, command+": stdout", kept.Stdout, plain.Stdout)
			equal(t, command+": stderr", kept.Stderr, plain.Stderr)
			equal(t, command+": exit code", kept.ExitCode, plain.ExitCode)
		}
	}},
	{"git's configuration comes and goes", func(t *testing.T, w *Workspace) {
		w.need("git")
		config := func(a *job.Attempt) { a.GitConfig = []byte("[user]\n\tname = Ada\n") }
		w.Expect("git config user.name", "Berth\n")
		equal(t, "an unchanged file is reported", w.Expect("git config user.name", "Ada\n", config).GitConfig != nil, false)
		equal(t, "the new file", string(w.Run("git config --global user.name Bo", config).GitConfig), "[user]\n\tname = Bo\n")
		w.Expect("git config user.name", "Ada\n", config)
		if removed := w.Run("rm ~/.gitconfig", config).GitConfig; removed == nil || len(removed) > 0 {
			t.Errorf("a removed file is reported as %#v", removed)
		}
		for _, odd := range []string{"mkfifo", "mkdir", "ln -s /etc/passwd"} {
			equal(t, odd+" is reported", w.Run(odd+" ~/.gitconfig").GitConfig != nil, false)
			w.Expect("git config user.name", "Ada\n", config)
		}
	}},
}
