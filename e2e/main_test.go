// Package e2e tests the built programs, as separate processes.
package e2e

import (
	"bytes"
	"encoding/json"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	_ "github.com/berth/berth/internal/cli" // So that a change to the programs voids the cached result of these tests.
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/testenv/cluster"
	"github.com/berth/berth/pkg/api"
)

// bin holds the programs.
var bin string

// builtVariable gives bin to a test that is run again in namespaces.
const builtVariable = "BERTH_TEST_BIN"

func TestMain(m *testing.M) {
	if bin = os.Getenv(builtVariable); bin != "" {
		os.Exit(m.Run())
	}
	bin = must(os.MkdirTemp("", "berth-e2e-"))
	if err := cluster.Build(bin, "../cmd/berth"); err != nil {
		log.Fatal(err)
	}
	status := m.Run()
	check(os.RemoveAll(bin))
	os.Exit(status)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(err error) { must(0, err) }

// environment is all that the programs inherit, so that none can find a fleet or an account of the developer's.
func environment(more ...string) []string {
	cache := filepath.Join(must(os.UserCacheDir()), "berth", "wazero")
	return append([]string{"PATH=" + bin + ":" + os.Getenv("PATH"), "BERTH_CODE_CACHE=" + cache, "TZ=UTC"}, more...)
}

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

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until", what)
		}
	}
}
