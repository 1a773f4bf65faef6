package main

import (
	"bytes"
	"context"
	"encoding/json"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/pkg/api"
)

// insideSandbox is the argument by which this program runs itself under bubblewrap, so that starting the sandbox is not timed.
const insideSandbox = "-time-commands-here"

// importPath stands in for the editable install of Django that the traces' agents had.
const importPath = "PYTHONPATH"

// A step is how one command of a trace went. Agents' commands often fail, on all sides alike.
type step struct {
	Took                time.Duration
	Succeeded, TimedOut bool

	exited, onLinux bool
	synced          int64
}

// loadTraces returns each trace's commands, and a copy of their tree, which is also the workspace "tree".
func (b *bench) loadTraces() (all [][]string, copied string) {
	if *traces == "" || *tree == "" {
		log.Print(runningSuite, ": skipped, since it needs -traces and -tree")
		return nil, ""
	}
	// Both sides get a copy whose index knows its files. Otherwise each git command would read them all.
	copied = b.dir + "/copy"
	copyTree(copied)
	b.load("tree", copied)
	for lines := range slices.Chunk(slices.Collect(bytes.Lines(must(os.ReadFile(*traces)))), *every) {
		var trace struct{ Commands []string }
		check(json.Unmarshal(lines[0], &trace))
		all = append(all, trace.Commands)
	}
	return all, copied
}

func (b *bench) step(workspace, backend, command string) step {
	start := time.Now()
	r := must(b.Exec(b.ctx, api.ExecRequest{
		Workspace: workspace, Backend: backend, Command: api.Text(command), Env: map[string]api.Text{importPath: job.Root},
		TimeoutMS: 3 * taskTimeout.Milliseconds(), // Being slower than bash must count.
	}))
	s := step{Took: time.Since(start), exited: r.Status == api.StatusExited, onLinux: r.Backend != api.BackendIsolate}
	s.Succeeded, s.synced = s.exited && *r.ExitCode == 0, r.Usage.SyncedInBytes+r.Usage.SyncedOutBytes
	if !s.exited && r.Status != api.StatusUnsupported {
		log.Printf("%s: %.100q ended as %s: %s", workspace, command, r.Status, r.Reason)
	}
	return s
}

// sandboxedIn returns a command that has dir as its workspace. Traces hold commands like rm -rf, so they run only so.
func sandboxedIn(dir string, args ...string) *exec.Cmd {
	config, hosts := filepath.Dir(dir)+"/gitconfig", filepath.Dir(dir)+"/hosts"
	check(os.WriteFile(hosts, []byte("127.0.0.1 localhost "+must(os.Hostname())+"\n"), 0o644))
	check(os.WriteFile(config, []byte(job.SystemGitConfig), 0o644))
	return exec.Command("bwrap", slices.Concat(sandbox, []string{
		"--ro-bind-try", "/etc/alternatives", "/etc/alternatives", "--ro-bind-try", "/etc/ld.so.cache", "/etc/ld.so.cache",
		"--ro-bind", "/etc/passwd", "/etc/passwd", "--ro-bind", "/etc/group", "/etc/group", "--ro-bind", hosts, "/etc/hosts",
		"--ro-bind", config, "/etc/gitconfig", "--ro-bind", must(os.Executable()), "/bench", "--bind", dir, job.Root, "--chdir", job.Root,
		"--tmpfs", "/usr/local/bin", "--symlink", "/usr/bin/python3", "/usr/local/bin/python",
	}, args)...)
}

func copyTree(to string) {
	check(os.RemoveAll(to))
	run("", "cp", "-a", *tree, to)
	time.Sleep(time.Second) // Git does not trust a file that is as new as its index.
	check(sandboxedIn(to, "sh", "-c", "git update-index -q --refresh; git rev-parse HEAD >.git/START").Run())
	syscall.Sync()
}

// replayInBash runs a trace on the copy of the tree, and then resets that.
func replayInBash(copied string, commands []string) []step {
	steps := timeIn[step](sandboxedIn(copied, "/bench", insideSandbox), commands)
	if sandboxedIn(copied, "sh", "-c", "git reset -q --hard START && git clean -qfd && find . -name __pycache__ -prune -exec rm -r {} +").Run() != nil {
		copyTree(copied)
	}
	run(copied, "sync", "-f", ".") // Or the next side's fsyncs would pay for these writes.
	return steps
}

// timeIn gives a program its commands as JSON, and returns the list that it prints.
func timeIn[T any](program *exec.Cmd, commands any) (list []T) {
	program.Stdin, program.Stderr = bytes.NewReader(must(json.Marshal(commands))), os.Stderr
	check(json.Unmarshal(must(program.Output()), &list))
	return list
}

func timeCommandsHere() {
	var commands []string
	check(json.NewDecoder(os.Stdin).Decode(&commands))
	steps := make([]step, len(commands))
	for i, script := range commands {
		ctx, cancel := context.WithTimeout(context.Background(), taskTimeout)
		command := bashCommand(ctx, "", script, new(bytes.Buffer))
		command.Env, command.SysProcAttr = append(command.Env, importPath+"="+job.Root), &syscall.SysProcAttr{Setpgid: true}
		command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
		command.WaitDelay = 200 * time.Millisecond // As in a job, what stays in the background is not waited for.
		took := timed(func() { _ = command.Run() })
		steps[i] = step{Took: took, Succeeded: command.ProcessState != nil && command.ProcessState.Success(), TimedOut: ctx.Err() != nil}
		cancel()
	}
	check(json.NewEncoder(os.Stdout).Encode(steps))
}
