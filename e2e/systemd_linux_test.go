package e2e

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/testenv/servers"
)

const unitFile = "../deploy/systemd/berth.service"

func TestTheSystemdUnitIsValid(t *testing.T) {
	t.Parallel()
	installed := filepath.Join(t.TempDir(), "berth.service")
	check(os.WriteFile(installed, []byte(strings.ReplaceAll(string(must(os.ReadFile(unitFile))), "/usr/local/bin", bin)), 0o644))
	// It only warns of a setting that it does not know, and it speaks of the host's own units too.
	if output, err := exec.Command(testenv.Need(t, "systemd-analyze"), "verify", installed).CombinedOutput(); err != nil || strings.Contains(string(output), "berth.service") {
		t.Errorf("%v\n%s", err, output)
	}
}

// TestTheSystemdUnitsCommand runs it with the unit's variables, but for its folders.
func TestTheSystemdUnitsCommand(t *testing.T) {
	t.Parallel()
	unit := map[string]string{}
	for line := range strings.Lines(string(must(os.ReadFile(unitFile)))) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		unit[key] = value
	}
	address := servers.FreeAddress(t)
	variables := slices.DeleteFunc(strings.Fields(unit["Environment"]), func(variable string) bool { return strings.Contains(variable, "=/var/") })
	u, _ := newHome(t)
	server := u.command(strings.Fields(unit["ExecStart"])[1:]...)
	server.Env = slices.Concat(u.env, variables, []string{"BERTH_MONITOR=" + address, "BERTH_LOG_FORMAT=json"})
	var log strings.Builder
	server.Stderr = &log
	check(server.Start())
	defer func() { _ = server.Process.Kill() }()
	eventually(t, "the server is ready", func() bool { return get(address, "/readyz") == "ok\n" && u.status().Running })
	if pid := u.status().PID; pid != server.Process.Pid {
		t.Fatalf("the server is process %d, and the unit's command is %d", pid, server.Process.Pid)
	}
	u.needLinux()

	// It outlasts the drain that a server has by default.
	job := u.command("exec", "--backend", "container", "echo started; sleep 4; echo drained >f")
	output := bufio.NewReader(must(job.StdoutPipe()))
	check(job.Start())
	must(output.ReadString('\n'))
	check(server.Process.Signal(syscall.SIGTERM))
	eventually(t, "the server drains", func() bool { return get(address, "/readyz") == "draining\n" })
	if alive := get(address, "/healthz"); alive != "ok\n" {
		t.Errorf("/healthz gave %q", alive)
	}
	if jobErr, serverErr := job.Wait(), server.Wait(); jobErr != nil || serverErr != nil || !strings.Contains(log.String(), `"msg":"serving"`) {
		t.Errorf("the job ended with %v, and the server with %v:\n%s", jobErr, serverErr, &log)
	}
	u.expect("drained\n", "read", "f")
}
