//go:build linux

package computerd

import (
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/dirfd"
)

// A processTable does the duties of process 1.
type processTable struct {
	mu      sync.Mutex
	waiting map[int]chan<- death
	// orphans has a channel for each service, which hears of every process that ends without a parent.
	orphans map[uint64]chan death
	jobs    int // that may have processes
}

// A death is how a process ended, and what it and the children that it waited for took.
type death struct {
	pid    int
	status unix.WaitStatus
	usage  unix.Rusage
}

func (d death) code() int {
	if d.status.Signaled() {
		return 128 + int(d.status.Signal())
	}
	return d.status.ExitStatus()
}

func newProcessTable() *processTable {
	p := &processTable{waiting: map[int]chan<- death{}, orphans: map[uint64]chan death{}}
	// Taking every signal keeps a job's kill from ending the machine, and has jobs start with
	// none ignored. Any signal will do as a cue to reap, so a dropped one does no harm.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals)
	go func() {
		for range signals {
			p.reap()
		}
	}()
	return p
}

func (p *processTable) reap() {
	for {
		var dead death
		if dead.pid, _ = unix.Wait4(-1, &dead.status, unix.WNOHANG|unix.WALL, &dead.usage); dead.pid <= 0 {
			return
		} else if !dead.status.Stopped() {
			p.announce(dead)
		}
	}
}

func (p *processTable) announce(dead death) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if exited := p.waiting[dead.pid]; exited != nil {
		exited <- dead
		delete(p.waiting, dead.pid)
		return
	}
	for _, orphans := range p.orphans {
		if len(orphans) == cap(orphans) { // The latest matters most: it may be the service's last.
			select {
			case <-orphans:
			default:
			}
		}
		orphans <- dead
	}
}

func (p *processTable) watchOrphans(job uint64) <-chan death {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.orphans[job] = make(chan death, 16)
	return p.orphans[job]
}

func (p *processTable) ignoreOrphans(job uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.orphans, job)
}

func procDir(pid int) string { return "/proc/" + strconv.Itoa(pid) }

// start starts a job's first process. Unless it fails, the job must call leave.
func (p *processTable) start(path string, args []string, attr *syscall.ProcAttr) (int, <-chan death, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	pid, err := forkExec(path, args, attr)
	if err != nil {
		return 0, nil, err
	}
	exited := make(chan death, 1)
	p.waiting[pid] = exited
	p.jobs++
	return pid, exited, nil
}

// killAllIfAlone kills every process of the machine, if only one job may have any. Unlike a
// search, that cannot be outrun by forking.
func (p *processTable) killAllIfAlone() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.jobs == 1 {
		_ = unix.Kill(-1, unix.SIGKILL) // It fails if there are none.
	}
}

// leave says that a job's processes are gone. It reports whether the machine then has none at all.
func (p *processTable) leave() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.jobs--; p.jobs == 0 {
		_ = unix.Kill(-1, unix.SIGKILL) // It fails if there are none.
	}
	return p.jobs == 0
}

// members returns the live processes in a mount namespace. One may fork and end while the list
// is read, so it is read again as long as it has news.
func members(mounts string) []int {
	const maxRounds = 4
	var found []int
	seen := map[string]bool{"1": true}
	for round, news := 0, true; news && round < maxRounds; round++ {
		news = false
		for _, name := range list("/proc") {
			if name[0] > '9' || seen[name] {
				continue
			}
			seen[name], news = true, true
			if pid, err := strconv.Atoi(name); err == nil && mountsOf("/proc/"+name) == mounts {
				found = append(found, pid)
			}
		}
	}
	return found
}

// mountsOf names a process's mount namespace, or returns "" if it has ended.
func mountsOf(procDir string) string {
	if mounts, err := os.Readlink(procDir + "/ns/mnt"); err == nil {
		return mounts
	}
	for _, id := range list(procDir + "/task") { // Its first thread may have ended alone.
		if mounts, err := os.Readlink(procDir + "/task/" + id + "/ns/mnt"); err == nil {
			return mounts
		}
	}
	return ""
}

// list returns the names in a directory, or none if it is gone.
func list(path string) []string {
	dir, names, err := dirfd.List(unix.AT_FDCWD, path)
	if err == nil {
		dirfd.Close(dir)
	}
	return names
}

// signal sends a signal to all of the job's processes, and reports whether there were any. The
// shell's group gets it first and at once, so that no script goes on to its next command.
func (s *shell) signal(sig unix.Signal) bool {
	inGroup := unix.Kill(-s.pid, sig) == nil
	pids := members(s.mounts)
	for _, pid := range pids {
		if group, _ := unix.Getpgid(pid); !inGroup || group != s.pid {
			_ = unix.Kill(pid, sig) // It may have ended.
		}
	}
	return len(pids) > 0
}
