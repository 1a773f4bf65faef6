//go:build linux

package container

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/cgroup"
	"github.com/berth/berth/internal/computerd/dirfd"
	"github.com/berth/berth/internal/guestproto"
)

// What machines leave on the host is laid out so that anyone can clear it away:
//
//	WORKER/                  locked while its worker lives
//	WORKER/MACHINE/cgroup    names the machine's cgroup, and is written before that is made
//	WORKER/MACHINE/process   names the machine's process
//	WORKER/MACHINE/*/        all that the machine can reach
const (
	processRecord = "process"
	cgroupRecord  = "cgroup"
	// CgroupPrefix starts the name of every machine's cgroup.
	CgroupPrefix = "berth-"
)

// RecordCgroup notes in a machine's directory the cgroup that is about to be made for it.
func RecordCgroup(machineDir string, group *cgroup.Group) error {
	return os.WriteFile(filepath.Join(machineDir, cgroupRecord), guestproto.Encode(group), 0o600)
}

// RecordProcess notes in a machine's directory the process that has been started for it.
func RecordProcess(machineDir string, pid int) error {
	return os.WriteFile(filepath.Join(machineDir, processRecord), []byte(identify(pid)), 0o600)
}

// identify tells a process from all that have had its id, or will. It returns "" if there is none.
func identify(pid int) string {
	const startTimeAfterName = 19
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= startTimeAfterName {
		return ""
	}
	return fmt.Sprintf("%d %s %s", pid, fields[startTimeAfterName], boot)
}

// killRecorded kills a machine's process if it still runs, and waits a while for its end.
func killRecorded(machineDir string) {
	var pid int
	record, _ := os.ReadFile(filepath.Join(machineDir, processRecord))
	if _, err := fmt.Sscan(string(record), &pid); err != nil {
		return
	}
	handle, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return
	}
	defer dirfd.Close(handle)
	if identify(pid) != string(record) || unix.PidfdSendSignal(handle, unix.SIGKILL, nil, 0) != nil {
		return
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		_, err = unix.Poll([]unix.PollFd{{Fd: int32(handle), Events: unix.POLLIN}}, 10_000)
	}
}

// Clear removes the process, the cgroup and the directory of a machine.
func Clear(machineDir string) error {
	killRecorded(machineDir)
	var group cgroup.Group
	record, err := os.ReadFile(filepath.Join(machineDir, cgroupRecord))
	foreign := func(dir string) bool { return !strings.HasPrefix(filepath.Base(dir), CgroupPrefix) }
	if err == nil && guestproto.Decode(record, &group) == nil && !slices.ContainsFunc(group.Dirs(), foreign) {
		if err := group.Remove(); err != nil {
			return err
		}
	}
	if err := dirfd.RemoveAll(unix.AT_FDCWD, machineDir); err != nil {
		return fmt.Errorf("remove %s: %w", machineDir, err)
	}
	return nil
}

// Lock opens a directory and takes its lock, which lasts until the file is closed or the
// process dies. Unless it may wait, it fails with EWOULDBLOCK while another has the lock.
func Lock(dir string, wait bool) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	how := unix.LOCK_EX
	if !wait {
		how |= unix.LOCK_NB
	}
	if err := unix.Flock(int(file.Fd()), how); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Sweep clears away a worker's directory and its machines. If the worker lives, Sweep waits
// for its end, or else leaves it alone.
func Sweep(workerDir string, wait bool) error {
	lock, err := Lock(workerDir, wait)
	if errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer lock.Close()
	machines, err := lock.Readdirnames(-1)
	for _, name := range machines {
		err = errors.Join(err, Clear(filepath.Join(workerDir, name)))
	}
	if err == nil {
		err = os.Remove(workerDir)
	}
	if errors.Is(err, os.ErrNotExist) { // Another sweep came first.
		return nil
	}
	return err
}
