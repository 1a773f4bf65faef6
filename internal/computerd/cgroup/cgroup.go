//go:build linux

// Package cgroup limits memory, CPU and processes with control groups, version 1 or 2.
//
// A driver makes a group for each machine and hands it to computerd, which makes a group
// inside it for each job.
package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/dirfd"
)

// A Group is a directory in each controller's hierarchy. In version 2 they are the same.
// CPU and CPUAccount are empty where the host lacks those controllers.
type Group struct {
	Memory, Pids, CPU, CPUAccount string
	Unified                       bool
}

// Dirs returns the group's distinct directories.
func (g *Group) Dirs() []string {
	var dirs []string
	for _, dir := range []string{g.Memory, g.Pids, g.CPU, g.CPUAccount} {
		if dir != "" && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// Child names a group inside g.
func (g *Group) Child(name string) *Group {
	return g.rename(func(dir string) string { return filepath.Join(dir, name) })
}

// Under names g as it is seen once its Dirs are mounted inside one directory.
func (g *Group) Under(parent string) *Group {
	return g.rename(func(dir string) string { return filepath.Join(parent, strconv.Itoa(slices.Index(g.Dirs(), dir))) })
}

func (g *Group) rename(to func(dir string) string) *Group {
	renamed := *g
	for _, dir := range []*string{&renamed.Memory, &renamed.Pids, &renamed.CPU, &renamed.CPUAccount} {
		if *dir != "" {
			*dir = to(*dir)
		}
	}
	return &renamed
}

// Create makes the group.
func (g *Group) Create() error {
	for _, dir := range g.Dirs() {
		if err := unix.Mkdir(dir, 0o755); err != nil {
			return fmt.Errorf("create the cgroup %s: %w", dir, err)
		}
	}
	return nil
}

// Limit sets the group's limits. Swap would only put off the end, so it gets none.
func (g *Group) Limit(memory int64, cpus, processes int) error {
	bytes := strconv.FormatInt(memory, 10)
	memoryFile, swapFile, swap := "memory.limit_in_bytes", "memory.memsw.limit_in_bytes", bytes
	if g.Unified {
		memoryFile, swapFile, swap = "memory.max", "memory.swap.max", "0"
	}
	if err := write(g.Memory, memoryFile, bytes); err != nil {
		return err
	}
	if err := write(g.Memory, swapFile, swap); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(g.limitCPUs(cpus), g.LimitProcesses(processes))
}

// limitCPUs gives the group as much time as that many processors have.
func (g *Group) limitCPUs(cpus int) error {
	const period, mostCPUs = 100_000, 1 << 16 // The period, in microseconds, is the kernel's default.
	if g.CPU == "" {
		return nil
	}
	file := "cpu.cfs_quota_us"
	if g.Unified {
		file = "cpu.max"
	}
	err := write(g.CPU, file, strconv.Itoa(min(cpus, mostCPUs)*period))
	// The controller may not be delegated. Version 1 refuses a quota above a parent's, which then holds.
	if errors.Is(err, fs.ErrNotExist) || !g.Unified && errors.Is(err, unix.EINVAL) {
		return nil
	}
	return err
}

// Usage returns the CPU time and the most memory, cached files included, that the group has
// used. Each is zero where the host cannot tell.
func (g *Group) Usage() (cpu time.Duration, peakBytes int64) {
	switch {
	case g == nil:
		return 0, 0
	case g.Unified:
		return time.Duration(counter(g.Memory, "cpu.stat", "usage_usec")) * time.Microsecond, number(g.Memory, "memory.peak")
	case g.CPUAccount != "":
		cpu = time.Duration(number(g.CPUAccount, "cpuacct.usage"))
	}
	return cpu, number(g.Memory, "memory.max_usage_in_bytes")
}

// LimitProcesses sets how many processes and threads the group may have before forks fail.
func (g *Group) LimitProcesses(n int) error {
	const kernelMax = 1 << 22
	return write(g.Pids, "pids.max", strconv.Itoa(min(n, kernelMax)))
}

// OutOfMemory reports whether the kernel has killed a process of the group for lack of memory.
func (g *Group) OutOfMemory() bool {
	if g.Unified {
		return counter(g.Memory, "memory.events", "oom_kill") > 0
	}
	return counter(g.Memory, "memory.oom_control", "oom_kill") > 0
}

// OutOfProcesses reports whether the kernel has refused the group a fork.
func (g *Group) OutOfProcesses() bool { return counter(g.Pids, "pids.events", "max") > 0 }

// Remove removes the group and those inside it, waiting a while for dying processes to leave.
func (g *Group) Remove() error {
	var errs []error
	deadline := time.Now().Add(10 * time.Second)
	for _, dir := range g.Dirs() {
		err := removeTree(dir)
		for pause := time.Millisecond; errors.Is(err, unix.EBUSY) && time.Now().Before(deadline); pause += time.Millisecond {
			time.Sleep(pause)
			err = removeTree(dir)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("remove the cgroup %s: %w", dir, err))
		}
	}
	return errors.Join(errs...)
}

func removeTree(dir string) error {
	err := unix.Rmdir(dir)
	if errors.Is(err, unix.EBUSY) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if entry.IsDir() {
				_ = removeTree(filepath.Join(dir, entry.Name())) // If it stays, so does dir.
			}
		}
		err = unix.Rmdir(dir)
	}
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	return err
}

// A Door starts a process inside a group, so that it never runs outside. It holds descriptors,
// and so still works after a chroot.
type Door struct {
	dir     int   // version 2: the group
	in, out []int // version 1: the tasks files of the group and of its parent
}

// OpenDoor opens a door to the group. A nil group has a door that leads nowhere special.
func (g *Group) OpenDoor() (*Door, error) {
	door := &Door{dir: -1}
	if g == nil {
		return door, nil
	}
	var errs []error
	open := func(path string, flags int) int {
		fd, err := unix.Open(path, flags|unix.O_CLOEXEC, 0)
		errs = append(errs, err)
		return fd
	}
	if g.Unified {
		door.dir = open(g.Memory, unix.O_DIRECTORY)
	} else {
		for _, dir := range g.Dirs() {
			door.in = append(door.in, open(filepath.Join(dir, "tasks"), unix.O_WRONLY))
			door.out = append(door.out, open(filepath.Join(filepath.Dir(dir), "tasks"), unix.O_WRONLY))
		}
	}
	if err := errors.Join(errs...); err != nil {
		door.Close()
		return nil, fmt.Errorf("open the cgroup: %w", err)
	}
	return door, nil
}

// Start calls start, which forks with attr from the calling thread. That must be locked.
//
// In version 1 the thread steps into the group and out to its parent. Moving the child instead
// would come too late, and waits some milliseconds for a lock that a thread moving itself skips.
func (d *Door) Start(attr *syscall.SysProcAttr, start func() error) error {
	if d.dir >= 0 {
		attr.UseCgroupFD, attr.CgroupFD = true, d.dir
	}
	if err := moveSelf(d.in); err != nil {
		return err
	}
	err := start()
	_ = moveSelf(d.out) // If it stays, the thread only counts as one of the group's.
	return err
}

// Close closes the door.
func (d *Door) Close() {
	for _, fd := range slices.Concat(d.in, d.out, []int{d.dir}) {
		if fd >= 0 {
			dirfd.Close(fd)
		}
	}
}

func moveSelf(tasksFiles []int) error {
	for _, fd := range tasksFiles {
		if _, err := unix.Write(fd, []byte("0")); err != nil {
			return fmt.Errorf("change cgroup: %w", err)
		}
	}
	return nil
}

func write(dir, file, value string) error {
	fd, err := unix.Open(filepath.Join(dir, file), unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err == nil {
		_, err = unix.Write(fd, []byte(value))
		dirfd.Close(fd)
	}
	if err != nil {
		return fmt.Errorf("set %s to %s: %w", file, value, err)
	}
	return nil
}

// words returns the words of a control file, or none if it cannot be read.
func words(dir, file string) []string {
	data, _ := dirfd.ReadFile(unix.AT_FDCWD, filepath.Join(dir, file), 1<<20)
	return strings.Fields(string(data))
}

// counter returns the number that follows key in a file of counters, or zero.
func counter(dir, file, key string) int64 {
	counters := words(dir, file)
	at := slices.Index(counters, key)
	if at < 0 || at+1 == len(counters) {
		return 0
	}
	n, _ := strconv.ParseInt(counters[at+1], 10, 64)
	return n
}

// number returns the number that is all of a file, or zero.
func number(dir, file string) int64 {
	n, _ := strconv.ParseInt(strings.Join(words(dir, file), ""), 10, 64)
	return n
}
