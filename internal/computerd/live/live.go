//go:build linux

// Package live keeps an overlay that is still in use in step with its workspace.
//
// A Mount remembers the upper layer as it was when the two last agreed. What differs from that is
// the processes' own work, and what was applied from outside is made part of it, so that is never
// sent back. The processes must be paused for all but Changed.
package live

import (
	"math"
	"time"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/dirfd"
	"github.com/berth/berth/internal/computerd/harvest"
	"github.com/berth/berth/internal/guestproto"
)

// A Mount is an overlay, known by its upper layer.
type Mount struct {
	layer harvest.Layer
	root  *node
	// newest is the latest change time that has been seen.
	newest int64
	// applied holds the paths that Apply has touched since Settle, and the directories above them.
	applied map[string]bool
	// last is the latest change that was applied, whose file may go on in the next.
	last guestproto.Change
}

// New returns a Mount that has agreed with its workspace only while the layer was empty.
func New(layer harvest.Layer) *Mount { return &Mount{layer: layer, applied: map[string]bool{}} }

// A node is an entry of the upper layer.
type node struct {
	version
	// A directory shows the entries of the lower layer's directory at origin, if it has one, under its own.
	origin   origin
	children map[string]*node
	// hashes are those of a large file's chunks, if they are known.
	hashes map[guestproto.Hash]bool
}

// A version tells one state of an entry from another. That of a directory changes with its names.
type version struct {
	inode            uint64
	mode             uint32
	size             int64
	written, changed int64
}

func versionOf(stat *unix.Stat_t) version {
	return version{stat.Ino, stat.Mode, stat.Size, nanoseconds(stat.Mtim), stat.Ctim.Nano()}
}

// nanoseconds keeps a time within the years that a workspace can hold.
func nanoseconds(t unix.Timespec) int64 {
	const maxSeconds = math.MaxInt64/int64(time.Second) - 1
	return min(max(t.Sec, -maxSeconds), maxSeconds)*int64(time.Second) + t.Nsec
}

func (n *node) is(kind uint32) bool { return n != nil && n.mode&unix.S_IFMT == kind }

// An origin is a path of the lower layer, or the zero origin for none.
type origin struct {
	exists bool
	path   string
}

// Changed reports whether anything has been written since the last Collect, but through a mapping.
func (m *Mount) Changed() bool { return m.root == nil || m.root.differs(unix.AT_FDCWD, m.layer.Dir) }

func (n *node) differs(parent int, name string) bool {
	if stat, err := dirfd.Stat(parent, name); err != nil || versionOf(&stat) != n.version {
		return true
	} else if len(n.children) == 0 {
		return false
	}
	dir, err := dirfd.Open(parent, name)
	if err != nil {
		return true
	}
	defer dirfd.Close(dir)
	for name, child := range n.children {
		if child.differs(dir, name) {
			return true
		}
	}
	return false
}

// Settle takes what Apply did as agreed. When it returns, any further write is sure to get a new
// change time, so the processes may go on.
func (m *Mount) Settle() (err error) {
	if len(m.applied) > 0 {
		_, err = (&pass{Mount: m, only: m.applied}).run()
		m.applied = map[string]bool{}
	}
	// Files get their times from a clock that ticks every 10 ms at worst.
	var now unix.Timespec
	for tries := 0; tries < 25 && unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) == nil && now.Nano() <= m.newest; tries++ {
		time.Sleep(time.Millisecond)
	}
	return err
}
