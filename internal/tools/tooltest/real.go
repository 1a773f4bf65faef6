package tooltest

import (
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/testenv"
)

const patience = time.Minute

// realNames holds the programs that Debian 12 reaches through an alternative, which a developer's
// machine may point elsewhere.
var realNames = map[string]string{"awk": "mawk"}

// Real runs a case with the real program.
func (h *Harness) Real(t testing.TB, c Case) Result {
	t.Helper()
	if !h.scratchIsClean {
		must(t, os.RemoveAll(h.scratch))
		must(t, exec.CommandContext(t.Context(), "cp", "-a", h.pristine, h.scratch).Run())
	}
	if h.Internet != nil {
		c.Env, c.online = slices.Concat(c.Env, h.Internet.Env), true
	}
	result := sandbox(t, h.scratch, c)
	result.Tree = describeDir(t, h.scratch)
	h.scratchIsClean = maps.Equal(result.Tree, h.initial)
	return result
}

// environment is a job's, with the case's settings and the PWD that bash would export.
func (c Case) environment() []string {
	var env []string
	at := map[string]int{}
	for _, setting := range append(append(job.BaseEnv(), "PWD="+c.cwd()), c.Env...) {
		name, _, _ := strings.Cut(setting, "=")
		if i, ok := at[name]; ok {
			env[i] = setting
		} else {
			at[name], env = len(env), append(env, setting)
		}
	}
	return env
}

func (c Case) cwd() string { return path.Join(job.Root, c.Dir) }

func sandbox(t testing.TB, workspace string, c Case) Result {
	t.Helper()
	args := strings.Fields(`--unshare-user --unshare-pid --uid 0 --gid 0 --die-with-parent --clearenv
		--cap-add CAP_DAC_OVERRIDE --cap-add CAP_FOWNER --cap-add CAP_FSETID --cap-add CAP_CHOWN
		--ro-bind /usr /usr --ro-bind-try /etc/alternatives /etc/alternatives
		--ro-bind /etc/passwd /etc/passwd --ro-bind /etc/group /etc/group
		--symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64
		--proc /proc --dev /dev --perms 1777 --tmpfs /tmp --dir /root`)
	if !c.online {
		args = append(args, "--unshare-net")
	}
	args = append(args, "--bind", workspace, job.Root, "--chdir", c.cwd())
	for _, setting := range c.environment() {
		name, value, _ := strings.Cut(setting, "=")
		args = append(args, "--setenv", name, value)
	}
	program := c.Args[0]
	if name, ok := realNames[program]; ok {
		program = name
	}
	args = append(append(args, "--argv0", c.Args[0], "--", program), c.Args[1:]...)

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, "bwrap", args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(c.Stdin), &stdout, &stderr
	if c.Merged {
		cmd.Stderr = &stdout
	}
	var exit *exec.ExitError
	if err := cmd.Run(); err != nil && !errors.As(err, &exit) || ctx.Err() != nil {
		t.Fatalf("running the real %q: %v", c.Args, err)
	}
	if strings.HasPrefix(stderr.String(), "bwrap: ") {
		testenv.Missing(t, "%s", stderr.String())
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Status: cmd.ProcessState.ExitCode()}
}
