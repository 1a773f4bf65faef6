package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	_ "github.com/berth/berth/internal/cli" // So that a change to the programs voids the cached result of these tests.
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/pkg/api"
)

// A user runs the berth command.
type user struct {
	t   *testing.T
	env []string
}

// newHome returns a user with an all-in-one server of their own.
func newHome(t *testing.T, env ...string) (u user, home string) {
	home = t.TempDir()
	u = user{t, environment(append(env, "BERTH_HOME="+home)...)}
	t.Cleanup(func() { u.berth("down") })
	return u, home
}

func (u user) command(args ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(bin, "berth"), args...)
	command.Env = u.env
	return command
}

func (u user) try(stdin string, args ...string) (stdout, stderr string, status int) {
	var out, errOut bytes.Buffer
	command := u.command(args...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(stdin), &out, &errOut
	_ = command.Run() // The status says it.
	return out.String(), errOut.String(), command.ProcessState.ExitCode()
}

// berth runs a command that must succeed.
func (u user) berth(args ...string) string {
	u.t.Helper()
	stdout, stderr, status := u.try("", args...)
	if status != 0 {
		u.t.Errorf("berth %q: exit %d: %s", args, status, stderr)
	}
	return stdout
}

func (u user) expect(want string, args ...string) {
	u.t.Helper()
	if got := u.berth(args...); got != want {
		u.t.Errorf("berth %q printed %.200q, want %.200q", args, got, want)
	}
}

func (u user) result(args ...string) (result api.Result) {
	stdout, stderr, _ := u.try("", slices.Insert(args, 1, "--json")...)
	if err := json.Unmarshal([]byte(stdout), &result); err != nil || result.Status == "" {
		u.t.Fatalf("berth %q: %s %s", args, stdout, stderr)
	}
	return result
}

type status struct {
	Running bool
	PID     int
	Workers []api.Worker
}

func (u user) status() (s status) {
	stdout, _, _ := u.try("", "status", "--json")
	_ = json.Unmarshal([]byte(stdout), &s) // An error leaves it not running.
	return s
}

// linuxProblem says why the user's fleet cannot run Linux jobs.
func (u user) linuxProblem() string {
	for _, worker := range u.status().Workers {
		if worker.Problem != "" {
			return worker.Problem
		}
	}
	return ""
}

func (u user) needLinux() {
	if problem := u.linuxProblem(); problem != "" {
		testenv.Missing(u.t, "%s", problem)
	}
}

func (u user) refused(want string, args ...string) {
	u.t.Helper()
	if stdout, stderr, status := u.try("", args...); status == 0 || !strings.Contains(stderr, want) {
		u.t.Errorf("berth %q gave %d, %.200q, %q, want %q", args, status, stdout, stderr, want)
	}
}

func (u user) variables() (variables map[string]string) {
	check(json.Unmarshal([]byte(u.berth("env", "--json")), &variables))
	return variables
}

// startAndAwaitOutput starts a job whose command prints a line, and returns the job's ID once it has.
func (u user) startAndAwaitOutput(args ...string) string {
	job := u.result(append([]string{"exec", "--detach"}, args...)...).Job
	follower := u.command("wait", job)
	output := bufio.NewReader(must(follower.StdoutPipe()))
	check(follower.Start())
	must(output.ReadString('\n'))
	check(follower.Process.Kill())
	_ = follower.Wait()
	return job
}
