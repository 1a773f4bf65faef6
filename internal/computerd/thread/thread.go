//go:build linux

// Package thread runs code on a thread of its own, which may then change what Linux keeps per
// thread: namespaces, root, capabilities, seccomp filters and descriptors.
package thread

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Go runs fn in a new goroutine, on a thread that ends with it.
func Go(fn func()) { start(fn, func() {}) }

func start(fn, locked func()) {
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// The main thread cannot end. While this goroutine holds it, the next gets another.
			defer runtime.UnlockOSThread()
			taken := make(chan struct{})
			start(fn, func() { close(taken) })
			<-taken
			locked()
			return
		}
		locked()
		fn()
	}()
}

// RuntimeFiles returns the descriptors that Go's runtime may use from any thread. Call it early,
// before other goroutines open files.
func RuntimeFiles() ([]int, error) {
	time.Sleep(time.Nanosecond) // The first timer makes the runtime open them.
	entries, err := os.ReadDir("/proc/self/fd")
	files := []int{0, 1, 2}
	for _, entry := range entries {
		target, _ := os.Readlink("/proc/self/fd/" + entry.Name())
		fd, _ := strconv.Atoi(entry.Name())
		if target == "anon_inode:[eventpoll]" || target == "anon_inode:[eventfd]" {
			files = append(files, fd)
		}
	}
	return files, err
}

// KeepOnly gives the calling thread a table of descriptors of its own, with only those in keep.
// The thread must make no os.File from then on.
func KeepOnly(keep []int) error {
	keep = slices.Sorted(slices.Values(keep))
	err := unix.CloseRange(uint(keep[len(keep)-1]+1), math.MaxUint32, unix.CLOSE_RANGE_UNSHARE)
	for i := 1; i < len(keep) && err == nil; i++ {
		if keep[i]-keep[i-1] > 1 {
			err = unix.CloseRange(uint(keep[i-1]+1), uint(keep[i]-1), 0)
		}
	}
	if err != nil {
		return fmt.Errorf("unshare descriptors: %w", err)
	}
	return nil
}

// Apart runs fn on a thread that has only the descriptors in keep, and waits for it.
//
// Whatever touches the process's own FUSE mount must run so. A thread that waits for an answer
// cannot be killed, and if it shared /dev/fuse it would hold that open, and so wait for ever.
func Apart(keep []int, fn func() error) error {
	done := make(chan error)
	Go(func() {
		err := KeepOnly(keep)
		if err == nil {
			err = fn()
		}
		done <- err
	})
	return <-done
}

// Aside lets a thread with descriptors of its own run fn with the process's.
func Aside(fn func() error) error {
	done := make(chan error)
	go func() { done <- fn() }()
	return <-done
}
