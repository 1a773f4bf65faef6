//go:build linux

package computerd

import (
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
// for that moment, which reading the program first keeps short.
func forkExec(path string, args []string, attr *syscall.ProcAttr) (int, error) {
	keepSpareProcessor()
	if fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0); err == nil {
		_, _ = unix.Pread(fd, make([]byte, 1), 0) // Exec reports what is wrong.
		dirfd.Close(fd)
	}
	forking.Lock()
	defer forking.Unlock()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	return syscall.ForkExec(path, args, attr)
}
