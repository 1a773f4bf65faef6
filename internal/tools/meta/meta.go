// Package meta words a file's metadata as the GNU tools do, and supplies what a workspace does
// not keep as ext4 would have it.
package meta

import (
	"math/bits"
	"strconv"

	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/view"
)

const (
	// BlockSize is the unit in which files take space.
	BlockSize = 4096
	// inlineTarget is the length from which a symlink's target no longer fits in its inode.
	inlineTarget = 60
)

// DiskBytes returns the space that a file takes. No file is sparse.
func DiskBytes(info view.Info) int64 {
	if info.Kind == view.KindSymlink && info.Size < inlineTarget {
		return 0
	}
	return Units(info.Size, BlockSize) * BlockSize
}

// Units divides, rounding up.
func Units(n, unit int64) int64 { return (n + unit - 1) / unit }

// Links returns a file's link count: one, or for a directory that is not mounted, two and one for each subdirectory.
func Links(p *proc.Proc, info view.Info) int {
	if !info.IsDir() || info.ReadOnly {
		return 1
	}
	links := 2
	if info.Path == "/" { // It shows as ".." in ls -la, and differs between machines.
		return links
	}
	entries, _ := p.FS.ReadDir(info.Path) // The view abandons the attempt if this fails.
	for i := range entries {
		if entries[i].IsDir() {
			links++
		}
	}
	return links
}

// Stored declines a device or a pipe, whose metadata belongs to the machine.
func Stored(p *proc.Proc, info view.Info) {
	if info.Kind == view.KindDevice || info.Kind == view.KindPipe {
		p.Decline("on %s", info.Path)
	}
}

// DeclineSettings declines if the environment changes the units of sizes, or sets one of the other variables.
func DeclineSettings(p *proc.Proc, others ...string) {
	for _, name := range append(others, "BLOCK_SIZE", "BLOCKSIZE") {
		if _, set := p.LookupEnv(name); set {
			p.Decline("with %s set", name)
		}
	}
}

// Human words a size in powers of 1024 or of 1000, rounded up: 1023, 1.0K, 10K.
func Human(size, base int64) string {
	if size < base {
		return strconv.FormatInt(size, 10)
	}
	suffixes := "KMGTPE"
	if base == 1000 {
		suffixes = "kMGTPE"
	}
	unit := base
	for Units(size, unit) >= base {
		unit, suffixes = unit*base, suffixes[1:]
	}
	high, low := bits.Mul64(uint64(size), 10)
	tenths, remainder := bits.Div64(high, low, uint64(unit))
	if remainder > 0 {
		tenths++
	}
	if tenths < 100 {
		return strconv.FormatFloat(float64(tenths)/10, 'f', 1, 64) + suffixes[:1]
	}
	return strconv.FormatInt(Units(size, unit), 10) + suffixes[:1]
}
