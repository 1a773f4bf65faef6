//go:build linux

package computerd

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/container"
	"github.com/berth/berth/internal/computerd/dirfd"
)

const (
	// recountInterval is how often a job's files are counted even if the disk has not filled,
	// since what others delete can hide that.
	recountInterval = 5 * time.Second
)

// A scratchMeter measures what jobs have written. A disk has no quota for a directory, and
// counting files is slow, so it counts only when the whole disk has filled enough to matter.
type scratchMeter struct {
	shared string
	// disk is nil unless the machine has a filesystem to itself.
	disk *ownDisk

	mu       sync.Mutex
	diskUsed int64
	growth   int64 // the sum of all rises in diskUsed
	// sharedBytes is the last count of the shared directories, and sharedAt the growth then.
	sharedBytes, sharedAt int64
}

func newScratchMeter(layout container.Layout) *scratchMeter {
	m := &scratchMeter{shared: layout.Shared}
	if layout.OwnDisk {
		m.disk = watchDisk(layout.Scratch)
	}
	m.sharedAt = m.sample()
	return m
}

// sample returns the growth until now.
func (m *scratchMeter) sample() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	var disk unix.Statfs_t
	if unix.Statfs(m.shared, &disk) == nil {
		used := int64(disk.Blocks-disk.Bfree)*disk.Bsize + int64(disk.Files-disk.Ffree)*dirfd.InodeBytes
		m.growth, m.diskUsed = m.growth+max(0, used-m.diskUsed), used
	}
	return m.growth
}

// A scratchUse is one job's: its upper layer, the deleted files that it holds open, and all that is in the shared directories.
type scratchUse struct {
	meter      *scratchMeter
	upper      string
	limit      int64
	upperBytes int64
	mounts     string // names the job's mount namespace, once it has processes

	bytes, growth int64 // the last count, and the meter's growth then
	counted       time.Time
	took          time.Duration
}

func (m *scratchMeter) watch(upper string, limit int64) *scratchUse {
	m.sample()
	m.mu.Lock()
	defer m.mu.Unlock()
	return &scratchUse{meter: m, upper: upper, limit: limit, bytes: m.sharedBytes, growth: m.sharedAt, counted: time.Now()}
}

// exceeded reports whether the job has reached its limit. Unless the look is the last, it spends
// only a small part of the job's time on counting.
func (u *scratchUse) exceeded(last bool) bool {
	growth, since := u.meter.sample(), time.Since(u.counted)
	possible := u.bytes+growth-u.growth >= u.limit
	if due := possible && (last || since > 2*u.took) || !last && since > max(recountInterval, 50*u.took); !due {
		return false
	}
	began := time.Now()
	shared := dirfd.DiskUse(u.meter.shared)
	u.upperBytes = dirfd.DiskUse(u.upper)
	u.bytes, u.growth, u.counted, u.took = shared+u.upperBytes+u.deletedBytes(), growth, time.Now(), time.Since(began)

	u.meter.mu.Lock()
	defer u.meter.mu.Unlock()
	u.meter.sharedBytes, u.meter.sharedAt = shared, growth
	return u.bytes >= u.limit
}

func (u *scratchUse) deletedBytes() (bytes int64) {
	if u.mounts == "" {
		return 0
	}
	type identity struct{ major, minor, inode uint64 }
	seen := map[identity]bool{}
	for _, pid := range members(u.mounts) {
		dir := "/proc/" + strconv.Itoa(pid) + "/fd/"
		for _, fd := range list(dir) {
			target, _ := os.Readlink(dir + fd)
			if !strings.HasSuffix(target, " (deleted)") || strings.HasPrefix(target, "/memfd:") || strings.Contains(target, "/dev/shm/") {
				continue
			}
			var file unix.Statx_t // Without DONT_SYNC, this thread could come to wait for FUSE.
			err := unix.Statx(unix.AT_FDCWD, dir+fd, unix.AT_STATX_DONT_SYNC, unix.STATX_BASIC_STATS, &file)
			if id := (identity{uint64(file.Dev_major), uint64(file.Dev_minor), file.Ino}); err == nil && file.Nlink == 0 && !seen[id] {
				seen[id], bytes = true, bytes+int64(file.Blocks)*512
			}
		}
	}
	return bytes
}
