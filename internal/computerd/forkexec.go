//go:build linux

package computerd

import (
	"regexp"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/dirfd"
)

var (
	forking sync.Mutex
	// Setting the count also stops the runtime from changing it, for which it would stop the world.
	keepSpareProcessor = sync.OnceFunc(func() { runtime.GOMAXPROCS(max(2, runtime.GOMAXPROCS(0))) })
)

// forkExec starts a program that may lie on this process's own FUSE mount.
//
// Until the child is well into exec, its parent's thread is suspended without the runtime's
// knowledge, and keeps its processor. If the kernel needs FUSE meanwhile, the answer takes a second
// processor, and never comes if a collection has begun to stop the world. So collection is off
// for that moment, which reading the program and its loader first keeps short.
func forkExec(path string, args []string, attr *syscall.ProcAttr) (int, error) {
	keepSpareProcessor()
	readStart(readStart(path))
	forking.Lock()
	defer forking.Unlock()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	debug.SetGCPercent(-1) // A collection that was already due waits behind the first call, and this one behind it.
	return syscall.ForkExec(path, args, attr)
}

// readStart has the kernel cache the start of a program, and returns the path of its loader, if it has one.
func readStart(path string) (loader string) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil { // Exec reports what is wrong.
		return ""
	}
	defer dirfd.Close(fd)
	page := make([]byte, 4096)
	_, _ = unix.Pread(fd, page, 0)
	return string(loaderPath.Find(page))
}

// loaderPath finds a loader's name, which linkers put in a program's first page.
var loaderPath = regexp.MustCompile(`/[[:graph:]]*/ld-[[:graph:]]+`)
