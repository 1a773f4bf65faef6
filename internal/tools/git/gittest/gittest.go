// Package gittest runs real git for tests, in the surroundings that a job has on Linux.
package gittest

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/tools/web/webtest"
)

// Env returns a job's environment with fixed dates, so that commits get the same ids on every run.
func Env() []string {
	return append(job.BaseEnv(), "GIT_AUTHOR_DATE=1700000000 +0130", "GIT_COMMITTER_DATE=1700003600 -0800")
}

// Command returns a command that runs bash with args in a sandbox that has dir as its workspace.
func Command(t testing.TB, dir string, args ...string) *exec.Cmd {
	t.Helper()
	return Online(t, nil, dir, args...)
}

// Online is Command with a network, unless that is nil.
func Online(t testing.TB, internet *webtest.Internet, dir string, args ...string) *exec.Cmd {
	t.Helper()
	if version, err := exec.CommandContext(t.Context(), testenv.Need(t, "git"), "--version").Output(); err != nil || !bytes.Contains(version, []byte(" 2.39.")) {
		testenv.Missing(t, "git 2.39")
	}
	system := t.TempDir()
	Write(t, system, "gitconfig", job.SystemGitConfig)
	for name, content := range job.GitTemplate {
		Write(t, system, "template/"+name, content)
	}
	sandbox := strings.Fields(`--unshare-all --uid 0 --gid 0 --die-with-parent --clearenv --ro-bind /usr /usr
		--ro-bind-try /etc/alternatives /etc/alternatives --symlink usr/bin /bin --symlink usr/lib /lib
		--symlink usr/lib64 /lib64 --proc /proc --dev /dev --tmpfs /tmp --tmpfs /root`)
	sandbox = append(sandbox, "--ro-bind", system+"/gitconfig", "/etc/gitconfig", "--ro-bind", system+"/template", job.GitTemplateDir,
		"--bind", dir, job.Root, "--chdir", job.Root)
	env := Env()
	if internet != nil {
		sandbox, env = append(sandbox, "--share-net"), append(env, internet.Env...)
	}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		sandbox = append(sandbox, "--setenv", name, value)
	}
	return exec.CommandContext(t.Context(), testenv.Need(t, "bwrap"), append(append(sandbox, "bash"), args...)...)
}

// Output runs a script in dir and returns what it prints. Any status above 1 fails the test.
func Output(t testing.TB, dir, script string) string {
	t.Helper()
	out, err := Command(t, dir, "-c", "umask 022\n"+script).Output()
	var exit *exec.ExitError
	if errors.As(err, &exit) && (exit.ExitCode() > 1 || len(exit.Stderr) > 0) {
		t.Fatalf("%s: %v\n%s", script, err, exit.Stderr)
	} else if err != nil && exit == nil {
		t.Fatal(err)
	}
	return string(out)
}

// Write creates the file name in dir, and the directories above it.
func Write(t testing.TB, dir, name, content string) {
	t.Helper()
	file := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o750), os.WriteFile(file, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
}
