//go:build linux

package computerd

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/dirfd"
	"github.com/berth/berth/internal/job"
)

// A pause is the processes that were stopped for it, without those that somebody else had stopped.
type pause []int

// pause stops the job's processes, and returns them all. Their files then hold still, as after a crash.
// It reports false if one is still in a system call after most of a minute, and so may yet change a file.
func (s *shell) pause() (stopped pause, all []int, still bool) {
	const maxPatience = 20 * time.Second
	for patience := 50 * time.Millisecond; ; patience *= 2 {
		for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(500 * time.Microsecond) {
			// Parents stop first and go on last, so that a shell with job control does not see its children stop.
			all = slices.Sorted(slices.Values(members(s.mounts)))
			moving := slices.DeleteFunc(slices.Clone(all), isStill)
			for _, pid := range moving {
				if _ = unix.Kill(pid, unix.SIGSTOP); !slices.Contains(stopped, pid) { // It may have ended.
					stopped = append(stopped, pid)
				}
			}
			// One may have forked just before it stopped.
			if len(moving) == 0 && (len(all) == 0 || len(members(s.mounts)) == len(all)) {
				return stopped, all, true
			}
		}
		if patience > maxPatience {
			return stopped, all, false
		}
		// A process in vfork cannot stop before its child has run.
		stopped.end()
		stopped = nil
		time.Sleep(patience / 10)
	}
}

func (p pause) end() {
	for _, pid := range slices.Backward(p) {
		_ = unix.Kill(pid, unix.SIGCONT) // It may have been killed.
	}
}

// isStill reports whether all of a process's threads are stopped or gone.
func isStill(pid int) bool {
	threads := procDir(pid) + "/task/"
	for _, thread := range list(threads) {
		stat, _ := dirfd.ReadFile(unix.AT_FDCWD, threads+thread+"/stat", 4<<10)
		if state := bytes.LastIndexByte(stat, ')') + 2; state < len(stat) && strings.IndexByte("TtZX", stat[state]) < 0 {
			return false
		}
	}
	return true
}

// mappedFiles returns the workspace's files that processes can write through memory.
func mappedFiles(pids []int) map[string]bool {
	files := map[string]bool{}
	for _, pid := range pids {
		maps, _ := dirfd.ReadFile(unix.AT_FDCWD, procDir(pid)+"/maps", 16<<20) // It may have ended.
		for line := range bytes.Lines(maps) {
			_, modes, _ := bytes.Cut(line, []byte(" "))
			if _, path, inside := bytes.Cut(modes, []byte(job.Root+"/")); inside && modes[1] == 'w' && modes[3] == 's' {
				files[strings.ReplaceAll(strings.TrimSuffix(string(path), "\n"), `\012`, "\n")] = true
			}
		}
	}
	return files
}
