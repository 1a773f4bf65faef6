package standalone

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const (
	startPatience = 2 * time.Minute
	stopPatience  = time.Minute
	// A longer log is set aside at the next start, in place of the one before.
	maxLogBytes = 8 << 20
)

// Ensure returns the address of the home's server. If none is running, it calls starting, and then runs this
// program with the given arguments, in the background, to be one. Of commands that race, one starts it and all get it.
func (h Home) Ensure(ctx context.Context, args []string, starting func()) (Address, error) {
	if address, ok, err := h.Running(); ok || err != nil {
		return address, err
	}
	if err := os.MkdirAll(string(h), 0o700); err != nil {
		return Address{}, fmt.Errorf("make BERTH_HOME: %w", err)
	}
	turn, err := os.OpenFile(h.path(startLock), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return Address{}, err
	}
	defer turn.Close()
	var failed <-chan error
	for deadline := time.Now().Add(startPatience); time.Now().Before(deadline); {
		// The turn is tried first, so that what is seen next cannot be overtaken by another command's start.
		mine := failed == nil && syscall.Flock(int(turn.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil
		if address, ok, err := h.Running(); ok || err != nil {
			return address, err
		}
		if pid, _ := h.holder(alive); mine && pid == 0 {
			starting()
			if failed, err = h.spawn(args); err != nil {
				return Address{}, err
			}
		}
		select {
		case err := <-failed:
			return Address{}, err
		case <-ctx.Done():
			return Address{}, ctx.Err()
		case <-time.After(5 * time.Millisecond):
		}
	}
	return Address{}, fmt.Errorf("the server was not ready within %v: see %s", startPatience, h.LogPath())
}

// spawn starts the server. The channel gives its last words if it exits.
func (h Home) spawn(args []string) (<-chan error, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(h.LogPath()); err == nil && info.Size() > maxLogBytes {
		_ = os.Rename(h.LogPath(), h.LogPath()+".old")
	}
	log, err := os.OpenFile(h.LogPath(), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	start, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	server := exec.Command(self, args...)
	server.Env = append(os.Environ(), "BERTH_HOME="+string(h))
	server.Stdout, server.Stderr, server.SysProcAttr = log, log, &syscall.SysProcAttr{Setsid: true}
	if err := server.Start(); err != nil {
		return nil, err
	}
	failed := make(chan error, 1)
	go func() {
		status := server.Wait()
		logged, _ := os.ReadFile(h.LogPath())
		logged = logged[min(int(start), len(logged)):]
		words := strings.TrimSpace(string(logged[max(0, len(logged)-4096):]))
		if words == "" {
			words = fmt.Sprint(status)
		}
		failed <- fmt.Errorf("the server did not start: %s", strings.TrimPrefix(words, "berth: "))
	}()
	return failed, nil
}

// Stop ends the home's server, and reports whether one was running.
func (h Home) Stop(ctx context.Context) (bool, error) {
	pid, err := h.holder(alive)
	if pid == 0 {
		return false, err
	}
	if err := syscall.Kill(pid, syscall.SIGTERM); err != nil && err != syscall.ESRCH { //nolint:errorlint // It is bare.
		return false, fmt.Errorf("stop the server, process %d: %w", pid, err)
	}
	for deadline := time.Now().Add(stopPatience); ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		if now, err := h.holder(alive); now != pid {
			return true, err
		} else if time.Now().After(deadline) { // All that it acknowledged is on disk.
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	return false, ctx.Err()
}
