package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// A Process keeps its name, addresses and folders from one start to the next.
type Process struct {
	Name, Program, Address string

	args, env []string
	logPath   string

	mu      sync.Mutex
	current *life
}

// A life lasts from one start to its end.
type life struct {
	*exec.Cmd
	ended chan struct{}
	// doomed says that it was told to end.
	doomed bool
}

func (c *Cluster) add(name, program, address string) *Process {
	p := &Process{Name: name, Program: program, Address: address, logPath: filepath.Join(c.options.LogDir, name+".log")}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.processes = append(c.processes, p)
	return p
}

// Launch starts a process for a test that sets up its own fleet.
func Launch(t T, name string, args, env []string) *Process {
	p := &Process{Name: name, Program: filepath.Base(args[0]), logPath: filepath.Join(t.TempDir(), "log")}
	p.launch(t, args, env)
	return p
}

func (p *Process) launch(t T, args, env []string) {
	p.args, p.env = args, env
	if err := p.Restart(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if p.Program == NATS || p.Program == MinIO { // They leave nothing behind but their folders.
			p.Kill()
		} else {
			p.Stop()
		}
	})
}

// Restart starts a process again that has ended.
func (p *Process) Restart() error {
	log, err := os.OpenFile(p.logPath, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	next := &life{Cmd: exec.Command(p.args[0], p.args[1:]...), ended: make(chan struct{})}
	next.Env, next.Stdout, next.Stderr, next.SysProcAttr = p.env, log, log, endingWithParent()
	if err := next.Start(); err != nil {
		return fmt.Errorf("start %s: %w", p.Name, err)
	}
	go func() {
		_ = next.Wait() // Crash says how it ended.
		close(next.ended)
	}()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.current = next
	return nil
}

func (p *Process) life() *life {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current
}

// PID returns the ID of the latest start.
func (p *Process) PID() int { return p.life().Process.Pid }

// Signal sends a signal, unless the process has ended. SIGSTOP pauses it, and SIGCONT lets it go on.
func (p *Process) Signal(signal syscall.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current.Process.Signal(signal) == nil && (signal == syscall.SIGTERM || signal == syscall.SIGKILL) {
		p.current.doomed = true
	}
}

// Wait returns once the process has ended.
func (p *Process) Wait() { <-p.life().ended }

// Kill ends the process as a crash would.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	p.Wait()
}

// Stop ends the process as an operator would, even if it is paused.
func (p *Process) Stop() {
	p.Signal(syscall.SIGTERM)
	p.Signal(syscall.SIGCONT)
	defer time.AfterFunc(30*time.Second, p.Kill).Stop()
	p.Wait()
}

// Crash says how the process ended, if it did so unasked.
func (p *Process) Crash() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.current.ended:
		if !p.current.doomed {
			return fmt.Errorf("%s ended by itself, with %v:\n%s", p.Name, p.current.ProcessState, p.Log(2<<10))
		}
	default:
	}
	return nil
}

// Log returns the last bytes that the process printed, over all its starts.
func (p *Process) Log(bytes int) string {
	text, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(text[max(0, len(text)-bytes):])
}
