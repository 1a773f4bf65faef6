//go:build linux

package dirfd

import (
	"math"

	"golang.org/x/sys/unix"
)

// InodeBytes is what a file costs besides its blocks, so that empty ones count too.
const InodeBytes = 1024

// Cost returns the room that one file takes.
func Cost(stat *unix.Stat_t) int64 { return stat.Blocks*512 + InodeBytes }

// DiskUse adds up a tree that may be changing. One too deep to count passes any limit.
func DiskUse(path string) int64 { return diskUse(unix.AT_FDCWD, path, 0) }

func diskUse(parent int, name string, depth int) int64 {
	const tooMuch = math.MaxInt64 / 4
	stat, err := Stat(parent, name)
	if err != nil {
		return 0
	}
	bytes := Cost(&stat)
	if !IsDir(&stat) {
		return bytes / max(1, int64(stat.Nlink))
	}
	if depth > 2*MaxDepth {
		return tooMuch
	}
	dir, names, err := List(parent, name)
	if err != nil {
		return bytes
	}
	defer Close(dir)
	for _, name := range names {
		bytes = min(tooMuch, bytes+diskUse(dir, name, depth+1))
	}
	return bytes
}
