//go:build linux

package container

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/cgroup"
	"github.com/berth/berth/internal/computerd/dirfd"
	"github.com/berth/berth/internal/guestproto"
)

// What containers leave on the host is laid out so that anyone can clear it away:
//
//	WORKER/                  locked while its worker lives
//	WORKER/MACHINE/cgroup    names the machine's cgroup, and is written before that is made
//	WORKER/MACHINE/scratch/  all that the container can reach
const (
	cgroupRecord = "cgroup"
	// CgroupPrefix starts the name of every machine's cgroup.
	CgroupPrefix = "berth-"
)

// RecordCgroup notes in a machine's directory the cgroup that is about to be made for it.
func RecordCgroup(machineDir string, group *cgroup.Group) error {
	return os.WriteFile(filepath.Join(machineDir, cgroupRecord), guestproto.Encode(group), 0o600)
}

// Clear removes the cgroup and the directory of a machine that has been killed.
func Clear(machineDir string) error {
	var group cgroup.Group
	record, err := os.ReadFile(filepath.Join(machineDir, cgroupRecord))
	isOurs := func(dir string) bool { return strings.HasPrefix(filepath.Base(dir), CgroupPrefix) }
	if err == nil && guestproto.Decode(record, &group) == nil && isOurs(group.Memory) && isOurs(group.Pids) {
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
