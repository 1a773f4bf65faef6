//go:build linux

package cgroup

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const mountPoint = "/sys/fs/cgroup"

// Find returns the group in which this process may make groups for machines, or nil.
func Find() *Group {
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil
	}
	own := ownGroup(string(membership))
	switch {
	case own == nil:
		return nil
	case own.Unified:
		return findUnified(own.Memory)
	case writable(own.Memory, "tasks") && writable(own.Pids, "tasks"):
		for _, optional := range []*string{&own.CPU, &own.CPUAccount} {
			if !writable(*optional, "tasks") {
				*optional = ""
			}
		}
		return own
	}
	return nil
}

// ownGroup parses /proc/self/cgroup.
func ownGroup(membership string) *Group {
	dirs := map[string]string{}
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(fields) != 3 {
			return nil
		}
		hierarchy := filepath.Join(mountPoint, fields[1])
		dir := filepath.Join(hierarchy, fields[2])
		// A container without a cgroup namespace has its own group mounted as the hierarchy.
		if _, err := os.Stat(dir); err != nil {
			dir = hierarchy
		}
		for controller := range strings.SplitSeq(fields[1], ",") {
			dirs[controller] = dir
		}
	}
	switch {
	case dirs["memory"] != "" && dirs["pids"] != "":
		return &Group{Memory: dirs["memory"], Pids: dirs["pids"], CPU: dirs["cpu"], CPUAccount: dirs["cpuacct"]}
	case dirs[""] != "":
		return Unified(dirs[""])
	}
	return nil
}

// Unified names the version 2 group in a directory.
func Unified(dir string) *Group { return &Group{Memory: dir, Pids: dir, CPU: dir, Unified: true} }

// PassOnControllers lets the groups inside a version 2 group have limits.
func (g *Group) PassOnControllers() error {
	if err := write(g.Memory, "cgroup.subtree_control", "+memory +pids"); err != nil {
		return err
	}
	_ = write(g.Memory, "cgroup.subtree_control", "+cpu") // Before version 252, systemd kept this one from users.
	return nil
}

// findUnified deals with version 2's rule that a group with processes gives no controllers to
// its children. A process that is alone in its group, as a service is, steps down into a leaf,
// so that its machines stay under its own limits. Any other puts them beside its group.
func findUnified(own string) *Group {
	if writable(own, "cgroup.procs") && hasControllers(own, "cgroup.controllers") {
		if slices.Equal(words(own, "cgroup.procs"), []string{strconv.Itoa(os.Getpid())}) {
			leaf := Unified(own).Child("worker")
			_ = leaf.Create() // It may be left from an earlier run.
			_ = write(leaf.Memory, "cgroup.procs", "0")
		}
		if Unified(own).PassOnControllers() == nil {
			return Unified(own)
		}
	}
	parent := filepath.Dir(own)
	if own != mountPoint && writable(parent, "cgroup.procs") && hasControllers(parent, "cgroup.subtree_control") {
		return Unified(parent)
	}
	return nil
}

func writable(dir, file string) bool {
	return unix.Access(dir, unix.W_OK) == nil && unix.Access(filepath.Join(dir, file), unix.W_OK) == nil
}

func hasControllers(dir, file string) bool {
	listed := words(dir, file)
	return slices.Contains(listed, "memory") && slices.Contains(listed, "pids")
}

// Delegate creates the group and lets a user make groups inside it, but not change its own
// limits. It returns the group in which that user's first process must start, which is nil
// in version 1: only version 2 minds where a process comes from.
func (g *Group) Delegate(uid, gid int) (*Group, error) {
	if err := g.Create(); err != nil {
		return nil, err
	}
	var first *Group
	members := "tasks"
	var errs []error
	if g.Unified {
		first, members = g.Child("computerd"), "cgroup.procs"
		errs = append(errs, g.PassOnControllers(), first.Create())
	}
	for _, dir := range g.Dirs() {
		errs = append(errs, os.Chown(dir, uid, gid), os.Chown(filepath.Join(dir, members), uid, gid))
	}
	return first, errors.Join(errs...)
}
