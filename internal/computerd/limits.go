//go:build linux

package computerd

import (
	"math"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/dirfd"
	"github.com/berth/berth/internal/guestproto"
)

func (t *task) createCgroup() error {
	if t.cgroup == nil {
		return nil
	}
	if err := t.cgroup.Create(); err != nil {
		return err
	}
	return t.cgroup.Limit(t.Limits.MemoryBytes, t.Limits.CPUs, t.Limits.Processes)
}

// setResourceLimits bounds what a job can do between two looks of reachedLimit. Memory and
// processes get some room, so that it is the look that ends the job and can name the limit.
func (t *task) setResourceLimits(pid int) {
	lower := func(resource int, value int64) {
		var limit unix.Rlimit
		// These fail only if the shell has ended.
		if unix.Prlimit(pid, resource, nil, &limit) == nil {
			limit = unix.Rlimit{Cur: min(limit.Cur, uint64(value)), Max: min(limit.Max, uint64(value))}
			_ = unix.Prlimit(pid, resource, &limit, nil)
		}
	}
	lower(unix.RLIMIT_FSIZE, t.Limits.ScratchBytes)
	if t.cgroup != nil {
		return
	}
	// RLIMIT_DATA counts memory that is mapped and never touched, and RLIMIT_NPROC counts the
	// whole machine's threads.
	const untouched, othersThreads = 4 << 30, 256
	lower(unix.RLIMIT_DATA, min(t.Limits.MemoryBytes, math.MaxInt64/4)*2+untouched)
	lower(unix.RLIMIT_NPROC, machineThreads()+int64(t.Limits.Processes)*2+othersThreads)
}

// reachedLimit returns the limit for which the job must end now, if any. A cgroup deals with
// memory itself, by killing one process, and the job may go on.
func (t *task) reachedLimit(shell *shell) guestproto.Limit {
	if t.cgroup == nil {
		if limit := t.measuredLimit(members(shell.mounts)); limit != "" {
			return limit
		}
	} else if t.cgroup.OutOfProcesses() {
		return guestproto.LimitProcesses
	}
	if t.use.mounts = shell.mounts; t.use.exceeded(false) {
		return guestproto.LimitScratch
	}
	return ""
}

// cgroupLimit returns the limit that the job's cgroup has enforced, if any.
func (t *task) cgroupLimit() guestproto.Limit {
	switch {
	case t.cgroup == nil:
	case t.cgroup.OutOfProcesses():
		return guestproto.LimitProcesses
	case t.cgroup.OutOfMemory():
		return guestproto.LimitMemory
	}
	return ""
}

// measuredLimit stands in for a cgroup.
func (t *task) measuredLimit(pids []int) guestproto.Limit {
	if sum(pids, "status", "Threads:") > int64(t.Limits.Processes) {
		return guestproto.LimitProcesses
	}
	// The first figure is cheap, but counts twice the pages that forked processes share.
	limitKiB := t.Limits.MemoryBytes >> 10
	if sum(pids, "status", "RssAnon:", "RssShmem:", "VmSwap:") > limitKiB &&
		sum(pids, "smaps_rollup", "Pss_Anon:", "Pss_Shmem:", "SwapPss:") > limitKiB {
		return guestproto.LimitMemory
	}
	return ""
}

func machineThreads() int64 {
	var threads int64
	for _, name := range list("/proc") {
		if pid, err := strconv.Atoi(name); err == nil {
			threads += sum([]int{pid}, "status", "Threads:")
		}
	}
	return threads
}

// sum adds up the numbers that follow keys in a file that /proc has for each process.
func sum(pids []int, file string, keys ...string) int64 {
	var total int64
	for _, pid := range pids {
		text, _ := dirfd.ReadFile(unix.AT_FDCWD, "/proc/"+strconv.Itoa(pid)+"/"+file, 1<<20) // It may have ended.
		for line := range strings.Lines(string(text)) {
			for _, key := range keys {
				if rest, ok := strings.CutPrefix(line, key); ok {
					n, _ := strconv.ParseInt(strings.Trim(rest, " \tkB\n"), 10, 64)
					total += n
				}
			}
		}
	}
	return total
}
