package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

// A bench is an all-in-one server, as a process of its own, and a client of it.
type bench struct {
	ctx context.Context
	// dir is for the suite's files, on the same disk as the server's.
	dir string
	env []string
	pid int
	url string
	*client.Client
}

func (b *bench) command(args ...string) *exec.Cmd {
	command := exec.Command(*program, args...)
	command.Env = append([]string{"BERTH_HOME=" + b.dir + "/home", "HOME=" + os.Getenv("HOME"), "PATH=" + os.Getenv("PATH")}, b.env...)
	return command
}

func (b *bench) start() {
	var server struct{ PID int }
	var variables map[string]string
	check(json.Unmarshal(must(b.command("up", "--json").Output()), &server))
	check(json.Unmarshal(must(b.command("env", "--json").Output()), &variables))
	b.pid, b.url = server.PID, variables["NATS_URL"]
	b.Client = must(client.Connect(b.url, nats.Token(variables["NATS_TOKEN"])))
	b.exec("warm", api.BackendIsolate, "true")
}

func (b *bench) stop() {
	if b.Client != nil {
		b.Close()
	}
	_ = b.command("down").Run()
}

func (b *bench) restart(env ...string) {
	b.stop()
	b.env = env
	b.start()
}

// exec runs a job that must succeed on the given backend, which policy chooses if it is the isolate.
func (b *bench) exec(workspace, backend, command string) string {
	request := api.ExecRequest{Workspace: workspace, Command: api.Text(command)}
	if backend != api.BackendIsolate {
		request.Backend = backend
	}
	result := must(b.Exec(b.ctx, request))
	if result.Status != api.StatusExited || *result.ExitCode != 0 || result.Backend != backend {
		panic(fmt.Errorf("%q: %s on %s: %s %s", command, result.Status, result.Backend, result.Reason, result.Stderr))
	}
	return result.Stdout
}

// memory returns a field of the server's /proc status: VmRSS, or its peak, VmHWM.
func (b *bench) memory(field string) int64 { return must(memoryOf(b.pid, "status", field)) }

func memoryOf(pid int, file, field string) (int64, error) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file)) // A process that has ended has no such field.
	_, rest, _ := strings.Cut(string(status), field+":")
	var kibibytes int64
	_, err := fmt.Sscan(rest, &kibibytes)
	return kibibytes << 10, err
}

// peakDuring runs a berth command, and returns the peak resident memory of the server, and what the command added to it:
// both run one program, whose pages are counted once.
func (b *bench) peakDuring(command *exec.Cmd) (server, cli int64) {
	check(os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", b.pid), []byte("5"), 0))
	var messages strings.Builder
	command.Stderr = &messages
	check(command.Start())
	for own, err := int64(0), error(nil); err == nil; own, err = memoryOf(command.Process.Pid, "status", "RssAnon") {
		cli = max(cli, own)
		time.Sleep(5 * time.Millisecond)
	}
	if command.Wait() != nil {
		panic(messages.String())
	}
	return b.memory("VmHWM"), cli
}

func (b *bench) storedBytes() (total int64) {
	check(filepath.Walk(b.dir+"/home/chunks", func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			total += info.Size()
		}
		return nil
	}))
	return total
}

func (b *bench) load(workspace, dir string) {
	must(b.Workspace(workspace).ImportDir(b.ctx, dir, client.ImportOptions{}))
}

func goSource() string { return strings.TrimSpace(run("", "go", "env", "GOROOT")) + "/src" }
