// Package shelltest compares a backend with real bash, which it runs under bubblewrap.
package shelltest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os/exec"
	"strings"
	"sync"

	"github.com/berth/berth/internal/isolate/kernel"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/shell"
	"github.com/berth/berth/internal/shell/sys"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// A Result is what a command did.
type Result struct {
	Status         int
	Stdout, Stderr string
}

// A Case is a script. It must be served, unless Declines is set.
type Case struct {
	Script   string
	Line     int
	Declines bool
}

// Split reads a file of cases. Each line is one, but for the lines between "<<<" and ">>>", which
// together are. "declines " in front of a case says that it must decline. # starts a comment.
func Split(text string) []Case {
	var cases []Case
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		c := Case{Line: i + 1}
		if c.Script, c.Declines = strings.CutPrefix(lines[i], "declines "); c.Script == "<<<" {
			start := i + 1
			for i < len(lines) && lines[i] != ">>>" {
				i++
			}
			c.Script = strings.Join(lines[start:i], "\n")
		} else if c.Script == "" || c.Script[0] == '#' {
			continue
		}
		cases = append(cases, c)
	}
	return cases
}

// Bash runs a script as root in an empty workspace, with nothing of the host writable.
func Bash(ctx context.Context, script string) (Result, error) {
	args := strings.Fields(`--unshare-all --die-with-parent --new-session --clearenv --uid 0 --gid 0 --cap-drop ALL
		--cap-add CAP_DAC_OVERRIDE --ro-bind /usr /usr --ro-bind-try /etc/alternatives /etc/alternatives
		--ro-bind /etc/passwd /etc/passwd --ro-bind /etc/group /etc/group --symlink usr/bin /bin --symlink usr/lib /lib
		--symlink usr/lib64 /lib64 --proc /proc --dev /dev --tmpfs /tmp --tmpfs /root --tmpfs /workspace --chdir /workspace`)
	for _, entry := range job.BaseEnv() {
		name, value, _ := strings.Cut(entry, "=")
		args = append(args, "--setenv", name, value)
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "bwrap", append(args, "bash", "-c", script)...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		return Result{}, err
	}
	return Result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}, ctx.Err()
}

// A Buffer collects output from several goroutines.
type Buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// Attempt returns an attempt at a script, whose output is discarded.
func Attempt(edit *jetstreamfs.Edit, script string) *job.Attempt {
	return &job.Attempt{Command: script, Cwd: job.Root, Env: job.BaseEnv(), Edit: edit, Stdout: io.Discard, Stderr: io.Discard}
}

// Run runs a script on a backend.
func Run(ctx context.Context, runner job.Runner, edit *jetstreamfs.Edit, script string) (Result, error) {
	var stdout, stderr Buffer
	a := Attempt(edit, script)
	a.Stdout, a.Stderr = &stdout, &stderr
	outcome, err := runner.Run(ctx, a)
	if outcome.Stopped {
		err = ctx.Err()
	}
	return Result{outcome.ExitCode, stdout.String(), stderr.String()}, err
}

// Native runs the shell on the real kernel but outside WebAssembly, where it is quick to build and
// can be debugged. It is no sandbox: nothing bounds its memory, and a job that is abandoned leaves
// its goroutines behind.
type Native struct{}

// Run implements job.Runner.
func (Native) Run(ctx context.Context, a *job.Attempt) (job.Outcome, error) {
	k, done := kernel.New(ctx, a, 256<<20), make(chan struct{})
	go func() {
		shell.Run(func(op sys.Op, a, b int64, in string, out []byte) int64 {
			result := k.Call(op, a, b, []byte(in), out)
			if k.Over() {
				close(done)
				select {}
			}
			return result
		})
		close(done)
	}()
	<-done
	return k.Finish()
}
